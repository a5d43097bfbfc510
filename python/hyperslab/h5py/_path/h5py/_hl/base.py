"""What groups, datasets and named types have in common. Unlike hyperslab's, they take attributes."""

from math import prod as product
from typing import Any

from hyperslab._args.dtypes import Empty
from hyperslab._args.values import guess_dtype
from hyperslab._core import object as core
from hyperslab._core.file import is_hdf5
from hyperslab._core.mapping import ItemsViewHDF5, KeysViewHDF5, ValuesViewHDF5
from hyperslab._native import Node

from .. import h5a, h5d, h5o
from .._objects import phil, with_phil
from .attrs import AttributeManager, CommonStateObject

__all__ = [
    "CommonStateObject",
    "Empty",
    "ItemsViewHDF5",
    "KeysViewHDF5",
    "ValuesViewHDF5",
    "guess_dtype",
    "is_hdf5",
    "phil",
    "product",
    "with_phil",
]

FILE = -1
# The class for each kind of node, and for files. They are built on this module, and enter themselves.
CLASSES: dict[int, type["HLObject"]] = {}


def wrap(node: Node) -> Any:
    return CLASSES[node.kind]._of(node)


class HLObject(core.HLObject, CommonStateObject):
    @property
    def id(self) -> Any:
        return h5o.identifier_of(self._node)

    @property
    def _id(self) -> Any:
        return self.id

    @property
    def file(self) -> Any:
        return CLASSES[FILE]._of(self._node)

    @property
    def parent(self) -> Any:
        return wrap(super().parent._node)

    @property
    def attrs(self) -> AttributeManager:
        return AttributeManager(self)


def is_empty_dataspace(obj: h5a.AttrID | h5d.DatasetID) -> bool:
    return obj.shape is None
