"""References."""

from hyperslab._args.names import encode_name
from hyperslab._native import Node, Reference, RegionReference
from hyperslab.h5py._ids import ObjectID

from . import h5o, h5t
from ._objects import node_at
from .h5d import DatasetID
from .h5g import GroupID
from .h5s import SpaceID

__all__ = ["Reference", "RegionReference"]

OBJECT, DATASET_REGION = range(2)


def create(loc: ObjectID, name: bytes, ref_type: int, space: SpaceID | None = None) -> Reference:
    if ref_type == OBJECT:
        return node_at(loc, name).reference()
    if ref_type != DATASET_REGION or space is None:
        raise ValueError("A reference is to an OBJECT, or to a DATASET_REGION with a space")
    return node_at(loc, name).region_reference(space._stored)


def dereference(ref: Reference, id: ObjectID) -> GroupID | DatasetID | h5t.TypeID | None:
    return h5o.identifier_of(id._node.dereference(ref)) if ref else None


def get_region(ref: Reference, id: ObjectID) -> SpaceID | None:
    if not (ref and isinstance(ref, RegionReference)):
        return None
    space = DatasetID(id._node.dereference(ref)).get_space()
    space._select(Node.region(ref))
    return space


def get_obj_type(ref: Reference, id: ObjectID) -> int | None:
    return id._node.dereference(ref).kind if ref else None


def get_name(ref: Reference, loc: ObjectID) -> bytes | None:
    path = loc._node.dereference(ref).path if ref else None
    return None if path is None else encode_name(path)
