"""Which pixels a file masks, and which values it declares invalid."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from ..._args.types import Array, Shape
from ..._core.dataset import Dataset
from ..._core.group import Group
from . import fields
from .detectors import Catalog, Detector, Link, Route
from .fields import attribute, declared, number, numbers, optional, place, subgroups, text, texts
from .signal import numbered_series

_DECTRIS = re.compile("dectris|eiger|pilatus|arina", re.IGNORECASE)
_PIXEL_MASK = re.compile(r"pixel_mask(_\d+)?")
# The upper bits of a pixel mask only tag pixels.
_REJECTING_BITS = 0xFFFF


@dataclass(frozen=True)
class FrameMask:
    """A mask with an image for each frame, or for each run of `repeat` frames."""

    dataset: Dataset
    is_bit_field: bool
    # The frames in earlier data files.
    offset: int
    repeat: int

    def read(self, frames: range) -> Array:
        lead = self.dataset.shape[:-2]
        images = (np.arange(frames.start, frames.stop, frames.step) + self.offset) // self.repeat
        return _rejected(self.dataset[np.unravel_index(images % math.prod(lead), lead)], self.is_bit_field)


@dataclass
class Validity:
    # True where a pixel is left out of every frame. Equal masks are the same object.
    masks: list[Array] = field(default_factory=list)
    frame_masks: list[FrameMask] = field(default_factory=list)
    # The least and the greatest valid value, and some between them that are not.
    least: float = -math.inf
    greatest: float = math.inf
    markers: list[float] = field(default_factory=list)
    is_dectris: bool = False
    # A Dectris detector's bits for each pixel, which a file may store in a wider type.
    bits: int | None = None
    has_detector: bool = False
    # Why this cannot serve for frames other than the detector's own, if it cannot.
    objection: str = ""
    # What holds besides in each threshold channel, and the frames from one channel to the next.
    channels: "list[Validity]" = field(default_factory=list)
    channel_stride: int = 1


def is_dectris(detector: Group) -> bool:
    names = (optional(detector, name) for name in ("description", "type", "local_name", "manufacturer"))
    words = " ".join(text(name[()]) for name in names if isinstance(name, Dataset))
    own_name = text(detector.name).rpartition("/")[2]
    return "detectorSpecific" in detector or _DECTRIS.search(f"{words} {own_name}") is not None


def _rejected(values: Array, is_bit_field: bool) -> Array:
    if is_bit_field and values.dtype.kind in "iu" and values.dtype.itemsize > 2:
        values = values & _REJECTING_BITS
    return np.asarray(values != 0)


def _pixel_masks(group: Group) -> Iterator[Dataset]:
    specific = declared(group, "detectorSpecific")
    for holder in (group, specific) if isinstance(specific, Group) else (group,):
        for name in filter(_PIXEL_MASK.fullmatch, map(text, holder)):
            yield _mask_field(holder, name)


def _mask_field(holder: Group, name: str) -> Dataset:
    mask = declared(holder, name)
    if not isinstance(mask, Dataset) or not mask.shape or mask.dtype.kind not in "biuf":
        raise ValueError(f"{place(holder)}: the mask {name} is not an array of numbers")
    return mask


def _limit(group: Group, *names: str) -> float | None:
    found = fields.field(group, *names)
    return None if found is None or math.isnan(value := number(found)) else value


def _read_limits(group: Group, validity: Validity) -> None:
    least, greatest = _limit(group, "underload_value"), _limit(group, "saturation_value")
    if greatest is None:
        # Before NXmx, an Eiger called it this.
        greatest = _limit(group, "detectorSpecific/countrate_correction_count_cutoff") or None
    if greatest is not None and greatest <= (least or 0):
        raise ValueError(f"{place(group)} has the saturation_value {greatest}, which leaves no value valid")
    validity.least = max(validity.least, -math.inf if least is None else least)
    validity.greatest = min(validity.greatest, math.inf if greatest is None else greatest)


def _read_attributes(dataset: Dataset, validity: Validity) -> None:
    """Those of the netCDF conventions, and those by which an Eiger's data file is known."""
    names = set(dataset.attrs)
    validity.is_dectris = {"image_nr_low", "image_nr_high"} <= names

    def values(*wanted: str) -> list[float]:
        return [value for name in wanted if name in names for value in numbers(dataset, name).tolist()]

    for name, neutral in (("scale_factor", 1), ("add_offset", 0)):
        if any(value != neutral for value in values(name)):
            raise ValueError(f"{place(dataset)} is rescaled by its attribute {name}, which is not supported")
    validity.markers += values("_FillValue", "missing_value")
    validity.least = max([validity.least, *values("valid_min"), *values("valid_range")[:1]])
    validity.greatest = min([validity.greatest, *values("valid_max"), *values("valid_range")[1:2]])


