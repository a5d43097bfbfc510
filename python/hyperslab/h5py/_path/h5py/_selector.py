"""Turns a NumPy index into a selection."""

from hyperslab._args.index import plan_index
from hyperslab._args.stored_selections import store_plan

from ._absent import Partial
from .h5s import SpaceID


class Selector(Partial):
    def __init__(self, space: SpaceID) -> None:
        self._space = space

    def make_selection(self, args: tuple[object, ...]) -> None:
        """Selects in the space. h5py's also returns an object of its inner workings."""
        self._space._select(store_plan(plan_index(args, self._space._whole())))
