"""Every class of datatype, as datasets and as attributes."""

import io

import h5py
import hyperslab as hs
import numpy as np
import pytest
from h5py import h5t
from hypothesis import given
from hypothesis import strategies as st
from support import strategies
from support.data import noise, ramp, store, values, written_by_h5py
from support.libhdf5 import store_bytes
from support.snapshot import assert_readers_agree
from support.values import assert_same

orders = st.sampled_from([h5t.ORDER_LE, h5t.ORDER_BE])


def assert_bytes_read_alike(datatype, raw):
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver="v108") as file:  # libhdf5 wants checksums around unusual types.
        store_bytes(file, "x", datatype, raw)
    assert_readers_agree(buffer)


@given(strategies.dtypes, st.sampled_from([(), (0,), (5,), (3, 2)]), strategies.libvers, st.data())
def test_any_type(dtype, shape, libver, data):
    array = values(shape, dtype, data.draw(strategies.seeds))
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=libver) as file:
        store(file, "x", array, dtype, **data.draw(strategies.layouts(shape)))
        file.create_dataset("unwritten", (2,), dtype)
        file["named"] = dtype
        file.attrs["x"] = values(2, dtype)
    assert_readers_agree(buffer)


@given(st.sampled_from([1, 2, 4, 8]), st.booleans(), orders, st.data())
def test_integers_with_padding_bits(size, signed, order, data):
    precision = data.draw(st.integers(1, size * 8))
    datatype = getattr(h5t, f"STD_{'I' if signed else 'U'}{size * 8}LE").copy()
    datatype.set_precision(precision)
    datatype.set_offset(data.draw(st.integers(0, size * 8 - precision)))
    # libhdf5 leaves the padding in a big-endian integer of one byte.
    datatype.set_order(order if size > 1 else h5t.ORDER_LE)
    assert_bytes_read_alike(datatype, noise(size * 50).tobytes())


@pytest.mark.parametrize("order", [h5t.ORDER_LE, h5t.ORDER_BE])
@pytest.mark.parametrize(
    ("size", "exponent", "mantissa", "offset"),
    [(1, 4, 3, 0), (1, 5, 2, 0), (2, 8, 7, 0), (3, 7, 16, 0), (4, 6, 13, 7), (6, 10, 37, 0), (8, 9, 40, 3)],
)
def test_custom_floats(size, exponent, mantissa, offset, order):
    datatype = h5t.IEEE_F64LE.copy()
    datatype.set_fields(offset + mantissa + exponent, offset + mantissa, exponent, offset, mantissa)
    datatype.set_offset(offset)
    datatype.set_precision(1 + exponent + mantissa)
    datatype.set_size(size)
    datatype.set_ebias(2 ** (exponent - 1) - 1)
    datatype.set_order(order)
    assert_bytes_read_alike(datatype, noise(size * 3000).tobytes())


@pytest.mark.parametrize("name", ["STD_B8LE", "STD_B16BE", "STD_B32LE", "STD_B64BE"])
def test_bitfields(name):
    assert_bytes_read_alike(getattr(h5t, name), noise(64).tobytes())


@pytest.mark.parametrize("name", ["F32LE", "F32BE", "F64LE", "F64BE"])
def test_native_complex_numbers(name):
    assert_bytes_read_alike(getattr(h5t, f"COMPLEX_IEEE_{name}"), noise(160).tobytes())


@pytest.mark.parametrize("charset", [h5t.CSET_ASCII, h5t.CSET_UTF8])
@pytest.mark.parametrize("padding", [h5t.STR_NULLTERM, h5t.STR_NULLPAD, h5t.STR_SPACEPAD])
def test_string_padding(padding, charset):
    datatype = h5t.C_S1.copy()
    datatype.set_size(4)
    datatype.set_strpad(padding)
    datatype.set_cset(charset)
    assert_bytes_read_alike(datatype, b"".join([b"full", b"ab  ", b"a\0b\0", b"    ", b"\0\0\0\0", b" a \0"]))


def test_record_with_fields_out_of_order():
    datatype = h5t.create(h5t.COMPOUND, 16)
    datatype.insert(b"last", 10, h5t.STD_I32BE)
    datatype.insert(b"first", 1, h5t.STD_U64LE)
    assert_bytes_read_alike(datatype, noise(80).tobytes())


