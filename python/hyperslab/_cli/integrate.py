"""`hyperslab integrate`."""

from typing import Any

import click

from .._args.urls import is_remote
from .._core.file import is_hdf5
from .._tools.plot import check_format
from .curves_request import Request, refuse_conflicts
from .output import json_option, say_result

_IMAGE = "A .npy file, FILE.h5::/dataset, or an image that fabio reads."


def _frame_range(_context: click.Context, _parameter: click.Parameter, text: str) -> slice:
    try:
        start, stop, *step = (int(number) if number else None for number in text.split(":"))
        return slice(start, stop, *step)
    except (TypeError, ValueError):
        raise click.BadParameter("expected START:STOP or START:STOP:STEP") from None


@click.command()
@click.argument("file", type=click.Path())
@click.argument("dataset", required=False, metavar="[FILE]...")
@click.argument("more", nargs=-1, metavar="[DATASET]")
@click.option(
    "-o",
    "--output",
    required=True,
    type=click.Path(dir_okay=False),
    help="The NeXus, .xye or .csv file to write.",
)
@click.option("--poni", type=click.Path(), multiple=True, help="The geometry; by default that in FILE.")
@click.option("-n", "--npt", default=1000, show_default=True, help="Radial bins.")
@click.option("--npt-azim", type=int, help="Azimuthal bins, for a 2-D result.")
@click.option("--unit", default="q_nm^-1", show_default=True, help="pyFAI's name of the radial unit.")
@click.option("--radial-range", type=(float, float), metavar="MIN MAX", help="In the radial unit.")
@click.option("--azimuth-range", type=(float, float), metavar="MIN MAX", help="In degrees.")
@click.option(
    "--method", type=click.Choice(["no", "bbox", "full"]), help="How pixels are split; by default fully."
)
@click.option(
    "--mask", metavar="IMAGE", multiple=True, help=f"Not zero where more pixels are left out. {_IMAGE}"
)
@click.option("--dark", metavar="IMAGE", multiple=True, help="The dark current.")
@click.option("--flat", metavar="IMAGE", multiple=True, help="The flat field.")
@click.option("--polarization-factor", type=float, help="From -1 (vertical) to 1 (horizontal).")
@click.option("--solid-angle/--no-solid-angle", default=True, help="Correct for it; the default.")
@click.option("--dummy", type=float, help="The value of invalid pixels; by default the detector's.")
@click.option("--delta-dummy", type=float, help="How far from --dummy such a value may be.")
@click.option(
    "--error-model", type=click.Choice(["poisson", "azimuthal", "hybrid"]), help="Write errors too."
)
@click.option("--variance", metavar="IMAGE", multiple=True, help="Each pixel's variance, for the errors.")
@click.option("--monitor", metavar="PATH", help="Divide each curve by its value in this dataset of FILE.")
@click.option("--sigma-clip", is_flag=True, help="Leave out each bin's outliers, such as Bragg peaks.")
@click.option("--thres", type=float, help="Clip at so many standard deviations; by default 5.")
@click.option("--max-iter", type=int, help="Clip at most so many times; by default 5.")
@click.option(
    "--cutoff-pick", type=float, help="Write the pixels so many deviations above the clipped curve."
)
@click.option("--noise", type=float, help="How far above it they must be at least.")
@click.option("--medfilt", is_flag=True, help="Take each bin's median.")
@click.option(
    "--percentile", type=float, multiple=True, help="Take this one; or, twice, the mean between two."
)
@click.option(
    "--combine", is_flag=True, help="Each FILE is a detector or a position; repeat --poni and images."
)
@click.option("--follow", is_flag=True, help="Integrate FILE while it is written, and resume an earlier run.")
@click.option("--timeout", default=60.0, show_default=True, help="Stop following after so many idle seconds.")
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
    more: tuple[str, ...],
    output: str,
    solid_angle: bool,
    chosen: slice,
    skip_missing: bool,
    raw: bool,
    combine: bool,
    follow: bool,
    timeout: float,
    scheduler: str | None,
    plot: str | None,
    force: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Integrate each frame of DATASET, or of the NeXus or Eiger master FILE, over the azimuth.

    Several files are one scan, unless --combine is given.

    \b
    Example:
      hyperslab integrate scan_master.h5 --poni ceria.poni -o curves.nxs --plot curves.png
    """
    from . import curves_runs
    from .curves_files import Outputs

    outputs = Outputs(output, plot, force)
    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    if outputs.format == "xye" and not given.keys() & {"error_model", "variance", "sigma_clip"}:
        given["error_model"] = "poisson"
    others = {"follow": follow, "combine": combine, "scheduler": scheduler, "skip_missing": skip_missing}
    others |= {"frames": chosen != slice(None), outputs.format: True}
    refuse_conflicts({*given, *(name for name, value in others.items() if value)})
    if plot:
        check_format(plot)
    paths = [file, *filter(None, [dataset, *more])]
    dataset = paths.pop() if len(paths) > 1 and not _is_file(paths[-1]) else None
    if follow and len(paths) > 1:
        raise ValueError("--follow takes one FILE")
    request = Request.of(paths, dataset, raw, combine, given | {"correctSolidAngle": solid_angle})
    if follow:
        report, lines = curves_runs.live(request, outputs, timeout)
    else:
        report, lines = curves_runs.finished(request, outputs, chosen, skip_missing, scheduler)
    say_result(as_json, {"output": output, "plot": plot, "unit": given["unit"]} | report, lines)


def _is_file(word: str) -> bool:
    """And not the path of a dataset."""
    return is_remote(word) or word.lower().endswith((".h5", ".hdf5", ".nxs")) or is_hdf5(word)
