"""What a dataset and its views share."""

import math
from typing import Any

from .._native import Node


class Shaped:
    __slots__ = ()
    _node: Node

    @property
    def shape(self) -> Any:
        """A tuple, or None for an empty dataset."""
        return self._node.shape

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self._node.shape or ())

    @property
    def size(self) -> int | None:
        """The number of elements, or None for an empty dataset."""
        shape = self._node.shape
        return None if shape is None else math.prod(shape)

    def __len__(self) -> int:
        shape = self._node.shape
        if not shape:
            raise TypeError("Attempt to take len() of scalar dataset")
        return shape[0]

    def _require_array(self, copy: bool | None) -> None:
        """Checks that `np.asarray` can have the values."""
        if copy is False:
            raise ValueError("A dataset is read with copy=False, but memory allocation cannot be avoided")
        if self._node.shape is None:
            raise TypeError("Empty datasets have no numpy representation")
