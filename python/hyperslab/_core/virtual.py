"""Virtual datasets, whose elements are those of other datasets."""

import copy
import math
import os
import re
from typing import NamedTuple, Self, TypeGuard

from .._args.index import fill_axes, items_of, plan_index
from .._args.keywords import resolve_contents, resolve_fill_value, resolve_maxshape
from .._args.names import as_text, encode_name
from .._args.stored_selections import STORED_UNLIMITED, regular_pattern, store_plan
from .._args.types import UNLIMITED, DTypeLike, Index, MaxShapeLike, Name, PathLike, Shape, ShapeLike, Stored
from .._args.values import as_shape
from .._native import Node
from . import hooks
from .object import DATASET, HLObject

_SAME_FILE = b"."
_MOST_AXES = 32


class VDSmap(NamedTuple):
    """Which elements of a virtual dataset come from which elements of a source."""

    vspace: "hooks.spaces.Space"
    file_name: str
    dset_name: str
    src_space: "hooks.spaces.Space"


def sources_of(node: Node) -> list[VDSmap]:
    space = hooks.spaces.Space
    return [
        VDSmap(space(target, node.shape), os.fsdecode(file), as_text(name), space(source))
        for file, name, source, target in node.virtual_mappings()
    ]


class _Part(NamedTuple):
    stored: Stored
    shape: Shape
    # If it has no end: the number of elements in each step along its unlimited axis.
    step_size: int | None = None

    @property
    def is_unlimited(self) -> bool:
        return self.step_size is not None


def _select(key: Index, shape: Shape) -> _Part:
    plan = plan_index(key, shape)
    items = items_of(key)
    if not any(_is_endless(item) for item in items):
        stored = store_plan(plan)
        if stored[0] == "points":
            raise TypeError("A virtual dataset maps only slices and increasing lists")
        return _Part(stored, plan.shape)
    if sum(map(_is_endless, items)) > 1:
        raise ValueError("A selection can be unlimited on only one axis")
    numbers: list[int] = []
    step_size = 1
    per_axis = [item for item in fill_axes(items, len(shape)) if item is not None and item is not Ellipsis]
    for item, axis in zip(per_axis, plan.axes, strict=False):
        pattern = regular_pattern(axis)
        if pattern is None:
            raise TypeError("An unlimited selection takes only slices that go forwards")
        if _is_endless(item):
            # The slice may start beyond what there is so far.
            start = item.start if item.start and item.start > 0 else pattern[0]
            pattern = start, item.step or 1, STORED_UNLIMITED, 1
        else:
            step_size *= pattern[2] * pattern[3]
        numbers += pattern
    return _Part(("regular", len(shape), numbers), plan.shape, step_size)


def _is_endless(item: object) -> TypeGuard[slice]:
    return isinstance(item, slice) and item.stop == UNLIMITED


def _escaped(name: bytes) -> bytes:
    return name.replace(b"%", b"%%")


def _check_names(names: tuple[bytes, bytes], is_numbered: bool) -> None:
    """libhdf5 reads them as patterns, and cannot open a dataset that has a bad one."""
    codes = {code for name in names for code in re.findall(rb"%.?", name, re.DOTALL)} - {b"%%"}
    if codes == ({b"%b"} if is_numbered else set()):
        return
    source = f"{as_text(names[1])!r} in {os.fsdecode(names[0])!r}"
    if not codes:
        raise ValueError(f"An unlimited selection needs an unlimited source, or %b in the name of {source}")
    raise ValueError(
        f"Write %% for a percent sign in the virtual source {source}; "
        "%b numbers sources of a fixed size in an unlimited selection"
    )


