"""Arrow's tables in the types of a column table. A value that would change on the way is refused."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._args.types import Array
from .._args.zones import ZONE_NAME
from .arrow_types import TEXT, Values, is_list, whole, without_views
from .column_metadata import FROM_NUMPY, index_names, naming, notes_of

_TYPES = pa.types


def without_numbering(table: pa.Table, schema: pa.Schema | None, numbers: Callable[[int], Array]) -> pa.Table:
    """Leaves out a DataFrame's index that only numbers its rows: from 0, or as a table of `schema` will."""
    names = index_names(table.schema)
    if len(names) != 1 or notes_of(table.schema.field(names[0])).get("label") is not None:
        return table
    if schema is not None and names[0] in index_names(schema):
        return table
    index, is_wanted = table[names[0]], schema is None or names[0] in schema.names
    if index.type == pa.int64() or (schema is not None and _TYPES.is_integer(index.type)):
        says_nothing = any(np.array_equal(index.to_numpy(), it(len(index))) for it in (np.arange, numbers))
    else:
        says_nothing = not len(index) and (index.type in TEXT or not is_wanted)
    if not says_nothing and not is_wanted:
        raise ValueError(
            "The table has no column for the DataFrame's index; to leave it out, use reset_index(drop=True)"
        )
    return table.drop_columns(names) if says_nothing else table


def storable(table: pa.Table) -> pa.Table:
    """Refuses what a new table could not give back."""
    if len(set(table.schema.names)) < len(table.schema):
        raise ValueError("Two columns have the same name")
    for field in table.schema:
        if "\0" in field.name:
            raise ValueError(f"The name of a column cannot hold a NUL: {field.name!r}")
        if not ZONE_NAME.fullmatch(zone := getattr(field.type, "tz", None) or "UTC"):
            raise ValueError(f"In the column {field.name!r}: {zone!r} is not the name of a time zone")
    return table


def fitted(table: pa.Table, model: pa.RecordBatch) -> pa.Table:
    """`model` has the columns that are wanted, with their categories."""
    given, own = tuple(table.schema.names), tuple(model.schema.names)
    if sorted(given) != sorted(own):
        raise ValueError(f"The rows have the columns {given}, and the table has {own}")
    arrays = []
    for field, known in zip(model.schema, model.columns, strict=True):
        with naming(field.name):
            new, values = table.schema.field(field.name), table[field.name]
            if _has_nan_for_null(new) and not _has_nan_for_null(field):
                # pandas has floats for integers with gaps, and for a column of any type without a value.
                values = pa.chunked_array([pa.array(values.to_numpy(), from_pandas=True)])
            if values.null_count < len(values):
                _check_spans(new, field)
            arrays.append(_fitted(values, field.type))
            if getattr(field.type, "ordered", False) and getattr(new.type, "ordered", False):
                _check_order(arrays[-1], known.dictionary)
    return pa.Table.from_arrays(arrays, model.schema.names)


def repeated(row: pa.Table, count: int) -> pa.Table:
    """So many copies of a row."""

    def copies(value: pa.Array) -> pa.Array:
        if _TYPES.is_dictionary(value.type):
            return pa.DictionaryArray.from_arrays(copies(value.indices), value.dictionary)
        taken = value.cast(without_views(value.type)).take(np.zeros(count, np.int8))
        return whole(_fitted(taken, value.type))

    return pa.Table.from_arrays([copies(whole(column)) for column in row.columns], row.schema.names)


def _has_nan_for_null(field: pa.Field) -> bool:
    return _TYPES.is_floating(field.type) and FROM_NUMPY.encode() in (field.metadata or {})


def _check_spans(given: pa.Field, own: pa.Field) -> None:
    """The stored numbers of periods and intervals mean nothing without their type, also among categories."""
    new, old = (notes.get("categories", notes) for notes in map(notes_of, (given, own)))
    if new.get("type") != old.get("type") and "period[" in f"{new.get('type')}{old.get('type')}":
        raise TypeError("Periods can only be added to periods of their frequency")
    if "closed" in new and "closed" in old and new["closed"] != old["closed"]:
        raise TypeError(f"The intervals have closed={new['closed']!r}, and the table's {old['closed']!r}")


def _check_order(values: pa.ChunkedArray, known: pa.Array) -> None:
    """Each batch may lack categories, and may have further ones after the table's."""
    places = {label: place for place, label in enumerate(map(repr, known.to_pylist()))}
    for chunk in values.chunks:
        order = [
            places.setdefault(label, len(places))
            for label in map(repr, chunk.dictionary.drop_null().to_pylist())
        ]
        if order != sorted(order):
            raise ValueError("The ordered categories differ from the table's")


