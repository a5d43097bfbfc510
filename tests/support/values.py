"""Strict comparison of values: Python type, dtype with its metadata, shape, NaN and the sign of zero."""

import numpy as np

_REFERENCE_TYPES = ("Reference", "RegionReference")


def describe_dtype(dtype):
    """All that a dtype says, including the metadata that `==` overlooks."""
    if dtype.names is not None:
        fields = [(name, describe_dtype(dtype[name]), dtype.fields[name][1]) for name in dtype.names]
        return ("record", dtype.itemsize, fields)
    if dtype.subdtype is not None:
        return ("array", dtype.shape, describe_dtype(dtype.base))
    return (dtype.str, {key: _describe_note(note) for key, note in (dtype.metadata or {}).items()})


def _describe_note(note):
    if isinstance(note, np.dtype):
        return describe_dtype(note)
    return note.__name__ if isinstance(note, type) else note


def detach(value, *, resolve=bool, swapped_sequences=False):
    """Turns a value into plain containers and plain arrays that no longer need its file or its library.

    `resolve` describes a reference. `swapped_sequences` undoes h5py's fault with big-endian sequences.
    """

    def convert(item):
        kind = type(item).__name__
        if isinstance(item, np.ndarray | np.generic):
            array = np.asarray(item)
            return {"type": kind, "dtype": describe_dtype(array.dtype), "shape": array.shape} | {
                "values": elements(array)
            }
        if isinstance(item, np.dtype):
            return describe_dtype(item)
        if isinstance(item, list | tuple):
            return type(item)(map(convert, item)) if type(item) in (list, tuple) else convert(tuple(item))
        if kind in _REFERENCE_TYPES:
            return (kind, resolve(item))
        if kind == "Empty":
            return (kind, describe_dtype(item.dtype))
        return item

    def elements(array):
        if array.dtype.names is not None:
            return {name: elements(array[name]) for name in array.dtype.names}
        if array.dtype.kind != "O":
            return array.copy()
        base = (array.dtype.metadata or {}).get("vlen")
        if isinstance(base, np.dtype) and base.kind in "iufc" and not base.isnative:
            return [convert(true_values(item)) for item in array.flat]
        return [convert(item) for item in array.flat]

    def true_values(sequence):
        if swapped_sequences and sequence.dtype.isnative:
            return sequence.byteswap()
        return sequence.astype(sequence.dtype.newbyteorder("="))

    return convert(value)


def difference(actual, expected):
    """Says where two detached values first differ, or gives None."""
    if type(actual) is not type(expected):
        return _mismatch(actual, expected)
    if isinstance(expected, np.ndarray):
        return _array_difference(actual, expected)
    if isinstance(expected, dict):
        if actual.keys() != expected.keys():
            return _mismatch(list(actual), list(expected))
        keys = expected
    elif isinstance(expected, list | tuple):
        if len(actual) != len(expected):
            return _mismatch(actual, expected)
        keys = range(len(expected))
    else:
        return None if actual == expected else _mismatch(actual, expected)
    for key in keys:
        if found := difference(actual[key], expected[key]):
            return f"[{key!r}]{found}"
    return None


def _mismatch(actual, expected):
    return f" is {actual!r:.300}, expected {expected!r:.300}"


def _array_difference(actual, expected):
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        return _mismatch((actual.shape, actual.dtype), (expected.shape, expected.dtype))
    if actual.tobytes() == expected.tobytes():
        return None
    wrong = np.argwhere(~_same_elements(actual, expected))
    if len(wrong) == 0:
        return None
    first = tuple(wrong[0].tolist())
    return f"{list(first)}{_mismatch(actual[first], expected[first])} ({len(wrong)} of {actual.size} differ)"


def _same_elements(actual, expected):
    if actual.dtype.kind == "c":
        return _same_elements(actual.real, expected.real) & _same_elements(actual.imag, expected.imag)
    if actual.dtype.kind == "f":
        same_number = (actual == expected) & (np.signbit(actual) == np.signbit(expected))
        return same_number | (np.isnan(actual) & np.isnan(expected))
    return np.asarray(actual == expected)


def assert_same(actual, expected):
    __tracebackhide__ = True
    found = difference(detach(actual), detach(expected))
    assert found is None, f"value{found}"


def assert_close(actual, expected, **tolerances):
    """In type and shape too."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    np.testing.assert_allclose(actual, expected, **tolerances)
