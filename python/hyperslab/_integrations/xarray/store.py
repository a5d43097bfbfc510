"""One group, as xarray's decoders take it."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import AbstractDataStore, CachingFileManager, StoreBackendEntrypoint
from xarray.core import indexing

from ..._args.compression import BLOSC, BZIP2, DEFLATE, FLETCHER32, SHUFFLE, SZIP, ZSTD
from ..._args.types import DType
from ..._core.opening import source_of
from ..._native import DamagedFileError, Node
from .arrays import LazyArray, Lease, Meaning
from .netcdf import Dimension, Scope, Variable
from .types import ElementType, attributes, enum_members

_SZIP_NEAREST_NEIGHBOUR = 32
_BLOSC_CODECS = dict(
    enumerate(["blosc_lz", "blosc_lz4", "blosc_lz4hc", "blosc_snappy", "blosc_zlib", "blosc_zstd"])
)


class Store(AbstractDataStore):
    def __init__(self, manager: CachingFileManager[Lease], scope: Scope) -> None:
        self._manager, self._scope = manager, scope
        self._variables: dict[str, xr.Variable] = {}
        # A name has one length in a dataset, though it may stand for dimensions of several groups.
        self._lengths: dict[str, int] = {}
        self._coordinates: dict[Dimension, Meaning] = {}

    def decode(
        self,
        *,
        drop_variables: str | Iterable[str] | None = None,
        auto_complex: bool | None = None,
        **decoding: Any,
    ) -> xr.Dataset:
        dropped = {drop_variables} if isinstance(drop_variables, str) else set(drop_variables or ())
        for name, error in self._scope.failures.items():
            if name not in dropped:
                if isinstance(error, DamagedFileError):
                    raise error
                self._leave_out(name, error)
        # A coordinate has the first claim to its name.
        for variable in self._scope.variables.values():
            if variable.own_dimension:
                self._lengths[variable.own_dimension.name] = self._scope.length(variable.own_dimension)
        for name, variable in self._scope.variables.items():
            try:
                # Another variable's decoding may need one that is dropped.
                self._variables[name] = self._variable(variable, auto_complex=bool(auto_complex))
            except (TypeError, ValueError, DamagedFileError) as error:
                if name not in dropped:
                    if isinstance(error, DamagedFileError):
                        raise
                    self._leave_out(name, error)
        for each in self._variables.values():
            _spare_decoders(each, decoding)
        dataset = StoreBackendEntrypoint().open_dataset(self, drop_variables=dropped, **decoding)
        # The store holds open objects, which the dataset must not keep alive.
        dataset.set_close(self._manager.close)
        return dataset

    @staticmethod
    def _leave_out(name: str, error: Exception) -> None:
        warnings.warn(f"The variable {name!r} is left out: {error}", stacklevel=1)

    def get_variables(self) -> dict[str, xr.Variable]:
        return self._variables

    def get_attrs(self) -> dict[str, object]:
        return attributes(self._scope.group)

    def get_encoding(self) -> dict[str, object]:
        handle = self._scope.group.handle
        # xarray would put the whole URL here, with its password and query.
        source = {} if source_of(handle) is None else {"source": handle.filename}
        return {"unlimited_dims": {item.name for item in self._scope.dimensions if item.unlimited}, **source}

    def _dimensions(self, variable: Variable, element_shape: tuple[int, ...]) -> list[Dimension]:
        scope, axes = self._scope, list(self._scope.axes(variable))
        for axis, item in enumerate(axes):
            length = scope.length(item)
            if self._lengths.setdefault(item.name, length) != length:
                axes[axis] = scope.phony(length, False, axes)
        for size in element_shape:
            axes.append(scope.phony(size, False, axes + [item for item in scope.dimensions if item.scale]))
        return axes

    def _variable(self, variable: Variable, *, auto_complex: bool) -> xr.Variable:
        node, attrs = variable.node, attributes(variable.node)
        elements = ElementType.of(node, encoding=attrs.get("_Encoding"), auto_complex=auto_complex)
        axes = self._dimensions(variable, elements.read_as.shape)
        names, shape = tuple(item.name for item in axes), tuple(map(self._scope.length, axes))
        chunks = node.chunks and node.chunks + elements.read_as.shape
        encoding = {
            "dtype": self._stored_type(elements),
            **_filter_encoding(node),
            "contiguous": chunks is None,
            "chunksizes": chunks,
            "source": node.handle.filename,
            "original_shape": shape,
        }
        if chunks:
            encoding["preferred_chunks"] = dict(zip(names, chunks, strict=True))
        if "least_significant_digit" in attrs:
            encoding["least_significant_digit"] = attrs.pop("least_significant_digit")
        if elements.dtype.kind == "S" and "_FillValue" in attrs:
            attrs["_FillValue"] = np.bytes_(attrs["_FillValue"])
        array = LazyArray(self._manager, node, shape, elements, self._meanings(variable, axes))
        return xr.Variable(names, indexing.LazilyIndexedArray(array), attrs, encoding)

    def _meanings(self, variable: Variable, axes: list[Dimension]) -> list[Meaning]:
        for item in axes:
            if item.coordinate and item not in self._coordinates:
                path, node = item.coordinate
                self._coordinates[item] = Meaning.of(node, path, (node.shape or (0,))[0])
        own = Meaning.of(variable.node, self._scope.path_of(variable))
        return [own, *(self._coordinates[item] for item in axes if item.coordinate)]

    def _stored_type(self, elements: ElementType) -> DType | type[str]:
        if members := enum_members(elements.read_as):
            name = self._scope.type_name(elements.read_as)
            return np.dtype(elements.dtype, metadata={"enum": members, "enum_name": name})
        return str if elements.encoding else elements.dtype


def _spare_decoders(variable: xr.Variable, decoding: dict[str, object]) -> None:
    """xarray would fail to mask records, and to decode text for a second time."""
    names = []
    if variable.dtype.names and decoding.get("mask_and_scale", True):
        names += ["_FillValue", "missing_value"]
    if variable.encoding["dtype"] is str and decoding.get("concat_characters", True):
        names += ["_Encoding"]
    variable.encoding |= {name: variable.attrs.pop(name) for name in names if name in variable.attrs}


def _filter_encoding(node: Node) -> dict[str, object]:
    filters = {number: params for number, _, params, _ in node.filters()}
    named = {"zlib": DEFLATE, "szip": SZIP, "zstd": ZSTD, "bzip2": BZIP2, "blosc": BLOSC}
    named |= {"shuffle": SHUFFLE, "fletcher32": FLETCHER32}
    encoding: dict[str, object] = {name: number in filters for name, number in named.items()} | {
        "complevel": 0
    }
    for number in (DEFLATE, ZSTD, BZIP2):
        if filters.get(number):
            encoding["complevel"] = filters[number][0]
    match filters.get(BLOSC):
        case (_, _, _, _, level, shuffle, codec, *_):
            encoding |= {
                "blosc": {"compressor": _BLOSC_CODECS.get(codec), "shuffle": shuffle},
                "complevel": level,
            }
    match filters.get(SZIP):
        case (options, pixels, *_):
            coding = "nn" if options & _SZIP_NEAREST_NEIGHBOUR else "ec"
            encoding["szip"] = {"coding": coding, "pixels_per_block": pixels}
    return encoding