def _fitted(values: Values, kind: pa.DataType) -> Values:
    given = values.type
    if given == kind:
        return values
    if isinstance(values, pa.ChunkedArray):
        return pa.chunked_array([_fitted(chunk, kind) for chunk in values.chunks or [whole(values)]])
    if isinstance(kind, pa.BaseExtensionType) and not isinstance(given, pa.BaseExtensionType):
        return pa.ExtensionArray.from_storage(kind, _fitted(values, kind.storage_type))
    if _TYPES.is_dictionary(given):
        labels = values.dictionary
        if _TYPES.is_dictionary(kind):
            return pa.DictionaryArray.from_arrays(
                values.indices, _fitted(labels, kind.value_type), safe=False
            )
        return _fitted(labels.cast(without_views(labels.type)).take(values.indices), kind)
    if _TYPES.is_dictionary(kind):
        # The table joins equal labels.
        labels = _fitted(values, kind.value_type)
        return pa.DictionaryArray.from_arrays(
            pa.array(np.arange(len(values)), mask=np.asarray(values.is_null())), labels
        )
    if values.null_count == len(values):
        return pa.nulls(len(values), kind)
    mask = values.is_null() if values.null_count else None
    if _TYPES.is_struct(given) and _TYPES.is_struct(kind):
        if sorted(names := [field.name for field in kind]) != sorted(field.name for field in given):
            raise ValueError(
                f"The values have the fields {[field.name for field in given]}, and the table has {names}"
            )
        return pa.StructArray.from_arrays(
            [_fitted(values.field(it.name), it.type) for it in kind], names, mask=mask
        )
    if is_list(given) and is_list(kind):
        values = values.cast(pa.large_list(given.value_type))
        offsets = values.offsets.to_numpy()
        items = _fitted(values.values[offsets[0] : offsets[-1]], kind.value_type)
        lists = pa.LargeListArray.from_arrays(offsets - offsets[0], items, mask=mask)
        if _TYPES.is_fixed_size_list(kind):
            return lists.cast(pa.list_(items.type, kind.list_size))
        return lists if _TYPES.is_large_list(kind) else lists.cast(pa.list_(items.type))
    return _cast(values, kind)


def _family(kind: pa.DataType) -> str:
    if (
        _TYPES.is_boolean(kind)
        or _TYPES.is_integer(kind)
        or _TYPES.is_floating(kind)
        or _TYPES.is_decimal(kind)
    ):
        return "number"
    if kind in TEXT or _TYPES.is_fixed_size_binary(kind):
        return "text"
    if _TYPES.is_timestamp(kind) or _TYPES.is_date(kind):
        return "time with a zone" if getattr(kind, "tz", None) else "time without a zone"
    return (
        "duration"
        if _TYPES.is_duration(kind) or _TYPES.is_time(kind)
        else "map"
        if _TYPES.is_map(kind)
        else str(kind)
    )


def _check_floats(values: pa.Array, floats: pa.Array) -> None:
    """They may be rounded, but an integer that is too long for any float is likely to be a key."""
    doubles = values.cast(pa.float64(), safe=False)
    if _TYPES.is_integer(values.type) and doubles.cast(values.type, safe=False) != values:
        raise ValueError("An integer has more digits than a float can hold")
    if np.isinf(floats.to_numpy(False)).sum() != np.isinf(doubles.to_numpy(False)).sum():
        raise OverflowError(f"A value is too large for {floats.type}")


def _as_views(texts: pa.Array, kind: pa.DataType) -> pa.Array:
    """pyarrow 22 crashes when it exports views that it has cast from short strings alone."""
    plain = without_views(kind)
    return pa.concat_arrays([texts.cast(plain), pa.array(["longer than a view"], plain)]).cast(kind)[:-1]


def _cast(values: pa.Array, kind: pa.DataType) -> pa.Array:
    given, family = values.type, _family(kind)
    if _family(given) != family:
        if family.startswith("time") and _family(given).startswith("time"):
            zones = [getattr(it, "tz", None) or "no zone" for it in (given, kind)]
            raise ValueError(f"The times are in {zones[0]}, and the table's are in {zones[1]}")
        may_be_a_guess = _TYPES.is_floating(kind) or _TYPES.is_null(kind)
        advice = "; if it had no values at first, give it its type before you make the table"
        raise TypeError(f"It holds {kind}, not {given}{advice * may_be_a_guess}")
    if _TYPES.is_decimal(kind) != _TYPES.is_decimal(given):
        # By way of the shortest text that gives a float.
        values = values.cast(pa.string()) if not _TYPES.is_integer(kind) else values
    elif _TYPES.is_duration(given) and _TYPES.is_time(kind):
        ticks = values.cast(pa.duration(kind.unit)).view(pa.int64())
        times = ticks.cast(pa.int32() if _TYPES.is_time32(kind) else pa.int64()).view(kind)
        times.validate(full=True)
        return times
    try:
        if kind in TEXT and without_views(kind) != kind:
            return _as_views(values, kind)
        result = values.cast(kind, safe=not _TYPES.is_floating(kind))
    except pa.ArrowInvalid as error:
        raise ValueError(f"A value does not fit its type, {kind}: {error}") from None
    if _TYPES.is_floating(kind):
        _check_floats(values, result)
    elif _TYPES.is_boolean(kind) and not pc.all(pc.equal(result.cast(given), values)).as_py():
        raise ValueError("Only 0 and 1 can be stored as booleans")
    elif _TYPES.is_date(kind) and not result.cast(given).equals(values):
        raise ValueError("A time of day cannot be stored in a column of dates")
    return result
