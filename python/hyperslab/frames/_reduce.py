"""Sums, means, extremes and variances."""

import math
import operator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._args.types import Array, DType
from ._invalid import Invalid, encoded, pixel_dtype
from ._masking import Rules
from ._part import Part, Reader
from ._run import Output, ProgressOption, check_out, run, split
from ._stack import Stack, StackLike, as_stack
from ._types import ArrayTarget, Cluster

Axis: TypeAlias = Literal["frames", "pixels"] | int | tuple[int, ...]
# The kernels' running state of each statistic, with a row for each result.
States: TypeAlias = dict[str, Array]

_STATISTICS = {"sum": "sum", "mean": "sum", "min": "min", "max": "max", "var": "moments", "std": "moments"}
# So many 32-bit numbers cannot overflow a 64-bit sum.
_MOST_SUMMED = 2**31


def reduce(
    source: StackLike,
    operation: str,
    axis: Axis = "frames",
    *,
    ddof: int = 0,
    mask: "ArrayLike | None" = None,
    invalid: Invalid = None,
    raw: bool = False,
    out: ArrayTarget | None = None,
    progress: ProgressOption = None,
    client: Cluster = None,
) -> Any:
    """The "sum", "mean", "min", "max", "var" (or "variance") or "std" of a stack.

    `axis="frames"` gives an image and `axis="pixels"` a number for each frame. NumPy's axis numbers work
    too, if they are the first or the last ones. Sums of integers are exact: they are 64-bit integers, or for
    64-bit data the nearest float64.

    What the source's file masks or declares invalid is left out, unless `raw`. So are the pixels where `mask`
    is not zero. `invalid` adds a value or a range (least, greatest), and any that is not finite. Where
    nothing is left the result is NaN, but a sum is 0, and an integer's min and max are the greatest invalid
    value.
    """
    operation = "var" if operation == "variance" else operation
    if operation not in _STATISTICS:
        raise ValueError(f"The operation must be one of {', '.join(_STATISTICS)}, not {operation!r}")
    with as_stack(source) as whole:
        is_array = hasattr(source, "shape") and not isinstance(source, Stack)
        stack, per_frame = _along(whole, axis, may_reshape=is_array)
        terms = math.prod(stack.frame_shape) if per_frame else len(stack)
        if terms == 0 and operation in ("min", "max"):
            raise ValueError(f"There are no frames to take the {operation} of")
        if terms > _MOST_SUMMED and _STATISTICS[operation] == "sum" and stack.dtype.kind != "f":
            raise OverflowError(f"A sum of {terms} integers could overflow; the limit is {_MOST_SUMMED}")
        rules = Rules.from_keywords(raw, mask, invalid, whole.frame_shape)
        parts = stack._checked(rules)
        plan = _Plan(operation, stack.dtype, _nothing(parts, rules, stack.dtype), operator.index(ddof), terms)
        dtype = plan.finish(plan.start(0)).dtype
        if per_frame:
            output = Output(stack, (), dtype, out)
            run(parts, plan.each_frame, output.write, dtype.itemsize, progress, client)
            return output.target
        if out is not None:
            check_out(out, stack.frame_shape, dtype)
        total = plan.start(math.prod(stack.frame_shape))
        if client is None:
            # One state goes through all parts, so that their lengths cannot change a rounding.
            run(parts, partial(plan.over_frames, states=total), lambda *_: None, 0, progress, None)
        else:
            run(parts, plan.over_frames, lambda _, states: _merge(total, states), 0, progress, client)
        result = plan.finish(total).reshape(stack.frame_shape)
        if out is None:
            return result[()]
        out[...] = result
        return out


def _nothing(parts: list[Part], rules: Rules, dtype: DType) -> float | None:
    """The min and the max where no value is left, or None if none is left out."""
    screens, pixel = {part.screen for part in parts}, pixel_dtype(dtype)
    if all(screen.is_open for screen in screens):
        return None
    if pixel.kind == "f":
        return np.nan
    ranges = encoded(rules.invalid, dtype) or [
        pair for it in screens for turn in it.turns for pair in turn.invalid
    ]
    return max((int(np.frombuffer(pair, pixel)[1]) for pair in ranges), default=np.iinfo(pixel).max)


