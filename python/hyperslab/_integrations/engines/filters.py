"""Another engine's filter as a condition of ours, which passes at least the same rows."""

from collections.abc import Sequence

from ..._tables.columns import quoted
from ..._tables.queries import Queries

EVERY_ROW = "True"
MIRRORED = {"<": ">", "<=": ">=", "==": "==", "!=": "!=", ">=": "<=", ">": "<"}


def joined(word: str, terms: Sequence[str]) -> str:
    """With `and` or `or`."""
    known = [term for term in terms if term != EVERY_ROW]
    return (
        f"({f' {word} '.join(known)})" if known and (word == "and" or len(known) == len(terms)) else EVERY_ROW
    )


class Tests:
    """Makes the tests of single columns, and keeps their values."""

    def __init__(self, table: Queries) -> None:
        self._table = table
        self.variables: dict[str, object] = {}

    def test(self, column: str, pattern: str, *values: object) -> str:
        """`pattern` has `{0}` for the column, and `{1}` and so on for the values."""
        names = [f"value{len(self.variables) + number}" for number in range(len(values))]
        self.variables.update(zip(names, values, strict=True))
        return self.checked(pattern.format(quoted(column), *names))

    def checked(self, condition: str) -> str:
        """What we cannot compile is left to the other engine."""
        try:
            self._table.count_where(condition, self.variables, stop=0)
        except (TypeError, NameError, SyntaxError, ValueError):
            return EVERY_ROW
        return condition
