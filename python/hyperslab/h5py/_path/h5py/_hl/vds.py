"""Virtual datasets."""

from functools import cached_property

from hyperslab._args.types import Name
from hyperslab._core import virtual as core
from hyperslab._core.virtual import VDSmap, VirtualSource
from hyperslab._native import Node

from .. import h5p

__all__ = ["VDSmap", "VirtualLayout", "VirtualSource"]

vds_support = True


class VirtualLayout(core.VirtualLayout):
    """Mappings and a fill value can also be set in its `dcpl`."""

    @cached_property
    def dcpl(self) -> h5p.PropDCID:
        plist = h5p.PropDCID()
        plist._storage.layout, plist._storage.mappings = "virtual", self._mappings
        return plist

    @cached_property
    def _src_filenames(self) -> set[bytes]:
        """Libraries add to it. hyperslab finds the names in the mappings."""
        return set()

    def _create(self, parent: Node, name: Name | None, fillvalue: object) -> Node:
        storage = self.dcpl._storage
        return super()._create(parent, name, storage.fill_value if fillvalue is None else fillvalue)
