"""Groups."""

from collections.abc import Iterator

from hyperslab._args.names import encode_name
from hyperslab._core.object import GROUP
from hyperslab.h5py import _ids

from . import h5p
from ._objects import ObjectID, require_kind


class GroupID(ObjectID):
    def get_create_plist(self) -> h5p.PropGCID:
        return h5p.PropGCID()._describing(self._node)

    def get_num_objs(self) -> int:
        return self._node.link_count()

    def unlink(self, name: bytes) -> None:
        self._node.unlink(name)

    def __contains__(self, name: bytes) -> bool:
        return self._node.contains(name)

    def __iter__(self) -> Iterator[bytes]:
        return map(encode_name, self._node.link_names())

    def __len__(self) -> int:
        return self._node.link_count()


def create(
    loc: _ids.ObjectID, name: bytes | None, lcpl: h5p.PropLCID | None = None, gcpl: h5p.PropGCID | None = None
) -> GroupID:
    return GroupID(loc._node.create_group(name, gcpl is not None and gcpl._tracks_order))


def open(loc: _ids.ObjectID, name: bytes) -> GroupID:
    return GroupID(require_kind(loc._node.get(name), GROUP, "a group"))
