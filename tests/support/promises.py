"""The public surface as lines of text, and which changes to them would break a user's program.

A line is a fact, which must stay as it is, or a name with a signature, which may come to accept more.
"""

import ast
from pathlib import Path

import click

from support.surface import commands, public_names

LISTING = Path(__file__).parents[1] / "compatibility" / "api.txt"
_SIGNATURE = " takes "
_REQUIRED = "required"


def listed():
    return LISTING.read_text("utf-8").splitlines()


def current():
    names = public_names()
    classes = {name.cls: name.path for name in names if name.cls and name.signature}
    lines = [line for name in names for line in _name_lines(name, classes)]
    return sorted({*lines, *(line for item in commands().items() for line in _command_lines(*item))})


def _name_lines(name, classes):
    yield name.path + (name.signature and _SIGNATURE + name.signature)
    if name.is_settable:
        yield f"{name.path} can be set"
    if name.cls:
        for base in name.cls.__mro__[1:-1]:
            if base in classes or base.__module__ in ("builtins", "collections.abc"):
                yield f"{name.path} is a kind of {classes.get(base, base.__name__)}"
        if issubclass(name.cls, tuple):
            yield f"{name.path} unpacks to {', '.join(name.cls._fields)}"
    for member in name.members:
        yield from _name_lines(member, classes)


def _command_lines(words, command):
    arguments = [_argument(it) for it in command.params if isinstance(it, click.Argument)]
    options = [it for it in command.params if isinstance(it, click.Option)]
    required = [it.name for it in options if it.required]
    if arguments and not arguments[-1].startswith("*"):
        arguments += ["/", "*"] if required else ["/"]
    elif required and not arguments:
        arguments.append("*")
    yield f"{words}{_SIGNATURE}({', '.join(arguments + required)})"
    for option in options:
        for flag in option.opts + option.secondary_opts:
            yield f"{words} {flag}" + ("" if option.is_flag or option.count else " VALUE" * option.nargs)
            if option.multiple:
                yield f"{words} {flag} can be repeated"
            if not option.is_flag and isinstance(option.default, str | int | float):
                yield f"{words} {flag} defaults to {option.default}"
            yield from (f"{words} {flag} may be {it}" for it in getattr(option.type, "choices", ()))


def _argument(argument):
    if argument.nargs < 0:
        return f"*{argument.name}"
    default = argument.default if isinstance(argument.default, str | int | float) else None
    return argument.name if argument.required else f"{argument.name}={default!r}"


def broken(old, new):
    """The lines of `old` that `new` does not keep."""
    signatures = dict(line.split(_SIGNATURE, 1) for line in new if _SIGNATURE in line)

    def is_widened(line):
        name, _, signature = line.partition(_SIGNATURE)
        return signature and name in signatures and accepts_as_much(signatures[name], signature)

    kept = set(new)
    return [line for line in old if line not in kept and not is_widened(line)]


def accepts_as_much(new, old):
    """Whether each call that fits the signature `old` fits `new`, and gets the same defaults."""
    new, old = _Parameters(new), _Parameters(old)
    if len(new.by_place) < len(old.by_place) or not new.catches >= old.catches:
        return False
    if "*" in old.catches and len(new.by_place) > len(old.by_place):
        return False
    successors = dict(zip(old.by_place, new.by_place, strict=False))
    if any(name not in new.by_name or successors.setdefault(name, name) != name for name in old.by_name):
        return False
    added = new.defaults.keys() - successors.values()
    return (
        len(set(successors.values())) == len(successors)
        and all(old.defaults[name] in (_REQUIRED, new.defaults[later]) for name, later in successors.items())
        and all(new.defaults[name] != _REQUIRED for name in added)
    )


class _Parameters:
    def __init__(self, signature):
        parsed = ast.parse(f"def f{signature}: pass").body[0].args
        self.by_place = [it.arg for it in parsed.posonlyargs + parsed.args]
        self.by_name = [it.arg for it in parsed.args + parsed.kwonlyargs]
        self.catches = {stars for stars, it in (("*", parsed.vararg), ("**", parsed.kwarg)) if it}
        names = self.by_place + [it.arg for it in parsed.kwonlyargs]
        defaults = [None] * (len(self.by_place) - len(parsed.defaults)) + parsed.defaults + parsed.kw_defaults
        self.defaults = {
            name: _REQUIRED if default is None else ast.unparse(default)
            for name, default in zip(names, defaults, strict=True)
        }
