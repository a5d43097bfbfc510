"""Questions about any identifier."""

from hyperslab._args.names import encode_name
from hyperslab._core.file import File
from hyperslab.h5py._ids import ObjectID

from . import h5a, h5d, h5f, h5g, h5s, h5t

BADID = -1
FILE, GROUP, DATATYPE, DATASPACE, DATASET, _, ATTR = range(1, 8)
_TYPES = {
    h5f.FileID: FILE,
    h5g.GroupID: GROUP,
    h5t.TypeID: DATATYPE,
    h5s.SpaceID: DATASPACE,
    h5d.DatasetID: DATASET,
    h5a.AttrID: ATTR,
}


def get_type(obj: object) -> int:
    return next((number for cls, number in _TYPES.items() if isinstance(obj, cls)), BADID)


def get_name(obj: ObjectID) -> bytes | None:
    path = obj._node.path if obj else None
    return None if path is None else encode_name(path)


def get_file_id(obj: ObjectID) -> h5f.FileID:
    return h5f.FileID(File._of(obj._node))
