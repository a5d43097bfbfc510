"""Writes the file that the tests read, with h5py and PyTables."""

from pathlib import Path

import h5py
import numpy as np
import tables

path = Path(__file__).with_name("foreign.h5")
with tables.open_file(path, "w") as file:
    rows = [(1, b"a\0b", True), (2, b"cd", False), (3, b"a", True)]
    file.create_table("/", "table", np.array(rows, [("id", "i2"), ("tag", "S3"), ("ok", "?")]), chunkshape=4)
with h5py.File(path, "r+") as file:
    grid = file.create_dataset(
        "group/grid", data=np.arange(24, dtype=">i2").reshape(4, 6) - 5, chunks=(3, 4), compression="gzip"
    )
    grid.attrs.update(units="µm", limits=[0.5, 2.5], nothing=h5py.Empty("f4"), fixed=np.bytes_("abc"))
    file["words"] = ["one", "", "três"]
    file["latin"] = [b"\xe9"]
    file["flags"] = [True, False]
    file["half"] = np.float16(1.5)
    file["soft"] = h5py.SoftLink("group/grid")
    file["type"] = np.dtype("u1")
    file["x"] = np.arange(6) / 2
    file["x"].make_scale("across")
    grid.dims[1].attach_scale(file["x"])
    grid.dims[0].label = "down"
