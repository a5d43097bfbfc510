"""The fields of a table that pandas wrote, as its attributes describe them."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..._args.types import Array, DType
from ..._tables.column_metadata import PLAIN, Meaning
from ..._tables.dataframes import to_column
from .values import TEXT, ColumnValues, Encoding, categorical, is_time, periods, time_index, typed


@dataclass(frozen=True)
class Field:
    """The index, one data column, or a block of columns of one type."""

    name: str
    labels: list[Hashable]
    kind: str
    encoding: Encoding
    # The zone, frequency, order and index name, where they apply.
    info: dict[str, object]
    meta: str | None = None
    categories: pd.Index | pd.Series | None = None
    missing_text: str | None = None

    @property
    def period_dtype(self) -> pd.PeriodDtype | None:
        """None unless the stored integers count periods."""
        if self.kind.startswith("period"):
            return pd.PeriodDtype.construct_from_string(self.kind)
        freq = self.info.get("freq")
        return pd.PeriodDtype(freq) if freq is not None and self.kind == "integer" else None

    def holds_numbers(self, dtype: DType) -> bool:
        """Whether the stored values stand for themselves, and not for text, times or categories."""
        is_code = self.meta == "category" or is_time(self.kind) or self.kind.startswith(("period", "date"))
        return dtype.kind in "biufc" and not is_code

    def column(self, values: Array) -> ColumnValues:
        if self.meta == "category":
            return categorical(values, self.categories, self.info.get("ordered"))
        if values.dtype.kind == "S":
            texts = self.encoding.decode(values, self.missing_text)
            return pd.array(texts, self.meta) if self.meta in ("str", "string") else texts
        return typed(np.ascontiguousarray(values), self.kind, self.info.get("tz"))

    def index(self, values: Array) -> pd.Index:
        freq = self.info.get("freq")
        if freq is not None and self.kind == "integer":
            index = periods(values, freq)
        elif is_time(self.kind) and self.meta != "category":
            index = time_index(values, self.kind, self.info.get("tz"), freq)
        else:
            index = pd.Index(self.column(values), TEXT if values.dtype.kind == "S" else None)
        index.name = self.info.get("index_name")
        return index


@dataclass(frozen=True)
class PlainField(Field):
    """A column of a table that pandas did not write."""

    meaning: Meaning = PLAIN

    def holds_numbers(self, dtype: DType) -> bool:
        return dtype.kind in "biufc" and self.meaning == PLAIN

    def column(self, values: Array) -> ColumnValues:
        return (
            super().column(values) if values.dtype.kind == "S" else to_column(self.name, values, self.meaning)
        )
