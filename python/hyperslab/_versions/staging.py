"""The groups of a staged version. Its datasets are ordinary ones."""

import posixpath
import re
from typing import Any, Self

import numpy as np

from .._args.compression import compression_keywords
from .._args.dtypes import check_string_dtype, check_vlen_dtype
from .._args.keywords import resolve_contents
from .._args.names import as_text
from .._args.types import Array, DType, Name
from .._args.values import for_new_object, storage_dtype
from .._core import creation
from .._core.atomic import computed, create_whole
from .._core.dataset import Dataset, wrap_dataset
from .._core.group import Group
from .._core.links import ExternalLink, HardLink, SoftLink
from .._core.object import HLObject, copy_attributes
from .._core.strict import refuse_masked
from .._native import History, Node, row_dtype, version_chunks
from .._tables import ColumnTable, Table, column_metadata
from .._tables.column_storage import storage_of
from .._tables.column_table import create_column_table
from .stores import FILTER_KEYWORDS, find_stores, storage_keywords


class StagedGroup(Group):
    """A group whose datasets are chunked like their other versions, and unlimited on every axis."""

    __slots__ = ("_within",)
    _within: str

    @classmethod
    def _at(cls, node: Node, within: str) -> Self:
        group = cls._of(node)
        group._within = within
        return group

    def _path_of(self, name: Name | None) -> str:
        """The path from the top of the version."""
        text = "/" if name is None else as_text(name)
        if text.startswith("/"):
            raise ValueError(f"A name in a version must be a relative path, not {name!r}")
        return posixpath.join(self._within, text)

    def __getitem__(self, name: Any) -> Any:
        found = super().__getitem__(name)
        if type(found) is Group and isinstance(name, str | bytes) and name[:1] not in ("/", b"/"):
            return self._at(found._node, self._path_of(name))
        return found

    def create_group(self, name: Name | None, track_order: bool | None = None, **kwds: Any) -> Group:
        path = self._path_of(name)
        return self._at(super().create_group(name, track_order, **kwds)._node, path)

    def create_dataset(
        self, name: Name | None, shape: Any = None, dtype: Any = None, data: Any = None, **kwds: Any
    ) -> Dataset:
        """As in any group, but `maxshape` has no effect and other versions of it decide the defaults."""
        path = self._path_of(name)
        refuse_masked(self._node, data)
        contents = resolve_contents(shape, dtype, data)
        if not contents.shape:
            raise TypeError("A version cannot hold a scalar or empty dataset; use an attribute")
        given = {key: value for key, value in kwds.items() if value is not None}
        if given.get("chunks") is True:
            del given["chunks"]
        stores = list(find_stores(self, path).values())
        alike = [it for it in stores if _has_dtype(it, contents.dtype) and it.ndim == len(contents.shape)]
        store = alike[-1] if alike else None
        defaults: dict[str, Any]
        if store is None:
            defaults = {"chunks": version_chunks(contents.shape, contents.dtype)}
            if stores and not contents.dtype.hasobject:
                defaults |= compression_keywords(stores[-1]._node.filters())
            if stores and stores[-1].ndim == len(contents.shape):
                defaults["chunks"] = stores[-1].chunks
        else:
            defaults = storage_keywords(store)
            # Equal dtypes can stand for unequal stored types, such as strings of two encodings.
            contents = contents._replace(stored_type=store._node)
        if FILTER_KEYWORDS & given.keys():
            defaults = {key: value for key, value in defaults.items() if key not in FILTER_KEYWORDS}
        given["maxshape"] = True

        def build(group: Node) -> Node:
            node = creation.create_dataset(group, None, contents, **(defaults | given))
            History.check_dataset(node)
            if store is not None and _storage(Dataset._of(node)) != _storage(store):
                raise ValueError(
                    f"The other versions of {path!r} with this dtype have {storage_keywords(store)}; "
                    "use modify_metadata to change them all"
                )
            return node

        return wrap_dataset(create_whole(self._node, name, build))

    def __setitem__(self, name: Name, value: Any) -> None:
        """Stores a copy of the data, in place of any dataset of that name, whose attributes it keeps.

        The data may have another type or other columns, and the earlier versions keep theirs. A table also
        takes a DataFrame.
        """
        if isinstance(value, SoftLink | ExternalLink | HardLink | np.dtype) or (
            isinstance(value, HLObject) and not isinstance(value, Dataset)
        ):
            raise TypeError(f"Only data can be assigned in a version, not a {type(value).__name__}")
        self._path_of(name)
        if not (_is_frame(value) and isinstance(self.get(name), Table | ColumnTable)):
            value = computed(value)
        with self._node.exclusive():
            old = self.get(name)
            if not isinstance(old, Dataset | ColumnTable):
                self.create_dataset(name, data=value)
                return
            del self[name]
            try:
                self._replace(name, old, value)
            except BaseException:
                self.pop(name, None)
                self._node.link_hard(name, old._node)
                raise

    def _replace(self, name: Name, old: Dataset | ColumnTable, value: object) -> None:
        if isinstance(old, ColumnTable):
            self._replace_columns(name, old, value)
            return
        if isinstance(old, Table) and _is_frame(value):
            self._replace_rows(name, old, value)
            return
        value = value if hasattr(value, "dtype") else for_new_object(value, None)[0]
        dtype = storage_dtype(getattr(value, "dtype", None))
        if _has_dtype(old, dtype):
            fill = None if dtype.hasobject else old.fillvalue
            copy_attributes(old, self.create_dataset(name, data=value, fillvalue=fill))
        elif dtype.names and old._node.has_pytables_labels and getattr(value, "ndim", None) == 1:
            self._replace_rows(name, old, value)
        else:
            copy_attributes(
                old, self.create_dataset(name, data=value), list(filter(_is_field_label, old.attrs))
            )

    def _replace_rows(self, name: Name, old: Dataset, value: object) -> None:
        storage: dict[str, Any] = compression_keywords(old._node.filters()) | {"chunks": old.chunks}
        table = self.create_table(name, data=value, layout="rows", **storage)
        # The old labels name the old columns. Only records need the old table's zones and categories.
        labels = [key for key in old.attrs if key != "TITLE" and (key in table.attrs or _is_field_label(key))]
        copy_attributes(old, table, labels + [column_metadata.ATTRIBUTE] * (not hasattr(value, "dtype")))

    def _replace_columns(self, name: Name, old: ColumnTable, value: object) -> None:
        if not (_is_frame(value) or isinstance(value, np.ndarray)):
            raise TypeError(
                f"Assign a DataFrame or records to the table {name!r}, or delete it and create another"
            )
        table = create_column_table(
            self._node, name, value, None, "", storage_of({}, old._node.column_storage())
        )
        copy_attributes(old, table, old._layout_attributes())


