"""Property lists. A setting is here if hyperslab honours it, or if it only tunes libhdf5."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

import numpy as np
from hyperslab._args import compression
from hyperslab._args.keywords import refuse_unsupported
from hyperslab._args.names import as_text
from hyperslab._args.types import UNLIMITED as _UNLIMITED
from hyperslab._args.types import Array, Buffer, FillTime, Filter, Shape, Stored
from hyperslab._native import Node
from hyperslab.h5py._properties import FILL_TIMES, LAYOUTS, CreationProperties, Layout

from . import h5z
from ._libhdf5 import MappingList
from ._objects import Closable
from .h5s import SpaceID

_T = TypeVar("_T")

CRT_ORDER_TRACKED, CRT_ORDER_INDEXED = 1, 2
DEFAULT = None


def _tuning(name: str, *default: object) -> tuple[Callable[..., Any], Callable[..., None]]:
    """The getter and the setter of what changes nothing that a reader of the file sees."""

    def getter(self: "PropID") -> Any:
        values = self._tuned.get(name, default)
        return values if len(default) > 1 else values[0]

    def setter(self: "PropID", *values: object) -> None:
        if len(values) != len(default):
            raise TypeError(f"set_{name}() takes {len(default)} arguments")
        self._tuned[name] = values

    return getter, setter


class PropID(Closable):
    def __init__(self) -> None:
        self._tuned: dict[str, tuple[object, ...]] = {}

    def copy(self) -> Self:
        return copy.deepcopy(self)


class PropOCID(PropID):
    """Creates any object. One setting orders both links and attributes."""

    _tracks_order = False

    get_attr_phase_change, _set_attr_phase_change = _tuning("attr_phase_change", 8, 6)

    def set_attr_phase_change(self, max_compact: int = 8, min_dense: int = 6) -> None:
        if not 0 <= min_dense <= max_compact < 1 << 16:
            raise ValueError(f"It needs min_dense <= max_compact < 65536, not {min_dense} and {max_compact}")
        self._set_attr_phase_change(max_compact, min_dense)

    def _describing(self, node: Node) -> Self:
        self._tracks_order = node.tracks_order
        return self

    def get_attr_creation_order(self) -> int:
        return CRT_ORDER_TRACKED | CRT_ORDER_INDEXED if self._tracks_order else 0

    def set_attr_creation_order(self, flags: int) -> None:
        self._tracks_order = bool(flags)

    def get_obj_track_times(self) -> bool:
        """What it gives a new object."""
        return False

    def set_obj_track_times(self, track_times: bool) -> None:
        refuse_unsupported("track_times", track_times)


class PropGCID(PropOCID):
    get_link_creation_order = PropOCID.get_attr_creation_order
    set_link_creation_order = PropOCID.set_attr_creation_order


class PropFCID(PropGCID):
    _userblock = 0

    def get_userblock(self) -> int:
        return self._userblock

    def set_userblock(self, size: int) -> None:
        self._userblock = size


@dataclass
class _Storage:
    layout: Layout = "contiguous"
    chunks: Shape | None = None
    fill_time: FillTime = "ifset"
    fill_value: Array | None = None
    pipeline: list[Filter] = field(default_factory=list)
    external: list[tuple[bytes, int, int]] = field(default_factory=list)
    mappings: list[tuple[bytes, bytes, Stored, Stored]] = field(default_factory=list)

    def filters(self) -> list[Filter]:
        return self.pipeline

    def external_files(self) -> list[tuple[bytes, int, int]]:
        return self.external


class PropDCID(PropOCID, CreationProperties):
    # libhdf5's twin of the list, and how many mappings both have.
    _twin: MappingList | None = None
    _shared = 0

    def __init__(self) -> None:
        super().__init__()
        self._own = _Storage()

    @property
    def _storage(self) -> _Storage:  # type: ignore[override]
        """With the mappings that compiled code has added."""
        if self._twin is not None:
            added = self._twin.read(self._shared)
            self._own.mappings[self._shared : self._shared] = added
            self._shared += len(added)
        return self._own

    @property
    def id(self) -> int:
        """For compiled code, which may read the virtual mappings and add to them."""
        storage = self._storage
        if storage.layout != "virtual":
            raise ValueError("hyperslab gives libhdf5 only the properties of a virtual dataset")
        self._twin = self._twin or MappingList()
        for mapping in storage.mappings[self._shared :]:
            self._twin.append(mapping)
            self._shared += 1
        return self._twin.id

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_own": self._storage, "_twin": None, "_shared": 0}

    def _describing(self, node: Node) -> Self:
        fill = np.asarray(node.fill_value(), node.dtype.base) if node.has_fill_value else None
        pipeline: list[Filter] = [compression.as_stored(entry) for entry in node.filters()]
        mappings = node.virtual_mappings() if node.layout == "virtual" else []
        self._own = _Storage(
            node.layout, node.chunks, node.fill_time, fill, pipeline, node.external_files(), mappings
        )
        return super()._describing(node)

    def set_layout(self, layout_code: int) -> None:
        self._storage.layout = LAYOUTS[layout_code]

    def set_chunk(self, chunksize: Sequence[int]) -> None:
        self._storage.layout, self._storage.chunks = "chunked", tuple(map(int, chunksize))

    def set_fill_time(self, fill_time: int) -> None:
        self._storage.fill_time = FILL_TIMES[fill_time]

    def set_fill_value(self, value: Array) -> None:
        self._storage.fill_value = np.array(value)

    def get_fill_value(self, value: Array) -> None:
        fill = self._storage.fill_value
        value[...] = np.zeros((), value.dtype) if fill is None else fill

    def fill_value_defined(self) -> int:
        """1 for the default, 2 for the creator's own."""
        return 1 if self._storage.fill_value is None else 2

    def set_filter(self, filter_code: int, flags: int = 0, values: Sequence[int] | None = None) -> None:
        number, _, options, name = compression.new_filter(filter_code, values or ())
        self._storage.pipeline.append((number, bool(flags & h5z.FLAG_OPTIONAL), options, name))

    def set_deflate(self, level: int = 5) -> None:
        if level not in range(10):
            raise ValueError(f"The gzip level must be from 0 to 9, not {level}")
        self.set_filter(h5z.FILTER_DEFLATE, h5z.FLAG_OPTIONAL, (level,))

    def set_shuffle(self) -> None:
        self.set_filter(h5z.FILTER_SHUFFLE, h5z.FLAG_OPTIONAL)

    def set_fletcher32(self) -> None:
        self.set_filter(h5z.FILTER_FLETCHER32)

    def set_szip(self, options: int, pixels_per_block: int) -> None:
        self.set_filter(h5z.FILTER_SZIP, h5z.FLAG_OPTIONAL, (options, pixels_per_block))

    def set_scaleoffset(self, scale_type: int, scale_factor: int) -> None:
        self.set_filter(h5z.FILTER_SCALEOFFSET, h5z.FLAG_OPTIONAL, (scale_type, scale_factor))

    def all_filters_avail(self) -> bool:
        return all(h5z.filter_avail(entry[0]) for entry in self._storage.pipeline)

    def set_external(self, name: bytes, offset: int = 0, size: int = _UNLIMITED) -> None:
        self._storage.external.append((name, offset, size))

    def get_external(self, idx: int = 0) -> tuple[bytes, int, int]:
        return self._storage.external[idx]

    def set_virtual(
        self, vspace: SpaceID, src_file_name: bytes, src_dset_name: bytes, src_space: SpaceID
    ) -> None:
        self._storage.layout = "virtual"
        self._storage.mappings.append((src_file_name, src_dset_name, src_space._stored, vspace._stored))

    def get_virtual_count(self) -> int:
        return len(self._storage.mappings)

    def get_virtual_filename(self, index: int = 0) -> str:
        return as_text(self._storage.mappings[index][0])

    def get_virtual_dsetname(self, index: int = 0) -> str:
        return as_text(self._storage.mappings[index][1])


