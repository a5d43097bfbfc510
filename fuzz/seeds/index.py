"""Seeds for the `index` target: the parts of real indexes of its table."""

import io
import itertools
import sys
from pathlib import Path

import h5py
import hyperslab as hs
import numpy as np

SEPARATOR = b"<|>"
UNSEAL, UPDATE, FROM_END, VERIFY = 4, 8, 16, 32
COLUMNS = [("i", "i1"), ("x", "<f4"), ("s", "S2")]


def rows():
    steps = np.arange(4200) // 100
    table = np.empty(len(steps), COLUMNS)
    table["i"] = 41 - steps
    table["x"] = np.where(steps == 7, np.nan, steps / 2)
    table["s"] = [bytes([ord("a") + step // 26, ord("a") + step % 26]) for step in steps]
    return table


def parts(column, kind, rewritten):
    """Rows that are written again make further runs, and the last of them stay noted as changed."""
    image, values = io.BytesIO(), rows()
    with hs.File(image, "w") as file:
        table = file.create_table("table", values)
        table.create_index(column, kind=kind)
        for stretch in rewritten:
            table.reindex_dirty()
            table[stretch] = values[stretch]
    with h5py.File(image) as file:
        (entry,) = file["_p_hyperslab_indexes"].values()
        stored = {name: dataset[()].tobytes() for name, dataset in entry[column].items()}
        runs = [stored.get(f"run{number}", b"") for number in range(4)]
        return [entry.attrs["changed"].tobytes(), stored["summary"], *runs]


def main(folder):
    folder.mkdir(parents=True, exist_ok=True)
    histories = [[], [np.s_[100:400], np.s_[4000:4150:50], np.s_[5:9]]]
    for number, kind, history in itertools.product(range(3), ["sorted", "minmax"], histories):
        found = parts(COLUMNS[number][0], kind, history)
        for flags in (0, FROM_END, VERIFY, UNSEAL, UPDATE):
            seed = SEPARATOR.join([bytes([number | flags]), *found])
            (folder / f"{number}-{kind}-{len(history)}-{flags}").write_bytes(seed)


if __name__ == "__main__":
    main(Path(sys.argv[1]) / "index")