def _refuse_scaling(holder: Group, name: str) -> None:
    prefixes = (f"{name}_", "") if attribute(holder, "signal") in ("", name) else (f"{name}_",)
    for suffix, neutral in (("scaling_factor", 1), ("offset", 0)):
        found = fields.field(holder, *(prefix + suffix for prefix in prefixes))
        if found is not None and np.any(numbers(found) != neutral):
            raise ValueError(f"{place(found)} rescales {name}, which is not supported")


def _channel_axis(route: Route, dataset: Dataset) -> tuple[int, list[str]] | None:
    """The axis that counts threshold channels, and their names."""
    holder = route[-1].group
    axes, names = texts(holder.attrs.get("axes")), optional(holder, "channel")
    if not isinstance(names, Dataset) or dataset.ndim < 3:
        return None
    given = attribute(holder, "channel_indices")
    axis = (
        int(given) if given.isdecimal() else axes.index("channel") if "channel" in axes else dataset.ndim - 3
    )
    return (axis, texts(names[()])) if axis < dataset.ndim - 2 and dataset.shape[axis] == names.size else None


@dataclass(frozen=True)
class _Frames:
    """What masks have to fit."""

    dataset: Dataset
    link: Link
    channels: int = 0


class ValidityReader:
    """Reads each mask once, for all the datasets that share it."""

    def __init__(self, catalog: Catalog, is_growing: bool = False) -> None:
        self._catalog, self._is_growing = catalog, is_growing
        self._images: dict[tuple[Dataset, int], Array] = {}
        self._members = cache(lambda signal: {member.name: member for member in signal.members()})

    def of_dataset(self, dataset: Dataset, link: Link | None) -> Validity:
        validity = Validity()
        _read_attributes(dataset, validity)
        routes = self._catalog.routes(dataset, link)
        for holder, name in dict.fromkeys(route[-1] for route in routes):
            if attribute(holder, "NX_class") == "NXdata":
                _refuse_scaling(holder, name)
            if "NX_class" in holder.attrs:
                self._read_own_masks(_Frames(dataset, Link(holder, name)), validity)
        for detector in self._catalog.detectors_of(dataset, routes):
            self._read_detector(detector, dataset, routes, validity)
        return validity

    def of_detector(self, detector: Detector) -> Validity:
        """What holds for any of its frames."""
        validity = Validity()
        self._read_detector(detector, None, [], validity)
        return validity

    def _read_own_masks(self, frames: _Frames, validity: Validity) -> None:
        holder, name = frames.link
        is_signal = attribute(holder, "signal") in ("", name)
        for mask in dict.fromkeys([f"{name}_mask", attribute(holder, "mask") if is_signal else ""]):
            if mask not in ("", name) and mask in holder:
                self._add(_mask_field(holder, mask), False, frames, validity)
        if is_signal and attribute(holder, "NX_class") == "NXdata" and not _PIXEL_MASK.fullmatch(name):
            for found in _pixel_masks(holder):
                self._add(found, True, frames, validity)

    def _read_detector(
        self, detector: Detector, dataset: Dataset | None, routes: list[Route], validity: Validity
    ) -> None:
        group = detector.group
        frames = None if dataset is None else _Frames(dataset, detector.route[-1])
        axes = (_channel_axis(route, dataset) for route in routes if dataset is not None)
        axis, names = next(filter(None, axes), (0, []))
        frames = frames and replace(frames, channels=len(names))

        def read(part: Group, into: Validity) -> None:
            for mask in _pixel_masks(part):
                self._add(mask, True, frames, into)
            if detector.has_readings:
                _read_limits(part, into)

        read(group, validity)
        validity.has_detector = True
        if is_dectris(group):
            validity.is_dectris = True
            bits = _limit(group, "bit_depth_image") if detector.has_readings else None
            validity.bits = int(bits) if bits in (8, 16, 32) else validity.bits
        channels = _channels(group)
        if dataset is not None and channels.keys() & set(names):
            validity.channels = validity.channels or [Validity() for _ in names]
            validity.channel_stride = math.prod(dataset.shape[axis + 1 : -2])
            for name, own in zip(names, validity.channels, strict=False):
                if name in channels:
                    read(channels[name], own)
            return
        if dataset is None:
            validity.channels = [Validity() for _ in channels]
            for channel, own in zip(channels.values(), validity.channels, strict=True):
                read(channel, own)
            return
        # The frames are of one channel. Unless their path names it, any channel's mask could be theirs.
        steps = {link.name.removesuffix("_channel") for link in detector.route}
        for name in sorted(channels.keys() & steps) or channels:
            read(channels[name], validity)

    def _add(self, mask: Dataset, is_bit_field: bool, frames: _Frames | None, validity: Validity) -> None:
        shape: Shape = mask.shape[-2:] if frames is None else frames.dataset.shape
        # The frames of a strip detector are the rows of a 2-D dataset.
        is_strip = frames is not None and len(shape) <= 2 and mask.size == shape[-1] == mask.shape[-1]
        rank = 1 if is_strip else min(2, len(shape))
        if mask.shape[-rank:] != shape[-rank:]:
            raise ValueError(
                f"The mask {place(mask)} has the shape {mask.shape}, and the frames {shape[-rank:]}"
            )
        if self._is_growing and mask.ndim > 2 and fields.can_grow(mask):
            raise ValueError(
                f"The mask {place(mask)} grows with the scan, which therefore cannot be followed"
            )
        if mask.size == math.prod(shape[-rank:]):
            if (mask, rank) not in self._images:
                self._images[mask, rank] = _rejected(mask[()], is_bit_field).reshape(shape[-rank:])
            validity.masks.append(self._images[mask, rank])
        elif frames is None:
            validity.objection = f"{place(mask)} has a mask for each frame of its own file"
        else:
            validity.frame_masks.append(FrameMask(mask, is_bit_field, *self._fit(mask, frames)))

    def _fit(self, mask: Dataset, frames: _Frames) -> tuple[int, int]:
        """The offset and the repeat of a mask with several images."""
        lead, scan = mask.shape[:-2], frames.dataset.shape[:-2]
        first, rows = self._position(frames)
        if scan and first is not None:
            if rows is None:
                rows = max(lead[0], first + scan[0])
            whole, offset = (rows, *scan[1:]), first * math.prod(scan[1:])
            for axes in range(len(whole), 0, -1):
                if lead in (whole[:axes], (math.prod(whole[:axes]),)):
                    return offset, math.prod(whole[axes:])
            if math.prod(lead) == lead[-1] == frames.channels == scan[-1]:
                return 0, 1
        raise ValueError(
            f"The mask {place(mask)} has the shape {mask.shape}, which is neither one image nor one for each "
            f"frame of {place(frames.dataset)}"
        )

    def _position(self, frames: _Frames) -> tuple[int | None, int | None]:
        """The rows before a dataset and those in all, counted over the data files that it is one of."""
        holder, name = frames.link
        signal = numbered_series(holder)
        if name not in signal.names:
            return 0, frames.dataset.shape[0]
        members = self._members(signal)
        last = members[signal.names[-1]]
        is_known = last.dataset is not None and last.first is not None
        return members[name].first, (last.first or 0) + (last.length or 0) if is_known else None


def _channels(detector: Group) -> dict[str, Group]:
    found = dict(subgroups(detector, "NXdetector_channel"))
    for name in map(text, detector):
        if name.endswith("_channel") and isinstance(group := declared(detector, name), Group):
            found[name] = group
    return {name.removesuffix("_channel"): group for name, group in found.items()}
