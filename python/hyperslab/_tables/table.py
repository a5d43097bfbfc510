"""The Table class."""

from .._native import Search
from .changes import Changes
from .matches import Matches
from .queries import Variables
from .removal import Removal
from .sorting import RecordSorting
from .whole import Whole


class Table(Changes, RecordSorting, Removal, Whole):
    """A one-dimensional dataset of records, with PyTables' queries.

    `[]` and `dtype` are h5py's, with PyTables' booleans as `uint8`; the methods below give `bool`.
    `start`, `stop` and `step` are those of a slice. `field` picks one column as a plain array, and
    `columns` picks several as records; "a/b" is the field `b` of the nested column `a`.
    """

    __slots__ = ()

    def _search(
        self, condition: str, variables: Variables, rows: slice, paths: list[str] | None, limit: int | None
    ) -> Search:
        return self._find(condition, variables, rows, paths, limit)

    def _matches(self, search: Search) -> Matches:  # type: ignore[override]
        return Matches(search, self._meanings)

    def _zones(self) -> list[tuple[str, str]]:
        return [(path, meaning.zone) for path, meaning in self._meanings().items() if meaning.zone]

    def _layout_attributes(self) -> set[str]:
        labels = {name for name in self.attrs if str(name).startswith("FIELD_")}
        return labels | {"CLASS", "VERSION", "NROWS", "FLAVOR", "hyperslab_columns", "chunks", "raw_data"}
