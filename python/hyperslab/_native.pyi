"""The Rust engine. Private: the public API wraps it.

A name is a `str`, encoded as UTF-8 with surrogate escapes, or `bytes`. Names come back as `str`, or
as `bytes` if they are not UTF-8, as in h5py. Every error names the file and the object.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, Self, TypeAlias, TypeVar, final, overload

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

_T = TypeVar("_T")
_U = TypeVar("_U")
_Array: TypeAlias = NDArray[Any]
_DType: TypeAlias = np.dtype[Any]
_Name: TypeAlias = str | bytes
_Shape: TypeAlias = tuple[int, ...]
# ID, whether a writer may skip it, parameters, name.
_Filter: TypeAlias = tuple[int, bool, tuple[int, ...], bytes]
# First element, filter mask, offset in the file, stored size.
_Chunk: TypeAlias = tuple[_Shape, int, int, int]
# A selection as files store it. -1 is an unlimited count or block. The last item is, by kind:
# all, none: empty; regular: start, stride, count and block for each axis; points: each point's
# coordinates; blocks: each block's first and then last corner. The middle item is the rank.
_Stored: TypeAlias = tuple[Literal["all", "none", "regular", "points", "blocks"], int, Sequence[int]]
# Source file, source dataset, selection in the source, selection in the virtual dataset.
_Mapping: TypeAlias = tuple[bytes, bytes, _Stored, _Stored]
# Hard: the address. Soft: the path. External: the file and the path. User-defined: None.
_Link: TypeAlias = int | tuple[_Name] | tuple[bytes, _Name] | None

__all__ = [
    "DEBUG_BUILD",
    "FILTER_NAMES",
    "ArrowColumn",
    "DamagedFileError",
    "FileChangedError",
    "FreshRows",
    "Guard",
    "Handle",
    "History",
    "MissingFilterError",
    "Node",
    "Order",
    "PerformanceWarning",
    "PickleReader",
    "Plugin",
    "Projection",
    "RangeSource",
    "Reference",
    "RegionReference",
    "Rings",
    "Search",
    "Selection",
    "SortedRecords",
    "Stage",
    "Transaction",
    "__version__",
    "can_fuse",
    "choose_chunks",
    "close_all",
    "codec_filters",
    "configure",
    "copy_transposed",
    "describe_filter",
    "even_part",
    "grid_corners",
    "has_own_chunks",
    "is_builtin_filter",
    "is_hdf5",
    "missing_frames",
    "pack_records",
    "publish",
    "read_rows",
    "recover",
    "reduce_frames",
    "referrers",
    "remove_rows",
    "restore_referrers",
    "row_dtype",
    "set_filter_hooks",
    "set_plain_reads",
    "split_pixels",
    "stop_callbacks",
    "stored_dtypes",
    "table_chunks",
    "unmapped_pixels",
    "version_chunks",
]

__version__: str
DEBUG_BUILD: bool
# The names that files store for the built-in filters, by ID.
FILTER_NAMES: dict[int, str]

class DamagedFileError(OSError):
    """The file is not HDF5, is cut short, or breaks the format."""

class MissingFilterError(OSError):
    """A dataset needs a filter that is neither built in nor registered."""

class FileChangedError(OSError):
    """A live reader could not finish between two commits of the writer."""

class PerformanceWarning(Warning):
    """Something works, but takes more time or memory than it needs to."""

@disjoint_base
class Reference:
    """Points to an object in a file. `Reference()` is the null reference, which is false."""

    def __new__(cls) -> Self: ...
    def __bool__(self) -> bool: ...

@final
class RegionReference(Reference):
    """Points to some elements of a dataset."""

    def __new__(cls) -> Self: ...

def configure(threads: int | None, cache_bytes: int | None) -> tuple[int, int]:
    """Changes what is given, and returns both earlier settings."""

def set_plain_reads(is_plain: bool) -> None:
    """For tests: makes every read fetch whole chunks, decode them and copy, with no short cut."""

def copy_transposed(array: _Array) -> _Array | None:
    """A copy in C order, made on all threads. None unless it is a contiguous array with exchanged axes."""

def is_hdf5(path: str) -> bool: ...
def publish(draft: str, path: str, replace: bool) -> None:
    """Gives a finished and synced file its name, in a way that survives a power loss."""

def recover(path: str) -> str:
    """Finishes or discards an interrupted commit: "clean", "finished" or "trimmed"."""

def choose_chunks(
    shape: _Shape,
    maxshape: Sequence[int | None] | None,
    dtype: _DType,
    expectedrows: int | None,
    is_compressed: bool = False,
) -> _Shape:
    """The automatic chunks of an array."""

def table_chunks(row: _DType, expectedrows: int | None, known_rows: int) -> _Shape: ...
def version_chunks(shape: _Shape, dtype: _DType) -> _Shape: ...
def even_part(length: int, most: int) -> int:
    """Cuts `length` into equal parts, so that the last chunk is not mostly padding."""

def codec_filters(name: str | None, level: object, shuffle: object) -> list[_Filter]:
    """The filters that shuffle, and compress with the codec of that name."""

def describe_filter(filter: _Filter) -> str:
    """A short label such as "gzip(4)" or "blosc2:zstd(5)"."""

@final
class Plugin:
    """The filter function of one of libhdf5's plugins. Only one thread may run it at a time."""

    @staticmethod
    def load(path: str, id: int) -> Plugin | None:
        """None unless the library loads, and is the plugin for this filter."""

    def run(self, data: bytes, params: Sequence[int], decode: bool) -> bytes:
        """The output, which is empty if the filter fails."""

