"""Parses a pickle into plain data. It imports nothing and calls nothing.

A pickle is a program for a stack machine: an opcode byte, then an argument that is absent, of fixed size,
prefixed by its length, or a line of text. Protocols 0 to 5 are read. A name of a class or function stays a
`Symbol`, and a call stays a `Call`. Time and memory are linear in the pickle's length.
"""

import codecs
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ..._native import PickleReader


class PickleError(ValueError):
    """A pickle is damaged, past a limit, or of a type that only its own code could rebuild."""


class MalformedPickleError(PickleError):
    """The bytes are not a pickle of plain data and calls."""


@dataclass(frozen=True)
class Symbol:
    module: str
    name: str


@dataclass(eq=False, repr=False)
class Call:
    target: object
    arguments: Any
    state: Any = None


@dataclass(eq=False, repr=False)
class Pairs:
    """A dict's keys and values in turn. Hashing waits until the keys are known to be small."""

    items: list[Any] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class Texts:
    """A list of text and NaN, in the buffers of an Arrow array of large strings."""

    count: int
    present: bytes
    offsets: bytes
    utf8: bytes


def parse(data: bytes, pack_texts: bool = False) -> object:
    """Containers in the result may be shared, deeply nested or circular. Python 2's `str` becomes `str`.

    With `pack_texts`, the elements of an array that is the whole pickle become `Texts` if they can.
    """
    reader = PickleReader(data)
    try:
        return _Machine(reader, pack_texts).run()
    except (ValueError, IndexError) as error:
        raise MalformedPickleError(f"Bad pickle near byte {reader.position}: {error}") from None


def _old_text(data: bytes) -> str:
    """Python 2 kept text and binary data in one type. `encode` with the same handler restores the bytes."""
    return data.decode("utf-8", "surrogateescape")


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


_T = TypeVar("_T")
_CONSTANTS: dict[str, object] = {"\x88": True, "\x89": False, ")": ()}
# The width of the length, and what the bytes become.
_COUNTED: dict[str, tuple[int, Callable[[bytes], object]]] = {
    "C": (1, bytes),
    "B": (4, bytes),
    "\x8e": (8, bytes),
    "\x96": (8, bytearray),
    "U": (1, _old_text),
    "T": (4, _old_text),
    "\x8a": (1, _signed),
    "\x8b": (4, _signed),
}
_LINES: dict[str, Callable[[bytes], object]] = {
    "I": lambda line: line == b"01" if line in (b"00", b"01") else int(line),
    "L": lambda line: int(line.removesuffix(b"L")),
    "F": float,
    "V": lambda line: line.decode("raw-unicode-escape"),
    "S": lambda line: _old_text(codecs.decode(line[1:-1], "unicode-escape").encode("latin-1")),
}


class _Machine:
    """The reader itself runs the opcodes for small numbers, text and the memo, which come by the million."""

    def __init__(self, reader: PickleReader, pack_texts: bool) -> None:
        self._pack_texts = pack_texts
        self._reader = reader
        self._stack = reader.stack
        self._marks: list[int] = []

    def run(self) -> object:
        reader, stack = self._reader, self._stack
        while (code := chr(reader.next_opcode())) != ".":
            if code in _COUNTED:
                width, convert = _COUNTED[code]
                stack.append(convert(reader.take(int.from_bytes(reader.take(width), "little"))))
            elif code in _CONSTANTS:
                stack.append(_CONSTANTS[code])
            elif code in _LINES:
                stack.append(_LINES[code](reader.line()))
            else:
                self._structure(code)
        return stack.pop()

    def _structure(self, code: str) -> None:
        reader, stack = self._reader, self._stack
        match code:
            case "\x80" | "\x95":  # The protocol's number; a frame's length.
                reader.take(1 if code == "\x80" else 8)
            case "(":
                self._marks.append(len(stack))
            case "]" if self._pack_texts and self._follows_shape_of_one_axis():
                buffers, self._pack_texts = reader.last_texts(), False  # One try keeps the time linear.
                stack.append(Texts(*buffers) if buffers else [])
            case "]" | "l":
                stack.append(self._marked() if code == "l" else [])
            case "}" | "d":
                stack.append(Pairs(self._marked() if code == "d" else []))
            case "t":
                stack.append(tuple(self._marked()))
            case "\x85" | "\x86" | "\x87":
                stack.append(tuple(self._last(ord(code) - 0x84)))
            case "a" | "e":
                items = self._last(1) if code == "a" else self._marked()
                self._top(list).extend(items)
            case "s" | "u":
                items = self._last(2) if code == "s" else self._marked()
                self._top(Pairs).items.extend(items)
            case "\x8f":  # A set is the call that older protocols write for it.
                stack.append(Call(Symbol("builtins", "set"), ([],)))
            case "\x90":
                items = self._marked()
                match self._top(Call):
                    case Call(Symbol("builtins", "set"), (list(members),)):
                        members.extend(items)
                    case _:
                        raise ValueError("expected a set on the stack")
            case "\x91":
                stack.append(Call(Symbol("builtins", "frozenset"), (self._marked(),)))
            case "c":
                stack.append(Symbol(reader.line().decode(), reader.line().decode()))
            case "\x93":
                module, name = self._last(2)
                if not (isinstance(module, str) and isinstance(name, str)):
                    raise ValueError("a name is not text")
                stack.append(Symbol(module, name))
            case "R" | "\x81":
                stack.append(Call(*self._last(2)))
            case "b":
                state = stack.pop()
                self._top(Call).state = state
            case _:
                raise ValueError(f"opcode {code!r} is not one for plain data")

    def _follows_shape_of_one_axis(self) -> bool:
        """An array's state ends in its shape, type, order and elements."""
        match self._stack[-3:]:
            case [(int(),), Call(), bool()]:
                return True
        return False

    def _marked(self) -> list[object]:
        return self._last(len(self._stack) - self._marks.pop())

    def _last(self, count: int) -> list[object]:
        start = len(self._stack) - count
        if start < 0 or count < 0:
            raise ValueError("the stack is too short")
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _top(self, kind: type[_T]) -> _T:
        if not isinstance(top := self._stack[-1], kind):
            raise ValueError(f"expected a {kind.__name__} on the stack")
        return top
