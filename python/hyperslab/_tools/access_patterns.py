"""Ways of reading a dataset, and the chunk shapes that suit them."""

import math
from collections.abc import Iterator, Sequence
from types import EllipsisType
from typing import NamedTuple, SupportsIndex, TypeAlias, cast

from .._args.types import Shape
from .._native import even_part

# Smaller chunks burden the index and the storage; larger ones do not fit libhdf5's cache.
CHUNK_SIZES = (16 << 10, 64 << 10, 256 << 10, 1 << 20)
_Item: TypeAlias = SupportsIndex | slice | EllipsisType
# A name, the text of an index, or an index.
Pattern: TypeAlias = str | _Item | tuple[_Item, ...]
_NAMED = {"whole": "...", "frames": "0", "series": ":"}


class Access(NamedTuple):
    """A kind of read. Only its extent counts: it may begin anywhere."""

    label: str
    ranges: tuple[range, ...]

    def chunks_touched(self, shape: Shape, chunks: Shape) -> float:
        """On average over the places where it may begin."""
        return math.prod(
            min(len(taken), -(-length // chunk), 1 + abs(taken[-1] - taken[0]) / chunk)
            for taken, length, chunk in zip(self.ranges, shape, chunks, strict=True)
        )

    def piece(self, chunks: Shape) -> Shape:
        """How many elements it takes from one chunk, along each axis."""
        return tuple(
            min(len(taken), -(-chunk // abs(taken.step)))
            for taken, chunk in zip(self.ranges, chunks, strict=True)
        )


def as_patterns(access: Pattern | list[Pattern] | None) -> list[Pattern]:
    """A list holds several patterns; a tuple is one index."""
    return access if isinstance(access, list) else [] if access is None else [access]


def fits(given: Pattern, shape: Shape) -> bool:
    try:
        parse_access(given, shape)
    except ValueError:
        return False
    return True


def parse_access(given: Pattern, shape: Shape) -> Access:
    """Takes "whole", "frames", "series", the text of an index such as "0,:,10:20", or such an index."""
    if isinstance(given, str):
        text = _NAMED.get(given, given) + (",0" * (len(shape) - 1) if given == "series" else "")
        label, key = given, [_parse_item(item.strip(), given) for item in text.split(",")]
    else:
        key = [*given] if isinstance(given, tuple) else [given]
        label = ",".join(map(_show_item, key))
    ellipses = [place for place, item in enumerate(key) if item is ...]
    if len(ellipses) > 1 or len(key) - len(ellipses) > len(shape):
        raise ValueError(f"The access {label!r} has too many indices for the shape {shape}")
    at = ellipses[0] if ellipses else len(key)
    key[at : at + 1] = [slice(None)] * (len(shape) - len(key) + len(ellipses))
    ranges = []
    for item, length in zip(key, shape, strict=True):
        try:
            taken = range(length)[cast(SupportsIndex | slice, item)]
        except ValueError:
            raise ValueError(f"The access {label!r} has a step of zero") from None
        except IndexError:
            raise ValueError(f"The access {label!r} is outside the shape {shape}") from None
        ranges.append(taken if isinstance(taken, range) else range(taken, taken + 1))
    if not all(ranges):
        raise ValueError(f"The access {label!r} reads nothing from the shape {shape}")
    return Access(label, tuple(ranges))


def _parse_item(item: str, whole: str) -> _Item:
    if item == "...":
        return ...
    try:
        bounds = [int(part) if part.strip() else None for part in item.split(":")]
        return slice(*bounds) if ":" in item else int(item)
    except (TypeError, ValueError):
        raise ValueError(
            f"{whole!r} is no access pattern; give whole, frames, series or an index such as 0,:,10:20"
        ) from None


def _show_item(item: _Item) -> str:
    if isinstance(item, slice):
        parts = [item.start, item.stop] + ([] if item.step is None else [item.step])
        return ":".join("" if part is None else str(part) for part in parts)
    if item is not ... and not hasattr(item, "__index__"):
        raise TypeError(f"An access pattern holds integers, slices and an ellipsis, not {item!r}")
    return "..." if item is ... else str(item)


def candidate_chunks(shape: Shape, itemsize: int, accesses: Sequence[Access]) -> list[Shape]:
    """For each size, the shape that suits all the reads together; then large shapes of other kinds."""
    shapes = [_fitted(shape, size // itemsize, accesses) for size in CHUNK_SIZES]
    # Values may be more alike along the first axis, or along all, than along the last.
    room = CHUNK_SIZES[-1] // itemsize
    shapes.append(_fitted(shape, room, [parse_access("series", shape)]))
    shapes.append(grown((1,) * len(shape), shape, room))
    return list(dict.fromkeys(tuple(map(even_part, shape, chunks)) for chunks in shapes))


def smallest_cube(shape: Shape, itemsize: int) -> Shape:
    return tuple(map(even_part, shape, grown((1,) * len(shape), shape, CHUNK_SIZES[0] // itemsize)))


def _doubled(box: Shape, shape: Shape, room: int) -> Iterator[tuple[int, Shape]]:
    """Each way to lengthen one axis without passing `room` elements, the last axis first."""
    for axis in reversed(range(len(shape))):
        length = min(2 * box[axis], shape[axis], room // (math.prod(box) // box[axis]))
        if length > box[axis]:
            yield axis, (*box[:axis], length, *box[axis + 1 :])


def grown(box: Shape, shape: Shape, room: int) -> Shape:
    """`box`, lengthened along its shortest axes up to `room` elements."""
    while options := list(_doubled(box, shape, room)):
        box = min(options, key=lambda option: option[1][option[0]])[1]
    return box


def _fitted(shape: Shape, room: int, accesses: Sequence[Access]) -> Shape:
    def touched(chunks: Shape) -> float:
        # Without rounding up, so that equally good axes tie and the last wins.
        return sum(
            math.prod(
                max(1, count / chunk) for count, chunk in zip(map(len, access.ranges), chunks, strict=True)
            )
            for access in accesses
        )

    def gain(longer: Shape) -> float:
        return round(math.log(touched(chunks) / touched(longer), math.prod(longer) / math.prod(chunks)), 3)

    chunks = (1,) * len(shape)
    while options := [longer for _, longer in _doubled(chunks, shape, room)]:
        chunks = max(options, key=gain)
    return chunks
