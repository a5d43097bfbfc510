"""Random netCDF-4 files, and the comparison of our xarray engine with the netcdf4 engine."""

import warnings

import netCDF4
import numpy as np
import xarray as xr
from hyperslab._integrations.xarray import HyperslabBackend

_NUMBERS = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]
_RECORD = np.dtype([("n", "i1"), ("x", "f8"), ("word", "S1", (3,))], align=True)
_ATTRIBUTES = [
    *("", "a", "°C", "Météo".encode(), b"caf\xe9", b"in\0side\0", "trailing  ", ["a", "é", ""]),
    *(np.float32(1.5), np.arange(3, dtype="u2"), np.array([7]), np.array([], "i4")),
]


def _add_attributes(item, chance):
    for number in range(chance.randrange(4)):
        item.setncattr(f"a{number}", chance.choice(_ATTRIBUTES))
    if chance.random() < 0.2:
        item.setncattr_string("one string", "é")


def _values(kind, shape):
    numbers = np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape)
    if kind in ("text", "ragged"):
        values = np.empty(shape, object)
        for index, number in np.ndenumerate(numbers):
            values[index] = f"é{number}" if kind == "text" else np.arange(number % 3, dtype="i4")
        return values
    if kind == "record":
        values = np.zeros(shape, _RECORD)
        values["n"], values["x"], values["word"] = numbers, numbers / 2, b"w"
        return values
    return (numbers % 2).astype("u1") if kind == "enum" else numbers.astype(kind)


def _add_variable(group, name, axes, types, chance):
    kind = chance.choice([*_NUMBERS, "S1", *types] if axes and name != axes[0].name else _NUMBERS)
    if kind in ("text", "ragged") and any(axis.isunlimited() for axis in axes[1:]):
        kind = "S1"  # netCDF-C would follow pointers in padding that it has not set.
    options, datatype = {}, types.get(kind, kind)
    if kind in _NUMBERS:
        options["fill_value"] = chance.choice([None, False, 99])
        options |= chance.choice([{}, {"zlib": True, "complevel": 2}, {"fletcher32": True}] if axes else [{}])
        if chance.random() < 0.2:
            datatype, options["endian"] = f">{kind}", "big"
        if kind == "f8" and chance.random() < 0.3:
            options["least_significant_digit"] = 2
    elif kind in ("text", "S1") and chance.random() < 0.3:
        options["fill_value"] = "?"
    variable = group.createVariable(name, datatype, [axis.name for axis in axes], **options)
    variable.set_auto_chartostring(False)
    _add_attributes(variable, chance)
    shape = tuple(chance.randrange(4) if axis.isunlimited() else len(axis) for axis in axes)
    return variable, _values(kind, shape)


def write_random_file(path, chance):
    with netCDF4.Dataset(path, "w") as file:
        types = {
            "text": str,
            "enum": file.createEnumType("u1", "Sky", {"clear": 0, "cloud": 1, "unknown": 255}),
            "record": file.createCompoundType(_RECORD, "Record"),
            "ragged": file.createVLType("i4", "Ragged"),
        }
        pending, writes = [(file, {})], []
        for group, inherited in pending:
            own = {
                name: group.createDimension(name, chance.choice([None, None, 1, 2, 3]))
                for name in chance.sample("txyz", chance.randrange(4))
            }
            visible = inherited | own
            _add_attributes(group, chance)
            for name in chance.sample([*"abcd", *own], chance.randrange(5)):
                axes = chance.sample(list(visible.values()), min(len(visible), chance.randrange(4)))
                if name in own and (chance.random() < 0.8 or not axes):
                    axes = [own[name], *[axis for axis in axes[:1] if axis.name != name]]
                writes.append(_add_variable(group, name, axes, types, chance))
            if len(pending) < 4:
                pending += [(group.createGroup(name), visible) for name in "hg"[: chance.randrange(3)]]
        for variable, values in writes:
            if values.size:
                variable[tuple(map(slice, values.shape))] = values


def _described(attributes):
    return {name: (type(value), repr(value)) for name, value in attributes.items()}


def _one_by_one(path):
    """netCDF-C puts the padding of a larger read at its end, wherever it belongs."""
    found = {}
    with netCDF4.Dataset(path) as file:
        file.set_auto_maskandscale(False)
        file.set_auto_chartostring(False)
        for group in (groups := [file]):
            groups += group.groups.values()
            for name, variable in group.variables.items():
                if any(axis.isunlimited() for axis in variable.get_dims()[1:]):
                    values = [variable[index] for index in np.ndindex(variable.shape)]
                    native = variable.dtype.newbyteorder("=")
                    found[group.path, name] = np.array(values, native).reshape(variable.shape)
    return found


def assert_equals_netcdf4(path, *, reread=False, more=(), **options):
    """`reread` is for variables that are short along a later axis. `more` names what netCDF passes over."""
    reread = _one_by_one(path) if reread else {}
    with warnings.catch_warnings(action="ignore"):
        theirs = xr.open_groups(path, engine="netcdf4", **options)
        ours = xr.open_groups(path, engine=HyperslabBackend, **options)
    try:
        assert list(ours) == list(theirs)
        for group, expected in theirs.items():
            found = ours[group].drop_vars(more, errors="ignore")
            assert (list(found), list(found.coords)) == (list(expected), list(expected.coords))
            assert (_described(found.attrs), found.encoding) == (
                _described(expected.attrs),
                expected.encoding,
            )
            for name, variable in expected.variables.items():
                own, place = found.variables[name], (group, name)
                assert (own.dims, own.shape) == (variable.dims, variable.shape), place
                assert _described(own.attrs) == _described(variable.attrs), place
                values = np.asarray(reread.get(place, variable))
                if values.dtype.hasobject or values.dtype.names:
                    assert repr(own.values.tolist()) == repr(values.tolist()), place
                else:
                    np.testing.assert_array_equal(own.values, values, err_msg=str(place), strict=own.size > 0)
                # The netcdf4 engine gives a ragged variable the type of its numbers.
                if own.dtype != object or own.encoding["dtype"] is str:
                    assert own.dtype == variable.dtype, place
                    np.testing.assert_equal(own.encoding, variable.encoding, str(place))
                    kinds = [np.dtype(each.encoding["dtype"]).metadata for each in (own, variable)]
                    assert kinds[0] == kinds[1], place
    finally:
        for dataset in (*ours.values(), *theirs.values()):
            dataset.close()