def is_builtin_filter(id: int) -> bool: ...
def set_filter_hooks(
    decode: Callable[[int, bytes, tuple[int, ...], bytes, _DType | None, _Shape], Any],
    encode: Callable[[int, bytes, tuple[int, ...], bytes, _DType | None, _Shape], Any],
) -> None:
    """Installs what runs the filters that are not built in, from any thread.

    Each is called with the filter's ID, name and parameters, the bytes, and the dataset's dtype and
    chunk shape. It returns a buffer, or None if it has no such filter.
    """

# The frames' bytes, NumPy's code of their type and the pixels in each; or a dataset that `can_fuse`, how many
# of its axes count frames, and the frames' first number, step and count.
_Frames: TypeAlias = tuple[NDArray[np.uint8], str, int] | tuple[Node, int, int, int, int]
# What to leave out, which the frames take in turn: the bytes of the least and the greatest pixel of each
# range of invalid values, and a mask.
_Screens: TypeAlias = Sequence[tuple[Sequence[bytes], NDArray[np.uint8] | None]]

def can_fuse(node: Node) -> bool:
    """Whether the frame kernels can read this dataset themselves."""

def missing_frames(
    node: Node, scan_rank: int, start: int, stop: int
) -> tuple[list[bytes], list[tuple[int, int]]]:
    """The absent sources of these frames, and the start and end of each run that is not stored whole."""

def has_own_chunks(node: Node) -> bool:
    """Whether each frame is compressed in chunks of its own; for a virtual dataset, in each source."""

def unmapped_pixels(node: Node, scan_rank: int) -> NDArray[np.uint8] | None:
    """1 for each pixel that a virtual dataset maps in no frame, or None if there is no such pixel."""

def stored_dtypes(node: Node) -> list[_DType]:
    """The dataset's type, or those of a virtual dataset's sources."""

def referrers(node: Node) -> list[tuple[Handle | None, str | None]]:
    """The files whose external links led to this one, outermost first: each if it is open, and its path."""

def restore_referrers(node: Node, paths: Sequence[str]) -> None:
    """Gives a file that was opened by its own path the referrers that it had in another process."""

def reduce_frames(
    frames: _Frames, per_frame: bool, screens: _Screens, states: Sequence[tuple[str, NDArray[np.uint8]]]
) -> None:
    """Sets each frame's states, or adds to each pixel's, of "count", "sum", "min", "max" or "moments"."""

