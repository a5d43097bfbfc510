"""Parses a pickle into plain data. It imports nothing and calls nothing.

A pickle is a program for a stack machine: an opcode byte, then an argument that is absent, of fixed size,
prefixed by its length, or a line of text. Protocols 0 to 5 are read. A name of a class or function stays a
`Symbol`, and a call stays a `Call`. Time and memory are linear in the pickle's length.
"""

import codecs
import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


class MalformedPickleError(ValueError):
    pass


@dataclass(frozen=True)
class Symbol:
    module: str
    name: str


@dataclass(eq=False, repr=False)
class Call:
    target: Any
    arguments: Any
    state: Any = None


@dataclass(eq=False, repr=False)
class Pairs:
    """A dict's keys and values in turn. Hashing waits until the keys are known to be small."""

    items: list[Any] = field(default_factory=list)


def parse(data: bytes) -> Any:
    """Containers in the result may be shared, deeply nested or circular. Python 2's `str` becomes `str`."""
    machine = _Machine(data)
    try:
        return machine.run()
    except (ValueError, LookupError, struct.error) as error:
        raise MalformedPickleError(f"Bad pickle near byte {machine.position}: {error}") from None


def _text(data: bytes) -> str:
    return data.decode("utf-8", "surrogatepass")


def _old_text(data: bytes) -> str:
    """Python 2 kept text and binary data in one type. `encode` with the same handler restores the bytes."""
    return data.decode("utf-8", "surrogateescape")


def _signed(data: bytes) -> int:
    return int.from_bytes(data, "little", signed=True)


_CONSTANTS: dict[int, Any] = {ord("N"): None, 0x88: True, 0x89: False, ord(")"): ()}
_NUMBERS = {
    ord(code): struct.Struct(layout) for code, layout in {"K": "B", "M": "<H", "J": "<i", "G": ">d"}.items()
}
# The width of the length, and what the bytes become.
_COUNTED: dict[int, tuple[int, Callable[[bytes], Any]]] = {
    0x8C: (1, _text),
    ord("X"): (4, _text),
    0x8D: (8, _text),
    ord("C"): (1, bytes),
    ord("B"): (4, bytes),
    0x8E: (8, bytes),
    0x96: (8, bytes),
    ord("U"): (1, _old_text),
    ord("T"): (4, _old_text),
    0x8A: (1, _signed),
    0x8B: (4, _signed),
}
_LINES: dict[int, Callable[[bytes], Any]] = {
    ord("I"): lambda line: line == b"01" if line in (b"00", b"01") else int(line),
    ord("L"): lambda line: int(line.removesuffix(b"L")),
    ord("F"): float,
    ord("V"): lambda line: line.decode("raw-unicode-escape"),
    ord("S"): lambda line: _old_text(codecs.decode(line[1:-1], "unicode-escape").encode("latin-1")),
}
# The width of the slot's number; 0 is a line of text.
_PUT = {ord("p"): 0, ord("q"): 1, ord("r"): 4}
_GET = {ord("g"): 0, ord("h"): 1, ord("j"): 4}
_MEMOIZE, _STOP = 0x94, ord(".")


class _Machine:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0
        self._stack: list[Any] = []
        self._marks: list[int] = []

    def run(self) -> Any:
        stack, take = self._stack, self._take
        memo: dict[int, Any] = {}
        while (code := take(1)[0]) != _STOP:
            if code in _COUNTED:
                width, convert = _COUNTED[code]
                stack.append(convert(take(int.from_bytes(take(width), "little"))))
            elif code == _MEMOIZE:
                memo[len(memo)] = stack[-1]
            elif code in _GET:
                stack.append(memo[self._slot(_GET[code])])
            elif code in _PUT:
                memo[self._slot(_PUT[code])] = stack[-1]
            elif code in _NUMBERS:
                stack.extend(_NUMBERS[code].unpack(take(_NUMBERS[code].size)))
            elif code in _CONSTANTS:
                stack.append(_CONSTANTS[code])
            elif code in _LINES:
                stack.append(_LINES[code](self._line()))
            else:
                self._structure(chr(code))
        return stack.pop()

    def _structure(self, code: str) -> None:
        stack = self._stack
        match code:
            case "\x80" | "\x95":  # The protocol's number; a frame's length.
                self._take(1 if code == "\x80" else 8)
            case "(":
                self._marks.append(len(stack))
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
            case "c":
                stack.append(Symbol(_text(self._line()), _text(self._line())))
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

    def _take(self, count: int) -> bytes:
        taken = self._data[self.position : self.position + count]
        if len(taken) < count:
            raise ValueError("it ends too soon")
        self.position += count
        return taken

    def _line(self) -> bytes:
        return self._take(self._data.index(b"\n", self.position) + 1 - self.position)[:-1]

    def _slot(self, width: int) -> int:
        slot = int.from_bytes(self._take(width), "little") if width else int(self._line())
        if not 0 <= slot <= len(self._data):
            raise ValueError("a memo slot is out of range")
        return slot

    def _marked(self) -> list[Any]:
        return self._last(len(self._stack) - self._marks.pop())

    def _last(self, count: int) -> list[Any]:
        start = len(self._stack) - count
        if start < 0 or count < 0:
            raise ValueError("the stack is too short")
        items = self._stack[start:]
        del self._stack[start:]
        return items

    def _top(self, kind: type) -> Any:
        if not isinstance(self._stack[-1], kind):
            raise ValueError(f"expected a {kind.__name__} on the stack")
        return self._stack[-1]
