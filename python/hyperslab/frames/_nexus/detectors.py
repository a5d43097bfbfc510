"""Which detectors took the frames of a dataset, however it was reached."""

import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import NamedTuple, TypeAlias

from ... import _native
from ..._args.types import Shape
from ..._core.dataset import Dataset
from ..._core.file import File
from ..._core.group import Group
from ..._core.links import ExternalLink
from .fields import attribute, number, optional, place, subgroups, text
from .signal import NUMBERED, Signal, find_signal

# A link to frames lies no deeper than /entry/subentry/instrument/detector/plot.
_DEEPEST_LINK = 5
# A group that is remembered keeps its file open, and a scan that is followed may have thousands.
_REMEMBERED = 32
_IMAGE_FIELDS = ("pixel_mask", "detectorSpecific/pixel_mask", "data")
_AREA_FIELDS = ("pixel_mask", "detectorSpecific", "x_pixel_size", "saturation_value", "underload_value")


class Link(NamedTuple):
    """A name in a group."""

    group: Group
    name: str


# The links from the root of a file to an object.
Route: TypeAlias = tuple[Link, ...]


@dataclass(frozen=True)
class Detector:
    group: Group
    entry: Group
    # How the entry leads to the frames, if there are any.
    route: Route = ()
    # Whether they are its own readings, and not images computed from those.
    has_readings: bool = True


def _route_to(member: Group | Dataset) -> Route:
    links: list[Link] = []
    for name in filter(None, text(member.name).split("/")):
        group = optional(*links[-1]) if links else member.file
        if not isinstance(group, Group):
            return ()
        links.append(Link(group, name))
    return tuple(links)


def frame_shape(detector: Group) -> Shape | None:
    """As far as the detector tells."""
    for image in (optional(detector, path) for path in _IMAGE_FIELDS):
        if isinstance(image, Dataset) and image.shape is not None and image.ndim >= 2:
            return tuple(image.shape[-2:])
    extents = [optional(detector, f"detectorSpecific/{axis}_pixels_in_detector") for axis in "yx"]
    shape = tuple(int(number(extent)) for extent in extents if isinstance(extent, Dataset))
    return shape if len(shape) == 2 else None


def _is_area(detector: Group) -> bool:
    return any(name in detector for name in _AREA_FIELDS) or any(subgroups(detector, "NXdetector_channel"))


def _detectors_in(entry: Group) -> dict[Group, str]:
    """Each with its name."""
    if attribute(entry, "NX_class") not in ("NXentry", "NXsubentry") and "instrument" not in entry:
        return {}
    instruments = [group for _, group in subgroups(entry, "NXinstrument", usual="instrument")]
    found = [pair for group in instruments for pair in subgroups(group, "NXdetector", usual="detector")]
    holders = [holder for group in instruments for _, holder in subgroups(group, "NXdetector_group")]
    found += [pair for holder in (*holders, entry) for pair in subgroups(holder, "NXdetector")]
    return {group: name for name, group in found}


def _signal_of(group: Group) -> Signal | None:
    try:
        return find_signal(group)
    except (ValueError, OSError):
        return None


def _external_links(file: Group) -> dict[str, list[Route]]:
    """By the last part of the name of the file that each leads to."""
    found: dict[str, list[Route]] = {}
    pending: list[tuple[Group, Route]] = [(file, ())]
    seen = {file}
    for group, route in pending:
        for name in group:
            link, longer = group.get(name, getlink=True), (*route, Link(group, name))
            if isinstance(link, ExternalLink):
                found.setdefault(posixpath.basename(link.filename), []).append(longer)
                continue
            child = optional(group, name) if len(route) < _DEEPEST_LINK else None
            if isinstance(child, Group) and child not in seen:
                seen.add(child)
                pending.append((child, longer))
    return found


