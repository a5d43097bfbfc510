"""Joins what files and callers leave out into a screen for each part of a stack."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from .. import _native
from .._args.types import Array, DType, Shape
from ._invalid import DECTRIS, Dummy, Invalid, Range, as_ranges, converted, encoded, outside
from ._nexus import Catalog, Validity, ValidityReader
from ._part import Part
from ._screen import Screen, Turn

RAW_ADVICE = "raw=True or --raw takes the stored values"


@dataclass(frozen=True)
class Rules:
    """What the caller leaves out."""

    raw: bool = False
    masks: Sequence[Array] = ()
    invalid: Sequence[Range] = ()
    dummies: Sequence[Dummy] = ()
    # For frames whose own file describes no detector.
    fallback: Validity | None = None

    @classmethod
    def from_keywords(cls, raw: bool, mask: "ArrayLike | None", invalid: Invalid, shape: Shape) -> "Rules":
        masks = [] if mask is None else [np.asarray(mask)]
        for image in masks:
            if image.dtype.kind not in "biuf":
                raise TypeError(f"The mask must hold numbers, not {image.dtype}")
            check_shape("mask", image, shape)
        return cls(raw, [image != 0 for image in masks], as_ranges(invalid))


@contextmanager
def adding_advice(advice: str) -> Iterator[None]:
    """Adds what to do to the NeXus reader's refusals."""
    try:
        yield
    except (ValueError, FileNotFoundError) as error:
        if type(error) not in (ValueError, FileNotFoundError) or getattr(error, "errno", None):
            raise
        raise type(error)(f"{error}; {advice}") from None


def check_shape(name: str, image: Array, shape: Shape) -> None:
    if image.shape != shape:
        raise ValueError(f"The {name} has the shape {image.shape}, and the frames have the shape {shape}")


def screened(parts: Sequence[Part], dtype: DType, rules: Rules) -> list[Part]:
    screens: dict[int, Screen] = {}
    builder = ScreenBuilder(dtype, rules)
    for part in parts:
        if id(part.origin) not in screens:
            screens[id(part.origin)] = builder.screen(part)
    return [replace(part, screen=screens[id(part.origin)]) for part in parts]


class ScreenBuilder:
    def __init__(self, dtype: DType, rules: Rules, *, is_growing: bool = False) -> None:
        self._reader, self._dtype, self._rules = ValidityReader(Catalog(), is_growing), dtype, rules
        # A master file's many data files share one union. Keeping the masks keeps their ids apart.
        self._unions: dict[tuple[int, ...], tuple[list[Array], list[Array | None]]] = {}

    @adding_advice(RAW_ADVICE)
    def screen(self, part: Part) -> Screen:
        rules, dataset = self._rules, part.origin.dataset
        validity, masks = Validity(), list(rules.masks)
        if part.origin.obstacle and not rules.raw:
            raise ValueError(f"The masks of {part.origin.obstacle} cannot be read; open it with hs.File")
        if dataset is not None and not rules.raw:
            validity = self._reader.of_dataset(dataset, part.origin.link)
            if dataset.is_virtual and part.missing != "fill":
                gaps = _native.unmapped_pixels(dataset._node, len(part.scan_shape))
                masks += [] if gaps is None else [gaps.view(bool).reshape(part.frame_shape)]
        everywhere = [validity]
        if rules.fallback is not None and not (rules.raw or validity.has_detector):
            everywhere += [rules.fallback, *rules.fallback.channels]
        if objection := next((it.objection for it in everywhere if it.objection), None):
            raise ValueError(f"{objection}, and none for {part.place}")
        channels = [self._turns(part, masks, [*everywhere, own]) for own in validity.channels or [Validity()]]
        turns = tuple(turn for rows in channels for turn in rows)
        screen = Screen(turns, validity.channel_stride if len(channels) > 1 else 1)
        if (len(channels) > 1 or screen.varies) and len(part.frame_shape) != 2:
            raise ValueError(f"{part.place} has masks for each image, so its frames must have two axes")
        return screen

    def _turns(self, part: Part, masks: list[Array], validities: list[Validity]) -> list[Turn]:
        masks = masks + [mask for validity in validities for mask in validity.masks]
        key = tuple(map(id, masks))
        if key not in self._unions:
            self._unions[key] = masks, _rows_of(masks, part.frame_shape)
        invalid = encoded(self._ranges(part, validities), self._dtype)
        frame_masks = tuple(mask for validity in validities for mask in validity.frame_masks)
        return [Turn(invalid, mask, frame_masks) for mask in self._unions[key][1]]

    def _ranges(self, part: Part, validities: list[Validity]) -> Iterator[Range]:
        dtype = self._dtype
        yield from self._rules.invalid
        for validity in validities:
            yield from outside(validity.least, validity.greatest, dtype)
            yield from ((marker, marker) for marker in validity.markers)
        yield from (dummy.range(dtype) for dummy in self._rules.dummies if not dummy.wraps)
        own = [dummy for dummy in self._rules.dummies if dummy.wraps]
        dectris = [validity for validity in validities if validity.is_dectris]
        if own or dectris:
            stored = _stored_dtype(part, dtype)
            marked = [dummy.range(stored) for dummy in own]
            marked += [pair for validity in dectris for pair in _dectris_markers(validity, stored)]
            yield from (converted(pair, stored, dtype) for pair in marked)


