"""xarray's entry point, and the store that presents one group to its decoders."""

import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, TypeVar, cast

import xarray as xr
from xarray.backends import BackendEntrypoint, CachingFileManager

from ..._args.types import FileLike
from ..._core.file import File, is_hdf5
from .arrays import Lease, acquire
from .netcdf import Scope
from .store import Store

_T = TypeVar("_T")
_DECODING = (
    *("mask_and_scale", "decode_times", "decode_timedelta", "use_cftime"),
    *("concat_characters", "decode_coords", "drop_variables", "auto_complex"),
)
_OPENING = ("group", "phony_dims", "file_options", "storage_options")


class HyperslabBackend(BackendEntrypoint):
    """Opens netCDF-4 and other HDF5 files, lazily and without a lock.

    Beyond xarray's decoding keywords: `group` and `auto_complex`, as for the netcdf4 engine; `phony_dims`,
    "access" or "sort", to number unnamed dimensions as h5netcdf does; `storage_options` for a URL; and
    `file_options` for `hyperslab.File`.

    An unlimited dimension is as long as its longest variable, and a shorter one is padded with its fill
    value. An axis without a fitting scale gets a dimension such as `phony_dim_0`. netCDF numbers these across
    the whole file; with `phony_dims="access"`, only the groups that you open are looked into.

    References and records that netCDF cannot read are read as by `File`. Dangling links are left out. So are
    types that NumPy lacks and external links that cannot be followed, with a warning. A damaged dataset
    raises `DamagedFileError`, unless `drop_variables` names it.

    Closing a dataset unlocks the file, and a later read opens it again. If the variable has shrunk by then,
    or has another type, packing, unit or range of coordinates, that raises `FileChangedError`.
    """

    description = "Open netCDF-4 and HDF5 files on every core with hyperslab"
    open_dataset_parameters = ("filename_or_obj", *_DECODING, *_OPENING)
    supports_groups = True

    def guess_can_open(self, filename_or_obj: object) -> bool:
        return isinstance(filename_or_obj, str | os.PathLike) and is_hdf5(filename_or_obj)

    def open_dataset(self, filename_or_obj: object, **options: Any) -> xr.Dataset:
        decoding = _take_decoding(options)
        with _opened(filename_or_obj, **options) as (manager, scope):
            return Store(manager, scope).decode(**decoding)

    def open_groups_as_dict(self, filename_or_obj: object, **options: Any) -> dict[str, xr.Dataset]:
        decoding = _take_decoding(options)
        groups = {}
        with _opened(filename_or_obj, **options) as (manager, top):
            for below, scope in top.subtree():
                name = (below or ".") if options.get("group") else f"/{below}"
                groups[name] = Store(manager, scope).decode(**decoding)
        return groups

    def open_datatree(self, filename_or_obj: object, **options: Any) -> xr.DataTree:
        groups = self.open_groups_as_dict(filename_or_obj, **options)
        try:
            tree = xr.DataTree.from_dict(groups)
        except BaseException:
            next(iter(groups.values())).close()
            raise
        for name, dataset in groups.items():
            tree[name].set_close(dataset.close)
        return tree


def _take_decoding(options: dict[str, _T]) -> dict[str, _T]:
    return {name: options.pop(name) for name in _DECODING if name in options}


@contextmanager
def _opened(
    source: object,
    group: str | None = None,
    phony_dims: str | None = None,
    file_options: Mapping[str, Any] | None = None,
    storage_options: Mapping[str, object] | None = None,
) -> Iterator[tuple[CachingFileManager[Lease], Scope]]:
    """The file stays open afterwards, unless the block fails."""
    if phony_dims not in (None, "access", "sort"):
        raise ValueError(f"phony_dims must be 'access' or 'sort', not {phony_dims!r}")
    if isinstance(source, bytes | memoryview):
        source = io.BytesIO(source)
    elif isinstance(source, str | os.PathLike) and "://" not in os.fspath(source):
        source = os.path.abspath(os.path.expanduser(source))
    keywords = {**(file_options or {}), **({"storage_options": storage_options} if storage_options else {})}
    manager = CachingFileManager(Lease, partial(File, cast(FileLike, source), "r", **keywords), mode="r")
    lease, file = acquire(manager)
    lease.checked = None
    try:
        root = Scope(file._node, phony_dims)
        if phony_dims == "sort":
            list(root.subtree())
        names = [name for name in (group or "").split("/") if name]
        yield manager, reduce(Scope.child, names, root)
        root.forget_children()
    except BaseException:
        manager.close()
        file.close()  # The traceback still refers to it.
        raise
