"""Selections, from NumPy's indexes."""

from hyperslab._args.index import plan_index
from hyperslab._args.stored_selections import store_plan
from hyperslab._args.types import Shape

from .. import h5s
from .._absent import Partial


class Selection(Partial):
    """Selects in the space, which is then its `id`."""

    def __init__(self, space: h5s.SpaceID, args: object) -> None:
        plan = plan_index(args, space._whole())
        space._select(store_plan(plan))
        self.id, self.shape, self.array_shape = space, space.shape, plan.shape
        self.nselect = space.get_select_npoints()


def select(shape: Shape, args: object, dataset: object = None) -> Selection:
    return Selection(h5s.create_simple(shape), args)


def guess_shape(sid: h5s.SpaceID) -> Shape | None:
    """The shape of what a read of this selection gives."""
    return None if sid.shape is None else sid._plan().shape