class Catalog:
    """Looks up detectors, and remembers what it has read. It serves one call, as files can change."""

    def __init__(self) -> None:
        self._reopened: dict[str, File] = {}
        cache = lru_cache(_REMEMBERED)
        self._detectors_in, self._signal_of = cache(_detectors_in), cache(_signal_of)
        self._external_links, self._route_to = cache(_external_links), cache(_route_to)

    def _reopen(self, path: str, like: File) -> File:
        if path not in self._reopened:
            self._reopened[path] = File._of(_native.Handle(path, "r", **like._node.handle.options).root())
        return self._reopened[path]

    def routes(self, dataset: Dataset, link: Link | None) -> list[Route]:
        """From each file whose links led to the dataset, outermost first, and then from its own."""
        own = _route_to(dataset)
        routes = [own if link is None else (*self._route_to(link.group), link)]
        found = routes + [own] * (link is not None)
        inner = dataset.file if link is None else link.group.file
        for handle, path in reversed(_native.referrers(inner._node)):
            if handle is not None:
                outer = File._of(handle.root())
            elif path is not None:
                outer = self._reopen(path, inner)
            else:
                break
            links = self._external_links(outer).get(os.path.basename(inner.filename), [])
            routes = [whole for start in links for end in routes for whole in _joined(start, end, dataset)]
            found, inner = routes + found, outer
        return [route for route in found if route]

    def detectors_of(self, dataset: Dataset, routes: list[Route]) -> list[Detector]:
        """A data file and its master file may each describe one."""
        found: dict[Group, Detector] = {}
        for route in routes:
            for detector in self._along(route, dataset):
                if detector.group not in found or detector.has_readings > found[detector.group].has_readings:
                    found[detector.group] = detector
        if not found and ("entry" in dataset.file or "default" in dataset.file.attrs):
            # It may be the file's signal under another name.
            signal = self._signal_of(dataset.file)
            if signal is not None and signal.first() == dataset:
                route = (*self._route_to(signal.group), Link(signal.group, signal.names[0]))
                return self._along(route, dataset)
        return list(found.values())

    def _along(self, route: Route, dataset: Dataset) -> list[Detector]:
        groups, (holder, name) = [link.group for link in route], route[-1]
        entry = next(filter(self._detectors_in, reversed(groups)), groups[0])
        named = self._detectors_in(entry)
        if holder in named or attribute(holder, "NX_class") == "NXdetector":
            is_frames = name in ("data", attribute(holder, "signal")) or NUMBERED.fullmatch(name)
            return [Detector(holder, entry, route)] if is_frames or "signal" in dataset.attrs else []
        if owners := [group for group in named if optional(group, "data") == dataset]:
            return [Detector(owners[0], entry, route)]
        if not named or dataset.ndim < 2:
            return []
        is_raw = all(attribute(group, "NX_class") != "NXprocess" for group in groups)
        is_signal = is_raw and self._is_signal(entry, route[-1], dataset)
        is_data = is_raw and (attribute(holder, "NX_class") == "NXdata" or route[-2:-1] == ((entry, "data"),))
        around = [group for group in named if group in groups]
        if around and not is_data:
            return []  # A detector's own masks and tables.
        namesakes = [group for group in named if named[group] in (link.name for link in route[-2:])]
        candidates = _fitting(around or namesakes or list(named), dataset, is_signal, is_data)
        if len(candidates) > 1:
            names = ", ".join(named[group] for group in candidates)
            raise ValueError(f"{place(dataset)} could be from any of the detectors {names}")
        return [Detector(group, entry, route, is_data or is_signal) for group in candidates]

    def _is_signal(self, entry: Group, link: Link, dataset: Dataset) -> bool:
        signal = self._signal_of(entry)
        if signal is None:
            return False
        is_member = link.name in signal.names or NUMBERED.fullmatch(link.name) is not None
        return (link.group == signal.group and is_member) or signal.first() == dataset

    def placed_detector(self, start: Group | Dataset, link: Link | None = None) -> Detector:
        """The detector whose geometry is meant by a file, a group or a dataset."""
        if isinstance(start, Dataset):
            routes = self.routes(start, link)
            if found := self.detectors_of(start, routes):
                return next((detector for detector in found if "x_pixel_size" in detector.group), found[0])
            holders = [it.group for route in routes for it in reversed(route)]
            return self._only_detector([*holders, start.file])
        groups = [start, *(it.group for it in reversed(self._route_to(start)))]
        is_detector = attribute(start, "NX_class") == "NXdetector"
        if is_detector or any(start in self._detectors_in(it) for it in groups):
            return Detector(start, next(filter(self._detectors_in, groups), groups[-1]))
        if (signal := self._signal_of(start)) is None:
            return self._only_detector(groups)
        for name in signal.names:
            if isinstance(dataset := optional(signal.group, name), Dataset):
                return self.placed_detector(dataset, Link(signal.group, name))
        return self._only_detector([it.group for it in reversed(self._route_to(signal.group))] + groups)

    def _only_detector(self, groups: list[Group]) -> Detector:
        """That of the first of these groups which is an entry, or else of an entry in one of them."""
        below = (entry for group in groups for _, entry in subgroups(group, "NXentry", usual="entry"))
        entry = next(filter(self._detectors_in, chain(groups, below)), groups[-1])
        named = self._detectors_in(entry)
        areas = list(filter(_is_area, named)) or list(named)
        if len(areas) != 1:
            what = f"the detectors {', '.join(named[group] for group in areas)}" if areas else "no detector"
            raise ValueError(f"{place(entry)} describes {what}")
        return Detector(areas[0], entry)


def _fitting(detectors: list[Group], dataset: Dataset, is_signal: bool, is_data: bool) -> list[Group]:
    """The detectors that could have taken frames which none of them links to."""
    found = [group for group in detectors if frame_shape(group) == dataset.shape[-2:]]
    if not found and is_signal:
        # A mask that does not fit an entry's signal is an error, unless its detector has other frames.
        found = [group for group in detectors if not _has_other_frames(group, dataset)]
    elif not found and is_data and dataset.ndim > 2:
        found = [group for group in detectors if frame_shape(group) is None]
    if len(found) > 1:
        found = list(filter(_is_area, found))
    if len(found) > 1:
        found = [group for group in found if "data" not in group] or (found if is_data else [])
    return found


def _has_other_frames(detector: Group, dataset: Dataset) -> bool:
    own = optional(detector, "data")
    return isinstance(own, Dataset) and (own.shape or ())[-2:] != dataset.shape[-2:]


def _joined(start: Route, end: Route, dataset: Dataset) -> Iterator[Route]:
    """`start` ends in an external link, which may lead to the dataset or to a group on the way to it."""
    target = optional(*start[-1])
    if target == dataset:
        yield start
    yield from (start + end[at:] for at, link in enumerate(end) if link.group == target)
