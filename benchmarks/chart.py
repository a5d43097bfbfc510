"""Draws the README's chart from the figures in docs/benchmarks.md: `python -m benchmarks.chart`."""

from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).parent.parent / "docs"
# What the chart calls a job and its peer, and how its workload and its peer begin in the tables.
HEADLINES = [
    ("Browse a tree", "h5py", "3x10x100: browse all, a leaf", "h5py"),
    ("Read an Eiger 4M stack", "h5py", "Eiger 4M, `ds[i]`, a frame", "h5py"),
    ("Write an Eiger 4M stack", "h5py", "Eiger 4M, `ds[i] = frame`", "h5py"),
    ("Read with gzip", "h5py", "Read 256 MiB, gzip", "h5py"),
    ("Write with gzip", "h5py", "Write 64 MiB, gzip", "h5py"),
    ("Integrate frames", "pyFAI", "Eiger 4M, 1,000 bins, a frame", "direct chunks"),
    ("Scan a table", "PyTables", "Scan 20,000,000 rows, Blosc2 LZ4", "PyTables"),
    ("Build an index", "PyTables", "Index 10,000,000 rows", "PyTables"),
    ("Commit a version", "versioned-hdf5", "many changes", "versioned-hdf5"),
    ("Recompress to gzip", "h5repack", "Repack 512 MiB, to gzip", "h5repack"),
]


def ratio(rows, workload, peer):
    """That of the first row that fits."""
    row = next(row for row in rows if row[0].startswith(workload) and row[2].startswith(peer))
    return float(row[4].removesuffix("x"))


def main():
    lines = (DOCS / "benchmarks.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in lines if line.startswith("| ")]
    ratios = [ratio(rows, workload, peer) for _, _, workload, peer in HEADLINES]
    figure = Figure(figsize=(7.5, 3.6), layout="constrained")
    axes = figure.subplots()
    bars = axes.barh([job for job, *_ in HEADLINES], ratios, color="#2b6cb0")
    labels = [f"{value:.1f}x {peer}" for value, (_, peer, *_) in zip(ratios, HEADLINES, strict=True)]
    axes.bar_label(bars, labels, padding=4)
    axes.set(xlabel="Times as fast as the peer, on 2 cores", xlim=(0, 1.35 * max(ratios)))
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.png", dpi=110)


if __name__ == "__main__":
    main()
