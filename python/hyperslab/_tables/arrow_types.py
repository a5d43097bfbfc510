"""Small helpers for pyarrow's types and arrays."""

from typing import TypeAlias

import numpy as np
import pyarrow as pa

Values: TypeAlias = pa.Array | pa.ChunkedArray
TEXT = (pa.string(), pa.large_string(), pa.string_view(), pa.binary(), pa.large_binary(), pa.binary_view())
_VIEWS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def whole(values: Values) -> pa.Array:
    if isinstance(values, pa.Array):
        return values
    if values.num_chunks == 1:
        return values.chunk(0)
    return values.combine_chunks() if values.num_chunks else pa.nulls(0, values.type)


def is_list(kind: pa.DataType) -> bool:
    return isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType) and not pa.types.is_map(
        kind
    )


def without_views(kind: pa.DataType, *, keeps_codes: bool = True) -> pa.DataType:
    """Polars' strings are views, which many of pyarrow's functions lack. This is a type to cast them to."""

    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(without_views(field.type, keeps_codes=keeps_codes))

    if pa.types.is_dictionary(kind):
        labels = without_views(kind.value_type)
        return pa.dictionary(kind.index_type, labels, kind.ordered) if keeps_codes else labels
    if pa.types.is_struct(kind):
        return pa.struct(map(inner, kind))
    if pa.types.is_map(kind):
        return pa.map_(inner(kind.key_field), inner(kind.item_field), kind.keys_sorted)
    if pa.types.is_large_list(kind):
        return pa.large_list(inner(kind.value_field))
    if is_list(kind):
        return pa.list_(inner(kind.value_field), getattr(kind, "list_size", -1))
    return next((plain for view, plain in _VIEWS.items() if kind == view), kind)


def with_field(structs: pa.Array, names: list[str], values: pa.Array) -> pa.Array:
    """A null struct stays one only if its new value is null."""
    if not names:
        return values
    parts = dict(zip((field.name for field in structs.type), structs.flatten(), strict=True))
    new = parts[names[0]] = with_field(parts[names[0]], names[1:], values)
    mask = pa.array(np.asarray(structs.is_null()) & np.asarray(new.is_null()))
    return pa.StructArray.from_arrays(list(parts.values()), list(parts), mask=mask)
