"""netCDF-4's view of a file: groups of variables over named dimensions, which are dimension scales."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .. import _names
from .._dataset import Dataset
from .._dtypes import Empty, check_enum_dtype, check_string_dtype
from .._group import Group
from .._object import Datatype, HLObject

_BOOKKEEPING = frozenset(
    {
        *("CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST"),
        *("_NCProperties", "_Netcdf4Coordinates", "_Netcdf4Dimid", "_nc3_strict"),
    }
)
_PLACEHOLDER = "This is a netCDF dimension but not a netCDF variable."
# Marks a variable that has a dimension's name without being its coordinate.
_NOT_COORDINATE = "_nc4_non_coord_"
_MOST_GROUPS = 100_000


@dataclass(frozen=True)
class Dimension:
    name: str
    size: int
    unlimited: bool = False
    number: int | None = None
    scale: Dataset | None = None


class Scope:
    """A group, with the dimensions that it defines and those that it inherits.

    An axis without a scale gets a "phony" dimension, numbered as h5netcdf does: in the order in which
    groups are opened, and with `sort` after the real ones.
    """

    def __init__(self, group: Group, parent: "Scope | None" = None, sort: bool = False) -> None:
        self.group = group
        self._ancestors: list[Scope] = parent.lineage if parent else []
        self._sort: bool = parent._sort if parent else sort
        self._counts: Counter[str] = parent._counts if parent else Counter()
        self._children: dict[str, Scope] = {}
        self._counts["groups"] += 1
        if self._counts["groups"] > _MOST_GROUPS:
            raise ValueError(f"{group.file.filename} has more than {_MOST_GROUPS} paths to groups")
        # A link that dangles gives None, and is no part of the data model.
        self._members = {_names.as_text(name): member for name, member in group.items()}
        datasets = {name: item for name, item in self._members.items() if isinstance(item, Dataset)}
        # By the variable's name: the link's name and the dataset.
        self.variables = {
            name.removeprefix(_NOT_COORDINATE): (name, dataset)
            for name, dataset in datasets.items()
            if dataset.shape is not None and _PLACEHOLDER not in str(dataset.attrs.get("NAME"))
        }
        self.dimensions = {
            name: self._dimension(name, item) for name, item in datasets.items() if _is_scale(item)
        }
        self._add_phony_dimensions()

    @property
    def lineage(self) -> list["Scope"]:
        return [self, *self._ancestors]

    def forget_children(self) -> None:
        """They refer back to this scope, and such a cycle would keep the file open and locked."""
        stack = [self]
        while stack:
            scope = stack.pop()
            stack += scope._children.values()
            scope._children.clear()

    def child(self, name: str) -> "Scope":
        if name not in self._children:
            member = self._members.get(name)
            if not isinstance(member, Group):
                raise OSError(
                    f"There is no group {name!r} in {self.group.name} of {self.group.file.filename}"
                )
            self._children[name] = Scope(member, self)
        return self._children[name]

    def subtree(self) -> Iterator[tuple[str, "Scope"]]:
        """This group and all below it, depth first, with relative paths. Links back up are left out."""
        stack = [("", self)]
        while stack:
            path, scope = stack.pop()
            if path:
                scope = scope.child(path.rpartition("/")[2])
            yield path.lstrip("/"), scope
            above = {ancestor.group for ancestor in scope.lineage}
            for name, member in reversed(scope._members.items()):
                if isinstance(member, Group) and member not in above:
                    stack.append((f"{path}/{name}", scope))

    def axes(self, link: str, dataset: Dataset) -> list[Dimension]:
        """The dimension of each axis of one of this group's variables."""
        attrs = dataset.attrs
        if _is_scale(dataset):
            if "_Netcdf4Coordinates" in attrs:
                return [self._numbered(number, dataset) for number in attrs["_Netcdf4Coordinates"]]
            if dataset.ndim == 1:
                return [self.dimensions[link]]
        taken: Counter[int] = Counter()
        axes = []
        for size, scale in zip(dataset.shape, _scales(dataset), strict=True):
            if scale is None:
                axes.append(self._of_size(size)[taken[size]])
                taken[size] += 1
            else:
                axes.append(self._by_scale.get(scale) or Dimension(scale._base_name() or "", size))
        return axes

    def enum_name(self, dataset: Dataset) -> str | None:
        """The name of the enumeration that is the variable's type."""
        members = check_enum_dtype(dataset.dtype)
        for scope in self.lineage if members else ():
            for name, item in scope._members.items():
                if isinstance(item, Datatype) and (item.dtype, check_enum_dtype(item.dtype)) == (
                    dataset.dtype,
                    members,
                ):
                    return name
        return None

    @cached_property
    def _by_scale(self) -> dict[Dataset | None, Dimension]:
        return {item.scale: item for scope in reversed(self.lineage) for item in scope.dimensions.values()}

    def _numbered(self, number: int, user: Dataset) -> Dimension:
        for scope in self.lineage:
            for dimension in reversed(scope.dimensions.values()):  # Of several links, the last names it.
                if dimension.number == number:
                    return dimension
        raise ValueError(f"{user.name} uses dimension number {number}, which the file does not define")

    def _of_size(self, size: int) -> list[Dimension]:
        return [item for item in self.dimensions.values() if item.size == size]

    def _dimension(self, name: str, scale: Dataset) -> Dimension:
        size, unlimited = len(scale), scale.maxshape == (None,)
        if unlimited:  # Each variable grows by itself, and the longest sets the size.
            for reference, axis in scale.attrs.get("REFERENCE_LIST", ()):
                size = max(size, scale.file[reference].shape[axis])
        number = int(np.ravel(scale.attrs.get("_Netcdf4Dimid", self._counts["real"]))[0])
        self._counts["real"] += 1
        return Dimension(name, size, unlimited, number, scale)

    def _add_phony_dimensions(self) -> None:
        needed: Counter[int] = Counter()
        for _, dataset in self.variables.values():
            if not (_is_scale(dataset) and (dataset.ndim == 1 or "_Netcdf4Coordinates" in dataset.attrs)):
                axes = zip(dataset.shape, _scales(dataset), strict=True)
                needed |= Counter(size for size, scale in axes if scale is None)
        for size, count in needed.items():
            for _ in range(sum(not item.unlimited for item in self._of_size(size)), count):
                name = f"phony_dim_{self._counts['phony'] + self._sort * self._counts['real']}"
                self._counts["phony"] += 1
                self.dimensions[name] = Dimension(name, size)