@final
class Projection:
    """A matrix of float32 or float64, from its compressed sparse columns."""

    def __new__(
        cls,
        bins: int,
        starts: NDArray[np.uint64],
        rows: NDArray[np.uint32],
        weights: _Array,
        corrections: tuple[_Array, _Array | None, float] | None,
    ) -> Self:
        """`corrections` are each pixel's normalisation and dark value, and the result for an empty bin."""

    def apply(self, frames: _Frames, screens: _Screens, out: _Array) -> None:
        """`out` has up to three rows for each frame: results, normalisations and Poisson errors."""

_Sparse: TypeAlias = tuple[NDArray[np.uint64], NDArray[np.uint32], NDArray[np.float32]]

@final
class Rings:
    """A matrix of float32, for the averages that need all the pixels of a bin at once."""

    def __new__(
        cls,
        bins: int,
        starts: NDArray[np.uint64],
        rows: NDArray[np.uint32],
        weights: NDArray[np.float32],
        corrections: tuple[_Array, _Array | None, float],
    ) -> Self: ...
    def apply(
        self,
        frames: _Frames,
        screens: _Screens,
        model: str | NDArray[np.float32],
        out: NDArray[np.float32],
        clip: tuple[float, int] | None = None,
        pick: tuple[float, float] | None = None,
        quantiles: tuple[float, float] | None = None,
    ) -> _Sparse:
        """Fills four rows for each frame. Gives each frame's number of peaks, and their pixels and values."""

def grid_corners(
    rows: NDArray[np.float64],
    columns: NDArray[np.float64],
    origin: Sequence[float],
    space: str,
    wavelength: float | None,
) -> NDArray[np.float32]:
    """The radius and azimuth of each corner of a flat detector, along one axis."""

def split_pixels(
    corners: NDArray[np.float32],
    mask: NDArray[np.uint8],
    bins: int,
    radial_range: tuple[float, float] | None,
    azimuth_range: tuple[float, float] | None,
    is_positive: bool,
    is_mirrored: bool,
) -> tuple[_Sparse, list[float]]:
    """The compressed sparse columns of full splitting in 1-D, and the outer edges of the bins."""

@final
class FreshRows:
    """Iterates over the rows that `read` returns, and ends early once the dataset may have changed."""

    def __new__(cls, node: Node, read: Callable[[], Iterable[Any]]) -> Self: ...
    def __iter__(self) -> Self: ...
    def __next__(self) -> Any: ...
    @property
    def taken(self) -> int: ...
    @property
    def is_stale(self) -> bool: ...

@final
class Selection:
    """Elements that ints, slices and an ellipsis cannot name. Coordinates are in range and not negative.

    Each axis has a range, or a 1-D uint64 array in any order and with repeats, or None. The None axes
    are indexed together by the rows of `points`, a C-contiguous uint64 array with a column for each.
    The result has one axis for each range and array, and the points' axis inserted at `points_at`.
    """

    def __new__(
        cls,
        axes: Sequence[range | NDArray[np.uint64] | None],
        points: NDArray[np.uint64] | None = None,
        points_at: int = 0,
    ) -> Self: ...

@final
class PickleReader:
    """A place in a pickle, its stack and its memo. Methods raise ValueError for bad bytes."""

    def __new__(cls, data: bytes) -> Self: ...
    @property
    def position(self) -> int: ...
    @property
    def stack(self) -> list[Any]: ...
    def next_opcode(self) -> int:
        """Runs the binary opcodes for None, small numbers and text, and the memo. Returns the next other."""

    def last_texts(self) -> tuple[int, bytes, bytes, bytes] | None:
        """At a list's start: its length and Arrow's buffers, if it is text and ends a pickled array."""

    def take(self, count: int) -> bytes: ...
    def line(self) -> bytes:
        """Without its newline."""

class RangeSource:
    """The base of `_remote.RemoteFile`, which `Handle` reads through its `size`, `pieces` and `prefetch`."""

    def __new__(cls, *_arguments: object) -> Self: ...

