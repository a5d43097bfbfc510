"""What groups and attributes share as mappings."""

from collections.abc import ItemsView, Iterable, Iterator, KeysView, MutableMapping, ValuesView
from typing import Any, TypeVar, cast

from .._native import Node
from .atomic import computed, in_one_state, of_one_state

_K = TypeVar("_K")
_V = TypeVar("_V")
_MISSING = object()


class KeysViewHDF5(KeysView[_K]):
    __slots__ = ()
    _mapping: "NameMapping[_K, object]"

    def __iter__(self) -> Iterator[_K]:
        return iter(self._mapping)

    def __reversed__(self) -> Iterator[_K]:
        return reversed(self._mapping)

    def __repr__(self) -> str:
        return f"<KeysViewHDF5 {list(self)}>"


class ValuesViewHDF5(ValuesView[_V]):
    """A link that dangles has the value None."""

    __slots__ = ()
    _mapping: "NameMapping[object, _V]"

    def __contains__(self, value: object) -> bool:
        return any(value == member for member in self)

    def __iter__(self) -> Iterator[_V]:
        mapping = self._mapping
        return of_one_state(mapping._node, lambda: mapping._members(mapping))

    def __reversed__(self) -> Iterator[_V]:
        mapping = self._mapping
        return of_one_state(mapping._node, lambda: mapping._members(reversed(mapping)))


class ItemsViewHDF5(ItemsView[_K, _V]):
    """A link that dangles has the value None."""

    __slots__ = ()
    _mapping: "NameMapping[_K, _V]"

    def __contains__(self, item: tuple[_K, object]) -> bool:  # type: ignore[override]
        name, value = item
        mapping = self._mapping
        found = in_one_state(mapping._node, lambda: [mapping.get(name)] if name in mapping else [])
        return any(value == member for member in found)

    def __iter__(self) -> Iterator[tuple[_K, _V]]:
        return of_one_state(self._mapping._node, lambda: self._pairs(list(self._mapping)))

    def __reversed__(self) -> Iterator[tuple[_K, _V]]:
        return of_one_state(self._mapping._node, lambda: self._pairs(list(reversed(self._mapping))))

    def _pairs(self, names: list[_K]) -> Iterator[tuple[_K, _V]]:
        return zip(names, self._mapping._members(names), strict=True)


class NameMapping(MutableMapping[_K, _V]):
    __slots__ = ()
    _node: Node

    def keys(self) -> KeysViewHDF5[_K]:
        """The names."""
        return KeysViewHDF5(self)

    def values(self) -> ValuesViewHDF5[_V]:
        """The values."""
        return ValuesViewHDF5(self)

    def items(self) -> ItemsViewHDF5[_K, _V]:
        """The names with their values."""
        return ItemsViewHDF5(self)

    def clear(self) -> None:
        """Deletes every name."""
        # The inherited method lists the names again for each one, and stops at a link that dangles.
        with self._node.exclusive():
            for name in self:
                del self[name]

    def pop(self, key: _K, default: object = _MISSING) -> Any:
        """Deletes the name and gives its value, or `default` if it is missing."""
        with self._node.exclusive():
            return super().pop(key) if default is _MISSING else super().pop(key, default)

    def popitem(self) -> tuple[_K, _V]:
        """Deletes the first name, and gives it with its value."""
        with self._node.exclusive():
            return super().popitem()

    def setdefault(self, key: _K, default: object = None) -> Any:
        """The name's value. If it is missing, `default` is assigned to it and returned."""
        value = default if key in self else computed(default)
        with self._node.exclusive():
            try:
                return self[key]
            except KeyError:
                self[key] = cast("_V", value)
        return default

    def __reversed__(self) -> Iterator[_K]:
        return iter(list(self)[::-1])

    def _members(self, names: Iterable[_K]) -> Iterator[_V]:
        """None for a link that dangles."""
        return cast("Iterator[_V]", map(self.get, names))

    def _ipython_key_completions_(self) -> list[str]:
        return sorted(name for name in self if isinstance(name, str))
