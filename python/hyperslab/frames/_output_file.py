"""Integrated curves as an NXazint1d or NXazint2d file. docs/layouts.md describes it."""

import json
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from .._args.types import Array, Shape
from .._core.dataset import Dataset
from .._core.file import File
from .._core.group import Group
from .._core.links import SoftLink
from .._core.virtual import VirtualLayout, VirtualSource
from .._native import __version__
from ._nexus.fields import most_rows, optional, subgroups, text
from ._results import PEAK_TYPES, Integration, create_peaks

_LAYOUT_VERSION = 3
_UNITS = {"nm^-1": "1/nm", "A^-1": "1/angstrom", "nm^-2": "1/nm^2", "A^-2": "1/angstrom^2", "A": "angstrom"}
_AXIS_NAMES = {"2th": "two_theta"}
# The only radial axes that the definitions allow.
_LONG_NAMES = {"q": "q", "two_theta": "2theta"}
_GEOMETRY_UNITS = dict.fromkeys(("dist", "poni1", "poni2", "wavelength"), "m") | dict.fromkeys(
    ("rot1", "rot2", "rot3"), "rad"
)
_KEV_ANGSTROMS = 12.398419843320026
_REFERENCE = "The geometry and the averages are those of pyFAI, doi:10.1107/S1600576715004306"
# A commit in SWMR mode writes each chunk that it adds to.
_CHUNK_VALUES = 1 << 10


@dataclass(frozen=True)
class Record:
    """How the curves are made, and from which file."""

    settings: dict[str, Any]
    geometries: Sequence[dict[str, object]]
    source: Group


def radial_axis(unit: str) -> tuple[str, str]:
    """The name and the NeXus units of an axis in one of pyFAI's units."""
    quantity, _, units = unit.rpartition("_")
    name = "".join(char if char.isalnum() else "_" for char in quantity)
    return _AXIS_NAMES.get(name, name), _UNITS.get(units, units)


def write(
    file: File,
    record: Record,
    integrate: Callable[..., Integration],
    scan_shape: Shape,
    shape: Shape,
    has_errors: bool,
) -> Integration:
    """`integrate` fills `out`, `sigma_out` and `peaks_out`, for frames along one axis."""
    entry, count = _create_entry(file), math.prod(scan_shape)
    targets: dict[str, object] = {"out": entry.create_dataset("data/I", (count, *shape), "f4")}
    if has_errors:
        targets["sigma_out"] = entry.create_dataset("data/I_errors", (count, *shape), "f4")
    if "cutoff_pick" in record.settings:
        targets["peaks_out"] = _group(entry, "peaks", "NXcollection")
    result = integrate(**targets)
    entry["data/frame"] = np.reshape(result.frames, scan_shape)  # type: ignore[arg-type]
    if result.monitor is not None:
        _group(entry, "monitor", "NXmonitor")["data"] = result.monitor
    _describe(entry, record, result, scan_shape)
    return result


