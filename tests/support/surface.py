"""Finds everything public: the packages' names, the members of their classes, and the command line."""

import ast
import inspect
import itertools
import sys
import textwrap
from dataclasses import dataclass, field
from functools import cache, cached_property

import hyperslab as hs
from hyperslab._core.creation import create_dataset

# The function to which each of these passes its `**kwds`.
_FORWARDED = {"Group.create_dataset": create_dataset}


@dataclass
class Name:
    """`path` is how a user writes it, without "hs.". `owner` is the class that defines a member."""

    path: str
    doc: str | None = None
    signature: str = ""
    owner: type | None = None
    is_field: bool = False
    is_settable: bool = False
    cls: type | None = None
    members: list["Name"] = field(default_factory=list)

    @property
    def short(self):
        return self.path.rpartition(".")[2]


@cache
def public_names():
    names = [_global(hs, name, "") for name in hs.__all__]
    names += [_global(hs.frames, name, "frames.") for name in hs.frames.__all__]
    return names + [_class(path, type(sample), made_by_users=False) for path, sample in _results().items()]


def _results():
    """Objects whose classes have no public name, by the expression that gives them."""
    with hs.File.in_memory() as file:
        text, table = file.create_dataset("text", data=["a"], chunks=(1,)), file.create_table("t", {"a": [1]})
        text.attrs["a"] = 1
        with file.build_virtual_dataset("virtual", (1,), text.dtype) as layout:
            layout[:] = hs.VirtualSource(text)
        mapping = file["virtual"].virtual_sources()[0]
        return {
            "File.root": file.root,
            "HLObject.regionref": text.regionref,
            "Dataset.astype()": text.astype("S1"),
            "Dataset.asstr()": text.asstr(),
            "Dataset.fields()": table.fields("a"),
            "Dataset.oindex": text.oindex,
            "Dataset.dims": text.dims,
            "Dataset.dims[]": text.dims[0],
            "Dataset.chunk_info()": text.chunk_info((0,)),
            "Dataset.virtual_sources()[]": mapping,
            "Dataset.virtual_sources()[].vspace": mapping.vspace,
            "Table.where()": table.where("a > 0"),
            "check_string_dtype()": hs.check_string_dtype(text.dtype),
            "HLObject.id": file["/"].id,
            "File.id": file.id,
            "Dataset.id": text.id,
            "get_config()": hs.get_config(),
            "Dataset.id.get_space()": text.id.get_space(),
            "Dataset.id.get_type()": text.id.get_type(),
            "Dataset.id.get_create_plist()": text.id.get_create_plist(),
            "AttributeManager.get_id()": text.attrs.get_id("a"),
        }


def _global(module, name, prefix):
    value = getattr(module, name)
    if isinstance(value, type):
        return _class(prefix + name, value, made_by_users=True)
    if callable(value):
        return Name(prefix + name, inspect.getdoc(value), _signature(value))
    if inspect.ismodule(value):
        return Name(name, inspect.getdoc(value))
    return Name(prefix + name, _constant_doc(name), is_field=name.startswith("_"))


def _constant_doc(name):
    """The string that follows the constant's assignment."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("hyperslab.") and name in vars(module) and module.__file__.endswith(".py"):
            body = ast.parse(inspect.getsource(module)).body
            for before, after in itertools.pairwise(body):
                targets = getattr(before, "targets", None) or [getattr(before, "target", None)]
                if getattr(targets[0], "id", None) == name and isinstance(after, ast.Expr):
                    return after.value.value
    return None


def _is_ours(cls):
    return cls.__module__.partition(".")[0] == "hyperslab"


def _class(path, cls, made_by_users):
    has_signature = made_by_users and not issubclass(cls, BaseException)
    members = {}
    for owner in reversed(cls.__mro__):
        if _is_ours(owner) or owner.__module__ == "collections.abc":
            for name in [*vars(owner), *_fields(owner)]:
                if member := _member(f"{path}.{name}", cls, owner, name):
                    members[name] = member
    doc = cls.__doc__ and inspect.cleandoc(cls.__doc__)
    return Name(path, doc, _signature(cls) if has_signature else "", cls=cls, members=list(members.values()))


def _fields(cls):
    """The attributes that only instances have."""
    annotated = list(inspect.get_annotations(cls))
    init = vars(cls).get("__init__")
    if not inspect.isfunction(init) or init.__code__.co_filename.startswith("<"):
        return annotated
    nodes = ast.walk(ast.parse(textwrap.dedent(inspect.getsource(init))))
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store))
    return annotated + [node.attr for node in stores if getattr(node.value, "id", None) == "self"]


# Python and its decorators add these, differently in each version.
_IMPLICIT = {"init", "new", "repr", "getnewargs", "class_getitem", "subclasshook", "replace", "annotate_func"}
_IMPLICIT |= {"setattr", "delattr", "getstate", "setstate", "ne", "lt", "le", "gt", "ge", "annotate"}


def _member(path, cls, owner, name):
    value = inspect.getattr_static(cls, name, None)
    is_method = callable(value) or isinstance(value, classmethod)
    if name.startswith("_"):
        is_protocol = name.endswith("_") and is_method and name.strip("_") not in _IMPLICIT
        return Name(path, owner=owner, is_field=True) if is_protocol else None
    if isinstance(value, property | cached_property):
        doc = inspect.getdoc(getattr(value, "fget", None) or value.func)
        return Name(path, doc, owner=owner, is_settable=getattr(value, "fset", None) is not None)
    if not is_method:
        return Name(path, owner=owner, is_field=True)
    function = getattr(cls, name)
    signature = _signature(function, skip=inspect.isfunction(value)) if _is_ours(owner) else ""
    return Name(path, inspect.getdoc(function), signature, owner=owner)


class _Text(str):
    __repr__ = str.__str__


def _signature(function, skip=False):
    """Valid Python, without annotations."""
    parameters = list(inspect.signature(function).parameters.values())[skip:]
    if target := _FORWARDED.get(getattr(function, "__qualname__", None)):
        keywords = inspect.signature(target).parameters.values()
        parameters[-1:-1] = [keyword for keyword in keywords if keyword.kind is keyword.KEYWORD_ONLY]
    plain = [it.replace(annotation=it.empty, default=_default(it.default)) for it in parameters]
    return str(inspect.Signature(plain))


def _default(value):
    if value is inspect.Parameter.empty or isinstance(value, str | bytes | int | float | tuple | None):
        return value
    return _Text(f"{value.__module__}.{value.__name__}" if isinstance(value, type) else "...")


def commands():
    """Each click command, by the words that run it."""
    from hyperslab._cli import main

    return {"hyperslab": main} | {f"hyperslab {name}": it for name, it in sorted(main.commands.items())}
