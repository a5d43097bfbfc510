"""Objects of any kind."""

from dataclasses import dataclass

from hyperslab._native import Node
from hyperslab.h5py._ids import ObjectID

from . import h5t
from ._absent import Partial
from ._objects import node_at
from .h5d import DatasetID
from .h5g import GroupID

TYPE_GROUP, TYPE_DATASET, TYPE_NAMED_DATATYPE = range(3)


@dataclass
class ObjInfo(Partial):
    fileno: int
    addr: int
    type: int
    num_attrs: int


def identifier_of(node: Node) -> GroupID | DatasetID | h5t.TypeID:
    if node.kind == TYPE_NAMED_DATATYPE:
        return h5t.from_facts(node.type_facts()[0], node)
    return GroupID(node) if node.kind == TYPE_GROUP else DatasetID(node)


def open(loc: ObjectID, name: bytes, lapl: None = None) -> GroupID | DatasetID | h5t.TypeID:
    return identifier_of(loc._node.get(name))


def get_info(loc: ObjectID, name: bytes = b".") -> ObjInfo:
    node = node_at(loc, name)
    return ObjInfo(node.identity[0], node.address, node.kind, node.attribute_count())


def exists_by_name(loc: ObjectID, name: bytes, lapl: None = None) -> bool:
    try:
        loc._node.get(name)
    except KeyError:
        return False
    return True


def link(obj: ObjectID, loc: ObjectID, name: bytes, lcpl: object = None, lapl: None = None) -> None:
    loc._node.link_hard(name, obj._node)
