"""Attributes."""

from typing import Any

import numpy as np
from hyperslab._args.dtypes import check_opaque_dtype
from hyperslab._args.names import decode_name, encode_name
from hyperslab._args.types import DTypeLike, Name, ShapeLike
from hyperslab._core import attributes
from hyperslab.h5py._ids import ObjectID

from .. import h5a, h5o, h5t


def refuse_numpy_text(data: object, dtype: object) -> None:
    """As h5py does. Libraries catch the error, and then choose how to store the text."""
    wanted = getattr(data, "dtype", None) if dtype is None else dtype
    if (
        isinstance(wanted, np.dtype | str)
        and np.dtype(wanted).kind == "U"
        and not check_opaque_dtype(np.dtype(wanted))
    ):
        raise TypeError(f"No conversion path for dtype: {np.dtype(wanted)!r}")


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
        return h5a.open(ObjectID(self._node), encode_name(name))

    def __getitem__(self, name: Name) -> Any:
        # As in h5py, a read goes through `h5a.open`, where libraries count them.
        return super().__getitem__(self.get_id(name).name)

    def create(
        self, name: Name, data: object, shape: ShapeLike | None = None, dtype: DTypeLike | None = None
    ) -> None:
        refuse_numpy_text(data, dtype)
        super().create(name, data, shape, h5t.as_dtype(dtype))
