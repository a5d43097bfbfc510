"""What groups and attributes share as mappings."""

from collections.abc import ItemsView, Iterator, KeysView, MutableMapping, ValuesView
from typing import Any


class KeysViewHDF5(KeysView[Any]):
    __slots__ = ()
    _mapping: "NameMapping"

    def __iter__(self) -> Iterator[Any]:
        return iter(self._mapping)

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self._mapping)

    def __repr__(self) -> str:
        return f"<KeysViewHDF5 {list(self)}>"


class ValuesViewHDF5(ValuesView[Any]):
    """A link that dangles has the value None."""

    __slots__ = ()
    _mapping: "NameMapping"

    def __contains__(self, value: object) -> bool:
        return any(value == member for member in self)

    def __iter__(self) -> Iterator[Any]:
        return map(self._mapping.get, self._mapping)

    def __reversed__(self) -> Iterator[Any]:
        return map(self._mapping.get, reversed(self._mapping))


class ItemsViewHDF5(ItemsView[Any, Any]):
    """A link that dangles has the value None."""

    __slots__ = ()
    _mapping: "NameMapping"

    def __contains__(self, item: Any) -> bool:
        name, value = item
        return name in self._mapping and bool(value == self._mapping.get(name))

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        names = list(self._mapping)
        return zip(names, map(self._mapping.get, names), strict=True)

    def __reversed__(self) -> Iterator[tuple[Any, Any]]:
        return ((name, self._mapping.get(name)) for name in reversed(self._mapping))


class NameMapping(MutableMapping[Any, Any]):
    __slots__ = ()

    def keys(self) -> KeysViewHDF5:
        """The names."""
        return KeysViewHDF5(self)

    def values(self) -> ValuesViewHDF5:
        """The values."""
        return ValuesViewHDF5(self)

    def items(self) -> ItemsViewHDF5:
        """The names with their values."""
        return ItemsViewHDF5(self)

    def clear(self) -> None:
        """Deletes every name."""
        # The inherited method lists the names again for each one, and stops at a link that dangles.
        for name in self:
            del self[name]

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def _ipython_key_completions_(self) -> list[str]:
        return sorted(name for name in self if isinstance(name, str))