@pytest.mark.parametrize(
    "base",
    [np.dtype("i4,f8"), np.dtype("S3"), np.dtype("?"), np.dtype("c8"), h5py.vlen_dtype(np.dtype("i2"))],
    ids=str,
)
def test_sequences_of_composite_types(path, base):
    with h5py.File(path, "w") as file:
        store(file, "x", values(6, h5py.vlen_dtype(base)))
    assert_readers_agree(path)


def test_big_endian_sequences_have_their_true_values(path):
    with h5py.File(path, "w") as file:
        file.create_dataset("x", (2,), h5py.vlen_dtype(np.dtype(">i4")))[0] = np.array([1, 2, 3], ">i4")
    assert np.array([1, 2, 3], ">i4").tobytes() in path.read_bytes()
    with hs.File(path) as file:
        assert [row.tolist() for row in file["x"][:]] == [[1, 2, 3], []]


@pytest.mark.parametrize("unit", ["M8[s]", "M8[ns]", ">m8[ms]"])
def test_times_stored_as_opaque(path, unit):
    array = ramp(5, unit).astype(h5py.opaque_dtype(np.dtype(unit)))
    with written_by_h5py(path, array) as dataset:
        assert_same(dataset[:], array)


def test_null_dataspaces(path, libver):
    with h5py.File(path, "w", libver=libver) as file:
        file["x"] = h5py.Empty(">f4")
        file.attrs["x"] = h5py.Empty("S3")
    assert_readers_agree(path)


@pytest.mark.parametrize(
    "call",
    [
        lambda lib: lib.string_dtype(),
        lambda lib: lib.string_dtype("ascii", 5),
        lambda lib: lib.vlen_dtype(np.dtype("i2")),
        lambda lib: lib.enum_dtype({"a": 1}, "i2"),
        lambda lib: lib.opaque_dtype(np.dtype("M8[s]")),
        lambda lib: lib.ref_dtype,
        lambda lib: lib.regionref_dtype,
        lambda lib: tuple(lib.check_string_dtype(h5py.string_dtype("utf-8", 3))),
        lambda lib: lib.check_string_dtype(np.dtype("i4")),
        lambda lib: lib.check_vlen_dtype(h5py.vlen_dtype(np.dtype("f4"))),
        lambda lib: lib.check_enum_dtype(h5py.enum_dtype({"a": 1})),
        lambda lib: lib.check_ref_dtype(lib.ref_dtype) is lib.Reference,
        lambda lib: lib.check_opaque_dtype(h5py.opaque_dtype(np.dtype("M8[s]"))),
    ],
)
def test_dtype_helpers(call):
    assert_same(call(hs), call(h5py))


@pytest.mark.parametrize("options", [{}, {"chunks": (3,), "compression": "gzip"}], ids=["flat", "chunked"])
@pytest.mark.parametrize(
    ("values", "narrow"),
    [
        ([1, 300, 2, 3], "u1"),
        ([1, -1, 2, 3], "u8"),
        ([1, np.nan, 2, 3], "i4"),
        ([b"a", b"long", b"b", b"c"], "S2"),
    ],
)
def test_a_read_into_a_narrower_type_loses_no_value(path, values, narrow, options):
    with h5py.File(path, "w") as file:
        clipped = file.create_dataset("x", data=np.array(values), **options).astype(narrow)[:]
    with hs.File(path) as file:
        dataset = file["x"]
        for read in (
            lambda: dataset.astype(narrow)[:],
            lambda: dataset.astype(narrow)[1::2],
            lambda: dataset.astype(narrow)[[3, 1]],
            lambda: dataset.read_direct(np.empty(4, narrow)),
            lambda: np.asarray(dataset, narrow),
        ):
            with pytest.raises(ValueError, match=":/x"):
                read()
        assert dataset.astype(narrow)[::2].tolist() == clipped[::2].tolist()
    with hs.File(path, strict=False) as file:
        defined = [value == value for value in values]  # libhdf5 leaves a NaN to the processor.
        assert file["x"].astype(narrow)[:][defined].tolist() == clipped[defined].tolist()