class VirtualSource:
    """A dataset to map into a `VirtualLayout`: an open one, or a file's path with a name and a shape.

    Index it once to map only a part. In a path or a name, write `%%` for a percent sign.
    """

    def __init__(
        self,
        path_or_dataset: PathLike | HLObject,
        name: Name | None = None,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        maxshape: MaxShapeLike | None = None,
    ) -> None:
        path = path_or_dataset
        self._is_literal = isinstance(path, HLObject)
        if isinstance(path, HLObject):
            if path._node.kind != DATASET:
                raise TypeError(f"A virtual source is a dataset, not {path!r}")
            if any(argument is not None for argument in (name, shape, dtype, maxshape)):
                raise TypeError("If a Dataset is the first argument then no other arguments may be passed")
            node = path._node
            path, name = node.handle.filename, node.path
            shape, dtype, maxshape = node.shape, node.dtype, node.maxshape
        if name is None or shape is None:
            raise TypeError("A virtual source needs a name and a shape")
        shape = as_shape(shape)
        if len(shape) > _MOST_AXES:
            raise ValueError(f"A virtual source cannot have {len(shape)} axes; HDF5 allows {_MOST_AXES}")
        self.path, self.name, self.dtype = path, name, dtype
        limits = resolve_maxshape(maxshape, shape) or shape
        self.maxshape = tuple(UNLIMITED if limit is None else limit for limit in limits)
        self._part = _Part(("all", len(shape), []), shape)
        self._is_sliced = False

    @property
    def shape(self) -> Shape:
        """The shape of the part that is selected."""
        return self._part.shape

    def __getitem__(self, key: Index) -> Self:
        if self._is_sliced:
            raise RuntimeError("VirtualSource objects can only be sliced once.")
        source = copy.copy(self)
        source._part, source._is_sliced = _select(key, self.shape), True
        return source


class VirtualLayout:
    """The plan of a virtual dataset. Assign sources to its parts, then call `create_virtual_dataset`."""

    def __init__(
        self,
        shape: ShapeLike,
        dtype: DTypeLike,
        maxshape: MaxShapeLike | None = None,
        filename: PathLike | None = None,
    ) -> None:
        self.shape = as_shape(shape)
        self.dtype = dtype
        self.maxshape = resolve_maxshape(maxshape, self.shape)
        self._filename = filename
        self._mappings: list[tuple[bytes, bytes, Stored, Stored]] = []

    def __setitem__(self, key: Index, source: VirtualSource) -> None:
        target, part = _select(key, self.shape), source._part
        if part.is_unlimited and not target.is_unlimited:
            raise ValueError("An unlimited source needs an unlimited selection in the layout")
        if not target.is_unlimited and math.prod(target.shape) != math.prod(part.shape):
            raise ValueError(
                f"Cannot map a source of shape {part.shape} to a part of shape {target.shape}, "
                "which has a different number of elements"
            )
        names = os.fsencode(source.path), encode_name(source.name)
        if source._is_literal:
            names = _escaped(names[0]), _escaped(names[1])
        if target.is_unlimited or b"%" in names[0] + names[1]:
            _check_names(names, is_numbered=target.is_unlimited and not part.is_unlimited)
        given = part.step_size if part.is_unlimited else math.prod(part.shape)
        if target.is_unlimited and given != target.step_size:
            raise ValueError(
                f"Each step of the unlimited selection has {target.step_size} elements, "
                f"and the source gives {given}"
            )
        self._mappings.append((*names, part.stored, target.stored))

    def _create(self, parent: Node, name: Name | None, fillvalue: object) -> Node:
        # A file that does not name itself can be renamed.
        own_names = {_escaped(os.fsencode(file)) for file in (parent.handle.filename, self._filename) if file}
        contents = resolve_contents(self.shape, self.dtype, None)
        return parent.create_dataset(
            name,
            contents.stored_type,
            contents.shape,
            None,
            maxshape=self.maxshape,
            fill_value=resolve_fill_value(fillvalue, contents.dtype),
            mappings=[
                (_SAME_FILE if file in own_names else file, dataset, source, target)
                for file, dataset, source, target in self._mappings
            ],
        )
