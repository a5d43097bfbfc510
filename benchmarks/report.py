"""Rows of the results table."""

from dataclasses import dataclass

from benchmarks.limits import Limit

HEADER = (
    "| Workload | hyperslab | Against | | Ratio | Target | Result | Limit | Reached |\n"
    "|---|--:|---|--:|--:|--:|---|---|--:|"
)


def seconds(value):
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{value * scale:.3g} {unit}"


def mebibytes(value):
    return f"{value / 2**20:.2f} MiB"


# The unit of a row's costs, by how it shows them. Any other row is a count.
UNITS = {seconds: "s", mebibytes: "B"}


@dataclass
class Row:
    """A cost of ours beside another. The ratio is theirs over ours, and should reach `target`."""

    workload: str
    ours: float
    against: str
    theirs: float
    target: float | None
    show: object = seconds
    limit: Limit | None = None

    def __post_init__(self):
        # Steps that overlap, or that the job does in part, can take less than their sum.
        if self.limit and self.limit.seconds > self.ours:
            self.limit = None

    @property
    def met(self):
        return None if self.target is None else self.theirs >= self.target * self.ours

    def __str__(self):
        ratio = f"{self.theirs / self.ours:.2f}x" if self.ours else ""
        target = "" if self.target is None else f"{self.target:.3g}x"
        result = {True: "met", False: "**missed**", None: ""}[self.met]
        cells = [
            self.workload,
            self.show(self.ours),
            self.against,
            self.show(self.theirs),
            ratio,
            target,
            result,
            f"{seconds(self.limit.seconds)}: {self.limit.name}" if self.limit else "",
            f"{self.limit.seconds / self.ours:.0%}" if self.limit else "",
        ]
        return f"| {' | '.join(cells)} |"


def against_peers(workload, costs, targets, *, per=1, show=seconds, limit=None):
    """A row for each peer in `targets`. Of entries "peer" and "peer: setting" in `costs`, the best counts.

    The first row shows `limit`, which like the costs is for all `per` items.
    """
    limit = limit and 1 / per * limit
    for peer, target in targets.items():
        best = min((name for name in costs if name.partition(":")[0] == peer), key=costs.get)
        yield Row(workload, costs["hyperslab"] / per, best, costs[best] / per, target, show, limit)
        limit = None
