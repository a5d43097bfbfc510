"""Dimension scales and labels, which libhdf5 keeps in ordinary attributes.

```text
on a scale     CLASS             "DIMENSION_SCALE", NUL-terminated
               NAME              NUL-terminated, optional
               REFERENCE_LIST    (dataset, dimension) for each use
on a dataset   DIMENSION_LIST    for each axis, a sequence of references to scales
               DIMENSION_LABELS  for each axis, a variable-length string
```
"""

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from .._args.dtypes import ref_dtype, string_dtype, vlen_dtype
from .._args.names import decode_name, encode_name
from .._args.types import Name
from .._native import Node, Reference
from .atomic import in_one_state

_SCALE_CLASS = b"DIMENSION_SCALE"
_CLASSES_WITHOUT_SCALES = (_SCALE_CLASS, b"IMAGE", b"PALETTE", b"TABLE")
_USE = np.dtype(
    {"names": ["dataset", "dimension"], "formats": [ref_dtype, "<u4"], "offsets": [0, 8], "itemsize": 16}
)


def _items(node: Node, attribute: str) -> list[Any]:
    value = in_one_state(node, lambda: node.attribute(attribute) if node.has_attribute(attribute) else None)
    if value is None:
        return []
    return list(value.ravel()) if isinstance(value, np.ndarray) else [value]


def _per_axis(node: Node, attribute: str, missing: Any) -> list[Any]:
    rank = len(node.shape or ())
    return (_items(node, attribute) + [missing] * rank)[:rank]


def _text(node: Node, attribute: str) -> bytes:
    items = _items(node, attribute)
    return encode_name(items[0]).partition(b"\0")[0] if items and isinstance(items[0], str | bytes) else b""


def _points_at(reference: Reference, node: Node) -> bool:
    try:
        return node.dereference(reference).identity == node.identity
    except (KeyError, ValueError, OSError):
        # Deleting a dataset leaves the references to it behind.
        return False


def is_scale(node: Node) -> bool:
    return _text(node, "CLASS") == _SCALE_CLASS


def scale_name(node: Node) -> bytes:
    return _text(node, "NAME")


def make_scale(node: Node, name: Name) -> None:
    encoded = encode_name(name)
    with node.exclusive():
        if node.has_attribute("DIMENSION_LIST"):
            raise RuntimeError("A dataset that has dimension scales cannot become one")
        node.set_terminated_string("CLASS", _SCALE_CLASS)
        node.set_terminated_string("NAME", encoded)


def _store_scales(node: Node, scales: list[list[Reference]]) -> None:
    if not any(scales):
        node.delete_attribute("DIMENSION_LIST")
        return
    sequences = np.empty(len(scales), vlen_dtype(ref_dtype))
    for axis, references in enumerate(scales):
        sequences[axis] = np.array(references, ref_dtype)
    node.set_attribute("DIMENSION_LIST", sequences.dtype, sequences.shape, sequences)


def _store_uses(scale: Node, uses: list[tuple[Reference, int]]) -> None:
    if uses:
        scale.set_attribute("REFERENCE_LIST", _USE, (len(uses),), np.array(uses, _USE))
    elif scale.has_attribute("REFERENCE_LIST"):
        scale.delete_attribute("REFERENCE_LIST")


