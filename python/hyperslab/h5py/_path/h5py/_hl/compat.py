"""File names."""

from os import fsdecode as filename_decode
from os import fsencode as filename_encode

__all__ = ["filename_decode", "filename_encode"]
