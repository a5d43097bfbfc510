"""Named types."""

from typing import Any

from hyperslab._core import object as core

from .. import h5t
from .base import CLASSES, HLObject


class Datatype(HLObject, core.Datatype):
    """It may also wrap a type that is in no file, to pass as a `dtype`."""

    _unnamed: h5t.TypeID | None = None

    def __init__(self, bind: h5t.TypeID) -> None:
        if not isinstance(bind, h5t.TypeID):
            raise ValueError(f"{bind!r} is not a TypeID")
        self._node = bind._named or h5t.in_memory(bind._exact)
        self._unnamed = None if bind._named else bind

    @property
    def id(self) -> Any:
        return self._unnamed or super().id

    @property
    def name(self) -> Any:
        return None if self._unnamed else super().name


CLASSES[core.NAMED_TYPE] = Datatype
