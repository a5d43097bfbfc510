"""Gives a parsed pickle its values, in time and memory that are linear in the pickle's length.

Calls are looked up by name among our own `constructors`. Any other name is an error: nothing is imported or
run on a file's say-so.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._args.types import Array
from . import constructors
from .pickles import Call, Pairs, PickleError, Symbol, Texts, parse

_DEEPEST = 32
# A short pickle can name one part many times, and so stand for a vast value or a vast amount of work.
_WORK_PER_BYTE = 16
_WORK_FOR_ANY = 10_000
_MOST_KEYS_OF_ONE_HASH = 100
_LONGEST_NAME = 200
_PLAIN = frozenset({str, bytes, bytearray, int, float, bool, type(None)})
_SETS: dict[str | None, Callable[[list[object]], object]] = {
    "builtins.set": set,
    "builtins.frozenset": frozenset,
}
_RENAMED = {"__builtin__": "builtins", "copy_reg": "copyreg"}


def loads(data: bytes, pack_texts: bool = False) -> Any:
    """With `pack_texts`, a one-dimensional array of text may come back as `Texts`."""
    try:
        builder = _Builder(_WORK_FOR_ANY + len(data) * _WORK_PER_BYTE)
        return builder.build(parse(data, pack_texts), 0, is_read=False)
    except (PickleError, MemoryError):
        raise
    except Exception as error:  # NumPy and pandas refuse odd arguments with exceptions of every class.
        raise PickleError(f"A pickled value is not what its type needs: {error}") from error


class _Built(NamedTuple):
    value: object
    height: int
    work: int


class _Builder:
    def __init__(self, budget: int) -> None:
        self._budget = budget
        self._deepest = 0
        self._built: dict[tuple[Call, bool], _Built] = {}

    def build(self, item: object, depth: int, is_read: bool = True) -> Any:
        """A value `is_read` if a constructor or a dict goes through it. Its whole size then counts."""
        self._reach(depth)
        if isinstance(item, list | tuple):
            self._spend(len(item))
            if not is_read and _PLAIN.issuperset(map(type, item)):
                return item
            return type(item)([self.build(each, depth + 1, is_read) for each in item])
        if isinstance(item, Pairs):
            return self._dict(item, depth, is_read)
        if isinstance(item, Call):
            return self._shared(item, depth, is_read)
        if isinstance(item, Symbol):
            if (key := _key(item)) in constructors.CONSTANTS:
                return constructors.CONSTANTS[key]
            raise _refusal(item)
        if is_read and isinstance(item, str | bytes | bytearray | int):
            self._spend(item.bit_length() // 8 if isinstance(item, int) else len(item))
        return item

    def _reach(self, depth: int) -> None:
        if depth > self._deepest:
            if depth > _DEEPEST:
                raise PickleError(f"A pickled value contains itself, or is nested more than {_DEEPEST} deep")
            self._deepest = depth

    def _spend(self, work: float) -> None:
        if not 0 <= work <= self._budget:
            raise PickleError("A pickled value repeats its parts too often")
        self._budget -= int(work)

    def _dict(self, pairs: Pairs, depth: int, is_read: bool) -> dict[object, object]:
        keys = _keys(self.build(pairs.items[::2], depth))
        return dict(zip(keys, self.build(pairs.items[1::2], depth, is_read), strict=True))

    def _shared(self, call: Call, depth: int, is_read: bool) -> object:
        """A call is not made again. Its depth counts at every use: NumPy frees nested arrays by recursion."""
        if built := self._built.get((call, is_read)):
            self._reach(depth + built.height)
            self._spend(built.work if is_read else 0)
            return built.value
        deepest, budget, self._deepest = self._deepest, self._budget, depth
        value = self._call(call, depth + 1, is_read)
        self._built[call, is_read] = _Built(value, self._deepest - depth, budget - self._budget)
        self._deepest = max(deepest, self._deepest)
        return value

    def _call(self, call: Call, depth: int, is_read: bool) -> object:
        target, arguments = _callee(call)
        key = _key(target)
        if key == "numpy._reconstruct":
            *description, elements = call.state[-4:]
            shape, dtype, is_fortran = self.build(description, depth)
            if isinstance(elements, Texts) and dtype.hasobject and shape == (elements.count,):
                return elements
            elements = self.build(elements, depth + 1, is_read or not isinstance(elements, list))
            return self._array(constructors.array(elements, dtype, shape, "F" if is_fortran else "C"))
        if key == "numpy._frombuffer":
            return self._array(constructors.array(*self.build(arguments, depth)))
        if key == "datetime.datetime" and _key(getattr(arguments[-1], "target", None)) == "pytz._p":
            # A pytz zone holds the offset of the one time that it belongs to.
            return constructors.pytz_datetime(*self.build([arguments[0], *arguments[1].arguments[:2]], depth))
        if key in _SETS:
            return _SETS[key](_keys(*self.build(arguments, depth)))
        if key in constructors.FROM_ARGUMENTS:
            return constructors.FROM_ARGUMENTS[key](*self.build(arguments, depth))
        if key in constructors.WITH_STATE:
            state = self._public(call.state) if key in constructors.OFFSETS else call.state
            return constructors.WITH_STATE[key](self.build(arguments, depth), self.build(state, depth))
        raise _refusal(target)

    def _array(self, array: Array) -> Array:
        """Even without elements, an array can have more rows than anyone can loop over."""
        if not array.size:
            self._spend(math.prod(array.shape[: array.shape.index(0)]))
        return array

    def _public(self, state: object) -> object:
        """An offset's private entries are caches, of other types, that its constructor fills again."""
        if not isinstance(state, Pairs):
            return state
        self._spend(len(state.items))
        pairs = zip(state.items[::2], state.items[1::2], strict=True)
        return Pairs([part for pair in pairs if not pair[0].startswith("_") for part in pair])


def _keys(keys: list[object]) -> list[object]:
    """A file can choose numbers that hash alike, and a dict or a set of those takes quadratic time."""
    if max(Counter(map(hash, keys)).values(), default=0) > _MOST_KEYS_OF_ONE_HASH:
        raise PickleError("A pickled dict or set has too many keys that hash alike")
    return keys


def _callee(call: Call) -> tuple[object, Any]:
    """What is called, without the helpers through which some classes are, and the arguments that count."""
    target, arguments = call.target, call.arguments
    if isinstance(target, Call) and _key(target.target) == "builtins.getattr":
        owner, method = target.arguments
        if _key(owner) == "zoneinfo.ZoneInfo" and method == "_unpickle":
            return owner, arguments
    if _key(target) == "copyreg._reconstructor":
        return arguments[0], ()
    if _key(target) == "dateutil._unpickle":  # The first argument is a class.
        return target, arguments[1:2]
    return target, arguments


def _key(symbol: object) -> str | None:
    """The package and the name. Modules within a package move between its versions."""
    if not isinstance(symbol, Symbol):
        return None
    package = symbol.module[:_LONGEST_NAME].partition(".")[0]
    return f"{_RENAMED.get(package, package)}.{symbol.name[:_LONGEST_NAME]}"


def _refusal(target: object) -> PickleError:
    name = f"{target.module}.{target.name}" if isinstance(target, Symbol) else "a computed function"
    return PickleError(
        f"Reading this value would run pickled code ({name[:_LONGEST_NAME]}), which hyperslab never does"
    )
