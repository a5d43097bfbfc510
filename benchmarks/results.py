"""The data file, docs/benchmarks.csv, with a line for each row that a workload has given."""

import csv
from pathlib import Path

from benchmarks.limits import CORES
from benchmarks.report import UNITS

DOCS = Path(__file__).parent.parent / "docs"
PATH = DOCS / "benchmarks.csv"
COLUMNS = [
    "workload",
    "job",
    "hyperslab",
    "against",
    "other",
    "unit",
    "ratio",
    "target",
    "result",
    "limit",
    "limit_seconds",
    "cores",
]


def load(path=PATH):
    with open(path, encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def save(records, path=PATH):
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
        writer.writeheader()
        writer.writerows(sorted(records, key=lambda record: record["workload"]))


def record(workload, row):
    return {
        "workload": workload,
        "job": row.workload,
        "hyperslab": f"{row.ours:.4g}",
        "against": row.against,
        "other": f"{row.theirs:.4g}",
        "unit": UNITS.get(row.show, ""),
        "ratio": f"{row.theirs / row.ours:.2f}" if row.ours else "",
        "target": "" if row.target is None else f"{row.target:.3g}",
        "result": {True: "met", False: "missed", None: ""}[row.met],
        "limit": row.limit.name if row.limit else "",
        "limit_seconds": f"{row.limit.seconds:.3g}" if row.limit else "",
        "cores": CORES,
    }


def update(workload, rows, *, is_complete, path=PATH):
    """Replaces the workload's lines: all if it has run completely, and else those of the jobs in `rows`."""
    new, jobs = {}, {}
    for row in rows:
        new.setdefault(row.workload, []).append(record(workload, row))
    for old in load(path):
        if old["workload"] != workload or not is_complete:
            jobs.setdefault((old["workload"], old["job"]), []).append(old)
    jobs |= {(workload, job): records for job, records in new.items()}
    save([it for records in jobs.values() for it in records], path)
