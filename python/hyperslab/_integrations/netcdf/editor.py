"""Fits the data to a file: checks what exists, defines what is new, and tells where the values go."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from ..._args.types import Shape
from ..._core.dataset import Dataset
from ..._core.file import File
from ..._core.object import HLObject
from ..xarray.types import attributes
from . import conventions, coordinates, encoding, storage
from .encoding import Encoded
from .request import Contents, Request
from .schema import Dimension, Schema, Scope, Variable


class Placed(NamedTuple):
    encoded: Encoded
    dataset: Dataset
    start: Shape


class Editor:
    def __init__(self, file: File, request: Request) -> None:
        self._filename, self._request, self._schema = file.filename, request, Schema(file)
        # The part of each dimension that the data covers.
        self._spans: dict[Dimension, range] = {}
        self._appended: list[Dimension] = []
        self._placed: dict[Variable, Placed] = {}

    def place(self) -> list[Placed]:
        for contents in self._request.groups:
            self._place_group(contents)
        for dimension in self._appended:
            if absent := [user.dataset.name for user in dimension.users if user not in self._placed]:
                raise ValueError(
                    f"{self._filename}: the data lacks {absent}, which would have a gap along "
                    f"{dimension.name!r}; append to all of its variables at once"
                )
        return list(self._placed.values())

    def _where(self, contents: Contents, name: str = "") -> str:
        return f"{self._filename}:{contents.path.rstrip('/')}/{name}"

    def _place_group(self, contents: Contents) -> None:
        mode, known = self._request.mode, self._schema.scopes.get(contents.path)
        new = {name: it for name, it in contents.variables.items() if not (known and name in known.variables)}
        if mode == "r+" and (new or not known):
            missing = self._where(contents, next(iter(new), ""))
            raise ValueError(f"{missing} does not exist, and the mode 'r+' adds nothing; use mode='a'")
        scope = self._schema.require(contents.path)
        for name, given in contents.encodings.items():
            with _naming(self._where(contents, name)):
                encoding.check_keys(given)
        old = {name: self._encode(contents, scope, name) for name in contents.variables if name not in new}
        # A coordinate tells the region of the variables on its dimension.
        for name in sorted(old, key=lambda name: old[name].dims[:1] != (name,)):
            self._place_old(contents, name, old[name], scope.variables[name])
        new = encoding.with_fine_units(new, self._request.append_dim)
        self._add(contents, scope, encoding.for_new(new, {name: self._where(contents, name) for name in new}))
        if mode != "r+":
            with _naming(self._where(contents)):
                _update(scope.group, contents.attrs)

    def _encode(self, contents: Contents, scope: Scope, name: str) -> Encoded:
        variable, place = scope.variables[name], self._where(contents, name)
        attrs = encoding.with_bounds_units({key: it.attrs for key, it in scope.variables.items()}, name)
        dtype, sizes = variable.dataset.dtype, [(axis.name, axis.length) for axis in variable.axes]
        encoding.check_given(contents.encodings.get(name, {}), place, dtype, attrs)
        return encoding.for_existing(contents.variables[name], place, dtype, sizes, attrs)

    def _place_old(self, contents: Contents, name: str, encoded: Encoded, variable: Variable) -> None:
        request, place = self._request, encoded.packer.place
        is_index = encoded.source.dims == (name,)
        if is_index and request.region.get(name, ...) is None and variable.axes[0] not in self._spans:
            first = coordinates.locate(encoded, variable)
            self._spans[variable.axes[0]] = range(first, first + encoded.shape[0])
        start = self._start(encoded, variable.axes)
        is_appended = request.append_dim in encoded.dims
        is_in_region = any(dim in request.region for dim in encoded.dims)
        if name in contents.coordinates and not is_appended and (is_index or not is_in_region):
            coordinates.check(encoded, variable, start)
        elif request.mode == "a-" and request.append_dim is not None and not is_appended:
            return
        elif request.region and not (is_in_region or is_appended):
            raise ValueError(f"{place} has no dimension of the region; drop it from the data")
        else:
            variable.extend()
            self._placed[variable] = Placed(encoded, variable.dataset, start)
        if request.mode != "r+":
            with _naming(place):
                _update(variable.dataset, encoded.attrs)

    def _start(self, encoded: Encoded, axes: list[Dimension]) -> Shape:
        place = encoded.packer.place
        for axis, size in zip(axes, encoded.shape, strict=True):
            if axis not in self._spans:
                self._spans[axis] = self._span(axis, size, place)
            if (room := len(self._spans[axis])) != size:
                whose = "its region" if axis.name in self._request.region else "the file"
                raise ValueError(
                    f"{place}: along {axis.name!r} the data has {size} values, and {whose} {room}"
                )
        return tuple(self._spans[axis].start for axis in axes)

    def _span(self, dimension: Dimension, size: int, place: str) -> range:
        name, length = dimension.name, dimension.length
        if name == self._request.append_dim:
            if not dimension.unlimited:
                raise ValueError(
                    f"{place}: the dimension {name!r} is not unlimited; "
                    f"`hyperslab repack --unlimited {name}` makes a copy in which it is"
                )
            dimension.grow(length + size)
            self._appended += [dimension] if size else []
            return range(length, length + size)
        part = self._request.region.get(name, slice(None))
        if part is None and dimension.has_coordinate and size != length:
            raise ValueError(f"{place}: the data has no coordinate {name!r} to tell its region")
        return range(length)[slice(size) if part is None else part]

    def _add(self, contents: Contents, scope: Scope, variables: Mapping[str, Encoded]) -> None:
        indexed = {name for name, encoded in variables.items() if encoded.dims[:1] == (name,)}
        sizes: dict[str, int] = {}
        for encoded in variables.values():
            for dim, size in zip(encoded.dims, encoded.shape, strict=True):
                if sizes.setdefault(dim, size) != size:
                    raise ValueError(
                        f"{encoded.packer.place}: {dim!r} has the lengths {size} and {sizes[dim]}"
                    )
        # The unlimited ones come first, as from xarray.
        dimensions = {
            name: self._dimension(contents, scope, name, sizes[name], name in indexed)
            for name in sorted(sizes, key=lambda name: name not in contents.unlimited)
        }
        unattached = []
        for name, encoded in variables.items():
            axes, place = [dimensions[dim] for dim in encoded.dims], encoded.packer.place
            start = self._start(encoded, axes)
            if any(self._spans[axis].start for axis in axes if axis in self._appended):
                raise ValueError(f"{place} does not exist, so it cannot be appended to; add it by mode='a'")
            if name in indexed and encoded.shape[0] != axes[0].length:
                raise ValueError(f"{place} does not exist, and a region cannot add part of a coordinate")
            attrs, dtype = dict(encoded.attrs), encoded.packer.dtype
            with _naming(place):
                options = storage.options(
                    encoded.encoding,
                    dtype,
                    tuple(axis.length for axis in axes),
                    tuple(None if axis.unlimited else axis.length for axis in axes),
                    getattr(encoded.source._data, "chunksize", None),
                    is_given=name in contents.encodings,
                )
                variable = self._schema.add_variable(
                    scope, name, axes, dtype, attrs.pop("_FillValue", None), options
                )
                conventions.set_attributes(variable.dataset, attrs)
            unattached += axes[0].users if variable.dataset.is_scale else [variable]
            self._placed[variable] = Placed(encoded, variable.dataset, start)
        for variable in dict.fromkeys(unattached):
            self._schema.attach(variable)

    def _dimension(
        self, contents: Contents, scope: Scope, name: str, size: int, is_indexed: bool
    ) -> Dimension:
        """The group's own, or an ancestor's that fits and brings no other coordinate, or else a new one."""
        if (used := scope.used(name)) and used.scale is not None:
            return used
        unlimited = name in contents.unlimited
        if (above := scope.visible(name)) and not is_indexed and (above.unlimited or not unlimited):
            is_partial = name in self._request.region or name == self._request.append_dim
            if (
                len(self._spans[above]) == size
                if above in self._spans
                else is_partial or above.length == size
            ):
                return above
        if name in self._request.region or (name == self._request.append_dim and scope.variables):
            raise ValueError(f"{self._where(contents)} has no dimension {name!r}")
        dimension = self._schema.add_dimension(scope, name, size, unlimited)
        self._spans[dimension] = range(size)
        if not is_indexed:
            self._schema.add_scale(scope, dimension)
        return dimension


def _update(item: HLObject, attrs: Mapping[str, Any]) -> None:
    """Attributes that stay the same keep their type and their place."""
    old: dict[str, Any] = attributes(item._node)
    attrs = dict(attrs)
    if isinstance(before := old.get("coordinates"), str) and isinstance(attrs.get("coordinates"), str):
        attrs["coordinates"] = " ".join(dict.fromkeys([*before.split(), *attrs["coordinates"].split()]))
    changed = {key: it for key, it in attrs.items() if key not in old or not np.array_equal(old[key], it)}
    conventions.set_attributes(item, changed)


@contextmanager
def _naming(place: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        if type(error) not in (TypeError, ValueError) or place.rpartition(":")[0] in str(error):
            raise
        raise type(error)(f"{place}: {error}") from None
