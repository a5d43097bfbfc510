"""What an integrator leaves out of a source, and the matrix for the rest."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Literal, TypeAlias

import numpy as np

from .._args.types import Array, Shape
from . import _bins
from ._averages import Average
from ._bins import Binning, Bins
from ._geometry import Geometry
from ._invalid import DECTRIS, Dummy
from ._keywords import Split
from ._masking import Rules, check_shape, common_mask, without_pixels
from ._part import Part
from ._results import Integration
from ._stack import Stack, StackLike, as_stack

Operation: TypeAlias = Literal["mean", "sigma_clip", "medfilt"]


class Plan:
    """`mask`, `dummy` and `variance` are the caller's."""

    def __init__(
        self,
        geometry: Geometry,
        binning: Binning,
        average: Average,
        mask: "Array | None",
        dummy: Dummy | None,
        variance: "Array | None",
    ) -> None:
        self.geometry, self.binning, self.average, self.variance = geometry, binning, average, variance
        self.shape, self._dummy = geometry.shape, dummy
        self._masks = [it != 0 for it in (mask, geometry.mask(has_other=mask is not None)) if it is not None]
        # Those of the file that gave the geometry.
        self.master_masks = [] if geometry.validity is None else geometry.validity.masks
        # For each way to split pixels, the last matrix and its mask.
        self._built: dict[Split, tuple[Array, Bins]] = {}

    def fixed_masks(self, shape: Shape, *, raw: bool) -> list[Array]:
        """Those that hold for any source, if frames of this shape fit."""
        if len(shape) != 2 or self.shape not in (None, shape):
            wanted = "two axes" if self.shape is None else f"shape {self.shape}"
            raise ValueError(f"The geometry is for frames of {wanted}, and these have the shape {shape}")
        masks = self._masks + ([] if raw else self.master_masks) + self.geometry.gaps(shape)
        for mask in masks:
            check_shape("mask", mask, shape)
        return masks

    def bins_for(self, shape: Shape, masks: list[Array], split: Split) -> Bins:
        """pyFAI spreads the bins over the pixels that are not masked, so each mask has its own matrix."""
        union = np.zeros(math.prod(shape), bool)
        for mask in masks:
            union |= mask.ravel()
        built, key = self._built.get(split), np.packbits(union)
        if built is None or not np.array_equal(built[0], key):
            self._built[split] = built = key, _bins.build(self.geometry, shape, self.binning, split, union)
            self.shape = shape
        return built[1]

    def rules(self, raw: bool) -> Rules:
        # A caller's dummy takes the place of a detector's, as in pyFAI. But Dectris markers are never counts.
        own = self.geometry.dummy
        keeps_own = not raw and (self._dummy is None or own == DECTRIS)
        dummies = [dummy for dummy in (self._dummy, own if keeps_own else None) if dummy]
        return Rules(raw, dummies=dummies, fallback=self.geometry.validity)

    def prepare(self, stack: Stack, raw: bool, split: Split) -> tuple[list[Part], Bins]:
        masks = self.fixed_masks(stack.frame_shape, raw=raw)
        parts = stack._checked(self.rules(raw))
        if (common := common_mask(parts)) is not None:
            masks, parts = [*masks, common], without_pixels(parts, common)
        return parts, self.bins_for(stack.frame_shape, masks, split)

    def choose(self, operation: Operation, variance: object = None, **keywords: Any) -> Average:
        ways: dict[str, Callable[..., Average]] = {
            "mean": Average.mean,
            "sigma_clip": Average.sigma_clip,
            "medfilt": Average.medfilt,
        }
        if operation not in ways:
            raise ValueError(f"The operation must be one of {', '.join(ways)}, not {operation!r}")
        if operation != "mean" and self.binning.npt_azim is not None:
            raise ValueError(f"{operation} gives one curve for each frame, so it cannot have npt_azim")
        return ways[operation](self.average, **keywords).given(
            self.variance if variance is None else variance
        )

    def variances(self, variance: "StackLike | None") -> AbstractContextManager[Stack | None]:
        given = self.variance if variance is None else variance
        return nullcontext() if given is None else as_stack(given, frame_ndim=2)

    def result(self, bins: Bins, intensity: object, sigma: object, frames: Array) -> Integration:
        azimuthal = None if bins.azimuthal is None else bins.azimuthal.copy()
        return Integration(bins.radial.copy(), intensity, sigma, azimuthal, self.binning.unit.name, frames)
