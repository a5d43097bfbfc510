"""What groups and attributes share as mappings."""

from collections.abc import ItemsView, Iterator, KeysView, MutableMapping, ValuesView
from typing import Any

from .._native import Node
from .atomic import computed, in_one_state, of_one_state

_MISSING = object()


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
        mapping = self._mapping
        return of_one_state(mapping._node, lambda: map(mapping.get, mapping))

    def __reversed__(self) -> Iterator[Any]:
        mapping = self._mapping
        return of_one_state(mapping._node, lambda: map(mapping.get, reversed(mapping)))


class ItemsViewHDF5(ItemsView[Any, Any]):
    """A link that dangles has the value None."""

    __slots__ = ()
    _mapping: "NameMapping"

    def __contains__(self, item: Any) -> bool:
        name, value = item
        mapping = self._mapping
        found = in_one_state(mapping._node, lambda: [mapping.get(name)] if name in mapping else [])
        return any(value == member for member in found)

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return of_one_state(self._mapping._node, lambda: self._pairs(list(self._mapping)))

    def __reversed__(self) -> Iterator[tuple[Any, Any]]:
        return of_one_state(self._mapping._node, lambda: self._pairs(list(reversed(self._mapping))))

    def _pairs(self, names: list[Any]) -> Iterator[tuple[Any, Any]]:
        return zip(names, map(self._mapping.get, names), strict=True)


class NameMapping(MutableMapping[Any, Any]):
    __slots__ = ()
    _node: Node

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
        with self._node.exclusive():
            for name in self:
                del self[name]

    def pop(self, key: Any, default: Any = _MISSING) -> Any:
        """Deletes the name and gives its value, or `default` if it is missing."""
        with self._node.exclusive():
            return super().pop(key) if default is _MISSING else super().pop(key, default)

    def popitem(self) -> tuple[Any, Any]:
        """Deletes the first name, and gives it with its value."""
        with self._node.exclusive():
            return super().popitem()

    def setdefault(self, key: Any, default: Any = None) -> Any:
        """The name's value. If it is missing, `default` is assigned to it and returned."""
        value = default if key in self else computed(default)
        with self._node.exclusive():
            try:
                return self[key]
            except KeyError:
                self[key] = value
        return default

    def __reversed__(self) -> Iterator[Any]:
        return iter(list(self)[::-1])

    def _ipython_key_completions_(self) -> list[str]:
        return sorted(name for name in self if isinstance(name, str))
