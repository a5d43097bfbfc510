"""Dimension scales."""

from collections.abc import Callable
from typing import TypeVar

from .h5d import DatasetID

_T = TypeVar("_T")


def _scales(dset: DatasetID, dim: int) -> list[DatasetID]:
    return [DatasetID(dset._node.dereference(reference)) for reference in dset._node.axis_scales(dim)]


def set_scale(dset: DatasetID, dimname: bytes = b"") -> None:
    dset._node.make_scale(dimname)


def is_scale(dset: DatasetID) -> bool:
    return dset._node.is_scale


def get_scale_name(dscale: DatasetID) -> bytes:
    return dscale._node.scale_name


def attach_scale(dset: DatasetID, dscale: DatasetID, idx: int) -> None:
    dset._node.attach_scale(idx, dscale._node)


def detach_scale(dset: DatasetID, dscale: DatasetID, idx: int) -> None:
    dset._node.detach_scale(idx, dscale._node)


def is_attached(dset: DatasetID, dscale: DatasetID, idx: int) -> bool:
    return dscale in _scales(dset, idx)


def get_num_scales(dset: DatasetID, dim: int) -> int:
    return len(dset._node.axis_scales(dim))


def set_label(dset: DatasetID, idx: int, label: bytes) -> None:
    dset._node.set_axis_label(idx, label)


def get_label(dset: DatasetID, idx: int) -> bytes:
    return dset._node.axis_label(idx)


def iterate(
    dset: DatasetID, dim: int, func: Callable[[DatasetID], _T | None], startidx: int = 0
) -> _T | None:
    return next((result for result in map(func, _scales(dset, dim)[startidx:]) if result is not None), None)
