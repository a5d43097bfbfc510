"""How a dataset or an attribute is stored, as h5py's low-level objects tell it. The numbers are libhdf5's."""

from typing import Any, Literal, Protocol

from .._args import compression
from .._args.types import DType, FillTime, Filter, Shape

FilterInfo = tuple[int, tuple[int, ...], bytes]
Layout = Literal["compact", "contiguous", "chunked", "virtual"]
LAYOUTS: tuple[Layout, ...] = ("compact", "contiguous", "chunked", "virtual")
FILL_TIMES: tuple[FillTime, ...] = ("alloc", "never", "ifset")


class Storage(Protocol):
    """A dataset's node, or the settings for a new dataset."""

    @property
    def layout(self) -> Layout: ...
    @property
    def chunks(self) -> Shape | None: ...
    @property
    def fill_time(self) -> FillTime: ...
    def filters(self) -> list[Filter]: ...
    def external_files(self) -> list[tuple[bytes, int, int]]: ...


class TypeID:
    """A stored type. A question that does not apply to its class raises `TypeError`."""

    __slots__ = ("_facts",)

    def __init__(self, facts: dict[str, Any]) -> None:
        self._facts = facts

    def _fact(self, name: str) -> Any:
        if name not in self._facts:
            raise TypeError(f"This type, of class {self.get_class()}, has no {name}")
        return self._facts[name]

    @property
    def dtype(self) -> DType:
        """NumPy's equivalent."""
        dtype: DType = self._fact("dtype")
        return dtype

    def get_class(self) -> int:
        """From 0: integer, float, time, string, bitfield, opaque, compound, reference, enum, sequence, array,
        complex."""
        return int(self._facts["class"])

    def get_size(self) -> int:
        """The bytes of one element in libhdf5's memory."""
        return int(self._facts["size"])

    def get_order(self) -> int:
        """Of a number: 0 for little-endian, 1 for big-endian."""
        return int(self._fact("byte order"))

    def get_sign(self) -> int:
        """Of an integer: 1 if it is signed."""
        return int(self._fact("sign"))

    def get_cset(self) -> int:
        """Of a string: 0 for ASCII, 1 for UTF-8."""
        return int(self._fact("character set"))

    def get_strpad(self) -> int:
        """Of a string: 0 if a NUL ends it, 1 if NULs pad it, 2 if spaces do."""
        return int(self._fact("padding"))

    def is_variable_str(self) -> bool:
        """Of a string: whether its length varies."""
        return bool(self._fact("variable length"))

    def get_super(self) -> "TypeID":
        """The base of an enum, a sequence, an array or a complex number."""
        return TypeID(self._fact("base"))

    def get_array_dims(self) -> Shape:
        """The shape of an array type."""
        return tuple(self._fact("shape"))

    def get_nmembers(self) -> int:
        """The number of a compound's fields."""
        return len(self._fact("fields"))

    def get_member_name(self, member: int) -> bytes:
        """The name of the field with this number."""
        return bytes(self._fact("fields")[member][0])

    def get_member_type(self, member: int) -> "TypeID":
        """The type of the field with this number."""
        return TypeID(self._fact("fields")[member][1])


class CreationProperties:
    """How a dataset is laid out and filtered."""

    __slots__ = ("_storage",)

    def __init__(self, storage: Storage) -> None:
        self._storage = storage

    def get_layout(self) -> int:
        """From 0: compact, contiguous, chunked, virtual."""
        return LAYOUTS.index(self._storage.layout)

    def get_chunk(self) -> Shape:
        """The shape of a chunk."""
        chunks = self._storage.chunks
        if chunks is None:
            raise ValueError("Not a chunked dataset")
        return chunks

    def get_fill_time(self) -> int:
        """From 0: "alloc", "never", "ifset"."""
        return FILL_TIMES.index(self._storage.fill_time)

    def get_nfilters(self) -> int:
        """The number of filters."""
        return len(self._storage.filters())

    def get_filter(self, filter_idx: int) -> tuple[int, int, tuple[int, ...], bytes]:
        """The identifier, flags, parameters and name of the filter at this place in the pipeline."""
        pipeline = self._storage.filters()
        if not 0 <= filter_idx < len(pipeline):
            raise ValueError(f"There is no filter {filter_idx} among {len(pipeline)}")
        entry = pipeline[filter_idx]
        return entry[0], int(entry[1]), entry[2], compression.name_of(entry)

    def get_filter_by_id(self, filter_code: int) -> FilterInfo | None:
        """The flags, parameters and name of the filter with this identifier, or None."""
        filters = map(self.get_filter, range(self.get_nfilters()))
        return next((found[1:] for found in filters if found[0] == filter_code), None)

    def get_external_count(self) -> int:
        """The number of raw files that hold the values."""
        return len(self._storage.external_files())
