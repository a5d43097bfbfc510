"""What pandas or Arrow said of a column beyond its stored type, which a table keeps in one attribute."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from .._args.times import in_zone
from .._args.types import Array, DType
from .._args.zones import ZONE_NAME
from .._core.object import HLObject

if TYPE_CHECKING:
    import pyarrow as pa

# JSON: the version, and for a column's path the fields of its `Meaning` that differ from the default.
ATTRIBUTE = "hyperslab_columns"
_VERSION = 1
# In the metadata of a column table's fields: JSON with what pandas said, and the mark of floats and times
# in which NaN and NaT are the only missing values.
PANDAS_NOTES = "hyperslab:pandas"
FROM_NUMPY = "hyperslab:numpy"
PANDAS_TYPE = re.compile(r"(U?Int|Float)\d+|boolean|string|\w+(\[\w+\])?\[pyarrow\]")
_CATEGORY_TYPE = re.compile(r"str|bytes|[<>|][biufMm]\d\d?(\[\w+\])?")


class Meaning(NamedTuple):
    # Times with a zone are stored in UTC. "" stands for times that are known to have none.
    zone: str | None = None
    # The column holds the categories' values, not their codes.
    categories: list[str] | list[float] | None = None
    category_type: str = "str"
    ordered: bool = False
    pandas_type: str | None = None
    # Whether it was a DataFrame's index without a name.
    is_index: bool = False

    def with_categories(self, values: Array, ordered: bool) -> "Meaning":
        items, kind = values.tolist(), values.dtype.str
        if values.dtype.kind in "Mm":
            items = values.astype(np.int64).tolist()
        elif all(isinstance(item, str) for item in items):
            kind = "str"
        elif all(isinstance(item, bytes) for item in items):
            items, kind = [item.decode("latin-1") for item in items], "bytes"
        elif values.dtype.kind not in "biuf":
            raise TypeError("Categories must be all text, all numbers or all times")
        return self._replace(categories=items, category_type=kind, ordered=ordered)

    def category_values(self) -> Array:
        """As a table's rows have them, so that text is in bytes."""
        items = self.categories or []
        if self.category_type not in ("str", "bytes"):
            return np.array(items, self.category_type)
        is_text = self.category_type == "str"
        encoded = [cast(str, item).encode("utf-8" if is_text else "latin-1") for item in items]
        return np.array(encoded, np.dtype(object, metadata={"vlen": str if is_text else bytes}))


Meanings = Mapping[str, Meaning]
PLAIN = Meaning()


class Described(dict[str, object]):
    """Columns by name, with their meanings. `read` converts a column, and adds what it means."""

    def __init__(
        self, columns: Iterable[tuple[str, object]], read: Callable[[str, object, dict[str, Meaning]], object]
    ) -> None:
        self.meanings: dict[str, Meaning] = {}
        self.update((name, read(name, column, self.meanings)) for name, column in columns)


@contextmanager
def naming(column: str) -> Iterator[None]:
    """Puts the column's name in front of a refusal."""
    try:
        yield
    except (TypeError, ValueError, OverflowError, NotImplementedError) as error:
        kind = type(error)
        if kind.__module__.startswith("pyarrow"):
            kind = ValueError if isinstance(error, ValueError) else TypeError
        if kind not in (TypeError, ValueError, OverflowError):
            error.add_note(f"In the column {column!r}")
            raise
        raise kind(f"In the column {column!r}: {error}") from None


def with_zones(dtype: DType, meanings: Meanings, path: str = "") -> DType:
    """The same type, in which the times of each column know their zone."""
    if dtype.subdtype is not None:
        return np.dtype((with_zones(dtype.base, meanings, path), dtype.shape))
    if dtype.fields is None:
        zone = meanings.get(path, PLAIN).zone
        return in_zone(dtype, zone) if zone and dtype.kind == "M" else dtype
    fields = dtype.fields.items()
    formats = [with_zones(it[0], meanings, f"{path}/{name}" if path else name) for name, it in fields]
    offsets = [it[1] for _, it in fields]
    return np.dtype(
        {"names": list(dtype.fields), "formats": formats, "offsets": offsets, "itemsize": dtype.itemsize}
    )


@lru_cache
def has_times(dtype: DType) -> bool:
    return dtype.base.kind == "M" or any(has_times(dtype.base[name]) for name in dtype.base.names or ())


def notes_of(described: "pa.Field | pa.Schema") -> dict[str, Any]:
    """What pandas said of a column of a column table, or of its labels."""
    return dict(json.loads((described.metadata or {}).get(PANDAS_NOTES.encode(), b"{}")))


def index_names(schema: "pa.Schema") -> list[str]:
    """The columns of a column table that were a DataFrame's index."""
    return [field.name for field in schema if "index" in notes_of(field)]


def store(table: HLObject, meanings: Meanings) -> None:
    columns = {
        path: {key: value for key, value in meaning._asdict().items() if value != getattr(PLAIN, key)}
        for path, meaning in meanings.items()
        if meaning != PLAIN
    }
    if columns:
        table.attrs[ATTRIBUTE] = json.dumps({"version": _VERSION, "columns": columns})


def load(table: HLObject) -> Meanings:
    if ATTRIBUTE not in table.attrs:
        return {}
    try:
        stored = json.loads(table.attrs[ATTRIBUTE])
        if stored["version"] != _VERSION:
            raise ValueError(f"its version is {stored['version']}, and this hyperslab reads {_VERSION}")
        return {path: _checked(Meaning(**fields)) for path, fields in stored["columns"].items()}
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        place = f"{table.file.filename}:{table.name}"
        raise ValueError(f"{place}: cannot use the attribute {ATTRIBUTE!r}: {error}") from None


def _checked(meaning: Meaning) -> Meaning:
    for text, pattern in [
        (meaning.zone, ZONE_NAME),
        (meaning.pandas_type, PANDAS_TYPE),
        (meaning.category_type, _CATEGORY_TYPE),
    ]:
        if text and not pattern.fullmatch(text):
            raise ValueError(f"{text!r} is not the name of a zone or a type")
    return meaning


def check_agreement(given: Meanings, stored: Meanings) -> None:
    """Refuses rows whose values would mean something else in the table."""
    for path in filter(stored.__contains__, given):
        new, old = given[path], stored[path]
        if None not in (new.zone, old.zone) and bool(new.zone) != bool(old.zone):
            zones = f"{new.zone or 'no zone'}, and the table's are in {old.zone or 'no zone'}"
            raise ValueError(f"The times of the column {path!r} are in {zones}")
        if new.ordered and old.ordered and new.categories != old.categories:
            raise ValueError(f"The ordered categories of the column {path!r} differ from the table's")
