"""What the kernels leave out of each frame of one dataset."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from .._args.types import Array, DType
from ._nexus import FrameMask

KernelScreen: TypeAlias = tuple[tuple[bytes, ...], "Array | None"]


@dataclass(frozen=True, eq=False)
class Turn:
    """The ranges of invalid values, a flat mask, and the masks that differ from frame to frame."""

    invalid: tuple[bytes, ...] = ()
    mask: "Array | None" = None
    frame_masks: tuple[FrameMask, ...] = ()

    def __reduce__(self) -> tuple[object, ...]:
        # It goes to a cluster with every part.
        packed = None if self.mask is None else (np.packbits(self.mask), self.mask.size)
        return _unpack, (self.invalid, packed, self.frame_masks)


def _unpack(
    invalid: tuple[bytes, ...], packed: "tuple[Array, int] | None", frame_masks: tuple[FrameMask, ...]
) -> Turn:
    return Turn(invalid, packed and np.unpackbits(packed[0], count=packed[1]).view(bool), frame_masks)


@dataclass(frozen=True, eq=False)
class Screen:
    """Runs of `stride` frames take the turns, as threshold channels do. Most screens have only one."""

    turns: tuple[Turn, ...] = (Turn(),)
    stride: int = 1

    @property
    def is_open(self) -> bool:
        """Whether every pixel counts."""
        return not any(turn.invalid or turn.mask is not None or turn.frame_masks for turn in self.turns)

    @property
    def varies(self) -> bool:
        """Whether masks must be read along with the frames."""
        return any(turn.frame_masks for turn in self.turns)

    def leaves_out_greatest(self, dtype: DType) -> bool:
        """Whether the greatest value of the frames' type, an integer, counts in no frame."""
        greatest = np.array(np.iinfo(dtype).max, dtype).tobytes()
        return all(turn.invalid and turn.invalid[-1].endswith(greatest) for turn in self.turns)

    def for_frames(self, numbers: range) -> list[KernelScreen]:
        """Screens that these frames take in turn."""
        varies = self.varies
        numbers = numbers if varies or self.stride > 1 else numbers[: len(self.turns)]
        turns = [self.turns[number // self.stride % len(self.turns)] for number in numbers]
        images = {mask: mask.read(numbers) for turn in set(turns) for mask in turn.frame_masks}
        screens: list[KernelScreen] = []
        for place, turn in enumerate(turns):
            mask = turn.mask
            for image in (images[source][place].ravel() for source in turn.frame_masks):
                mask = image if mask is None else mask | image
            screens.append((turn.invalid, None if mask is None else mask.view(np.uint8)))
        return screens
