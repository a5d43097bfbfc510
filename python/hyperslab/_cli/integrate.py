"""`hyperslab integrate`."""

import json
import os
import signal
import time
from contextlib import ExitStack
from typing import Any

import click
import numpy as np

from .. import File
from .._args.types import Array
from .._args.urls import is_remote, shown_name
from .._core.extras import require
from .._tools.inputs import Input
from .._tools.plot import check_format
from .._tools.whole_file import check_output, whole_file
from .output import json_option, say_result
from .signals import handling

_IMAGE = "A .npy file, FILE.h5::/dataset, or an image that fabio reads."


def _frame_range(_context: click.Context, _parameter: click.Parameter, text: str) -> slice:
    try:
        start, stop, *step = (int(number) if number else None for number in text.split(":"))
        return slice(start, stop, *step)
    except (TypeError, ValueError):
        raise click.BadParameter("expected START:STOP or START:STOP:STEP") from None


@click.command()
@click.argument("file", type=click.Path())
@click.argument("dataset", required=False)
@click.option(
    "-o", "--output", required=True, type=click.Path(dir_okay=False), help="The NeXus file to write."
)
@click.option("--poni", type=click.Path(), help="The geometry; by default that in FILE.")
@click.option("-n", "--npt", default=1000, show_default=True, help="Radial bins.")
@click.option("--npt-azim", type=int, help="Azimuthal bins, for a 2-D result.")
@click.option("--unit", default="q_nm^-1", show_default=True, help="pyFAI's name of the radial unit.")
@click.option("--radial-range", type=(float, float), metavar="MIN MAX", help="In the radial unit.")
@click.option("--azimuth-range", type=(float, float), metavar="MIN MAX", help="In degrees.")
@click.option("--mask", metavar="IMAGE", help=f"Not zero where more pixels are left out. {_IMAGE}")
@click.option("--dark", metavar="IMAGE", help="The dark current.")
@click.option("--flat", metavar="IMAGE", help="The flat field.")
@click.option("--polarization-factor", type=float, help="From -1 (vertical) to 1 (horizontal).")
@click.option("--solid-angle/--no-solid-angle", default=True, help="Correct for it; the default.")
@click.option("--dummy", type=float, help="The value of invalid pixels; by default the detector's.")
@click.option("--delta-dummy", type=float, help="How far from --dummy such a value may be.")
@click.option("--error-model", type=click.Choice(["poisson"]), help="Write errors too.")
@click.option("--frames", "chosen", default=":", callback=_frame_range, metavar="START:STOP[:STEP]")
@click.option(
    "--skip-missing", is_flag=True, help="Go on without frames that are absent or were never written."
)
@click.option("--raw", is_flag=True, help="Count the pixels that FILE masks or declares invalid.")
@click.option("--scheduler", metavar="ADDRESS", help="Run on the workers of this Dask scheduler.")
@click.option(
    "--plot", type=click.Path(dir_okay=False), help="Draw the curves in this picture, such as a PNG."
)
@click.option("--force", is_flag=True, help="Replace output files that exist.")
@json_option
def integrate(
    file: str,
    dataset: str | None,
    output: str,
    poni: str | None,
    solid_angle: bool,
    chosen: slice,
    skip_missing: bool,
    raw: bool,
    scheduler: str | None,
    plot: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Integrate each frame of DATASET, or of the NeXus or Eiger master FILE, over the azimuth.

    \b
    Example:
      hyperslab integrate scan_master.h5 --poni ceria.poni -o curves.nxs --plot curves.png
    """
    from .. import frames
    from ..frames import _integrate, _output_file
    from .curves_plot import draw

    settings = {name: value for name, value in options.items() if value is not None}
    settings["correctSolidAngle"] = solid_angle
    image_paths = {name: settings[name] for name in ("mask", "dark", "flat") if name in settings}
    if plot:
        check_format(plot)
    with ExitStack() as held:
        source = held.enter_context(File(file))
        whole = frames.Stack(
            source[dataset or "/"], frame_ndim=2, missing="skip" if skip_missing else "raise"
        )
        stack = whole if chosen == slice(None) else whole[chosen]
        if not len(stack):
            raise ValueError(f"There are no frames to integrate; {shown_name(file)} has {len(whole)}")
        inputs: list[Input] = [source, *filter(None, [poni, *map(_image_file, image_paths.values())])]
        if plot is not None and os.path.realpath(plot) == os.path.realpath(output):
            raise ValueError(f"{plot} is already an output; write to another file")
        for path in [output] if plot is None else [output, plot]:
            check_output(path, replace=force, inputs=inputs)
        images = {name: _read_image(path) for name, path in image_paths.items()}
        # pyFAI's loops ignore Ctrl-C for many seconds on a large detector, and there is no draft yet.
        with handling(signal.SIGINT, signal.SIGTERM, clean_up=False):
            integrator = _integrate.StackIntegrator(stack, poni, raw=raw, **settings | images)
        draft = held.enter_context(whole_file(output, replace=force))
        picture = None if plot is None else held.enter_context(whole_file(plot, replace=force))
        client = None
        if scheduler is not None:
            client = held.enter_context(require("distributed", "dask", "--scheduler").Client(scheduler))
        shown = shown_name(file) if is_remote(file) else os.path.abspath(file)
        record: dict[str, object] = {"file": shown, "dataset": dataset, "missing": whole.missing, "raw": raw}
        record |= settings | {name: shown_name(path) for name, path in image_paths.items()}
        record["frames"] = [stack._numbers.start, stack._numbers.stop, stack._numbers.step]
        with File(draft, "w") as written:
            started = time.perf_counter()
            result = _output_file.write(written, integrator, stack, json.dumps(record), client)
            seconds, shape = time.perf_counter() - started, result.intensity.shape
            if picture is not None:
                draw(result, os.path.basename(shown), picture)
    report = {"output": output, "plot": plot, "frames": len(stack), "shape": shape, "unit": result.unit}
    lines = [f"Skipped {name}, which is missing" for name in whole.missing]
    if skip_missing:
        lines.append("/entry/data/frame has the numbers of the frames that were there")
    lines.append(f"Integrated {len(stack)} frames in {seconds:.2f} s: {len(stack) / seconds:.0f} frames/s")
    lines.append(f"Wrote {output}" + ("" if plot is None else f" and {plot}"))
    say_result(as_json, report | {"missing": whole.missing, "seconds": seconds}, lines)


def _image_file(path: str) -> str:
    return path.rpartition("::")[0] or path


def _read_image(path: str) -> Array:
    if "::" in path:
        name, _, inside = path.rpartition("::")
        with File(name) as file:
            return np.asarray(file[inside][()])
    if is_remote(path):
        raise ValueError(f"{shown_name(path)}: an image must be local, or a dataset named as URL::/dataset")
    if path.endswith(".npy"):
        return np.asarray(np.load(path, allow_pickle=False))
    with require("fabio", "integrate", "Reading this image").open(path) as image:
        return np.asarray(image.data)
