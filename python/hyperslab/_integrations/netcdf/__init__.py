"""Writing netCDF-4 from xarray. The modules below this one import xarray."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from ..._args.types import FileLike
from ..._core.extras import require

if TYPE_CHECKING:
    import xarray as xr


def to_netcdf(
    dataset: "xr.Dataset | xr.DataTree",
    path: FileLike,
    mode: Literal["w", "w-", "x", "a", "a-", "r+"] | None = None,
    group: str | None = None,
    encoding: Mapping[Any, Mapping[str, Any]] | None = None,
    unlimited_dims: Iterable[Hashable] | Mapping[str, Iterable[Hashable]] | None = None,
    append_dim: str | None = None,
    region: Mapping[str, slice | Literal["auto"]] | Literal["auto"] | None = None,
    *,
    timeout: float | None = None,
) -> None:
    """Writes an xarray Dataset or DataTree as netCDF-4, in one commit: a failure leaves the file as it was.

    `group`, `encoding` and `unlimited_dims` are those of xarray's `to_netcdf`, and `mode`, `append_dim` and
    `region` those of its `to_zarr`. The mode is "a" with `append_dim`, "r+" with `region`, and otherwise
    "w". `timeout` is how many seconds to wait for a file that another process has open.

    Dask arrays are computed block by block, as by `store`.

    The mode "w" creates or replaces the file, and "w-" or "x" only creates it. "a" adds groups and variables
    and overwrites those that exist; with "a-", an append leaves alone the variables that lack `append_dim`.
    "r+" only overwrites values. A new file is built in a hidden folder, `.hyperslab-*`, so the data may come
    lazily from the file that it replaces. A kill leaves that folder behind.

    For a DataTree, `encoding` is a dict by group, and `unlimited_dims` a list or a dict by group. If groups
    share `append_dim`, append a DataTree. A `region` never overwrites a dimension's coordinate. If
    `append_dim` creates the file, times without `units` or `dtype` are counted in seconds, or in finer units
    if the first times have fractions.

    The encodings for storage are `zlib`, `compression` ("zlib", "zstd", "bzip2", "szip" or a name such as
    "blosc_lz4"), `complevel`, `shuffle`, `fletcher32`, `chunksizes`, `contiguous`, `least_significant_digit`,
    and the options of szip and Blosc. Only zlib needs no plugin in netCDF-C. `significant_digits`, complex
    numbers, new variables of records and the netCDF-3 formats are not written.

    These raise `ValueError`:

    - A value is beyond the range of its type. Give a wider `dtype`, or another `scale_factor` and
      `add_offset`.
    - A packed value or a time lands on the fill value, or NaN goes to integers that have none. Give another
      `_FillValue`.
    - A time would lose more than a second as `float32`.
    - A variable that exists would drop a fraction, a part of a time or the end of a string.
    """
    require("xarray", "xarray", "to_netcdf")
    from .request import Request
    from .writer import write

    write(Request.of(dataset, mode, group, encoding, unlimited_dims, append_dim, region), path, timeout)
