"""`diff`: how two files' contents differ, however they are stored."""

import functools
from collections import deque
from collections.abc import Callable, Iterator

import numpy as np

from .._args.dtypes import check_ref_dtype
from .._args.names import as_text, encode_name
from .._args.stored_selections import select_the_same
from .._args.types import Array, DType, Name, Shape
from .._core.object import DATASET, GROUP
from .._core.progress import Progress
from .._core.walk import UNREADABLE, joined, objects
from .._native import Node, Reference, RegionReference
from .compare import Blocks, Comparer, Difference, are_comparable, blocks, describe_type
from .inputs import Input, opened
from .reports import byte_counter
from .tables import REGISTRY

_KINDS = ("group", "dataset", "named type")
_HARD_LINK, _USER_LINK = "an object", "a user-defined link"
# The attribute in which a dimension scale lists its users, deleted ones too.
_SCALE_USERS = "REFERENCE_LIST"
# The one in which a column table keeps its chunks and filters.
_COLUMN_STORAGE = "hyperslab_storage"


def diff(
    first: Input,
    second: Input,
    path: str | None = None,
    *,
    rtol: float = 0,
    atol: float = 0,
    progress: Progress | None = None,
) -> list[Difference]:
    """Lists how two files, groups or datasets differ. Each is open or named, and `path` leads on from both.

    Numbers are equal if `abs(a - b) <= atol + rtol * abs(b)`, and NaN equals NaN. `progress` is as for
    `repack`. Each difference has a `path`, an `attribute` (or None), a `kind`, and what the `first` and the
    `second` have. One of the kind "values" shows the first that differs, with its `index`, and has a `count`.

    Booleans and enumerations must be exactly equal, and references must name the same path. Soft and external
    links are compared, not followed. A difference's `kind` is "link", "object", "attribute", "type", "shape",
    "values" or "unreadable".
    """
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"The tolerances must not be negative: rtol={rtol}, atol={atol}")
    with opened(first, path) as a, opened(second, path) as b:
        walk = _Walk(a._node, b._node, rtol, atol, byte_counter(progress, a._node))
        return list(walk.differences())


def _difference(kind: str, first: object, second: object) -> Difference:
    return {"attribute": None, "kind": kind, "first": first, "second": second}


