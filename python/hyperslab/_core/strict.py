"""What a strict file refuses before the engine sees the values, because it would be gone by then."""

from collections.abc import Iterator

import numpy as np

from .._args.names import as_text
from .._args.types import DType
from .._native import Node


def is_masked(value: object) -> bool:
    """Whether it is a masked array that hides any element. Asking `numpy.ma` would import it."""
    mask = getattr(value, "mask", None) if isinstance(value, np.ndarray) else None
    return mask is not None and b"\1" in mask.tobytes()


def refuse_masked(node: Node, value: object) -> None:
    if is_masked(value):
        _refuse(node, "masked values cannot be stored; use the array's filled() or data")


def refuse_extra_fields(node: Node, given: DType, stored: DType) -> None:
    if stored.names and given != stored and (extra := list(_extra_fields(given, stored))):
        _refuse(node, f"there is no place for the fields {extra}; select the others first")


def _extra_fields(given: DType, stored: DType) -> Iterator[str]:
    for name in (given.names or ()) if stored.names else ():
        if name in (stored.names or ()):
            yield from (f"{name}/{inner}" for inner in _extra_fields(given[name].base, stored[name].base))
        else:
            yield name


def _refuse(node: Node, cause: str) -> None:
    if node.handle.options["strict"]:
        raise ValueError(
            f"{node.handle.filename}:{as_text(node.path or '')}: {cause}, or open the file with strict=False"
        )
