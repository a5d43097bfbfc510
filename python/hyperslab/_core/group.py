"""Groups."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, Literal, TypeVar, Unpack, cast

import numpy as np

from .._args.compression import compression_keywords
from .._args.keywords import refuse_unsupported, resolve_contents
from .._args.types import DatasetOptions, DTypeLike, Locking, MaxShapeLike, Name, ShapeLike, StorageOptions
from .._args.values import NUMBER_KINDS, as_shape, is_broadcast, storage_dtype
from .._native import Node, Reference
from . import creation, hooks, opening, transfer
from .atomic import computed, create_whole, visit
from .dataset import Dataset, wrap_dataset
from .links import ExternalLink, HardLink, SoftLink, read_link
from .mapping import NameMapping
from .object import GROUP, Datatype, HLObject
from .settings import config, tracks_order
from .strict import refuse_masked
from .virtual import VirtualLayout
from .walk import walk

_T = TypeVar("_T")


class Group(HLObject, NameMapping[Any, Any]):
    """A mapping from names to groups, datasets and named types. A name may be a path."""

    __slots__ = ()
    _KIND = GROUP

    def __getitem__(self, name: Name | Reference) -> Any:
        node = self._node.get(name) if type(name) is str else self._find(name)
        return _WRAPPERS[node.kind](node)

    def _find(self, name: Name | Reference) -> Node:
        if isinstance(name, str | bytes):
            return self._node.get(name)
        if not isinstance(name, Reference):
            raise TypeError(f"Accessing a group is done with bytes or str, not {type(name)}")
        if not name:
            raise ValueError("Invalid HDF5 object reference")
        return self._node.dereference(name)

    def __setitem__(self, name: Name, value: object) -> None:
        """Links an object, makes a soft or external link, names a dtype, or stores data as a dataset."""
        try:
            if isinstance(value, HLObject):
                self._node.link_hard(name, value._node)
            elif isinstance(value, SoftLink):
                self._node.link_soft(name, value.path)
            elif isinstance(value, ExternalLink):
                self._node.link_external(name, os.fsencode(value.filename), value.path)
            elif isinstance(value, np.dtype):
                self._node.create_type(name, storage_dtype(value))
            elif name is None or isinstance(value, HardLink):
                raise TypeError("Assign an object, a soft or external link, a dtype or data to a name")
            else:
                self.create_dataset(name, data=value)
        except ValueError as error:
            if isinstance(error, OSError) or name not in self:
                raise
            raise NameTakenError(*error.args) from None

    def __delitem__(self, name: Name) -> None:
        self._node.unlink(name)

    def __contains__(self, name: Name) -> bool:  # type: ignore[override]
        try:
            return self._node.contains(name)
        except ValueError:
            if self:
                raise
            return False

    def __iter__(self) -> Iterator[Any]:
        return iter(self._node.link_names())

    def __len__(self) -> int:
        return self._node.link_count()

    def __repr__(self) -> str:
        if not self:
            return "<Closed HDF5 group>"
        label = "(anonymous)" if self.name is None else f'"{self.name}"'
        return f"<HDF5 group {label} ({len(self)} members)>"

    def get(
        self,
        name: Name | Reference,
        default: object = None,
        getclass: bool = False,
        getlink: bool = False,
        elink_mode: str | None = None,
        elink_locking: Locking | None = None,
        elink_swmr: bool | None = None,
    ) -> Any:
        """The object, or its link with `getlink`, or the class of either with `getclass`."""
        if not (elink_mode is None and elink_locking is None and elink_swmr is None):
            opening.check_link_options(self._node.handle, elink_mode, elink_locking, elink_swmr)
        try:
            found = read_link(self._node, cast("Name", name)) if getlink else self[name]
        except KeyError:
            return default
        if not getclass:
            return found
        return Dataset if isinstance(found, Dataset) else type(found)

    def create_group(
        self, name: Name | None, track_order: bool | None = None, *, track_times: bool | None = False
    ) -> "Group":
        """With `track_order`, its links and attributes are listed in the order of their creation."""
        refuse_unsupported("track_times", track_times)
        return Group._of(self._node.create_group(name, tracks_order(track_order)))

    def require_group(self, name: Name) -> "Group":
        """Opens the group, or creates it."""
        with self._node.exclusive():
            if name not in self:
                return self.create_group(name)
            group = self[name]
        if not isinstance(group, Group):
            raise TypeError(f"Incompatible object ({type(group).__name__}) already exists")
        return group

    def create_dataset(
        self,
        name: Name | None,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        data: object = None,
        **kwds: Unpack[DatasetOptions],
    ) -> Dataset:
        """Creates a dataset from `data`, or an unwritten one from `shape` and `dtype`.

        The keywords are h5py's. `compression` also takes names such as "zstd" and "blosc2:lz4", and
        `expectedrows` sizes the automatic chunks of a dataset that will grow.
        """
        if type(data) is np.ndarray and shape is None and dtype is None and not kwds:
            own_dtype = data.dtype
            if own_dtype.kind in NUMBER_KINDS and data.flags.c_contiguous and not config.track_order:
                return wrap_dataset(self._node.create_dataset(name, own_dtype, data.shape, data))
        if (
            is_broadcast(data)
            and shape is None
            and (dtype is None or storage_dtype(dtype).kind in NUMBER_KINDS)
        ):
            contents = resolve_contents(data.shape, data.dtype if dtype is None else dtype, None)

            def build(group: Node) -> Node:
                transfer.write(node := creation.create_dataset(group, None, contents, **kwds), ..., data)
                return node

            return wrap_dataset(create_whole(self._node, name, build))
        refuse_masked(self._node, data)
        contents = resolve_contents(shape, dtype, data)
        return wrap_dataset(creation.create_dataset(self._node, name, contents, **kwds))

    def create_table(
        self,
        name: Name | None,
        dtype: object = None,
        data: object = None,
        *,
        title: str = "",
        expectedrows: int | None = None,
        layout: Literal["rows", "columns"] | None = None,
        **kwds: Unpack[StorageOptions],
    ) -> Any:
        """Creates a table that can grow, from a dtype, from data, or from both.

        `data` is records, a dict of columns, a DataFrame, another table or an Arrow stream, and may come in
        place of `dtype`. Unless `layout` says otherwise, a DataFrame or an Arrow stream without a dtype makes
        a `ColumnTable`, and anything else a `Table`, whose chunks `expectedrows` sizes. Other keywords are
        those of `create_dataset`; compression by name shuffles unless `shuffle=False`.
        """
        return hooks.tables.create_table(
            self._node, name, dtype, data, title, expectedrows, layout, dict(kwds)
        )

    def require_dataset(
        self, name: Name, shape: ShapeLike | None, dtype: DTypeLike | None, exact: bool = False, **kwds: Any
    ) -> Dataset:
        """Opens the dataset if it has this shape (or `maxshape`) and can hold this dtype, or creates it."""
        if "data" in kwds and name not in self:
            kwds["data"] = computed(kwds["data"])
        with self._node.exclusive():
            if name not in self:
                return self.create_dataset(name, shape, dtype, **kwds)
            return _matching_dataset(self[name], shape, dtype, exact, kwds)

    def create_dataset_like(self, name: Name | None, other: Dataset, **kwupdate: Any) -> Dataset:
        """Creates an unwritten dataset with the shape, type and storage of `other`, except as given."""
        keywords = {
            key: getattr(other, key) for key in ("shape", "dtype", "chunks", "scaleoffset", "fletcher32")
        }
        keywords |= compression_keywords(other._node.filters())
        keywords["track_order"] = other._node.tracks_order
        if "compression" in kwupdate and kwupdate["compression"] != keywords["compression"]:
            del keywords["compression_opts"]
        if other.maxshape != other.shape:
            keywords["maxshape"] = other.maxshape
        fill = other.fillvalue
        if isinstance(fill, bytes) or not other.dtype.hasobject:
            is_default = not fill if isinstance(fill, bytes) else not any(fill.tobytes())
            keywords["fillvalue"] = None if is_default else fill
        return self.create_dataset(name, **(keywords | kwupdate))

    def create_virtual_dataset(
        self, name: Name | None, layout: VirtualLayout, fillvalue: object = None
    ) -> Dataset:
        """Creates a dataset that shows the sources in `layout`, and `fillvalue` elsewhere."""
        return wrap_dataset(layout._create(self._node, name, fillvalue))

    @contextmanager
    def build_virtual_dataset(
        self,
        name: Name,
        shape: ShapeLike,
        dtype: DTypeLike,
        maxshape: MaxShapeLike | None = None,
        fillvalue: object = None,
    ) -> Iterator[VirtualLayout]:
        """Gives a layout to fill, and creates the dataset at the end of the `with` block."""
        layout = VirtualLayout(shape, dtype, maxshape)
        yield layout
        self.create_virtual_dataset(name, layout, fillvalue)

    def move(self, source: Name, dest: Name) -> None:
        """Renames a link of any kind."""
        if source != dest:
            try:
                self._node.move(source, dest)
            except KeyError as error:
                raise ValueError(*error.args) from None

    def copy(
        self,
        source: "Name | HLObject",
        dest: "Name | Group",
        name: Name | None = None,
        shallow: bool = False,
        expand_soft: bool = False,
        expand_external: bool = False,
        expand_refs: bool = False,
        without_attrs: bool = False,
    ) -> None:
        """Copies an object and all below it to a path, or into a group of any file."""
        try:
            original: HLObject = source if isinstance(source, HLObject) else self[source]
        except KeyError as error:
            raise RuntimeError(*error.args) from None
        if isinstance(dest, Group):
            group, path = dest, original._base_name() if name is None else name
        elif isinstance(dest, HLObject):
            raise TypeError("Destination must be path or Group object")
        else:
            group, path = self, dest
        if not path:
            raise ValueError("The copy needs a name")
        _refuse_existing(group, path)
        try:
            original._copy_to(
                group,
                path,
                shallow=bool(shallow),
                expand_soft=bool(expand_soft),
                expand_external=bool(expand_external),
                expand_refs=bool(expand_refs),
                without_attrs=bool(without_attrs),
            )
        except ValueError:
            # Another thread may have taken the name.
            _refuse_existing(group, path)
            raise

    def visit(self, func: Callable[[Any], _T | None]) -> _T | None:
        """Calls `func(path)` once for each object below, until it returns something other than None."""
        return visit(self._node, lambda: zip(map(itemgetter(0), walk(self._node))), func)

    def visititems(self, func: Callable[[Any, Any], _T | None]) -> _T | None:
        """Like `visit`, calling `func(path, object)`."""
        return visit(
            self._node,
            lambda: ((path, _WRAPPERS[node.kind](node)) for path, node in walk(self._node) if node),
            func,
        )

    def visit_links(self, func: Callable[[Any], _T | None]) -> _T | None:
        """Like `visit`, for every link of any kind."""
        return visit(self._node, lambda: zip(self._link_paths()), func)

    def visititems_links(self, func: Callable[[Any, Any], _T | None]) -> _T | None:
        """Like `visit_links`, calling `func(path, link)`."""
        return visit(
            self._node, lambda: ((path, read_link(self._node, path)) for path in self._link_paths()), func
        )

    def _link_paths(self) -> Iterator[Name]:
        return (path for path, _ in walk(self._node, every_link=True))


class NameTakenError(OSError, ValueError):
    """h5py raises OSError for an assignment to a name that exists, and ValueError for a creation."""


def _matching_dataset(
    dataset: object, shape: ShapeLike | None, dtype: DTypeLike | None, exact: bool, kwds: dict[str, object]
) -> Dataset:
    if not isinstance(dataset, Dataset):
        raise TypeError(f"Incompatible object ({type(dataset).__name__}) already exists")
    if dataset.external:
        refuse_unsupported("efile_prefix", kwds.get("efile_prefix"))
    if dataset.is_virtual:
        refuse_unsupported("virtual_prefix", kwds.get("virtual_prefix"))
    if (None if shape is None else as_shape(shape)) != dataset.shape:
        if "maxshape" not in kwds:
            raise TypeError(f"Shapes do not match (existing {dataset.shape} vs new {shape})")
        if kwds["maxshape"] != dataset.maxshape:
            raise TypeError(
                f"Max shapes do not match (existing {dataset.maxshape} vs new {kwds['maxshape']})"
            )
    wanted = storage_dtype(dtype)
    if exact and wanted != dataset.dtype:
        raise TypeError(f"Datatypes do not exactly match (existing {dataset.dtype} vs new {dtype})")
    if not np.can_cast(wanted, dataset.dtype):
        raise TypeError(f"Datatypes cannot be safely cast (existing {dataset.dtype} vs new {dtype})")
    return dataset


def _refuse_existing(group: Group, path: Name) -> None:
    if Group.__contains__(group, path):  # A subclass may also list what is not in the file yet.
        raise RuntimeError(f"Unable to copy to {path!r}: the destination already exists")


def wrap_group(node: Node) -> HLObject:
    return hooks.tables.ColumnTable._of(node) if node.is_column_table else Group._of(node)


_WRAPPERS: tuple[Callable[[Node], HLObject], ...] = (wrap_group, wrap_dataset, Datatype._of)
