"""Turns a NumPy index into a selection."""

from ._absent import Partial
from ._hl.selections import Selection
from .h5s import SpaceID


class Selector(Partial):
    def __init__(self, space: SpaceID) -> None:
        self._space = space

    def make_selection(self, args: tuple[object, ...]) -> Selection:
        return Selection(self._space, args)
