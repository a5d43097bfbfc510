"""Groups, whose members have this package's classes."""

import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from hyperslab._args.keywords import resolve_contents
from hyperslab._args.types import DType, DTypeLike, Name, Shape, ShapeLike
from hyperslab._core import creation, dataset
from hyperslab._core import group as core
from hyperslab._core.links import ExternalLink, HardLink, SoftLink
from hyperslab._core.object import GROUP
from hyperslab._core.strict import refuse_masked
from hyperslab._core.virtual import VirtualLayout
from hyperslab._native import Reference

from .. import h5t
from ..h5py_warnings import H5pyDeprecationWarning
from .attrs import refuse_numpy_text
from .base import CLASSES, HLObject, wrap
from .dataset import Dataset
from .filters import Unknown, guess_chunk

__all__ = ["ExternalLink", "Group", "HardLink", "SoftLink"]

_T = TypeVar("_T")


class _ReadOnlyError(KeyError, io.UnsupportedOperation):
    """h5py's class for a deletion from a read-only file, and hyperslab's."""


@contextmanager
def _in_libhdf5s_words() -> Iterator[None]:
    """Programs tell a name that is taken from other errors by the message."""
    try:
        yield
    except (OSError, ValueError) as error:
        if str(error).endswith('" already exists'):
            error.args = (f"{error} (name already exists)",)
        raise


def _choose_chunks(shape: Shape, maxshape: object, dtype: DType, *_hints: object) -> Shape:
    return guess_chunk(shape, maxshape, dtype.itemsize)


class Group(HLObject, core.Group):
    def __getitem__(self, name: Name | Reference) -> Any:
        try:
            node = self._find(name)
        except KeyError as error:
            # By these words silx knows to wait for an object that a writer has yet to create.
            error.args = (f"Unable to open object ({error.args[0]})",)
            raise
        return CLASSES[node.kind]._of(node)

    def __setitem__(self, name: Name, obj: object) -> None:
        with _in_libhdf5s_words():
            super().__setitem__(name, obj)

    def __delitem__(self, name: Name) -> None:
        try:
            super().__delitem__(name)
        except io.UnsupportedOperation as error:
            raise _ReadOnlyError(*error.args) from None

    def get(self, name: Name | Reference, default: object = None, *args: Any, **kwds: Any) -> Any:
        found = super().get(name, default, *args, **kwds)
        return Dataset if found is dataset.Dataset else found

    def create_group(
        self, name: Name | None, track_order: bool | None = None, *, track_times: bool | None = False
    ) -> "Group":
        with _in_libhdf5s_words():
            return Group._of(super().create_group(name, track_order, track_times=track_times)._node)

    def create_dataset(
        self,
        name: Name | None,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        data: object = None,
        **kwds: Any,
    ) -> Dataset:
        if data is None and dtype is None and shape is not None:
            message = "Creating a dataset without passing data or dtype is deprecated. Pass dtype='f4'."
            warnings.warn(message, H5pyDeprecationWarning, stacklevel=2)
        if isinstance(plugin := kwds.get("compression"), Unknown):
            kwds["compression"] = plugin.filter_id
            kwds["compression_opts"] = kwds.get("compression_opts") or plugin.filter_options
        refuse_masked(self._node, data)
        refuse_numpy_text(data, dtype)
        contents = resolve_contents(shape, h5t.as_dtype(dtype), data)
        with _in_libhdf5s_words():
            return Dataset._of(creation.create_dataset(self._node, name, contents, _choose_chunks, **kwds))

    def create_virtual_dataset(
        self, name: Name | None, layout: VirtualLayout, fillvalue: object = None
    ) -> Dataset:
        return Dataset._of(layout._create(self._node, name, fillvalue))

    def visititems(self, func: Callable[[Any, Any], _T | None]) -> _T | None:
        return super().visititems(lambda path, member: func(path, wrap(member._node)))


CLASSES[GROUP] = Group
