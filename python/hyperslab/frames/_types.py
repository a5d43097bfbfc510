"""What the functions on frames take from other libraries."""

from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from .._args.types import DType, Shape

if TYPE_CHECKING:
    from distributed import Client

# Without a Dask client, the work is done in this process.
Cluster: TypeAlias = "Client | None"


class ArraySource(Protocol):
    """A dataset of any library, a view of one, or an array."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> DType: ...
    def __getitem__(self, key: Any, /) -> Any: ...


class ArrayTarget(ArraySource, Protocol):
    """One that can receive results."""

    def __setitem__(self, key: Any, value: Any, /) -> None: ...
