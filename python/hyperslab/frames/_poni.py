"""pyFAI's .poni files."""

import json
import math
import os

from ._dectris import MODELS
from ._flat_geometry import FLIPS, POSE, FlatGeometry
from ._keywords import pyfai
from ._pyfai_geometry import PyfaiGeometry

_LONGEST = 1 << 20
_NUMBERS = ("distance", *POSE[1:])
# The other keys that a flat detector can have, with the values that leave it flat if not all do.
_OTHERS = {
    **dict.fromkeys(("detector", "detector_config", "pixelsize1", "pixelsize2", "wavelength"), ()),
    "poni_version": ("2", "2.0", "2.1", "3", "3.0"),
    "splinefile": ("none",),
    "parallax": ("false",),
}


def load(path: str) -> FlatGeometry | PyfaiGeometry:
    values = _read(path)
    try:
        flat = _as_flat(values)
    except (AttributeError, KeyError, TypeError, ValueError):
        flat = None  # pyFAI has defaults for some of what is absent or odd.
    if flat is not None:
        return flat
    kind = pyfai("integrator.azimuthal").AzimuthalIntegrator
    try:
        return PyfaiGeometry(kind.sload(pyfai("io.ponifile").PoniFile(values)))
    except (KeyError, RuntimeError, TypeError, ValueError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error).partition("\n")[0]
        raise ValueError(f"{path} is not a geometry that pyFAI can read: {cause}") from error


def _read(path: str) -> dict[str, str]:
    """pyFAI would read it in the locale's encoding, and take any other text for a geometry of defaults."""
    with open(path, encoding="utf-8-sig", errors="surrogateescape") as file:
        lines = [line.partition(":") for line in file.read(_LONGEST).split("\n") if line[:1] != "#"]
    values = {key.strip().lower(): value.strip() for key, colon, value in lines if colon}
    if not {"distance", "poni1", "poni2"} <= values.keys():
        raise ValueError(f"{path} is neither an HDF5 file nor a .poni file with Distance, Poni1 and Poni2")
    # A file that it names has the same bytes in every locale.
    is_bytes = os.name == "posix"
    return {
        key: os.fsdecode(it.encode(errors="surrogateescape")) if is_bytes else it
        for key, it in values.items()
    }


def _as_flat(values: dict[str, str]) -> FlatGeometry | None:
    """None if the file says anything that we do not know to be harmless."""
    for key, value in values.items():
        if key not in _NUMBERS and _OTHERS[key] and value.lower() not in _OTHERS[key]:
            return None
    if values.keys() & {"poni_version", "detector_config", "parallax"}:
        name, config = values["detector"], json.loads(values["detector_config"])
    else:
        name = values.get("detector", "Detector")
        config = {f"pixel{axis}": values[f"pixelsize{axis}"] for axis in "12"}
    config = {key.lower(): value for key, value in config.items() if value is not None}
    model = None if name.lower() == "detector" else MODELS[name.lower()]
    pixel = tuple(float(config.pop(f"pixel{axis}", model and model.pixel)) for axis in "12")
    shape = tuple(config.pop("max_shape", ())) or (model.shape if model else None)
    orientation, sensor = config.pop("orientation", 0) or 3, config.pop("sensor", None)
    pose = tuple(float(values[key]) for key in _NUMBERS)
    wavelength = float(values["wavelength"]) if "wavelength" in values else None
    is_usual = (
        not config
        and orientation in FLIPS
        and all(map(math.isfinite, pose))
        and all(0 < length < math.inf for length in (pose[0], *pixel, wavelength or 1))
        and (shape is None or (len(shape) == 2 and all(type(it) is int and it > 0 for it in shape)))
        and (model is None or (pixel, shape) == ((model.pixel,) * 2, model.shape))
        and (sensor is None or sensor.keys() == {"material", "thickness"})
    )
    return FlatGeometry(pose, wavelength, pixel, shape, orientation, model, sensor) if is_usual else None