def _along(stack: Stack, axis: Axis, *, may_reshape: bool) -> tuple[Stack, bool]:
    """The stack whose frames or pixels are these axes, and whether they are its pixels."""
    if isinstance(axis, str) and axis in ("frames", "pixels"):
        return stack, axis == "pixels"
    rank = len(stack.shape)
    given = axis if isinstance(axis, tuple | list) else (axis,)
    if given and all(isinstance(number, int | np.integer) and -rank <= number < rank for number in given):
        axes = sorted(int(number) % rank for number in given)
        for per_frame, frame_ndim in ((False, rank - len(axes)), (True, len(axes))):
            if axes == list(range(rank - len(axes), rank) if per_frame else range(len(axes))):
                if frame_ndim == len(stack.frame_shape):
                    return stack, per_frame
                if may_reshape and 0 < frame_ndim < rank:
                    return Stack(stack._parts[0].array, frame_ndim=frame_ndim), per_frame
    raise ValueError(
        f'For a stack of shape {stack.shape}, axis must be "frames", "pixels" or the numbers of those axes, '
        f"not {axis!r}"
    )


@dataclass(frozen=True)
class _Plan:
    operation: str
    dtype: DType
    nothing: float | None
    ddof: int
    # How many values go into each result.
    terms: int

    def start(self, count: int) -> States:
        pixel, statistic = pixel_dtype(self.dtype), _STATISTICS[self.operation]
        state: Array
        if statistic == "moments":
            state = np.zeros((count, 3))
        elif statistic == "sum" and pixel.kind == "f":
            state = np.zeros(count)
        elif statistic == "sum":
            state = np.zeros((count, 2) if pixel.itemsize == 8 else count, np.int64)
        else:
            ends = (-np.inf, np.inf) if pixel.kind == "f" else (np.iinfo(pixel).min, np.iinfo(pixel).max)
            state = np.full(count, ends[statistic == "min"], pixel)
        needs_count = self.nothing is not None and self.operation in ("mean", "min", "max")
        return {statistic: state} | ({"count": np.zeros(count, np.int64)} if needs_count else {})

    def add(self, states: States, part: Part, read: Reader, *, per_frame: bool) -> None:
        outputs = [(name, state.reshape(-1).view(np.uint8)) for name, state in states.items()]
        _native.reduce_frames(read(part), per_frame, part.screens(), outputs)

    def each_frame(self, whole: Part, read: Reader) -> Array:
        results = []
        for part in split(whole, 0):
            states = self.start(len(part))
            self.add(states, part, read, per_frame=True)
            results.append(self.finish(states))
        return np.concatenate(results)

    def over_frames(self, whole: Part, read: Reader, states: States | None = None) -> States:
        states = states or self.start(math.prod(whole.frame_shape))
        for part in split(whole, 0):
            self.add(states, part, read, per_frame=False)
        return states

    def finish(self, states: States) -> Array:
        state = states[_STATISTICS[self.operation]]
        with np.errstate(all="ignore"):
            if self.operation in ("var", "std"):
                count = state[:, 0] - self.ddof
                variance = np.where(count > 0, state[:, 2] / count, np.nan)
                return variance if self.operation == "var" else np.sqrt(variance)
            if self.operation in ("min", "max"):
                if self.nothing is not None:
                    state[states["count"] == 0] = self.nothing
                return state.astype(self.dtype, copy=False)
            if state.ndim == 2:
                upper, lower = state.T
                state = (upper + (lower >> 32)) * 2.0**32 + (lower & 0xFFFF_FFFF)
            if self.operation == "mean":
                return np.asarray(state / states.get("count", self.terms))
            return state.view(np.uint64) if self.dtype.kind == "u" and state.dtype.kind == "i" else state


def _merge(total: States, more: States) -> None:
    for name, state in total.items():
        other = more[name]
        with np.errstate(all="ignore"):
            if name == "moments":
                step = other[:, 1] - state[:, 1]
                share = other[:, 0] / np.maximum(state[:, 0] + other[:, 0], 1)
                state[:, 2] += other[:, 2] + step * state[:, 0] * step * share
                state[:, 1] += step * share
                state[:, 0] += other[:, 0]
            else:
                {"min": np.minimum, "max": np.maximum}.get(name, np.add)(state, other, out=state)
