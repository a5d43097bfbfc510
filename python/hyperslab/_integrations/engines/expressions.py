"""The parts of one of pyarrow's expressions."""

import itertools
import struct
from collections.abc import Iterator
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

# A function's name, its arguments and its options; a column's name; or a value.
Tree: TypeAlias = tuple[str, list["Tree"], Any] | str | pa.Scalar


def columns_of(tree: Tree) -> Iterator[str]:
    if isinstance(tree, tuple):
        yield from itertools.chain.from_iterable(map(columns_of, tree[1]))
    elif isinstance(tree, str):
        yield tree


def tree_of(expression: pc.Expression) -> Tree | None:
    """Only its pickle shows an expression's parts: an Arrow file whose metadata has them in prefix order."""
    try:
        stored = expression.__reduce__()[1][0]
        values = pa.ipc.open_file(stored).get_batch(0)
        stack: list[list[Any]] = [["", [], None]]
        for key, text in _metadata(stored.to_pybytes()):
            if key == "call":
                stack.append([text, [], None])
            elif key == "options":
                stack[-1][2] = values.column(int(text))[0]
            elif key == "end":
                call = tuple(stack.pop())
                stack[-1][1].append(call)
            elif key in ("field_ref", "literal"):
                stack[-1][1].append(text if key == "field_ref" else values.column(int(text))[0])
            else:
                return None
        (root,) = stack[0][1]
    except (pa.ArrowException, struct.error, LookupError, ValueError, TypeError, AttributeError):
        return None
    return root


def _metadata(file: bytes) -> Iterator[tuple[str, str]]:
    """That of the schema in the file's footer, a FlatBuffer. pyarrow would drop its repeated keys."""

    def number(at: int, form: str = "<i") -> int:
        return int(struct.unpack_from(form, file, at)[0])

    def field(table: int, position: int) -> int:
        at = table + number(table - number(table) + 4 + 2 * position, "<H")
        return at + number(at)

    def text(at: int) -> str:
        return file[at + 4 : at + 4 + number(at)].decode()

    footer = len(file) - 10 - number(len(file) - 10)
    pairs = field(field(footer + number(footer), 1), 2)
    for at in range(pairs + 4, pairs + 4 + 4 * number(pairs), 4):
        yield text(field(at + number(at), 0)), text(field(at + number(at), 1))