@final
class Handle:
    """An open file. It commits and closes when the last reference to it, or to a node of it, goes."""

    def __new__(
        cls,
        source: object,
        mode: str,
        *,
        node_cache_slots: int | None = None,
        metadata_cache_bytes: int | None = None,
        strict: bool = True,
        sync: bool = True,
        live: bool = False,
        locking: bool = True,
        follow_external: bool | Literal["anywhere"] = ...,
        userblock_size: int = 0,
        track_order: bool = False,
        page_size: int | None = None,
    ) -> Self:
        """`source` is a path as `str`, or a binary file object. `mode` is r, r+, w, x or a."""

    @property
    def remote(self) -> RangeSource | None: ...
    @property
    def page_size(self) -> int | None: ...
    @property
    def filename(self) -> str: ...
    @property
    def path(self) -> str | None:
        """The absolute path, or None for a file object."""

    @property
    def is_open(self) -> bool: ...
    @property
    def writable(self) -> bool: ...
    @property
    def generation(self) -> tuple[int, int]:
        """Which opening of the file it shows, and how many edits this process has made since."""

    @property
    def userblock_size(self) -> int: ...
    @property
    def superblock_version(self) -> int: ...
    @property
    def options(self) -> dict[str, Any]:
        """The keywords that open the file the same way again."""

    def root(self) -> Node: ...
    def io_stats(self) -> dict[str, int]: ...
    def size(self) -> int:
        """Where its HDF5 data ends."""

    def flush(self) -> None:
        """Commits, unless this thread is in a transaction. Raises RuntimeError if another one is."""

    def start_swmr(self) -> None: ...
    @property
    def is_swmr(self) -> bool: ...
    def rollback(self) -> None: ...
    def refresh(self) -> None: ...
    def snapshot(self) -> Guard: ...
    def close(self) -> None:
        """Commits and closes: at the end of this thread's transaction, if it is in one."""

@disjoint_base
class Transaction:
    """A `with` block that Ctrl-C cannot leave open.

    `inner` runs inside it, and gives its value. After an exception it commits only if `is_harmless()`.
    With `is_exclusive`, other threads wait for its end, so a failure undoes nothing of theirs.
    """

    def __new__(
        cls,
        handle: Handle,
        inner: AbstractContextManager[Any] | None = None,
        is_harmless: Callable[[], bool] | None = None,
        is_exclusive: bool = False,
    ) -> Self: ...
    def __enter__(self) -> Any: ...
    def __exit__(self, kind: object, failure: object, traceback: object, /) -> None: ...

@final
class Guard:
    """A `with` block on a commit, or on a lock. Under a lock, wait for no thread and run no user's code."""

    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, failure: object, traceback: object, /) -> None: ...

def stop_callbacks() -> None:
    """Waits for other threads to leave filters and file objects, and lets none in again. For the exit."""

def close_all() -> None:
    """Commits and closes every file that this process has open for writing. For interpreter exit."""

