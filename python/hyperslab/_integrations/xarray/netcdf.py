"""netCDF-4's view of a file: groups of variables over named dimensions, which are dimension scales.

The rules are those by which netCDF-C reads a file. Where it would fail or cut data off, an axis gets a
"phony" dimension, like an axis without a scale.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from ..._args.names import as_text, encode_name
from ..._args.types import Name, Shape
from ..._core.object import DATASET, GROUP
from ..._native import DamagedFileError, Node
from .types import enum_members, netcdf_reads

PLACEHOLDER = b"This is a netCDF dimension but not a netCDF variable."
# Marks a variable that has a dimension's name without being its coordinate.
NOT_COORDINATE = "_nc4_non_coord_"
_MOST_GROUPS = 100_000


class TooManyGroupsError(ValueError):
    """Hard links can make their number grow without bound."""


@dataclass(eq=False)
class Dimension:
    name: str
    # Of an unlimited dimension, `Scope.length` tells the present length.
    size: int
    unlimited: bool = False
    number: int | None = None
    scale: tuple[int, int] | None = None
    # The path and the dataset.
    coordinate: tuple[bytes, Node] | None = None


@dataclass(eq=False)
class Variable:
    link: Name
    node: Node
    shape: Shape
    own_dimension: Dimension | None


def _integers(node: Node, attribute: str) -> list[int]:
    with suppress(TypeError, ValueError):
        if (
            node.has_attribute(attribute)
            and (value := np.ravel(node.attribute(attribute))).dtype.kind in "iu"
        ):
            return list(value.tolist())
    return []


def _attached(node: Node, rank: int) -> list[Node | None]:
    """Of several scales on an axis, netCDF takes the last."""
    scales: list[Node | None] = [None] * rank
    with suppress(TypeError, ValueError):
        listed = node.attribute("DIMENSION_LIST") if node.has_attribute("DIMENSION_LIST") else ()
        for axis, references in enumerate(listed if len(listed) == rank else ()):
            # libhdf5 leaves the references to a deleted scale behind.
            with suppress(IndexError, KeyError, TypeError, ValueError, DamagedFileError):
                scale = node.dereference(references[-1])
                scales[axis] = scale if scale.kind == DATASET and scale.shape and scale.is_scale else None
    return scales


class Scope:
    """A group, with the dimensions that it defines and those that it inherits.

    `numbering` is for the phony dimensions: None for netCDF-C's, or h5netcdf's "access" or "sort".
    """

    def __init__(
        self, group: Node, numbering: str | None, parent: "Scope | None" = None, link: Name = ""
    ) -> None:
        self.group, self._numbering = group, numbering
        self._path: bytes = parent._path + encode_name(link) + b"/" if parent else b"/"
        self._ancestors: list[Scope] = parent.lineage if parent else []
        self._counts: Counter[str] = parent._counts if parent else Counter()
        self._anonymous_types: list[object] = parent._anonymous_types if parent else []
        self._counts["groups"] += 1
        if self._counts["groups"] > _MOST_GROUPS:
            raise TooManyGroupsError(f"{group.handle.filename} has more than {_MOST_GROUPS} paths to groups")
        self._groups: dict[str, Node] = {}
        self._links: dict[str, Name] = {}
        self._children: dict[str, Scope] = {}
        self._types: dict[str, Node] = {}
        self._declared: dict[Variable, list[Dimension | None]] = {}
        self._axes: dict[Variable, list[Dimension]] = {}
        self.variables: dict[str, Variable] = {}
        self.dimensions: list[Dimension] = []
        # They only matter if this group is opened.
        self.failures: dict[str, Exception] = {}
        for link in group.link_names():
            self._add(link)
        self._is_opened = False
        if parent is None:
            self._open()

    @property
    def lineage(self) -> list["Scope"]:
        return [self, *self._ancestors]

    def path_of(self, variable: Variable) -> bytes:
        """From the root, also through external links."""
        return self._path + encode_name(variable.link)

    def _add(self, link: Name) -> None:
        name = as_text(link)
        self._links[name] = link
        try:
            node = self.group.get(link)
            if node.kind != DATASET:
                (self._groups if node.kind == GROUP else self._types)[name] = node
            elif (shape := node.shape) is not None:
                self._add_dataset(name, Variable(link, node, shape, None))
        except KeyError:
            pass  # A link that dangles is no part of the data model.
        except OSError as error:
            # Anything else, such as a server's failure, says nothing of this member.
            if not isinstance(error, DamagedFileError) and not isinstance(self.group.link(link), tuple):
                raise
            self.failures[name] = error.with_traceback(None)

    def _add_dataset(self, name: str, variable: Variable) -> None:
        node = variable.node
        if variable.shape and node.is_scale:
            size, number = variable.shape[0], next(iter(_integers(node, "_Netcdf4Dimid")), None)
            unlimited = size == 0 or (node.maxshape or (0,))[0] is None
            variable.own_dimension = dimension = Dimension(name, size, unlimited, number, node.identity)
            self.dimensions.append(dimension)
            self._counts["real"] += 1
            if node.scale_name.startswith(PLACEHOLDER):
                if unlimited and not self._numbering:
                    dimension.size = max(self._extents_so_far(number), default=0)
                return
            if len(variable.shape) == 1:
                dimension.coordinate = self.path_of(variable), node
        plain = name.removeprefix(NOT_COORDINATE)
        self.variables[plain if plain and plain not in self.variables else name] = variable

    def _extents_so_far(self, number: int | None) -> Iterator[int]:
        for variable in self.variables.values():
            axes = zip(_integers(variable.node, "_Netcdf4Coordinates"), variable.shape, strict=False)
            yield from (size for own, size in axes if own == number)

    def forget_children(self) -> None:
        """They refer back to this scope, and such a cycle would keep the file open and locked."""
        stack = [self]
        while stack:
            scope = stack.pop()
            stack += scope._children.values()
            scope._children.clear()

    def child(self, name: str) -> "Scope":
        return self._child(name)._open()

    def _open(self) -> "Scope":
        if self._numbering and not self._is_opened:
            self._is_opened = True
            self._number_as_h5netcdf()
        return self

    def _child(self, name: str) -> "Scope":
        if name not in self._children:
            if name in self.failures:
                raise self.failures[name]
            if name not in self._groups:
                path = as_text(self.group.path or "")
                raise OSError(f"There is no group {name!r} in {path} of {self.group.handle.filename}")
            self._children[name] = Scope(self._groups[name], self._numbering, self, self._links[name])
        return self._children[name]

    def subtree(self) -> Iterator[tuple[str, "Scope"]]:
        """This group and all below it, depth first, with relative paths. Links back up are left out."""
        return ((path, scope._open()) for path, scope in self._walk(past_damage=False))

    def _walk(self, *, past_damage: bool) -> Iterator[tuple[str, "Scope"]]:
        stack = [("", self)]
        while stack:
            path, scope = stack.pop()
            try:
                scope = scope._child(path.rpartition("/")[2]) if path else scope
            except DamagedFileError:
                if past_damage:
                    continue
                raise
            yield path.lstrip("/"), scope
            above = {ancestor.group.identity for ancestor in scope.lineage}
            below = reversed(scope._groups.items())
            stack += [(f"{path}/{name}", scope) for name, group in below if group.identity not in above]

    def _all_below(self) -> list["Scope"]:
        scopes: list[Scope] = []
        with suppress(TooManyGroupsError):
            scopes.extend(scope for _, scope in self._walk(past_damage=True))
        return scopes

    @cached_property
    def _by_number(self) -> dict[int | None, Dimension]:
        """Of several links to a scale, the last names it."""
        return {item.number: item for scope in reversed(self.lineage) for item in scope.dimensions}

    @cached_property
    def _by_scale(self) -> dict[tuple[int, int] | None, Dimension]:
        return {item.scale: item for scope in reversed(self.lineage) for item in reversed(scope.dimensions)}

    def declared(self, variable: Variable) -> list[Dimension | None]:
        """The dimension that the file gives each axis of one of this group's variables."""
        if variable not in self._declared:
            self._declared[variable] = [
                None if item and not item.unlimited and item.size != size else item
                for item, size in zip(self._find_dimensions(variable), variable.shape, strict=True)
            ]
        return self._declared[variable]

    def _find_dimensions(self, variable: Variable) -> list[Dimension | None]:
        own, rank = variable.own_dimension, len(variable.shape)
        if own and rank == 1:
            named = own if own.number is None else self._by_number.get(own.number, own)
            return [named if named.scale == own.scale else own]
        numbers = _integers(variable.node, "_Netcdf4Coordinates")
        if len(numbers) == rank:
            numbered = [self._numbered(number) for number in numbers]
            if all(numbered):
                return numbered
        if own:
            return [own, *[None] * (rank - 1)]
        scales = _attached(variable.node, rank)
        if not (self._numbering or scales[0]):  # netCDF-C looks no further.
            return [None] * rank
        return [scale and (self._by_scale.get(scale.identity) or _out_of_scope(scale)) for scale in scales]

    def _numbered(self, number: int) -> Dimension | None:
        if number in self._by_number:
            return self._by_number[number]
        implied = self.lineage[-1].implied_numbers
        return next((item for item in self._by_scale.values() if implied.get(item) == number), None)

    @cached_property
    def implied_numbers(self) -> dict[Dimension, int]:
        """For the root: the numbers of all real dimensions. One without its own gets the next."""
        numbers, free = {}, 0
        for dimension in (item for scope in self._all_below() for item in scope.dimensions if item.scale):
            numbers[dimension] = free if dimension.number is None else dimension.number
            free = max(free, numbers[dimension] + 1)
        return numbers

    def axes(self, variable: Variable) -> list[Dimension]:
        """The dimension of each axis, phony ones too."""
        if variable not in self._axes:
            declared = [item for item in self.declared(variable) if item]
            if len(declared) == len(variable.shape):
                return declared
            if not self._counts["surveyed"]:
                self.lineage[-1]._number_as_netcdf()
            self._complete(variable)
        return self._axes[variable]

    def _number_as_netcdf(self) -> None:
        """For the root. The numbers follow all real dimensions', and a group's follow its children's."""
        self._counts["surveyed"] = 1
        self._counts["phony"] = max(self.implied_numbers.values(), default=-1) + 1
        stack, backwards = [self], []
        while stack:
            backwards.append(scope := stack.pop())
            stack += [scope._children[name] for name in scope._groups if name in scope._children]
        for scope in reversed(backwards):
            for variable in scope.variables.values():
                with suppress(DamagedFileError):
                    if netcdf_reads(variable.node):
                        scope._complete(variable)

    def _complete(self, variable: Variable) -> None:
        axes = list(self._axes.get(variable) or self.declared(variable))
        for axis, (size, most) in enumerate(zip(variable.shape, variable.node.maxshape or (), strict=True)):
            axes[axis] = axes[axis] or self.phony(size, most is None, axes)
        self._axes[variable] = [item for item in axes if item]

    def phony(
        self, size: int, unlimited: bool, taken: "list[Dimension] | list[Dimension | None]"
    ) -> Dimension:
        """This group's first dimension that fits and is not taken, or else a new one."""
        for item in self.dimensions:
            if (item.size, item.unlimited) == (size, unlimited) and item not in taken:
                return item
        return self._add_phony(size, unlimited or (size == 0 and not self._numbering))

    def _add_phony(self, size: int, unlimited: bool) -> Dimension:
        first = self._counts["phony"] + (self._counts["real"] if self._numbering == "sort" else 0)
        used = {item.name for scope in self.lineage for item in scope.dimensions if item.scale}
        number = next(number for number in count(first) if f"phony_dim_{number}" not in used)
        self._counts["phony"] += number - first + 1
        self.dimensions.append(Dimension(f"phony_dim_{number}", size, unlimited))
        return self.dimensions[-1]

    def _number_as_h5netcdf(self) -> None:
        """In the order in which groups are opened, and with "sort" after the real dimensions met so far."""
        needed: Counter[int] = Counter()
        for variable in self.variables.values():
            axes = zip(variable.shape, self.declared(variable), strict=True)
            needed |= Counter(size for size, item in axes if item is None)
        for size, number in needed.items():
            for _ in range(sum(item.size == size and not item.unlimited for item in self.dimensions), number):
                self._add_phony(size, unlimited=False)
        for variable in self.variables.values():
            chosen = list(self.declared(variable))
            for axis, size in enumerate(variable.shape):
                chosen[axis] = chosen[axis] or self.phony(size, False, chosen)
            self._axes[variable] = [item for item in chosen if item]

    def length(self, dimension: Dimension) -> int:
        """Each variable grows by itself along an unlimited dimension, and the longest sets its length."""
        if dimension.unlimited and dimension.scale:
            for scope in self.lineage:
                if dimension in scope.dimensions:
                    return scope._longest[dimension.scale]
        return dimension.size

    @cached_property
    def _longest(self) -> Counter[tuple[int, int] | None]:
        """By scale. Its own list of users will not do, as other libraries let that go stale."""
        longest: Counter[tuple[int, int] | None] = Counter()
        for scope in self._all_below():
            for variable in scope.variables.values():
                with suppress(DamagedFileError):
                    for item, size in zip(scope.declared(variable), variable.shape, strict=True):
                        if item:
                            longest[item.scale] = max(longest[item.scale], size)
        return longest

    def type_name(self, dtype: np.dtype[np.generic]) -> str:
        """Of an enumeration."""
        key = dtype, enum_members(dtype)
        for scope in reversed(self.lineage):
            for name, item in scope._types.items():
                with suppress(TypeError, ValueError):
                    if (item.dtype, enum_members(item.dtype)) == key:
                        return name
        if key not in self._anonymous_types:
            self._anonymous_types.append(key)
        return f"_AnonymousEnum{self._anonymous_types.index(key) + 1}"


def _out_of_scope(scale: Node) -> Dimension | None:
    """A scale that is neither in its user's group nor above it."""
    path, shape = scale.path, scale.shape or (0,)
    return Dimension(as_text(path).rpartition("/")[2], shape[0]) if path else None
