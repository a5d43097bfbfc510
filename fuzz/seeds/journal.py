"""Seeds for the `journal` target: a small file after each write of a commit."""

import io
import itertools
import sys
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np


class Recording(io.BytesIO):
    def __init__(self, image):
        super().__init__(image)
        self.states = [image]

    def write(self, data):
        count = super().write(data)
        self.states.append(self.getvalue())
        return count


def states(library, user_block):
    image = io.BytesIO()
    with library.File(image, "w", userblock_size=user_block) as file:
        file["x"] = np.arange(8, dtype="u1")
    recording = Recording(image.getvalue())
    with hs.File(recording, "r+") as file:
        file["x"][2:4] = 9
        file.attrs["a"] = 1
    done = recording.getvalue()
    return [*recording.states, done, done + bytes(37), done + b"foreign"]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for library, user_block in itertools.product([hs, h5py], [0, 512]):
        for step, state in enumerate(states(library, user_block)):
            (folder / f"{library.__name__}-{user_block}-{step}").write_bytes(state)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "journal")