@final
class Node:
    """A group, a dataset or a named type. Methods raise ValueError once its file is closed."""

    @property
    def follows_a_writer(self) -> bool: ...
    @overload
    def read_together(self, find: Callable[[], _T], then: None = None) -> _T: ...
    @overload
    def read_together(self, find: Callable[[], _T], then: Callable[[_T], _U]) -> _U: ...
    @property
    def kind(self) -> int:
        """0 for a group, 1 for a dataset, 2 for a named type."""

    @property
    def path(self) -> _Name | None:
        """The absolute path by which it was reached; searched for if that was a reference."""

    @property
    def address(self) -> int: ...
    @property
    def identity(self) -> tuple[int, int]:
        """Equal for two nodes exactly if they are one object of one file. Works after closing."""

    @property
    def handle(self) -> Handle: ...
    @property
    def tracks_order(self) -> bool: ...
    def reference(self) -> Reference: ...
    def region_reference(self, selection: _Stored) -> RegionReference: ...
    def dereference(self, reference: Reference) -> Node: ...
    @staticmethod
    def region(reference: RegionReference) -> _Stored: ...

    # Groups. A path may be absolute and may cross links of any kind.
    def get(self, path: _Name) -> Node:
        """KeyError if there is nothing there, or a link on the way dangles."""

    def link(self, path: _Name) -> _Link:
        """The last link of the path, not followed. KeyError if there is none."""

    def contains(self, path: _Name) -> bool: ...
    @property
    def has_writer(self) -> bool:
        """Whether this process has the file open for writing. If not, the two locks do nothing."""

    def exclusive(self) -> Guard:
        """Keeps other threads out of the file, so that several reads and changes are one step to them."""

    def shared(self) -> Guard:
        """Keeps all threads from changing the file, so that several reads see one state."""

    def nearest_group(self, path: str | bytes) -> Node:
        """The last group that exists on the way to `path`. Raises ValueError if that name is taken."""

    def link_count(self) -> int: ...
    def link_names(self) -> list[_Name]:
        """In creation order if that is tracked, else by name."""

    def link_addresses(self) -> list[tuple[_Name, int | None]]:
        """By name, with the address if the link is hard."""

    # Attributes.
    def attribute(self, name: _Name) -> Any:
        """The value as h5py gives it, or None if its dataspace is null. KeyError if there is none."""

    def attribute_info(self, name: _Name) -> tuple[_Shape | None, _DType]: ...
    def attribute_names(self) -> list[_Name]: ...
    def attribute_count(self) -> int: ...
    def has_attribute(self, name: _Name) -> bool: ...

    # Datasets; `dtype` is for named types too.
    @property
    def dtype(self) -> _DType: ...
    @property
    def shape(self) -> _Shape | None:
        """None if the dataspace is null."""

    @property
    def maxshape(self) -> tuple[int | None, ...] | None: ...
    @property
    def chunks(self) -> _Shape | None: ...
    @property
    def layout(self) -> Literal["compact", "contiguous", "chunked", "virtual"]: ...
    @property
    def is_table(self) -> bool:
        """Whether it is a one-dimensional dataset of records."""
    @property
    def has_nuls_inside(self) -> bool:
        """Whether PyTables made this dataset with strings, which are marked as ending at a NUL but do not."""
    def with_whole_strings(self) -> Node:
        """The same dataset, read and written as if no NUL ended a string."""
    @property
    def is_column_table(self) -> bool: ...
    @property
    def table_rows(self) -> int: ...
    @property
    def column_names(self) -> list[str]: ...
    def column_storage(self) -> tuple[int | None, list[list[_Filter]]] | None: ...
    def set_column_pipelines(self, pipelines: list[list[_Filter]]) -> None: ...
    def column_row_bytes(self, paths: Sequence[str]) -> int: ...
    def create_columns(
        self, schema: object, title: str, chunk: int | None, pipelines: Sequence[Sequence[_Filter]]
    ) -> Node:
        """A column table without a name or rows, with the types of an Arrow stream."""
    def read_columns(
        self, paths: Sequence[str], rows: tuple[int, int, int] | NDArray[np.int64], keeps_codes: bool
    ) -> ArrowColumn: ...
    def append_columns(self, source: object) -> None: ...
    def modify_columns(self, rows: NDArray[np.int64], source: object) -> None: ...
    def add_columns(self, source: object) -> None: ...
    def remove_column(self, name: str) -> None: ...
    def keep_bounds(self) -> None: ...
    def label_table(self, title: bytes) -> None:
        """Gives a new table the attributes by which PyTables knows its own."""
    def create_index(self, column: str, kind: str) -> None: ...
    def remove_index(self, column: str) -> None: ...
    def reindex(self) -> None: ...
    def update_indexes(self) -> None: ...
    def indexes(self) -> list[tuple[str, str | None]]: ...
    def verify_indexes(self) -> list[str]:
        """A sentence for each of a table's indexes that is damaged or could miss a row."""

    def filters(self) -> list[_Filter]: ...
    def fill_value(self) -> Any: ...
    @property
    def fill_time(self) -> Literal["alloc", "never", "ifset"]: ...
    def type_facts(self, attribute: _Name | None = None) -> tuple[dict[str, Any], int]:
        """What `TypeID` tells of its type or of an attribute's, and the stored size of an element."""

    @property
    def has_fill_value(self) -> bool:
        """Whether the dataset's creator chose one."""

    def attribute_bytes(self, name: _Name) -> bytes:
        """The elements as they are stored, with the padding of strings."""

    def external_files(self) -> list[tuple[bytes, int, int]]: ...
    def virtual_mappings(self) -> list[_Mapping]: ...
    def storage_size(self) -> int: ...
    def data_offset(self) -> int | None: ...
    def read(self, key: object, dtype: _DType | None = None) -> Any:
        """Reads a Selection, or ints, slices of any step and one ellipsis, alone or in a tuple.

        The result, scalar or array, is h5py's. `dtype` converts as libhdf5 does, and picks fields by
        name. Returns NotImplemented for any other key, and if the dataspace is null.
        """

    def read_into(self, key: object, out: _Array) -> bool:
        """Like `read`, into a writable C-contiguous array of that shape and no objects.

        Returns False, having done nothing, for any other key or array.
        """

    def statistics(self) -> tuple[int, int, int, int | float | None, int | float | None, float | None]:
        """Decodes it in bounded memory: elements, fill values, decoded bytes, minimum, maximum and mean.

        The last three leave NaN and fill values out, and are None unless there are plain numbers.
        """

    def chunk_count(self) -> int: ...
    def chunk_table(self) -> NDArray[np.uint64]:
        """A row for each stored chunk: its first element, then filter mask, offset and size."""

    def chunk_by_number(self, number: int) -> _Chunk:
        """That row of the table, in constant time after the first call. IndexError past the last."""

    def chunk_containing(self, element: Sequence[int]) -> _Chunk | None: ...
    def read_chunk(self, start: Sequence[int]) -> tuple[int, bytes]:
        """The filter mask and the stored bytes."""

    # Changes. Each is whole or absent. Missing groups on the way are created; a name that is taken
    # is a ValueError, and a read-only file an io.UnsupportedOperation (an OSError and a ValueError).
    def create_group(self, path: _Name | None, track_order: bool) -> Node: ...
    def create_type(self, path: _Name, dtype: _DType) -> Node: ...
    def create_dataset(
        self,
        path: _Name | None,
        dtype: _DType | Node,
        shape: _Shape | None,
        data: _Array | None,
        *,
        maxshape: Sequence[int | None] | None = None,
        chunks: _Shape | None = None,
        filters: Sequence[_Filter] = ...,
        fill_value: _Array | None = None,
        fill_time: Literal["alloc", "never", "ifset"] | None = None,
        track_order: bool = False,
        external: Sequence[tuple[bytes, int, int]] = ...,
        mappings: Sequence[_Mapping] | None = None,
    ) -> Node:
        """`data` is C-contiguous, of any convertible dtype. Filters have only the user's options."""

    def link_hard(self, path: _Name, target: Node) -> None: ...
    def link_soft(self, path: _Name, target: _Name) -> None: ...
    def link_external(self, path: _Name, file: bytes, target: _Name) -> None: ...
    def unlink(self, path: _Name) -> None: ...
    def move(self, source: _Name, destination: _Name) -> None: ...
    def copy(
        self,
        source: Node,
        path: _Name,
        *,
        shallow: bool,
        expand_soft: bool,
        expand_external: bool,
        expand_refs: bool,
        without_attrs: bool,
    ) -> None:
        """Copies `source`, of any file, to `path` below this group."""

    def repack(
        self,
        source: Node,
        *,
        recipes: Sequence[tuple[int, _Shape, Sequence[_Filter] | None, Node | None, Sequence[int]]],
        without: Sequence[int],
        salvage: bool,
        staging: Node,
        progress: Callable[[int], object] | None,
        destination: str | None = None,
    ) -> tuple[list[tuple[bytes, str, str]], list[bytes], dict[bytes, bytes]]:
        """Fills this empty root from another file's.

        Returns each loss's path, part and cause; the paths where references became null; and the names of the
        other files in use, each with the path of a user.

        A recipe has a dataset's address, its new chunks and filters (None keeps them), any dataset to take
        its elements from, and the axes to make unlimited. Links to the addresses in `without` are left out.
        """

    def verify(
        self, progress: Callable[[int], object] | None
    ) -> tuple[int, int, int, int, list[tuple[bytes, str, str]], list[tuple[bytes, str, str]]]:
        """Reads all below this root: the objects, chunks and bytes checked, parts not, damage, warnings."""

    def used_bytes(self) -> int | None:
        """Of a root that is only read: the bytes of all that it leads to, if all can be found."""

    def set_attribute(
        self, name: _Name, dtype: _DType | Node | None, shape: _Shape | None, data: _Array | None
    ) -> None:
        """Creates or replaces it. Without a `dtype`, the attribute exists and keeps its type."""

    def delete_attribute(self, name: _Name) -> None: ...
    @property
    def is_scale(self) -> bool: ...
    @property
    def scale_name(self) -> bytes: ...
    def make_scale(self, name: bytes) -> None: ...
    def axis_scales(self, axis: int) -> list[Reference]: ...
    def attach_scale(self, axis: int, scale: Node) -> None: ...
    def detach_scale(self, axis: int, scale: Node) -> None: ...
    def axis_label(self, axis: int) -> bytes: ...
    def set_axis_label(self, axis: int, label: bytes) -> None: ...
    @property
    def has_pytables_labels(self) -> bool: ...
    def write(self, key: object, data: _Array, refuse_fractions: bool = False) -> bool:
        """Broadcasts the C-contiguous `data` over a key that `read` takes; False for any other key.

        It is False too if variable-length values or references would have to be repeated.
        A structured array may have only some of the fields. Of repeated elements the last one wins.
        """

    def append(self, data: _Array, axis: int) -> None:
        """Grows `axis` by the extent that `data`, which has the dataset's rank, has there, and writes it."""

    def resize(self, shape: Sequence[int]) -> None: ...
    def write_chunk(self, start: Sequence[int], data: object, filter_mask: int) -> None: ...

