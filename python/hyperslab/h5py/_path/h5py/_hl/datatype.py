"""Named types."""

from hyperslab._core import object as core

from .. import h5t
from .base import CLASSES, HLObject


class Datatype(HLObject, core.Datatype):
    def __init__(self, bind: h5t.TypeID) -> None:
        if not (isinstance(bind, h5t.TypeID) and bind.committed()):
            raise ValueError(f"{bind!r} is not the identifier of a named type")
        self._node = bind._node


CLASSES[core.NAMED_TYPE] = Datatype