def _is_frame(value: object) -> bool:
    """One in memory, of pandas, Polars or Arrow. A lazy one could wait for the file's lock."""
    return hasattr(value, "columns") and hasattr(value, "__array__") and not hasattr(value, "__dask_graph__")


def _is_field_label(key: Name) -> bool:
    return re.fullmatch(r"FIELD_\d+_(NAME|FILL)", as_text(key)) is not None


def _has_dtype(store: Dataset, dtype: DType) -> bool:
    """A table's booleans may be given as `bool` or as `uint8`."""
    if store.dtype.kind == dtype.kind == "O":
        is_text = all(map(check_string_dtype, (store.dtype, dtype)))
        return is_text or check_vlen_dtype(store.dtype) == check_vlen_dtype(dtype)
    return store.dtype == dtype or bool(store.dtype.names and row_dtype(store._node, None) == dtype)


def _storage(dataset: Dataset) -> tuple[object, ...]:
    fill = None if dataset.dtype.hasobject else _unpadded(np.asarray(dataset.fillvalue))
    return dataset.chunks, dataset.filter_ids, dataset.compression_opts, fill


def _unpadded(value: Array) -> bytes:
    names = value.dtype.names
    return b"".join(_unpadded(value[name]) for name in names) if names else value.tobytes()