# Tables. A path names a column; rows are a start, a stop and a positive step.
def row_dtype(table: Node, paths: Sequence[str] | None) -> _DType:
    """Of whole rows or of those columns, with PyTables' booleans as bool."""

def read_rows(table: Node, key: object) -> _Array | None:
    """None unless the key is a slice or an int64 array, and picks some rows."""

def pack_records(rows: list[Any], dtype: _DType) -> bytearray | None:
    """None unless the rows are tuples of numbers and strings that plainly fit their fields."""

def remove_rows(table: Node, rows: tuple[int, int, int] | NDArray[np.int64]) -> int: ...

@final
class ArrowColumn:
    """An Arrow array. A batch is a column of records."""

    @staticmethod
    def values(kind: str, bytes: NDArray[np.uint8], width: int) -> ArrowColumn:
        """`kind` is arrow-rs' name for the type. NaN and NaT become nulls."""

    @staticmethod
    def strings(is_text: bool, items: list[bytes]) -> ArrowColumn: ...
    @staticmethod
    def records(count: int, parts: list[tuple[str, ArrowColumn]]) -> ArrowColumn: ...
    def fixed_lists(self, count: int, size: int) -> ArrowColumn: ...
    def lists(self, offsets: NDArray[np.int64]) -> ArrowColumn: ...
    def ordered(self, categories: ArrowColumn) -> tuple[ArrowColumn, list[int]]:
        """An ordered dictionary, and the first row of each value that the categories lack."""

    def __len__(self) -> int: ...
    def nulls(self) -> NDArray[np.bool_] | None: ...
    def contents(self) -> tuple[Any, ...]:
        """A word for its form, which is values, strings, coded, lists or records, and then its parts."""

    def stream(self, batches: Iterator[ArrowColumn]) -> object:
        """A capsule with a stream of the batches, which have this one's type."""