class PropDAID(PropID):
    get_chunk_cache, set_chunk_cache = _tuning("chunk_cache", 8191, 8 << 20, 0.75)


class PropLCID(PropID):
    """Creates a link. Missing groups on its way are always created, and its name says what it encodes."""

    get_create_intermediate_group, set_create_intermediate_group = _tuning("create_intermediate_group", False)
    get_char_encoding, set_char_encoding = _tuning("char_encoding", 0)


class PropFAID(PropID):
    get_cache, set_cache = _tuning("cache", 0, 8191, 8 << 20, 0.75)
    get_alignment, set_alignment = _tuning("alignment", 1, 1)
    get_libver_bounds, set_libver_bounds = _tuning("libver_bounds", 0, 5)
    get_meta_block_size, set_meta_block_size = _tuning("meta_block_size", 2048)
    get_sieve_buf_size, set_sieve_buf_size = _tuning("sieve_buf_size", 1 << 16)
    get_fclose_degree, set_fclose_degree = _tuning("fclose_degree", 0)

    def __init__(self) -> None:
        super().__init__()
        self._keywords: dict[str, Any] = {}
        self._locking = True, True
        self._image: bytes | None = None

    def set_fapl_sec2(self) -> None:
        self._keywords = {}

    def set_fapl_core(self, block_size: int = 1 << 16, backing_store: bool = True) -> None:
        self._keywords = {"driver": "core", "backing_store": backing_store}

    def set_file_image(self, image: Buffer) -> None:
        self._image = bytes(image)

    def get_file_locking(self) -> tuple[bool, bool]:
        return self._locking

    def set_file_locking(self, use_file_locking: bool, ignore_when_disabled: bool) -> None:
        self._locking = bool(use_file_locking), bool(ignore_when_disabled)


OBJECT_CREATE, GROUP_CREATE, FILE_CREATE, DATASET_CREATE = PropOCID, PropGCID, PropFCID, PropDCID
LINK_CREATE, FILE_ACCESS, DATASET_ACCESS = PropLCID, PropFAID, PropDAID


def create(cls: Callable[[], _T]) -> _T:
    return cls()