def start(file: File, record: Record, like: Integration) -> None:
    """A file without curves yet, for `append`."""
    entry = _create_entry(file)
    if like.monitor is not None:
        _group(entry, "monitor", "NXmonitor")
    if like.peaks is not None:
        create_peaks(_group(entry, "peaks", "NXcollection"))
    for path, values in _rows(like):
        row = values.shape[1:]
        chunks = (max(1, _CHUNK_VALUES // math.prod(row)), *row)
        if path not in entry:
            entry.create_dataset(path, (0, *row), values.dtype, maxshape=(None, *row), chunks=chunks)
    _describe(entry, record, like, (0,))


def append(file: File, result: Integration) -> None:
    """In one commit."""
    for path, values in _rows(result):
        file["entry"][path].append(values)
    file.flush()


def differences(file: File, record: Record) -> list[str] | None:
    """The settings in which the file differs. None unless `start` made it."""
    curves, settings, geometry = (
        optional(file, f"entry/{path}")
        for path in ("data/I", "reduction/settings", "reduction/input/geometry")
    )
    if not (isinstance(curves, Dataset) and isinstance(settings, Dataset) and isinstance(geometry, Dataset)):
        return None
    if most_rows(curves) is not None:
        return None
    old = json.loads(text(settings[()])) | {"geometry": json.loads(text(geometry[()]))}
    new = record.settings | {"geometry": json.loads(_json(record.geometries))}
    return [name for name in old | new if _json(old.get(name)) != _json(new.get(name))]


def read(file: File, unit: str) -> Integration:
    data = file["entry/data"]
    azimuthal = data["azimuthal_axis"][()] if "azimuthal_axis" in data else None
    frames = np.ravel(data["frame"][()])
    return Integration(data["radial_axis"][()], data["I"], data.get("I_errors"), azimuthal, unit, frames)


def _rows(result: Integration) -> Iterator[tuple[str, Array]]:
    peaks = {f"peaks/{name}": getattr(result.peaks, name, None) for name in PEAK_TYPES}
    rest = {"monitor/data": result.monitor, "data/frame": result.frames, "data/I_errors": result.sigma}
    found = peaks | rest | {"data/I": result.intensity}
    return ((path, values) for path, values in found.items() if values is not None)


def _json(value: object) -> str:
    return json.dumps(value, default=str)


def _group(parent: Group, name: str, nx_class: str) -> Group:
    group = parent.create_group(name)
    group.attrs["NX_class"] = nx_class
    return group


def _create_entry(file: File) -> Group:
    entry = _group(file, "entry", "NXentry")
    _group(entry, "data", "NXdata")
    file.attrs["default"], entry.attrs["default"] = "entry", "data"
    return entry


def _describe(entry: Group, record: Record, result: Integration, scan_shape: Shape) -> None:
    if radial_axis(result.unit)[0] in _LONG_NAMES:
        entry["definition"] = "NXazint1d" if result.azimuthal is None else "NXazint2d"
    entry["solid_angle_applied"] = record.settings["correctSolidAngle"]
    entry["polarization_applied"] = "polarization_factor" in record.settings
    entry["normalization_applied"] = True
    entry["monitor_applied"] = "monitor" in record.settings
    if result.peaks is not None:
        entry["peaks"].attrs["frame_shape"] = result.peaks.frame_shape
    _describe_data(entry["data"], result, scan_shape)
    _describe_instrument(_group(entry, "instrument", "NXinstrument"), record)
    _describe_reduction(_group(entry, "reduction", "NXprocess"), record)
    entry["process"] = SoftLink("/entry/reduction")


def _describe_data(data: Group, result: Integration, scan_shape: Shape) -> None:
    name, units = radial_axis(result.unit)
    axes = [("radial_axis", name, result.radial, units, _LONG_NAMES.get(name, name))]
    if result.azimuthal is not None:
        axes.insert(0, ("azimuthal_axis", "chi", result.azimuthal, "deg", "azimuthal bin center"))
    kind = "spectrum" if result.azimuthal is None else "image"
    data.attrs.update(signal="I", interpretation=kind, axes=[".", *(axis[0] for axis in axes)])
    if len(scan_shape) == 1:
        data.attrs["frame_indices"] = 0
    for index, (name, alias, values, units, long_name) in enumerate(axes, 1):
        data.create_dataset(name, data=values).attrs.update(units=units, long_name=long_name)
        data.attrs[f"{name}_indices"] = index
        data[alias] = SoftLink(f"{data.name}/{name}")
    for name, alias, long_name in (
        ("I", "intensity", "intensity"),
        ("I_errors", "intensity_errors", "estimated intensity error"),
    ):
        if (curves := data.get(name)) is None:
            continue
        curves.attrs.update(long_name=long_name, units="arbitrary units", interpretation=kind)
        if len(scan_shape) == 1:
            data[alias] = SoftLink(curves.name)
        else:
            # The definitions have one axis of frames, and this keeps those of the scan.
            layout = VirtualLayout(scan_shape + curves.shape[1:], curves.dtype)
            layout[...] = VirtualSource(".", curves.name, curves.shape)
            data.create_virtual_dataset(alias, layout)


def _describe_instrument(instrument: Group, record: Record) -> None:
    """With the names that the source's file has."""
    entries = [entry for _, entry in subgroups(record.source, "NXentry", usual="entry")][:1]
    holders = [it for entry in entries for _, it in subgroups(entry, "NXinstrument", usual="instrument")]
    sources = [it for holder in holders + entries for _, it in subgroups(holder, "NXsource", usual="source")]

    def first(groups: list[Group], name: str, default: str = "unknown") -> str:
        found = (optional(group, name) for group in groups)
        return next((text(field[()]) for field in found if isinstance(field, Dataset)), "") or default

    instrument["name"] = first(holders, "name")
    source = _group(instrument, "source", "NXsource")
    source.update(
        name=first(sources, "name"), type=first(sources, "type"), probe=first(sources, "probe", "x-ray")
    )
    if not first(sources, "type", ""):
        source["type"].attrs["custom"] = True  # It is none of those that NeXus lists.
    metres = record.geometries[0].get("wavelength")
    angstroms = metres * 1e10 if isinstance(metres, float) and metres else math.nan
    monochromator = _group(instrument, "monochromator", "NXmonochromator")
    monochromator.create_dataset("wavelength", data=angstroms).attrs["units"] = "angstrom"
    monochromator.create_dataset("energy", data=_KEV_ANGSTROMS / angstroms).attrs["units"] = "keV"


def _describe_reduction(process: Group, record: Record) -> None:
    process.attrs["layout_version"] = _LAYOUT_VERSION
    process.update(program="hyperslab", version=__version__, reference=_REFERENCE)
    process["date"], process["settings"] = (
        datetime.now(UTC).isoformat(timespec="seconds"),
        _json(record.settings),
    )
    parameters = _group(process, "input", "NXparameters")
    for key, value in (record.settings | {"geometry": record.geometries}).items():
        if value is not None:
            parameters[key] = (
                value if isinstance(value, int | float) else value if _is_plain(value) else _json(value)
            )
    for number, config in enumerate(record.geometries, 1):
        geometry = _group(process, "geometry" if number == 1 else f"geometry_{number}", "NXcollection")
        for key, value in config.items():
            if value is not None:
                geometry[key] = _json(value) if isinstance(value, dict | list) else value
                if key in _GEOMETRY_UNITS:
                    geometry[key].attrs["units"] = _GEOMETRY_UNITS[key]


def _is_plain(value: object) -> bool:
    """A file's name may not be text that HDF5 can store."""
    return isinstance(value, str) and value.isprintable()
