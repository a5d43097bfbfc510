"""Writes the tables of docs/benchmarks.md, and the chart, from the data file: `python -m benchmarks.page`."""

import re

from benchmarks import chart, results
from benchmarks.report import UNITS

PATH = results.DOCS / "benchmarks.md"
# What the page calls a job and its peer, and how the job and the peer begin in the data file.
HEADLINES = [
    ("Browse a tree, each leaf", "h5py", "3x10x100: browse all, a leaf", "h5py"),
    ("Read an Eiger 4M frame", "h5py", "Eiger 4M, `ds[i]`, a frame", "h5py"),
    ("Write an Eiger 4M frame", "h5py", "Eiger 4M, `ds[i] = frame`", "h5py"),
    ("Read 256 MiB with gzip", "h5py", "Read 256 MiB, gzip", "h5py"),
    ("Write 64 MiB with gzip", "h5py", "Write 64 MiB, gzip", "h5py"),
    ("Integrate a frame", "pyFAI", "Eiger 4M, 1,000 bins, a frame", "direct chunks"),
    ("Scan 20 million rows", "PyTables", "Scan 20,000,000 rows, Blosc2 LZ4", "PyTables"),
    ("Index 10 million rows", "PyTables", "Index 10,000,000 rows", "PyTables"),
    ("Commit a version", "versioned-hdf5", "many changes, 50 commits: commit", "versioned-hdf5"),
    ("Recompress 512 MiB", "h5repack", "Repack 512 MiB, to gzip", "h5repack"),
]
# These rows compare hyperslab with itself, so a ratio below 1 is no loss to anybody.
_OURSELVES = re.compile(
    r"itself|the goal|\d+ commits|commit \d|by name|best of|a scan|a plain file|an unsorted copy"
    r"|our array|chunks by hand"
)
_SHOW = {unit: show for show, unit in UNITS.items()}


def _table(header, rows):
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [header, ["---"] * len(header), *rows])


def _costs(record):
    return [_SHOW.get(record["unit"], "{:g}".format)(float(record[side])) for side in ("hyperslab", "other")]


def _span(numbers):
    return " to ".join(dict.fromkeys(f"{bound(map(float, numbers)):.3g}" for bound in (min, max)))


def headlines(records):
    """For each, its two names and the first record that fits."""
    for title, peer, job, against in HEADLINES:
        fitting = (it for it in records if it["job"].startswith(job) and it["against"].startswith(against))
        yield title, peer, next(fitting)


def tables(records):
    best = [
        [title, _costs(it)[0], f"{_costs(it)[1]}, {peer}", f"{float(it['ratio']):.1f}"]
        for title, peer, it in headlines(records)
    ]
    losses = [
        [it["job"], it["against"], it["ratio"]]
        for it in records
        if it["ratio"] and float(it["ratio"]) < 1 and not _OURSELVES.match(it["against"])
    ]
    missed = {}
    for it in records:
        if it["result"] == "missed":
            missed.setdefault(it["workload"], []).append(it)
    misses = [
        [
            f"`{workload}`",
            f"{len(group)} of {sum(it['workload'] == workload and bool(it['target']) for it in records)}",
            _span([it["ratio"] or 0 for it in group]),
            _span([it["target"] for it in group]),
        ]
        for workload, group in missed.items()
    ]
    return {
        "headlines": _table(["Job", "hyperslab", "Peer", "Ratio"], best),
        "losses": _table(["Job", "Against", "Ratio"], losses),
        "misses": _table(["Workload", "Missed", "Their ratios", "Their targets"], misses),
    }


def filled(text, records):
    """The page with each table between the comments that name it."""
    made = tables(records)
    return re.sub(
        r"<!-- (\w+) -->\n.*?<!-- end -->",
        lambda found: f"<!-- {found[1]} -->\n\n{made[found[1]]}\n<!-- end -->",
        text,
        flags=re.DOTALL,
    )


def write():
    records = results.load()
    PATH.write_text(filled(PATH.read_text("utf-8"), records), "utf-8")
    bars = [(title, peer, float(it["ratio"])) for title, peer, it in headlines(records)]
    chart.draw(bars, results.DOCS / "speed.png")


if __name__ == "__main__":
    write()
