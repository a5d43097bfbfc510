"""The ways to average the pixels of a bin, and the job that applies one to some frames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from .._args.types import Array
from . import _keywords
from ._bins import Bins
from ._keywords import ErrorModel, ErrorModelLike, MethodLike, Split
from ._masking import check_shape
from ._part import Origin, Part, Reader, between
from ._run import split
from ._stack import Stack

_RING_ROWS = 4
# No bin has more pixels to drop.
_MOST_ROUNDS = 2**32


@dataclass(frozen=True)
class Average:
    """By default the mean."""

    split: Split
    error_model: ErrorModel
    # The threshold and the most rounds.
    clip: tuple[float, int] | None = None
    # How many standard deviations a peak is above the background, and how much at least.
    pick: tuple[float, float] | None = None
    quantiles: tuple[float, float] | None = None

    @property
    def has_errors(self) -> bool:
        return self.error_model != "no"

    @property
    def is_linear(self) -> bool:
        """Whether it is a product with the matrix, which is much faster."""
        return self.clip is None and self.quantiles is None and self.error_model in ("no", "poisson")

    def mean(self) -> "Average":
        if self.error_model == "hybrid":
            raise ValueError('error_model="hybrid" is for sigma_clip')
        return self

    def sigma_clip(
        self,
        *,
        thres: float = 5.0,
        max_iter: int = 5,
        error_model: ErrorModelLike = None,
        method: MethodLike = None,
        cutoff_pick: float | None = None,
        noise: float = 0.0,
    ) -> "Average":
        if _keywords.split(method) not in (None, "no"):
            raise ValueError(f'sigma_clip takes whole pixels, so its method must be "no", not {method!r}')
        model = _keywords.error_model(error_model) or (self.error_model if self.has_errors else "azimuthal")
        if model == "no":
            raise ValueError("sigma_clip needs an error_model to tell which pixels are outliers")
        clip = (
            _keywords.number("thres", thres, 0),
            int(
                min(
                    _keywords.number("max_iter", _keywords.whole_number("max_iter", max_iter), 0),
                    _MOST_ROUNDS,
                )
            ),
        )
        if cutoff_pick is None and noise:
            raise ValueError("noise needs cutoff_pick")
        if cutoff_pick is None:
            return Average("no", model, clip)
        pick = _keywords.number("cutoff_pick", cutoff_pick, 0), _keywords.number("noise", noise, 0)
        return Average("no", model, clip, pick)

    def medfilt(
        self,
        *,
        percentile: float | Sequence[float] = 50,
        error_model: ErrorModelLike = None,
        method: MethodLike = None,
    ) -> "Average":
        model = _keywords.error_model(error_model) or self.error_model
        if model in ("azimuthal", "hybrid"):
            raise ValueError(f'medfilt has no error_model {model!r}; pass "poisson" or "no"')
        return Average(
            _keywords.split(method) or self.split, model, quantiles=_keywords.quantiles(percentile)
        )

    def given(self, variance: object) -> "Average":
        """As in pyFAI, a variance takes the place of any error model."""
        if variance is None and self.error_model == "variance":
            raise ValueError('error_model="variance" needs the keyword variance')
        return self if variance is None else replace(self, error_model="variance")


@dataclass(frozen=True)
class Curves:
    """Of some frames. The kernels give `rows` the shape (frames, rows, bins)."""

    rows: Array
    # Each frame's count, and the pixels and values of all; or nothing.
    peaks: tuple[Array, ...] = ()

    @property
    def intensity(self) -> Array:
        return self.rows[:, 0]

    @property
    def normalisation(self) -> Array:
        """Zero in an empty bin."""
        return self.rows[:, 1]

    @property
    def sigma(self) -> Array:
        return self.rows[:, 2]

    @property
    def squares(self) -> Array:
        """The sum of the pixels' squared normalisations. A linear average has none."""
        return self.rows[:, 3]

    def over(self, monitor: Array) -> "Curves":
        """A frame whose monitor is zero or not finite has no curve."""
        divisor = np.where(np.isfinite(monitor) & (monitor != 0), monitor, np.nan)[:, None]
        curves, is_filled = (
            replace(self, rows=self.rows.copy()),
            (self.normalisation != 0) | np.isnan(divisor),
        )
        np.divide(self.intensity, divisor, out=curves.intensity, where=is_filled)
        if self.rows.shape[1] > 2:
            np.divide(self.sigma, np.abs(divisor), out=curves.sigma, where=is_filled)
        return curves


class Variances:
    """One image for all frames, or a stack with one for each."""

    def __init__(self, variances: Stack, frames: Stack) -> None:
        check_shape("variance", np.broadcast_to(0, variances.frame_shape), frames.frame_shape)
        if len(variances) not in (1, len(frames)):
            raise ValueError(f"variance has {len(variances)} images, for {len(frames)} frames")
        self._parts = [replace(part, origin=Origin()) for part in variances._checked()]
        self._image = self._read(range(1)) if len(variances) == 1 else None
        self._parts = self._parts if self._image is None else []
        # What must be read along with each frame.
        self.frame_bytes = 4 * math.prod(frames.frame_shape) if self._image is None else 0

    def _read(self, places: range) -> Array:
        parts = between(self._parts, places)
        return np.concatenate([part.read(np.dtype(np.float32)).ravel() for part in parts])

    def of(self, part: Part) -> Array:
        return self._read(part.places) if self._image is None else self._image


@dataclass(frozen=True)
class Job:
    bins: Bins
    average: Average
    variances: Variances | None = None

    @property
    def _rows(self) -> int:
        return 2 + self.average.has_errors if self.average.is_linear else _RING_ROWS

    @property
    def result_bytes(self) -> int:
        return self._rows * self.bins.size * np.dtype(np.float32).itemsize

    def prepare(self) -> None:
        """Lays out the matrix now, so that the first frames need not wait for that."""
        _ = self.bins.projection if self.average.is_linear else self.bins.rings

    def __call__(self, whole: Part, read: Reader) -> Curves:
        average, variances = self.average, self.variances
        rows, peaks, done = np.empty((len(whole), self._rows, self.bins.size), np.float32), [], 0
        for part in split(whole, 0 if variances is None else variances.frame_bytes):
            out, done = rows[done : done + len(part)], done + len(part)
            if average.is_linear:
                self.bins.projection.apply(read(part), part.screens(), out)
                continue
            model = average.error_model if variances is None else variances.of(part)
            ways = average.clip, average.pick, average.quantiles
            peaks.append(self.bins.rings.apply(read(part), part.screens(), model, out.reshape(-1), *ways))
        return Curves(rows, tuple(map(np.concatenate, zip(*peaks, strict=True))) if average.pick else ())
