"""The backend behind xarray's `engine="hyperslab"`. Only xarray imports it, through an entry point."""

from .backend import HyperslabBackend

__all__ = ["HyperslabBackend"]
