"""The groups, dimensions and variables of a file that is being written."""

import posixpath
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from ..._args.keywords import exceeds
from ..._args.types import DatasetOptions, DType
from ..._core.dataset import Dataset
from ..._core.file import File
from ..._core.group import Group
from ..xarray import netcdf
from ..xarray.types import DEFAULT_FILL, ElementType, attributes
from . import conventions


@dataclass(eq=False)
class Dimension:
    name: str
    length: int
    unlimited: bool
    # A phony dimension has neither, and a new one gets its scale with its group's variables.
    number: int | None = None
    scale: Dataset | None = None
    has_coordinate: bool = False
    # Each variable on it, in any group.
    users: list["Variable"] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.first_length = self.length

    def grow(self, length: int) -> None:
        self.length = length
        if self.scale is not None and not self.has_coordinate and self.scale.maxshape == (None,):
            self.scale.resize((length,))


@dataclass(eq=False)
class Variable:
    dataset: Dataset
    axes: list[Dimension]

    def __post_init__(self) -> None:
        for dimension in set(self.axes):
            dimension.users.append(self)

    @cached_property
    def attrs(self) -> dict[str, Any]:
        """As they were when first asked for."""
        return attributes(self.dataset._node)

    def extend(self) -> None:
        """To the lengths of its dimensions: netCDF-C leaves a variable as short as what was written."""
        dataset, shape = self.dataset, tuple(axis.length for axis in self.axes)
        if exceeds(shape, dataset.maxshape or ()):
            raise ValueError(f"{dataset.file.filename}:{dataset.name} cannot grow as its dimensions do")
        if shape == (before := dataset.shape):
            return
        dataset.resize(shape)
        node = dataset._node
        if dataset.dtype.kind in "iuf" and (node.fill_time == "never" or not node.has_fill_value):
            # What was beyond its end has read as padding, and must not turn into zeros.
            for axis, (end, dimension) in enumerate(zip(before, self.axes, strict=True)):
                gap = (*[slice(None)] * axis, slice(end, dimension.first_length))
                dataset[gap] = ElementType.of(node).padding(node)


@dataclass(eq=False)
class Scope:
    group: Group
    parent: "Scope | None"
    dimensions: dict[str, Dimension] = field(default_factory=dict)
    variables: dict[str, Variable] = field(default_factory=dict)

    def lineage(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent.lineage()

    def visible(self, name: str) -> Dimension | None:
        return next((scope.dimensions[name] for scope in self.lineage() if name in scope.dimensions), None)

    def used(self, name: str) -> Dimension | None:
        """What the name already stands for in this group."""
        axes = (axis for variable in self.variables.values() for axis in variable.axes if axis.name == name)
        return self.dimensions.get(name) or next(axes, None)


class Schema:
    def __init__(self, file: File) -> None:
        self.scopes: dict[str, Scope] = {}
        root = netcdf.Scope(file._node, None)
        found: dict[netcdf.Dimension, Dimension] = {}
        for below, read in root.subtree():
            path = f"/{below}"
            scope = Scope(file[path], self.scopes[posixpath.dirname(path)] if below else None)
            self.scopes[path] = scope
            axes = {name: read.axes(variable) for name, variable in read.variables.items()}
            for item in (*read.dimensions, *(item for each in axes.values() for item in each)):
                if item not in found:
                    number = root.implied_numbers.get(item)
                    found[item] = Dimension(item.name, read.length(item), item.unlimited, number)
            for item in read.dimensions:
                if item.scale:
                    scope.dimensions[item.name] = found[item]
                    found[item].scale = Dataset._of(read.group.get(item.name))
            for name, variable in read.variables.items():
                scope.variables[name] = Variable(Dataset._of(variable.node), [found[it] for it in axes[name]])
                if variable.own_dimension:
                    found[variable.own_dimension].has_coordinate = True
        root.forget_children()
        self._dimensions = [item for item in found.values() if item.scale is not None]
        self._are_numbered = False

    def require(self, path: str) -> Scope:
        if path not in self.scopes:
            parent = self.require(posixpath.dirname(path))
            if conventions.is_classic(parent.group):
                raise ValueError(
                    f"{parent.group.file.filename} is in netCDF's classic model: it has no groups"
                )
            group = parent.group.create_group(posixpath.basename(path), track_order=True)
            self.scopes[path] = Scope(group, parent)
        return self.scopes[path]

    def _write_numbers(self) -> None:
        """A dimension without a number has the next free one, which would change as others are added."""
        if not self._are_numbered:
            self._are_numbered = True
            for item in self._dimensions:
                if item.scale is not None and "_Netcdf4Dimid" not in item.scale.attrs:
                    conventions.set_number(item.scale, item.number or 0)

    def add_dimension(self, scope: Scope, name: str, length: int, unlimited: bool) -> Dimension:
        """netCDF has no fixed dimension without a length. `add_scale` or `add_variable` completes it."""
        self._write_numbers()
        unlimited |= length == 0
        if unlimited and conventions.is_classic(scope.group) and any(it.unlimited for it in self._dimensions):
            raise ValueError(f"{name!r} cannot be a second unlimited dimension in netCDF's classic model")
        number = max((item.number or 0 for item in self._dimensions), default=-1) + 1
        scope.dimensions[name] = dimension = Dimension(name, length, unlimited, number)
        self._dimensions.append(dimension)
        if name in scope.variables:
            scope.group.move(name, netcdf.NOT_COORDINATE + name)
        return dimension

    @staticmethod
    def add_scale(scope: Scope, item: Dimension) -> None:
        number = item.number or 0
        item.scale = conventions.create_placeholder(
            scope.group, item.name, item.length, item.unlimited, number
        )

    def add_variable(
        self,
        scope: Scope,
        name: str,
        axes: list[Dimension],
        dtype: DType,
        fill: object,
        options: DatasetOptions,
    ) -> Variable:
        """It still has to be attached."""
        self._write_numbers()
        own = scope.dimensions.get(name)
        is_coordinate = own is not None and axes[:1] == [own]
        if own and is_coordinate and own.scale is not None:
            del scope.group[name]  # This detaches the placeholder.
            own.scale = None
        stored = conventions.stored_type(scope.group, dtype)
        unwritten = DEFAULT_FILL.get(dtype.str[1:]) if fill is None else fill
        options = {**options, "fillvalue": unwritten, "track_order": True}
        dataset = scope.group.create_dataset(
            name if is_coordinate or own is None else netcdf.NOT_COORDINATE + name,
            tuple(axis.length for axis in axes),
            stored,
            **options,
        )
        if own and is_coordinate:
            dataset.make_scale(name)
            conventions.set_number(dataset, own.number or 0)
            own.scale, own.has_coordinate = dataset, True
        if fill is not None:
            # It has the variable's own type. A character is a scalar, as all text is.
            dataset.attrs.create("_FillValue", np.array(fill, dtype, ndmin=dtype != "S1"), dtype=stored)
        scope.variables[name] = Variable(dataset, axes)
        return scope.variables[name]

    @staticmethod
    def attach(variable: Variable) -> None:
        scales = [axis.scale for axis in variable.axes if axis.scale is not None]
        if len(scales) == len(variable.axes):
            conventions.set_axes(variable.dataset, [axis.number or 0 for axis in variable.axes], scales)
