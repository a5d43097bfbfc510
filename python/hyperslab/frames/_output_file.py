"""Integrated curves as a NeXus file.

```text
/entry                  NXentry
  data                  NXdata: intensity, [intensity_errors], frame, [chi], and the radial axis, such as q
  process               NXprocess: program, version, date, and settings as JSON
    geometry            NXcollection: the values of a .poni file
```
"""

import json
from datetime import UTC, datetime

from .._core.file import File
from .._core.group import Group
from .._native import __version__
from ._integrate import Integration, Integrator
from ._stack import Stack
from ._types import Cluster

_LAYOUT_VERSION = 2
_UNITS = {"nm^-1": "1/nm", "A^-1": "1/angstrom", "nm^-2": "1/nm^2", "A^-2": "1/angstrom^2", "A": "angstrom"}
_AXIS_NAMES = {"2th": "two_theta"}
_GEOMETRY_UNITS = dict.fromkeys(("dist", "poni1", "poni2", "wavelength"), "m") | dict.fromkeys(
    ("rot1", "rot2", "rot3"), "rad"
)


def radial_axis(unit: str) -> tuple[str, str]:
    """The name and the NeXus units of an axis in one of pyFAI's units."""
    quantity, _, units = unit.rpartition("_")
    name = "".join(char if char.isalnum() else "_" for char in quantity)
    return _AXIS_NAMES.get(name, name), _UNITS.get(units, units)


def _group(parent: Group, name: str, nx_class: str) -> Group:
    group = parent.create_group(name)
    group.attrs["NX_class"] = nx_class
    return group


def write(file: File, integrator: Integrator, stack: Stack, settings: str, client: Cluster) -> Integration:
    """Integrates the stack into the file."""
    entry = _group(file, "entry", "NXentry")
    data = _group(entry, "data", "NXdata")
    file.attrs["default"], entry.attrs["default"], data.attrs["signal"] = "entry", "data", "intensity"
    shape = stack.scan_shape + integrator.result_shape
    out = data.create_dataset("intensity", shape, "f4")
    errors = data.create_dataset("intensity_errors", shape, "f4") if integrator._has_errors else None
    result = integrator(stack, out=out, sigma_out=errors, client=client)
    out.attrs["interpretation"] = "spectrum" if result.azimuthal is None else "image"

    name, units = radial_axis(result.unit)
    axes = {} if result.azimuthal is None else {"chi": (result.azimuthal, "deg")}
    axes[name] = (result.radial, units)
    rank = len(stack.scan_shape)
    data["frame"] = result.frames
    data.attrs["axes"] = ["frame" if rank == 1 else "."] * rank + list(axes)
    if rank:
        data.attrs["frame_indices"] = 0 if rank == 1 else list(range(rank))
    for index, (name, (values, units)) in enumerate(axes.items(), rank):
        data.create_dataset(name, data=values).attrs["units"] = units
        data.attrs[f"{name}_indices"] = index

    process = _group(entry, "process", "NXprocess")
    process.attrs["layout_version"] = _LAYOUT_VERSION
    process["program"], process["version"] = "hyperslab", __version__
    process["date"], process["settings"] = datetime.now(UTC).isoformat(timespec="seconds"), settings
    geometry = _group(process, "geometry", "NXcollection")
    for key, value in integrator.geometry.items():
        if value is not None:
            geometry[key] = json.dumps(value, default=str) if isinstance(value, dict) else value
            if key in _GEOMETRY_UNITS:
                geometry[key].attrs["units"] = _GEOMETRY_UNITS[key]
    return result
