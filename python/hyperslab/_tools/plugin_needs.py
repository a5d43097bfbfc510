"""Which filters a file's readers may lack, and what they then need."""

from collections.abc import Iterable, Iterator, Mapping

from .._args.compression import BLOSC, BLOSC2, BZIP2, LZF, LZO, SCALE_OFFSET
from .._args.types import Filter
from .._native import FILTER_NAMES
from .codecs import Codec
from .reports import Finding

_LIBHDF5_READERS = "netCDF4, MATLAB, h5dump and other programs on libhdf5 need its plugin in HDF5_PLUGIN_PATH"
_NEEDS = {
    LZF: f"h5py and anndata have it, but PyTables, pandas, {_LIBHDF5_READERS}",
    LZO: f"PyTables has it only if built with LZO; h5py, anndata, {_LIBHDF5_READERS}",
    **dict.fromkeys(
        (BZIP2, BLOSC, BLOSC2),
        f"PyTables and pandas have it, but h5py and anndata need `import hdf5plugin`; {_LIBHDF5_READERS}",
    ),
}
_USUAL_NEEDS = f"h5py and anndata need `import hdf5plugin`; PyTables, pandas, {_LIBHDF5_READERS}"


def gained_plugins(old: Iterable[Filter], new: Iterable[Filter]) -> list[int]:
    """The filters that only `new` has, and that are not part of libhdf5."""
    return sorted(number for number in {it[0] for it in new} - {it[0] for it in old} if number > SCALE_OFFSET)


def suits_readers(codec: Codec, present: Codec | None, filters: list[Filter]) -> bool:
    """Whether whatever reads a dataset with these `filters`, which are `present`, reads `codec` too."""
    if not gained_plugins([], codec.pipeline()):
        return True
    # A build of Blosc or bitshuffle need not have each of their codecs.
    is_present = present is not None and codec.compression == present.compression
    return is_present and not gained_plugins(filters, codec.pipeline())


def plugin_warnings(changes: Mapping[str, tuple[list[Filter], list[Filter]]]) -> Iterator[Finding]:
    """One for each plugin that datasets gain. `changes` has their old and new filters, by path."""
    users: dict[int, list[str]] = {}
    for path, (old, new) in changes.items():
        for number in gained_plugins(old, new):
            users.setdefault(number, []).append(path)
    for number, (first, *others) in users.items():
        also = f", which {len(others)} more datasets gain" if others else ""
        part = f"the plugin filter {FILTER_NAMES.get(number, number)}{also}"
        yield first, part, _NEEDS.get(number, _USUAL_NEEDS)