@final
class Order:
    """Row numbers in the order of a column: `count` of them, `step` apart, after the first `skip`."""

    def __new__(cls, table: Node, column: str, skip: int, step: int, count: int, from_end: bool) -> Self: ...
    def take(self, most: int) -> NDArray[np.int64]: ...

@final
class SortedRecords:
    """All of a table's records in the order of a column."""

    def __new__(cls, table: Node, column: str, from_end: bool = False) -> Self: ...
    def take(self, most: int) -> _Array: ...
    def move_to(self, target: Node, most: int) -> bool:
        """Appends the next records, byte for byte, to a table of the same type. False if none are left."""

@final
class Search:
    """A query, at some point in a table. It never changes."""

    def __new__(
        cls,
        table: Node,
        condition: str,
        variables: Mapping[str, object] | None,
        rows: tuple[int, int, int],
        paths: Sequence[str] | None,
        limit: int | None,
        zones: Callable[[], list[tuple[str, str]]],
        utc_offset: Callable[[str, int], int],
    ) -> Self: ...
    def step_numbers(self) -> tuple[NDArray[np.int64], Search]:
        """The numbers of some of the next matches in a column table."""
    @property
    def is_stale(self) -> bool:
        """Whether a column table has changed since the last step."""
    @property
    def dtype(self) -> _DType: ...
    @property
    def rows_left(self) -> int: ...
    def plan(self) -> tuple[int, int, list[tuple[str, str, int]] | None]:
        """The rows to test, those not indexed, and each lookup's column, kind and rows, if no scan."""
    def usable_indexes(self) -> list[str]: ...
    def count(self) -> int: ...
    def numbers(self) -> NDArray[np.int64]: ...
    def records(self) -> _Array: ...
    def step(self, resumable: bool = False) -> tuple[_Array, Search]:
        """The next matches, which are none only at the end, and the search for the rest."""

    def resume(self, taken: int) -> Search:
        """The search that goes on after this many matches of the resumable step that gave this one."""

    @property
    def table(self) -> Node: ...

