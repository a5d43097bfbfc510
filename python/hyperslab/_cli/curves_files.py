"""What `hyperslab integrate` writes: of a finished scan, or of one that it follows."""

import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace

from .. import File
from .._args.types import Array, Shape
from .._native import DamagedFileError
from .._tools.inputs import Input, refuse_inputs
from .._tools.whole_file import check_output, whole_file
from ..frames import Integration, _follow, _output_file, _output_text
from ..frames._output_file import Record
from .curves_plot import draw


@dataclass(frozen=True)
class Outputs:
    path: str
    plot: str | None
    force: bool

    @property
    def format(self) -> str:
        suffix = os.path.splitext(self.path)[1].lower()
        return suffix[1:] if suffix in (".xye", ".csv") else "nexus"

    def paths(self, frames: Array) -> list[str]:
        return _output_text.xye_paths(self.path, frames) if self.format == "xye" else [self.path]

    def check(self, paths: Sequence[str], inputs: list[Input]) -> None:
        if self.plot is not None and os.path.realpath(self.plot) == os.path.realpath(self.path):
            raise ValueError(f"{self.plot} is already an output; write to another file")
        for path in [*paths, *filter(None, [self.plot])]:
            check_output(path, replace=self.force, inputs=inputs)

    def write(
        self,
        record: Record,
        integrate: Callable[..., Integration],
        frames: Array,
        shape: Shape,
        has_errors: bool,
    ) -> None:
        """Text is made from a NeXus draft, so that the curves need not fit in memory."""
        first, *others = self.paths(frames)
        with ExitStack() as held:
            draft = held.enter_context(whole_file(first, replace=self.force))
            is_nexus = self.format == "nexus"
            nexus = draft if is_nexus else os.path.join(os.path.dirname(draft), "curves.nxs")
            file = held.enter_context(File(nexus, "w", sync=is_nexus))
            result = _output_file.write(file, record, integrate, frames.shape, shape, has_errors)
            self._draw(result, record)
            if not is_nexus:
                _write_text(
                    draft, _output_text.csv(result) if self.format == "csv" else _output_text.xye(result, 0)
                )
            for place, path in enumerate(others, 1):
                with whole_file(path, replace=self.force) as other:
                    _write_text(other, _output_text.xye(result, place))

    def follow(
        self, record: Record, follow: Callable[[int], Iterator[Integration]], inputs: list[Input]
    ) -> Generator[int]:
        """`follow` takes the curves to pass over. Gives the file's count, at first and at each commit."""
        refuse_inputs(self.path, inputs)
        resumes = not self.force and self._can_resume(record)
        # The picture of an earlier run is that run's to replace.
        own = replace(self, force=True) if resumes else self
        own.check([] if resumes else [self.path], inputs)
        with ExitStack() as held:
            file = held.enter_context(self._open()) if resumes else None
            done = 0 if file is None else len(file["entry/data/I"])
            results = follow(max(done - 1, 0))
            if file is not None and done:
                results = _follow.after(results, file["entry/data/I"][-1], self.path)
            yield done
            for result in results:
                if file is None:
                    drafting = whole_file(self.path, replace=self.force, inputs=inputs)
                    with drafting as draft, File(draft, "w", libver="latest") as new:
                        _output_file.start(new, record, result)
                    file = held.enter_context(self._open())
                _output_file.append(file, result)
                done += len(result.intensity)
                yield done
            if file is not None and done:
                own._draw(_output_file.read(file, record.settings["unit"]), record)

    def _can_resume(self, record: Record) -> bool:
        with suppress(FileNotFoundError, DamagedFileError), File(self.path, swmr=True) as file:
            if changed := _output_file.differences(file, record):
                raise ValueError(
                    f"{self.path} cannot be resumed, because its run had another {' and '.join(changed)}; "
                    "--force would start again"
                )
            return changed is not None
        return False

    def _open(self) -> File:
        """In SWMR mode, so that viewers on libhdf5 can follow too."""
        file = File(self.path, "r+", libver="latest")
        file.swmr_mode = True
        return file

    def _draw(self, result: Integration, record: Record) -> None:
        if self.plot is not None:
            with whole_file(self.plot, replace=self.force) as picture:
                draw(result, os.path.basename(record.settings["file"]), picture)


def _write_text(path: str, pieces: Iterable[str]) -> None:
    with open(path, "w", encoding="utf-8", newline="") as file:
        file.writelines(pieces)
