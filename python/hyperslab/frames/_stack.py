"""Sources of frames."""

import copy
import itertools
import math
import operator
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, Literal, Self, SupportsIndex

import numpy as np

from .. import Dataset, File, Group, _native
from .._aliases import DType, Shape
from . import _nexus
from ._part import Part


class Stack:
    """Frames of one shape and number type, of which nothing is read yet.

    `source` is a dataset or an array, a list of those or of stacks to join, or a NeXus or Eiger master
    file: its path, the open file, or its data group. The last `frame_ndim` axes are a frame: two, unless that
    leaves none to count frames. Frames are numbered in C order, and `stack[100:200:2]` is a stack of some.

    `missing="skip"` goes on without the frames of a master file's absent data files and of a virtual
    dataset's absent sources, and lists those in `missing`.
    """

    def __init__(
        self, source: Any, *, frame_ndim: int | None = None, missing: Literal["raise", "skip"] = "raise"
    ) -> None:
        if missing not in ("raise", "skip"):
            raise ValueError(f'missing must be "raise" or "skip", not {missing!r}')
        self._opened = File(source) if isinstance(source, str | bytes | os.PathLike) else None
        self._missing: tuple[str, ...] = ()
        try:
            self._bind(source if self._opened is None else self._opened, frame_ndim, missing == "skip")
        except BaseException:
            self.close()
            raise

    def _bind(self, source: Any, frame_ndim: int | None, skip_missing: bool) -> None:
        self._origin = source
        if isinstance(source, Group):
            source, self._missing = _nexus.find_frames(source, skip_missing)
        arrays = list(source) if isinstance(source, list | tuple) else [source]
        if not arrays:
            raise ValueError("A stack needs at least one dataset")
        for array in arrays:
            _check_numbers(array)
            if isinstance(array, Stack):
                if frame_ndim not in (None, len(array.frame_shape)):
                    raise ValueError(f"{array} does not have frames of {frame_ndim} axes")
                frame_ndim = len(array.frame_shape)
        first = arrays[0]
        rank = len(first.shape)
        frame_ndim = min(2, rank - 1) if frame_ndim is None else operator.index(frame_ndim)
        if not 0 <= frame_ndim <= rank:
            raise ValueError(f"Data of shape {first.shape} have no frames of {frame_ndim} axes")
        self._frame_shape: Shape = tuple(first.shape[rank - frame_ndim :])
        if 0 in self._frame_shape:
            raise ValueError(f"Frames of shape {self._frame_shape} have no pixels")
        self._dtype: DType = np.dtype(first.dtype).newbyteorder("=")
        for array in arrays:
            fits = len(array.shape) == rank and tuple(array.shape[rank - frame_ndim :]) == self._frame_shape
            if not fits or np.dtype(array.dtype).newbyteorder("=") != self._dtype:
                raise ValueError(
                    f"Data of shape {array.shape} and type {array.dtype} cannot follow "
                    f"data of shape {first.shape} and type {first.dtype} in one stack"
                )
        scans = [tuple(array.shape[: rank - frame_ndim]) for array in arrays]
        self._parts: list[Part] = []
        for array, scan in zip(arrays, scans, strict=True):
            if isinstance(array, Stack):
                self._parts += array._chosen()
                continue
            is_in_doubt = skip_missing and isinstance(array, Dataset) and array.is_virtual
            runs = self._present(array, scan) if is_in_doubt else [range(math.prod(scan))]
            self._parts += (Part(array, scan, self._frame_shape, run, range(0)) for run in runs)
        self._numbers = range(sum(map(len, self._parts)))
        is_whole = len(scans) == 1 and len(self._numbers) == math.prod(scans[0])
        self._scan_shape: Shape = scans[0] if is_whole else (len(self._numbers),)

    def _present(self, virtual: Dataset, scan: Shape) -> list[range]:
        """The runs of frames that have all their sources. The absent ones are noted."""
        names, gaps = _native.missing_frames(virtual._node, len(scan))
        self._missing = tuple(dict.fromkeys([*self._missing, *map(os.fsdecode, names)]))
        edges = [0, *itertools.chain.from_iterable(gaps), math.prod(scan)]
        runs = list(filter(None, map(range, edges[::2], edges[1::2])))
        if gaps and not runs:
            raise FileNotFoundError(
                f"{virtual.file.filename}:{virtual.name}: every frame needs a source that is missing: "
                + ", ".join(self._missing)
            )
        return runs or [range(0)]

    @property
    def scan_shape(self) -> Shape:
        """The axes that count frames, with which every result for each frame starts."""
        return self._scan_shape

    @property
    def frame_shape(self) -> Shape:
        """The shape of one frame."""
        return self._frame_shape

    @property
    def shape(self) -> Shape:
        """The scan's axes, and then a frame's."""
        return self._scan_shape + self._frame_shape

    @property
    def dtype(self) -> DType:
        """The type of the pixels, in this machine's byte order."""
        return self._dtype

    @property
    def missing(self) -> tuple[str, ...]:
        """The data files and virtual sources that were skipped."""
        return self._missing

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, key: SupportsIndex | slice) -> Any:
        """One frame as an array, or a range of frames as a stack."""
        if not isinstance(key, slice):
            if not -len(self) <= operator.index(key) < len(self):
                raise IndexError(f"There is no frame {key} among {len(self)}")
            place = self._numbers[key]
            for part in self._parts:
                if place < len(part):
                    break
                place -= len(part)
            frame = part.frame(place, self._dtype)
            return frame if frame.ndim else frame[()]
        if key.step is not None and key.step < 1:
            raise ValueError(f"A range of frames needs a positive step, not {key.step}")
        chosen = copy.copy(self)
        chosen._numbers = self._numbers[key]
        chosen._scan_shape = (len(chosen._numbers),)
        return chosen

    def _chosen(self) -> Iterator[Part]:
        """The chosen frames of each dataset."""
        offset, rest = 0, self._numbers
        for part in self._parts:
            count = len(range(rest.start, min(rest.stop, offset + len(part)), rest.step))
            if count:
                local = part.numbers[rest.start - offset :: rest.step][:count]
                yield replace(part, numbers=local, names=rest[:count])
            offset, rest = offset + len(part), rest[count:]

    def close(self) -> None:
        """Closes the file, if the stack opened it."""
        if self._opened is not None:
            self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Stack of {len(self)} frames of shape {self._frame_shape}, type {self._dtype}>"


def _check_numbers(array: Any) -> None:
    if not (hasattr(array, "shape") and hasattr(array, "dtype") and hasattr(array, "__getitem__")):
        raise TypeError(f"Expected a dataset, an array or a master file, not {type(array).__name__}")
    if isinstance(array, np.ndarray) and hasattr(array, "mask"):
        raise TypeError(
            "A masked array's mask would be ignored; fill it with a value that marks invalid pixels"
        )
    if np.dtype(array.dtype).kind not in "biuf":
        raise TypeError(f"Frames must hold integers or floats, not {array.dtype}")
    if not array.shape:
        raise ValueError("A scalar or empty dataset has no frames")


def as_stack(source: Any, frame_ndim: int | None = None) -> AbstractContextManager[Stack]:
    """A stack for the length of a `with` block. The caller's own stack stays open."""
    return nullcontext(source) if isinstance(source, Stack) else Stack(source, frame_ndim=frame_ndim)