def _dectris_markers(validity: Validity, stored: DType) -> Iterator[Range]:
    if stored.kind == "f":
        # After a subtraction, the values between these are data.
        yield from ((value, value) for value in (-3, -2, -1))
    elif stored.kind != "b":
        yield DECTRIS.range(stored)
    if validity.bits is not None and validity.bits < 8 * stored.itemsize + (stored.kind == "f"):
        top = 2**validity.bits - 1
        yield top if math.isfinite(validity.greatest) else top - 2, top


def _stored_dtype(part: Part, presented: DType) -> DType:
    dataset = part.origin.dataset
    found = [] if dataset is None else _native.stored_dtypes(dataset._node)
    types = sorted({np.dtype(dtype.str[1:]) for dtype in found}, key=str)
    if len(types) > 1:
        names = " and ".join(map(str, types))
        raise ValueError(f"The sources of {part.place} mark invalid pixels differently, being {names}")
    return types[0] if types else presented


def _rows_of(masks: list[Array], frame_shape: Shape) -> "list[Array | None]":
    """The union as a flat mask; or as one for each row, if the frames are the rows of the masked images."""
    union = reduce(np.logical_or, masks) if masks else None
    if union is None or not union.any():
        return [None]
    whole = np.broadcast_to(union, np.broadcast_shapes(union.shape, frame_shape))
    return list(np.ascontiguousarray(whole).reshape(-1, math.prod(frame_shape)))


def common_mask(parts: Sequence[Part]) -> "Array | None":
    """The flat mask of the pixels that are left out of every frame."""
    masks = {id(turn.mask): turn.mask for part in parts for turn in part.screen.turns}
    if not masks or id(None) in masks:
        return None
    common = reduce(np.logical_and, (mask for mask in masks.values() if mask is not None))
    return common if common.any() else None


def without_pixels(parts: Sequence[Part], applied: Array) -> list[Part]:
    """For a matrix that has no entries for the `applied` pixels anyway."""
    masks = {id(turn.mask): turn.mask for part in parts for turn in part.screen.turns}
    left = {key: rest for key, mask in masks.items() if mask is not None and (rest := mask & ~applied).any()}

    def lighter(screen: Screen) -> Screen:
        return replace(
            screen, turns=tuple(replace(turn, mask=left.get(id(turn.mask))) for turn in screen.turns)
        )

    return [replace(part, screen=lighter(part.screen)) for part in parts]
