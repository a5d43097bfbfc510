"""Records to a pandas DataFrame and back."""

from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from .._args.dtypes import check_string_dtype
from .._args.times import in_common_unit
from .._args.types import Array
from .._args.zones import zone_name
from .._core.extras import require
from .column_metadata import PANDAS_TYPE, PLAIN, Described, Meaning, Meanings, naming
from .columns import leaves

if TYPE_CHECKING:
    import pandas as pd


def _pandas() -> ModuleType:
    return require("pandas", "tables", "A DataFrame")


def to_pandas(records: Array, meanings: Meanings) -> "pd.DataFrame":
    columns = {path: to_column(path, values, meanings.get(path, PLAIN)) for path, values in leaves(records)}
    return _pandas().DataFrame(columns, copy=False)


def to_column(path: str, values: Array, meaning: Meaning) -> "Array | pd.api.extensions.ExtensionArray":
    if values.ndim > 1:
        return np.fromiter(values, object, len(values))
    pandas = _pandas()
    with naming(path):
        column = _plain(values, meaning.zone)
        if meaning.categories is not None:
            known = pandas.Index(_plain(meaning.category_values(), meaning.zone))
            added = pandas.Index(column).dropna().difference(known)
            return pandas.Categorical(column, known.append(added) if len(added) else known, meaning.ordered)
        return column if meaning.pandas_type is None else pandas.array(column, meaning.pandas_type)


def _plain(values: Array, zone: str | None) -> "Array | pd.api.extensions.ExtensionArray":
    dtype = values.dtype
    text = check_string_dtype(dtype)
    if text and text.encoding == "utf-8":
        texts = np.fromiter(map(bytes.decode, values.tolist()), object, len(values))
        # pandas infers its type for text only where there are rows.
        return texts if len(texts) else _pandas().Series([""]).array[:0]
    if dtype.kind in "Mm":
        times = in_common_unit(values).copy()
        return _pandas().array(times).tz_localize("UTC").tz_convert(zone) if zone else times
    return values.astype(object if dtype.kind in "OSV" else dtype.newbyteorder("="))


def from_frame(frame: "pd.DataFrame") -> Described:
    """The index comes first, even the default one: whether that is needed depends on the table."""
    is_named = list(frame.index.names) != [None]
    frame = frame.reset_index() if is_named else frame
    columns = {str(name): series for name, series in frame.items()}
    if len(columns) < len(frame.columns):
        raise ValueError("Two columns have the same name")
    if is_named:
        return Described(columns.items(), read_column)
    label = "index" if "index" not in columns else "level_0"
    while label in columns:
        label += "_"
    described = Described([(label, frame.index), *columns.items()], read_column)
    described.meanings[label] = described.meanings[label]._replace(is_index=True)
    return described


def read_column(path: str, column: object, meanings: dict[str, Meaning]) -> Array:
    """The values of a Series, an Index or one of pandas' arrays. Its meaning is added to `meanings`."""
    with naming(path):
        values, meanings[path] = _from_series(_pandas().Series(column, copy=False))
    return values


def _from_series(series: "pd.Series") -> tuple[Array, Meaning]:
    dtype = series.dtype
    categories = getattr(dtype, "categories", None)
    if (dtype if categories is None else categories.dtype).kind not in "fcMm" and series.hasnans:
        raise ValueError("Some values are missing, which only floats and times can hold")
    if categories is not None:
        known, meaning = _from_series(categories.to_series())
        meaning = Meaning(meaning.zone).with_categories(known, bool(dtype.ordered))
        return _from_series(series.astype(categories.dtype))[0], meaning
    meaning = Meaning(pandas_type=str(dtype) if PANDAS_TYPE.fullmatch(str(dtype)) else None)
    if dtype.kind == "M":
        zone = getattr(series.dt, "tz", None)
        meaning = meaning._replace(zone="" if zone is None else zone_name(zone))
        if zone is not None:
            series = series.dt.tz_convert("UTC").dt.tz_localize(None)
    values = series.to_numpy()
    return values.astype(str) if values.dtype == object and not len(values) else values, meaning