class DimensionProxy:
    """One axis of a dataset: its label, and its scales by number or by name."""

    __slots__ = ("_axis", "_node", "_wrap")

    def __init__(self, node: Node, axis: int, wrap: Callable[[Node], Any]) -> None:
        self._node, self._axis, self._wrap = node, axis, wrap

    def _labels(self) -> list[bytes]:
        # Early versions of libhdf5 used another name.
        old = not self._node.has_attribute("DIMENSION_LABELS")
        labels = _per_axis(self._node, "DIMENSION_LABELLIST" if old else "DIMENSION_LABELS", b"")
        return [encode_name(label) for label in labels]

    @property
    def label(self) -> Any:
        """The name of the axis, or an empty string."""
        return decode_name(self._labels()[self._axis])

    @label.setter
    def label(self, label: Name) -> None:
        with self._node.exclusive():
            labels = np.array(self._labels(), string_dtype("ascii"))
            labels[self._axis] = encode_name(label)
            self._node.set_attribute("DIMENSION_LABELS", labels.dtype, labels.shape, labels)

    def _all_references(self) -> list[list[Reference]]:
        sequences = _per_axis(self._node, "DIMENSION_LIST", ())
        if not all(isinstance(sequence, tuple | np.ndarray) for sequence in sequences):
            raise RuntimeError("The attribute DIMENSION_LIST does not hold sequences of references")
        return [list(sequence) for sequence in sequences]

    def _scales(self) -> list[Node]:
        return [self._node.dereference(reference) for reference in self._all_references()[self._axis]]

    def _other_uses(self, scale: Node) -> list[tuple[Reference, int]]:
        uses = [(use[0], int(use[1])) for use in _items(scale, "REFERENCE_LIST")]
        return [use for use in uses if use[1] != self._axis or not _points_at(use[0], self._node)]

    def _scale_node(self, dset: Any) -> Node:
        scale: Node = dset._node
        if scale.kind != self._node.kind or scale.identity == self._node.identity:
            raise RuntimeError("A dimension scale must be another dataset")
        if scale.handle.root().identity != self._node.handle.root().identity:
            raise RuntimeError("A dimension scale must be in the same file as its dataset")
        return scale

    def _store(self, scales: list[list[Reference]], scale: Node, uses: list[tuple[Reference, int]]) -> None:
        """Changes both sides, or neither."""
        before = self._all_references()
        _store_scales(self._node, scales)
        try:
            _store_uses(scale, uses)
        except Exception:
            _store_scales(self._node, before)
            raise

    def attach_scale(self, dset: Any) -> None:
        """Adds a scale to this axis. The dataset becomes a scale if it is not one yet."""
        scale = self._scale_node(dset)
        with self._node.exclusive():
            if scale.has_attribute("DIMENSION_LIST"):
                raise RuntimeError("A dataset that has dimension scales cannot become one")
            if _text(self._node, "CLASS") in _CLASSES_WITHOUT_SCALES:
                raise RuntimeError("A scale, an image, a palette or a table cannot have dimension scales")
            scales, uses = self._all_references(), self._other_uses(scale)
            if not any(_points_at(reference, scale) for reference in scales[self._axis]):
                scales[self._axis].append(scale.reference())
            self._store(scales, scale, [*uses, (self._node.reference(), self._axis)])
            if not is_scale(scale):
                scale.set_terminated_string("CLASS", _SCALE_CLASS)

    def detach_scale(self, dset: Any) -> None:
        """Takes a scale off this axis."""
        scale = self._scale_node(dset)
        with self._node.exclusive():
            scales, uses = self._all_references(), self._other_uses(scale)
            kept = [reference for reference in scales[self._axis] if not _points_at(reference, scale)]
            if len(kept) == len(scales[self._axis]):
                raise RuntimeError(f"The dataset is not a scale of axis {self._axis}")
            scales[self._axis] = kept
            self._store(scales, scale, uses)

    def keys(self) -> list[Any]:
        """The names of the scales."""
        return in_one_state(self._node, lambda: [decode_name(scale_name(scale)) for scale in self._scales()])

    def values(self) -> list[Any]:
        """The scales."""
        return in_one_state(self._node, lambda: [self._wrap(scale) for scale in self._scales()])

    def items(self) -> list[tuple[Any, Any]]:
        """The name and the dataset of each scale."""
        return in_one_state(self._node, lambda: list(zip(self.keys(), self.values(), strict=True)))

    def __getitem__(self, item: int | Name) -> Any:
        def find() -> Any:
            scales = self._scales()
            if not isinstance(item, str | bytes):
                return self._wrap(scales[item])
            for scale in scales:
                if scale_name(scale) == encode_name(item):
                    return self._wrap(scale)
            raise KeyError(item)

        return in_one_state(self._node, find)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._all_references()[self._axis])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DimensionProxy):
            return NotImplemented
        return (self._node.identity, self._axis) == (other._node.identity, other._axis)

    def __hash__(self) -> int:
        return hash((self._node.identity, self._axis))

    def __repr__(self) -> str:
        if not self._node.handle.is_open:
            return "<Dimension of closed HDF5 dataset>"
        return f'<"{self.label}" dimension {self._axis} of HDF5 dataset at {id(self._node)}>'


class DimensionManager:
    """The axes of a dataset: its `dims`."""

    __slots__ = ("_node", "_wrap")

    def __init__(self, node: Node, wrap: Callable[[Node], Any]) -> None:
        self._node, self._wrap = node, wrap

    def __getitem__(self, index: int) -> DimensionProxy:
        rank = len(self)
        if not -rank <= operator.index(index) < rank:
            raise IndexError("Index out of range")
        return DimensionProxy(self._node, index % rank, self._wrap)

    def __len__(self) -> int:
        return len(self._node.shape or ())

    def __iter__(self) -> Iterator[DimensionProxy]:
        return (self[axis] for axis in range(len(self)))

    def __repr__(self) -> str:
        if not self._node.handle.is_open:
            return "<Dimensions of closed HDF5 dataset>"
        return f"<Dimensions of HDF5 object at {id(self._node)}>"
