"""Virtual datasets."""

from hyperslab._core.virtual import VDSmap, VirtualLayout, VirtualSource

__all__ = ["VDSmap", "VirtualLayout", "VirtualSource"]

vds_support = True
