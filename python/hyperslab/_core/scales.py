"""A dataset's axes, with their dimension scales and labels."""

import operator
from collections.abc import Callable, Iterator
from typing import Any

from .._args.names import decode_name, encode_name
from .._args.types import Name
from .._native import Node
from .atomic import in_one_state
from .object import HLObject


class DimensionProxy:
    """One axis of a dataset: its label, and its scales by number or by name."""

    __slots__ = ("_axis", "_node", "_wrap")

    def __init__(self, node: Node, axis: int, wrap: Callable[[Node], Any]) -> None:
        self._node, self._axis, self._wrap = node, axis, wrap

    @property
    def label(self) -> Name:
        """The name of the axis, or an empty string."""
        return decode_name(self._node.axis_label(self._axis))

    @label.setter
    def label(self, label: Name) -> None:
        self._node.set_axis_label(self._axis, encode_name(label))

    def _scales(self) -> list[Node]:
        return [self._node.dereference(reference) for reference in self._node.axis_scales(self._axis)]

    def attach_scale(self, dset: HLObject) -> None:
        """Adds a scale to this axis. The dataset becomes a scale if it is not one yet."""
        self._node.attach_scale(self._axis, dset._node)

    def detach_scale(self, dset: HLObject) -> None:
        """Takes a scale off this axis."""
        self._node.detach_scale(self._axis, dset._node)

    def keys(self) -> list[Name]:
        """The names of the scales."""
        return in_one_state(self._node, lambda: [decode_name(scale.scale_name) for scale in self._scales()])

    def values(self) -> list[Any]:
        """The scales."""
        return in_one_state(self._node, lambda: [self._wrap(scale) for scale in self._scales()])

    def items(self) -> list[tuple[Name, Any]]:
        """The name and the dataset of each scale."""
        return in_one_state(self._node, lambda: list(zip(self.keys(), self.values(), strict=True)))

    def __getitem__(self, item: int | Name) -> Any:
        def find() -> Any:
            scales = self._scales()
            if not isinstance(item, str | bytes):
                return self._wrap(scales[item])
            for scale in scales:
                if scale.scale_name == encode_name(item):
                    return self._wrap(scale)
            raise KeyError(item)

        return in_one_state(self._node, find)

    def __iter__(self) -> Iterator[Name]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self._node.axis_scales(self._axis))

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, DimensionProxy):
            return NotImplemented
        return (self._node.identity, self._axis) == (other._node.identity, other._axis)

    def __hash__(self) -> int:
        return hash((self._node.identity, self._axis))

    def __repr__(self) -> str:
        if not self._node.handle.is_open:
            return "<Dimension of closed HDF5 dataset>"
        return f'<"{self.label!s}" dimension {self._axis} of HDF5 dataset at {id(self._node)}>'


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
