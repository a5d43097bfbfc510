"""`hyperslab integrate`."""

import os
import signal
import time
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import click
import numpy as np

from .. import File
from .._args.types import Array
from .._args.urls import is_remote, shown_name
from .._core.extras import require
from .._core.file import is_hdf5
from .._core.progress import progress_bar
from .._tools.inputs import Input
from .._tools.plot import check_format
from .output import json_option, say_result
from .signals import handling

if TYPE_CHECKING:
    from ..frames._integrate import Operation
    from .curves_files import Outputs

_IMAGES = ("mask", "dark", "flat", "variance")
# The options that only one operation has.
_OWN_OPTIONS = {"sigma_clip": ("thres", "max_iter", "cutoff_pick", "noise"), "medfilt": ("percentile",)}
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
    from .curves_files import Outputs

    outputs = Outputs(output, plot, force)
    given = {name: value for name, value in options.items() if value not in (None, ()) and value is not False}
    if outputs.format == "xye" and not given.keys() & {"error_model", "variance", "sigma_clip"}:
        given["error_model"] = "poisson"
    others = {"follow": follow, "combine": combine, "scheduler": scheduler, "skip_missing": skip_missing}
    others |= {"frames": chosen != slice(None), outputs.format: True}
    _refuse_conflicts({*given, *(name for name, value in others.items() if value)})
    if plot:
        check_format(plot)
    paths = [file, *filter(None, [dataset, *more])]
    dataset = paths.pop() if len(paths) > 1 and not _is_file(paths[-1]) else None
    if follow and len(paths) > 1:
        raise ValueError("--follow takes one FILE")
    request = _Request.of(paths, dataset, raw, combine, given | {"correctSolidAngle": solid_angle})
    if follow:
        report, lines = _follow(request, outputs, timeout)
    else:
        report, lines = _integrate(request, outputs, chosen, skip_missing, scheduler)
    say_result(as_json, {"output": output, "plot": plot, "unit": given["unit"]} | report, lines)


def _is_file(word: str) -> bool:
    """And not the path of a dataset."""
    return is_remote(word) or word.lower().endswith((".h5", ".hdf5", ".nxs")) or is_hdf5(word)


def _refuse_conflicts(given: set[str]) -> None:
    def spelt(name: str) -> str:
        return f"a .{name} file" if name in ("xye", "csv") else "--" + name.replace("_", "-")

    for one, others in {
        "follow": ("combine", "scheduler", "skip_missing", "frames", "xye", "csv"),
        "sigma_clip": ("medfilt", "combine"),
        "medfilt": ("combine",),
        "cutoff_pick": ("xye", "csv"),
        "npt_azim": ("xye",),
    }.items():
        if one in given and (clashing := sorted(given.intersection(others))):
            raise ValueError(f"{spelt(one)} does not go with {spelt(clashing[0])}")
    for operation, names in _OWN_OPTIONS.items():
        if operation not in given and (stray := sorted(given.intersection(names))):
            raise ValueError(f"{spelt(stray[0])} needs {spelt(operation)}")


@dataclass(frozen=True)
class _Request:
    files: list[str]
    dataset: str | None
    raw: bool
    combines: bool
    operation: "Operation"
    monitor: str | None
    # The keywords of the integrator and of the operation.
    options: dict[str, Any]
    keywords: dict[str, Any]
    # The geometries and images.
    paths: dict[str, tuple[str, ...]]

    @classmethod
    def of(
        cls, files: list[str], dataset: str | None, raw: bool, combines: bool, given: dict[str, Any]
    ) -> "_Request":
        paths = {name: given.pop(name) for name in ("poni", *_IMAGES) if name in given}
        for name, found in paths.items():
            if len(found) not in (1, len(files) if combines else 1):
                raise ValueError(f"--{name} must be given once, or with --combine once for each FILE")
        operation: Operation = "medfilt" if given.pop("medfilt", False) else "mean"
        operation = "sigma_clip" if given.pop("sigma_clip", False) else operation
        names = (*_OWN_OPTIONS[operation], "method") if operation != "mean" else ()
        keywords = {name: given.pop(name) for name in names if name in given}
        return cls(
            files, dataset, raw, combines, operation, given.pop("monitor", None), given, keywords, paths
        )

    @property
    def ponis(self) -> "list[str | None]":
        """For each file."""
        return list(self.paths.get("poni", [None]) * len(self.files))[: len(self.files)]

    @property
    def other_inputs(self) -> list[Input]:
        return [_image_file(path) for paths in self.paths.values() for path in paths]

    def integrator_options(self) -> dict[str, Any]:
        images = {name: list(map(_read_image, self.paths[name])) for name in _IMAGES if name in self.paths}
        return self.options | {name: found if len(found) > 1 else found[0] for name, found in images.items()}

    def settings(self) -> dict[str, Any]:
        file, *more = (shown_name(it) if is_remote(it) else os.path.abspath(it) for it in self.files)
        images = {name: list(map(shown_name, self.paths[name])) for name in _IMAGES if name in self.paths}
        settings = {"file": file, "dataset": self.dataset, "raw": self.raw, "operation": self.operation}
        rare = {"more_files": more, "combine": self.combines, "monitor": self.monitor}
        rare |= {name: found if len(found) > 1 else found[0] for name, found in images.items()}
        # click gives the options in the order in which they were typed.
        ordered = dict(sorted((self.options | self.keywords).items()))
        return settings | ordered | {name: value for name, value in rare.items() if value}


