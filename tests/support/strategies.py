"""Hypothesis strategies for types, layouts and indexes."""

import h5py
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

seeds = st.integers(0, 2**16)
libvers = st.sampled_from(["earliest", "v108", "v110", "latest"])


def _ordered(*codes):
    return st.sampled_from([np.dtype(order + code) for code in codes for order in "<>"])


integer_dtypes = _ordered("i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8")
number_dtypes = integer_dtypes | _ordered("f2", "f4", "f8")
_fixed_dtypes = st.one_of(
    number_dtypes,
    _ordered("c8", "c16"),
    st.sampled_from([np.dtype(code) for code in ("?", "g", "G", "V1", "V5")]),
    st.builds(h5py.string_dtype, st.sampled_from(["ascii", "utf-8"]), st.integers(1, 9)),
    integer_dtypes.map(lambda base: h5py.enum_dtype({"red": 0, "green": 42, "blue": 7}, base)),
)
_variable_dtypes = st.one_of(
    st.sampled_from(["ascii", "utf-8"]).map(h5py.string_dtype),
    st.sampled_from(["u1", "<i2", "<i8", "<f4", "<f8"]).map(np.dtype).map(h5py.vlen_dtype),
)


def _array_of(members):
    shapes = arrays.array_shapes(max_dims=2, max_side=3)
    return st.tuples(members.filter(lambda member: member.ndim == 0), shapes).map(np.dtype)


@st.composite
def _record_of(draw, members):
    formats = draw(st.lists(members, min_size=1, max_size=4))
    offsets, end = [], 0
    for member in formats:
        offsets.append(end + draw(st.sampled_from([0, 0, 3])))
        end = offsets[-1] + member.itemsize
    names = ["z", "é", "a long field name", "b"][: len(formats)]
    size = end + draw(st.sampled_from([0, 5]))
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


dtypes = st.recursive(
    _fixed_dtypes | _variable_dtypes, lambda members: _record_of(members) | _array_of(members), max_leaves=6
)
shapes = arrays.array_shapes(min_dims=1, max_dims=4, max_side=7)


@st.composite
def layouts(draw, shape):
    """Keywords of `create_dataset` that change how a dataset is stored, but not its values."""
    if not shape or 0 in shape or draw(st.integers(0, 3)) == 0:
        return {}
    return {
        "chunks": tuple(draw(st.integers(1, length)) for length in shape),
        "maxshape": tuple(draw(st.sampled_from([length, length, length + 3, None])) for length in shape),
        "compression": draw(st.sampled_from([None, "gzip", "lzf"])),
    }


def axis_indexes(length):
    """One axis's index: a number, a slice, a list in any order, or a mask."""
    positions = st.integers(-length, length - 1)
    return st.one_of(
        positions,
        st.slices(length),
        st.lists(positions, min_size=1, max_size=5),
        st.sets(st.integers(0, length - 1), min_size=1).map(sorted),
        arrays.arrays(bool, length),
    )


@st.composite
def _mixed_indexes(draw, shape):
    index = [draw(axis_indexes(length)) for length in shape]
    first = draw(st.integers(0, len(index)))
    if draw(st.booleans()):
        index[first : draw(st.integers(first, len(index)))] = [...]
    if draw(st.integers(0, 4)) == 0:
        index.insert(first, None)
    return tuple(index)


def indexes(shape):
    """Indexes of every kind that NumPy has. A few mix arrays that do not broadcast."""
    return st.one_of(
        arrays.basic_indices(shape, allow_newaxis=True),
        _mixed_indexes(shape),
        _mixed_indexes(shape),
        arrays.integer_array_indices(shape, result_shape=arrays.array_shapes(max_dims=2, max_side=3)),
        st.integers(1, len(shape)).flatmap(lambda rank: arrays.arrays(bool, shape[:rank])),
    )