class _Walk:
    def __init__(
        self, a: Node, b: Node, rtol: float, atol: float, advance: Callable[[int], None] | None
    ) -> None:
        self._tops = a, b
        self._comparer = Comparer(rtol, atol, self._same_reference)
        self._advance = advance
        self._pending = deque([(as_text(a.path or "/"), a, b)])
        self._seen = {(a.address, b.address)}

    def differences(self) -> Iterator[Difference]:
        while self._pending:
            path, a, b = self._pending.popleft()
            yield from (Difference(path=path) | found for found in _guarded(self._objects(path, a, b)))

    def _queue(self, path: str, a: Node, b: Node) -> None:
        if (a.address, b.address) not in self._seen:
            self._seen.add((a.address, b.address))
            self._pending.append((path, a, b))

    def _objects(self, path: str, a: Node, b: Node) -> Iterator[Difference]:
        if a.kind != b.kind:
            yield _difference("object", _KINDS[a.kind], _KINDS[b.kind])
            return
        for name in _union(a.attribute_names(), b.attribute_names()):
            if name == _COLUMN_STORAGE:
                continue
            place = Difference(attribute=as_text(name))
            yield from (found | place for found in _guarded(self._attributes(name, a, b)))
        if a.kind == GROUP:
            for name in _union(a.link_names(), b.link_names()):
                child = joined(path, name)
                if name != REGISTRY or not any(it.address == it.handle.root().address for it in (a, b)):
                    yield from (found | {"path": child} for found in _guarded(self._links(child, name, a, b)))
        elif a.kind == DATASET:
            pairs = blocks(a, b, self._advance)
            yield from self._arrays((a.shape, a.dtype), (b.shape, b.dtype), pairs)
        else:
            yield from _types(a.dtype, b.dtype)

    def _links(self, path: str, name: Name, a: Node, b: Node) -> Iterator[Difference]:
        first, second = _describe_link(a, name), _describe_link(b, name)
        if first != second:
            yield _difference("link", first, second)
        elif first == _HARD_LINK:
            self._queue(path, a.get(name), b.get(name))
        elif first == _USER_LINK:
            raise TypeError("only its own program knows where a user-defined link leads")

    def _attributes(self, name: Name, a: Node, b: Node) -> Iterator[Difference]:
        if name == _SCALE_USERS and None not in (users := [self._users(0, a), self._users(1, b)]):
            if users[0] != users[1]:
                yield _difference("values", *map(str, users)) | {"count": 1, "index": ()}
            return
        if not (a.has_attribute(name) and b.has_attribute(name)):
            yield _difference(
                "attribute", *("present" if it.has_attribute(name) else "nothing" for it in (a, b))
            )
            return
        first, second = a.attribute_info(name), b.attribute_info(name)

        def whole() -> Iterator[Blocks]:
            origin = (0,) * len(first[0] or ())
            yield Blocks(origin, _as_array(a.attribute(name), *first), _as_array(b.attribute(name), *second))

        yield from self._arrays(first, second, whole())

    def _users(self, side: int, scale: Node) -> list[tuple[str, int]] | None:
        """The path and the axis of each that still exists. None if the attribute is not a scale's list."""
        if not scale.has_attribute(_SCALE_USERS):
            return []
        shape, dtype = scale.attribute_info(_SCALE_USERS)
        kinds = "".join(dtype[name].kind for name in dtype.names or ())
        if len(shape or ()) != 1 or kinds not in ("Oi", "Ou") or check_ref_dtype(dtype[0]) is not Reference:
            return None
        paths = self._paths[side]
        users = (
            (_target(scale, reference), axis) for reference, axis in scale.attribute(_SCALE_USERS).tolist()
        )
        return [
            (paths[user.address], axis) for user, axis in users if user is not None and user.address in paths
        ]

    def _arrays(
        self,
        a: tuple[Shape | None, DType],
        b: tuple[Shape | None, DType],
        pairs: Iterator[Blocks],
    ) -> Iterator[Difference]:
        yield from _types(a[1], b[1])
        if a[0] != b[0]:
            yield _difference("shape", a[0], b[0])
        elif a[0] is not None and are_comparable(a[1], b[1]):
            summary = self._comparer.summarise(pairs, len(a[0]))
            if summary is not None:
                yield _difference("values", None, None) | summary

    @functools.cached_property
    def _paths(self) -> list[dict[int, str]]:
        """From the top if that leads to an object, else from the root."""
        starts = [[(top.handle.root(), "/"), (top, ".")] for top in self._tops]
        return [{node.address: path for start in both for path, node in objects(*start)} for both in starts]

    def _same_reference(self, a: Reference, b: Reference) -> bool:
        """By the path of what they name. Objects without one are compared in their turn."""
        first, second = (_target(top, it) for top, it in zip(self._tops, (a, b), strict=True))
        if first is None or second is None:
            return first is second
        if (
            isinstance(a, RegionReference)
            and isinstance(b, RegionReference)
            and not select_the_same(Node.region(a), Node.region(b), first.shape or ())
        ):
            return False
        paths = self._paths[0].get(first.address), self._paths[1].get(second.address)
        if paths == (None, None):
            self._queue(f"<the object at {first.address:#x}>", first, second)
        return paths[0] == paths[1]


def _guarded(differences: Iterator[Difference]) -> Iterator[Difference]:
    """What cannot be read is not known to be equal."""
    try:
        yield from differences
    except UNREADABLE as error:
        yield _difference("unreadable", None, None) | {"cause": str(error)}


def _union(a: list[Name], b: list[Name]) -> list[Name]:
    return sorted({*a, *b}, key=encode_name)


def _types(a: DType, b: DType) -> Iterator[Difference]:
    if describe_type(a) != describe_type(b):
        yield _difference("type", describe_type(a), describe_type(b))


def _describe_link(group: Node, name: Name) -> str:
    try:
        link = group.link(name)
    except KeyError:
        return "nothing"
    if isinstance(link, tuple):
        return "a link to " + ":".join(map(as_text, link))
    return _USER_LINK if link is None else _HARD_LINK


def _as_array(value: object, shape: Shape | None, dtype: DType) -> Array:
    if shape == () and dtype.kind == "O":
        array = np.empty((), object)
        array[()] = value
        return array
    return np.asarray(value)


def _target(top: Node, reference: Reference) -> Node | None:
    """None if the reference is null or dangles."""
    try:
        return top.dereference(reference) if reference else None
    except (OSError, KeyError, ValueError):
        return None
