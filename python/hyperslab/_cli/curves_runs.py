"""The two runs of `hyperslab integrate`: on a finished scan, and on one that is being written."""

import signal
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import TypeAlias

import numpy as np

from .. import File
from .._args.urls import shown_name
from .._core.extras import require
from .._core.progress import progress_bar
from ..frames import MultiIntegrator, Stack
from ..frames._follow import opened_when_there
from ..frames._integrate import StackIntegrator
from ..frames._keywords import pyfai
from ..frames._output_file import Record
from .curves_files import Outputs
from .curves_request import Request
from .signals import handling

# For --json, and as lines.
Report: TypeAlias = tuple[dict[str, object], list[str]]


def finished(
    request: Request, outputs: Outputs, chosen: slice, skip_missing: bool, scheduler: str | None
) -> Report:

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
            average = integrators[0]._plan.choose(request.operation, **request.keywords)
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


def live(request: Request, outputs: Outputs, timeout: float) -> Report:

    options, raw, poni = request.integrator_options(), request.raw, request.ponis[0]

    def prepare(file: File) -> StackIntegrator:
        return StackIntegrator(file[request.dataset or "/"], poni, raw=raw, **options)

    if request.operation == "sigma_clip" or options.keys() & {"npt_azim", "method", "azimuth_range"}:
        pyfai("integrator.azimuthal")  # The import takes a second, which is best spent before the scan.
    with ExitStack() as held:
        file, integrator = opened_when_there(request.files[0], request.dataset, timeout, prepare)
        held.enter_context(file)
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