@final
class Stage:
    """A version that is being staged."""

@final
class History:
    """A file's versions. A time is text as stored. Changes belong inside a transaction."""

    @staticmethod
    def open(root: Node) -> History | None: ...
    @staticmethod
    def create(root: Node, time: str) -> History: ...
    def names(self) -> list[str]: ...
    def contains(self, version: str) -> bool: ...
    def current(self) -> str: ...
    def set_current(self, version: str) -> None: ...
    def by_name(self, version: str) -> Node: ...
    def by_position(self, steps: int) -> Node: ...
    def by_time(self, time: str, exact: bool) -> Node: ...
    def tagged(self, tag: str) -> str | None: ...
    def tags(self) -> list[tuple[str, str]]: ...
    def tag(self, tag: str, version: str) -> None: ...
    def delete_tag(self, tag: str) -> None: ...
    @staticmethod
    def stores(root: Node, path: str) -> list[tuple[int, Node]]:
        """The number and the chunks of each store of a path, oldest first. There is one for each type."""

    def stage(self, version: str, previous: str, message: str | None) -> tuple[Stage, Node]: ...
    def commit(self, stage: Stage, time: str, make_current: bool) -> None: ...
    def discard(self, stage: Stage) -> None: ...
    def unfinished(self) -> int:
        """How many changes have begun and not ended. A transaction in which it rose must be rolled back."""

    def rehash(self, only_variable: bool) -> None: ...
    def delete(self, versions: Sequence[str]) -> None: ...
    def rewrite(self, path: str, store: int, model: Node) -> None:
        """Fills one store of a dataset again, with the model's type, fill value, chunks and filters."""

    @staticmethod
    def check_dataset(dataset: Node) -> None:
        """Raises unless a version can hold it."""

    @staticmethod
    def differences(old: Node | None, new: Node | None) -> list[tuple[list[int], list[int], bool, bool]]:
        """For each chunk that two versions do not share: its start, its extent, and whether each has it."""
