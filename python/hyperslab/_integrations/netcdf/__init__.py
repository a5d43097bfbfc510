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
    """
    require("xarray", "xarray", "to_netcdf")
    from .request import Request
    from .writer import write

    write(Request.of(dataset, mode, group, encoding, unlimited_dims, append_dim, region), path, timeout)