def _integrate(
    request: _Request, outputs: "Outputs", chosen: slice, skip_missing: bool, scheduler: str | None
) -> tuple[dict[str, object], list[str]]:
    from ..frames import MultiIntegrator, Stack
    from ..frames._integrate import StackIntegrator
    from ..frames._output_file import Record

    with ExitStack() as held:
        files = [held.enter_context(File(path)) for path in request.files]
        sources = [file[request.dataset or "/"] for file in files]
        wholes = [
            Stack(source, frame_ndim=2, missing="skip" if skip_missing else "raise")
            for source in (sources if request.combines else [sources])
        ]
        stacks, missing = [whole[chosen] for whole in wholes], [name for it in wholes for name in it.missing]
        if not len(stack := stacks[0]):
            raise ValueError(
                f"There are no frames to integrate; {shown_name(request.files[0])} has {len(wholes[0])}"
            )
        if any(not np.array_equal(it.frame_numbers, stack.frame_numbers) for it in stacks):
            raise ValueError(
                f"--combine needs the same frames in each FILE, and they have {list(map(len, stacks))}"
            )
        numbers = (wholes[0] if chosen == slice(None) else stack).frame_numbers
        outputs.check(outputs.paths(numbers), [*files, *request.other_inputs])
        options, raw = request.integrator_options(), request.raw
        # pyFAI's loops ignore Ctrl-C for many seconds on a large detector, and there is no draft yet.
        with handling(signal.SIGINT, signal.SIGTERM, clean_up=False):
            if request.combines:
                multi = MultiIntegrator(
                    [poni or it for poni, it in zip(request.ponis, stacks, strict=True)], **options
                )
                integrators, call = multi._integrators, partial(multi, stacks)
                multi._share_ranges(stacks)
            else:
                integrators = [one := StackIntegrator(stack, request.ponis[0], raw=raw, **options)]
                method = one if request.operation == "mean" else getattr(one, request.operation)
                call = partial(method, stack, **request.keywords)
            average = integrators[0]._choose(request.operation, **request.keywords)
            for integrator, own in zip(integrators, stacks, strict=True):
                integrator._prepare(own, raw, average.split)
        client = None
        if scheduler is not None:
            client = held.enter_context(require("distributed", "dask", "--scheduler").Client(scheduler))
        settings = request.settings() | {"missing": missing}
        settings["frames"] = [stack._numbers.start, stack._numbers.stop, stack._numbers.step]
        record, shape = (
            Record(settings, [it.geometry for it in integrators], files[0]),
            integrators[0].result_shape,
        )
        started, call = time.perf_counter(), partial(call, raw=raw, client=client, monitor=request.monitor)
        outputs.write(record, call, numbers, shape, average.has_errors)
    seconds, (first, *others) = time.perf_counter() - started, outputs.paths(numbers)
    lines = [f"Skipped {name}, which is missing" for name in missing]
    if skip_missing and outputs.format == "nexus":
        lines.append("/entry/data/frame has the numbers of the frames that were there")
    lines.append(f"Integrated {len(stack)} frames in {seconds:.2f} s: {len(stack) / seconds:.0f} frames/s")
    lines.append(f"Wrote {first}" + (f" to {others[-1]}" if others else "") + _and(outputs.plot))
    return {
        "frames": len(stack),
        "shape": numbers.shape + shape,
        "missing": missing,
        "seconds": seconds,
    }, lines


def _follow(request: _Request, outputs: "Outputs", timeout: float) -> tuple[dict[str, object], list[str]]:
    from ..frames._follow import opened_when_there
    from ..frames._integrate import StackIntegrator
    from ..frames._keywords import pyfai
    from ..frames._output_file import Record

    options, raw, poni = request.integrator_options(), request.raw, request.ponis[0]
    pyfai("integrator.azimuthal")  # The import takes a second, which is best spent before the scan.
    with ExitStack() as held:
        file = held.enter_context(opened_when_there(request.files[0], request.dataset, timeout))
        integrator = StackIntegrator(file[request.dataset or "/"], poni, raw=raw, **options)
        follow = partial(
            integrator.follow,
            file[request.dataset or "/"],
            timeout=timeout,
            operation=request.operation,
            raw=raw,
            monitor=request.monitor,
            **request.keywords,
        )
        record, started = Record(request.settings(), [integrator.geometry], file), time.perf_counter()
        counts = outputs.follow(record, lambda start: follow(start=start), [file, *request.other_inputs])
        done = earlier = next(held.enter_context(closing(counts)))
        bar = held.enter_context(progress_bar("{task.completed} frames"))
        for done in counts:
            if bar is not None:
                bar(done, done + 1)
    lines = [f"Resumed after {earlier} frames"] * bool(earlier)
    lines.append(f"Integrated {done - earlier} frames")
    lines += [f"Wrote {outputs.path}{_and(outputs.plot)}"] * bool(done)
    report = {"frames": done, "resumed": earlier, "shape": (done, *integrator.result_shape), "missing": []}
    return report | {"seconds": time.perf_counter() - started}, lines


def _and(plot: str | None) -> str:
    return "" if plot is None else f" and {plot}"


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