def _is_scale(dataset: Dataset) -> bool:
    return dataset.ndim > 0 and dataset.is_scale


def _scales(dataset: Dataset) -> list[Dataset | None]:
    """Of several scales on an axis, netCDF takes the last."""
    attached = dataset.attrs.get("DIMENSION_LIST")
    if attached is None:
        return [None] * dataset.ndim
    if np.shape(attached) != (dataset.ndim,) or attached.dtype != object:
        raise ValueError(f"The DIMENSION_LIST of {dataset.name} is not a list of scales for each axis")
    return [dataset.file[references[-1]] if len(references) else None for references in attached]


def attributes(item: HLObject) -> dict[str, Any]:
    """The user's attributes, in the types that xarray's other netCDF engines give."""
    result = {}
    for name in item.attrs:
        if name not in _BOOKKEEPING:
            value = _attribute(item, name)
            if isinstance(value, bytes) and name not in ("_FillValue", "missing_value"):
                text = _names.decode(value)
                value = text if isinstance(text, str) else value
            result[_names.as_text(name)] = value
    return result


def _attribute(item: HLObject, name: str) -> Any:
    value = item.attrs[name]
    text = check_string_dtype(item.attrs.get_id(name).dtype)
    if isinstance(value, Empty):
        return b"" if text and text.length == 1 else np.array([], value.dtype)
    if text and (text.length or 0) > 1:
        value = [each.decode(text.encoding, "surrogateescape") for each in np.ravel(value)]
    elif text and isinstance(value, np.ndarray):
        value = value.tolist()
    return value[0] if isinstance(value, list | np.ndarray) and len(value) == 1 else value
