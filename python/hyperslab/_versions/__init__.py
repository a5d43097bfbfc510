"""A file's history, with the API and the layout of versioned-hdf5."""

from .file import VersionedHDF5File
from .maintenance import delete_version, delete_versions, modify_metadata

__all__ = ["VersionedHDF5File", "delete_version", "delete_versions", "modify_metadata"]
