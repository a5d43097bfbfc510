"""Attributes."""

from hyperslab._args.names import decode_name, encode_name
from hyperslab._args.types import DTypeLike, Name, ShapeLike
from hyperslab._core import attributes

from .. import h5a, h5o, h5t


class CommonStateObject:
    """Encodes and decodes names."""

    def _e(self, name: Name | None) -> bytes | None:
        return None if name is None else encode_name(name)

    def _d(self, name: bytes | None) -> Name | None:
        return None if name is None else decode_name(name)


class AttributeManager(attributes.AttributeManager, CommonStateObject):
    @property
    def _id(self) -> object:
        return h5o.identifier_of(self._node)

    def get_id(self, name: Name) -> h5a.AttrID:  # type: ignore[override]
        return h5a.AttrID(self._node, encode_name(name))

    def create(
        self, name: Name, data: object, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
    ) -> None:
        super().create(name, data, shape, h5t.as_dtype(dtype))
