"""Finds the best setting in few trials: a chunk shape, then a codec, then each again given the other."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from .._args.types import Array, Shape
from .._core.progress import Progress, counter
from .codecs import Codec, Shuffle
from .sample import Sample
from .trial import Costs, Setting, Workload, clock

GOALS = ("read", "write", "size")

# A family's first level is quick. The others are tried only if that does well.
_LEVELS: dict[str, tuple[int | None, ...]] = {
    "gzip": (1, 4, 9),
    "lz4": (None,),
    "zstd": (1, 3, 9),
    "blosc2:lz4": (5,),
    "blosc2:zstd": (1, 3, 5),
    "bitshuffle:lz4": (None,),
    "bitshuffle:zstd": (1, 3, 9),
}
# How many of the best go on: codecs to their higher levels, then to other shapes, then to a larger sample.
_FAMILIES, _CODECS, _SHAPES, _FINALISTS = 3, 2, 4, 4
_FINAL_SAMPLE_FACTOR = 3
# A setting that costs so many times as much as the best gets no further trial.
_HOPELESS = {"read": 1.15, "write": 1.15, "size": 1.5}
# Costs this close count as equal, and another cost decides.
_TIE = 1.02
# How much slower than they could be the named reads may become, for the sake of size or of writing.
_READ_ALLOWANCE = 3


def codecs(itemsize: int, portable: bool) -> list[Codec]:
    """Every codec that is tried."""
    found = [Codec()]
    for family in ("gzip",) if portable else _LEVELS:
        shuffles: list[Shuffle] = [False]
        if itemsize > 1 and not family.startswith("bitshuffle"):
            shuffles.append(True)
        if family.startswith("blosc2"):
            shuffles.append("bit")
        found += [Codec(family, level, shuffle) for shuffle in shuffles for level in _LEVELS[family]]
    return found


def _quick(choices: Sequence[Codec]) -> list[Codec]:
    """The first level of each codec with each shuffle."""
    firsts: dict[object, Codec] = {}
    for codec in choices:
        firsts.setdefault((codec.compression, codec.shuffle), codec)
    return list(firsts.values())


@dataclass
class Search:
    sample: Sample
    sample_bytes: int
    workload: Workload
    goal: str
    deadline: float
    progress: Progress | None
    results: dict[Setting, Costs] = field(default_factory=dict)
    _stacks: dict[Shape, Array] = field(default_factory=dict)

    def run(
        self,
        shapes: Sequence[Shape],
        choices: Sequence[Codec],
        others: Sequence[Codec],
        keep_reads_quick: bool,
        cube: Shape | None,
    ) -> tuple[Setting, Setting | None]:
        """The best setting with one of the `choices`, and for comparison a good one with one of the `others`.

        `cube` is a further, small shape, on which gzip gets a trial at its highest level.
        """
        if cube is not None and cube not in shapes:
            shapes = [*shapes, cube]
        quick = _quick([*choices, *others])
        probe = max(
            (c for c in quick if c.family in ("gzip", "zstd")), key=lambda c: (c.family, c.shuffle is True)
        )
        probes = [Setting(chunks, probe) for chunks in shapes]
        further = _FAMILIES * max(map(len, _LEVELS.values())) + _CODECS * _SHAPES + _FINALISTS
        planned = len(probes) + len(quick) + further * (1 + bool(others)) + (cube is not None)
        self._count = counter(self.progress, planned)
        self.results.update((setting, self._trial(setting)) for setting in probes)
        if keep_reads_quick:
            reads = {setting: sum(self.results[setting].read_seconds) for setting in probes}
            probes = [
                setting for setting in probes if reads[setting] <= _READ_ALLOWANCE * min(reads.values())
            ]
        shapes = [setting.chunks for setting in self._ranked(probes)]

        # Whatever the time, one choice is tried.
        first = Setting(shapes[0], choices[0])
        self.results[first] = self.measure(first)
        ranked = [codec for _, codec in self._try(Setting(shapes[0], codec) for codec in quick)]
        finalists = self._finalists(shapes, choices, ranked, cube)[:_FINALISTS]
        rivals = self._finalists(shapes, others, ranked, None)[:1]
        self._stacks.clear()
        self.sample_bytes *= _FINAL_SAMPLE_FACTOR
        best, rival = self._decide(finalists), self._decide(rivals) if rivals else None
        self._count(planned)
        return best, rival

    def _finalists(
        self, shapes: Sequence[Shape], choices: Sequence[Codec], ranked: Sequence[Codec], cube: Shape | None
    ) -> list[Setting]:
        """The settings with these `choices`, best first. `ranked` has the codecs that had a quick trial."""
        ranked = [codec for codec in ranked if codec in choices]
        hopeful = self._hopeful(Setting(shapes[0], codec) for codec in ranked[:_FAMILIES])
        families = [(codec.compression, codec.shuffle) for _, codec in hopeful]
        levels = [codec for codec in choices if (codec.compression, codec.shuffle) in families]
        leaders = self._try(Setting(shapes[0], codec) for codec in levels)[:_CODECS]
        self._try(Setting(chunks, codec) for _, codec in leaders for chunks in shapes[:_SHAPES])
        if cube is not None and cube in shapes:
            # gzip looks back only 32 KiB, so its quick trial on a large shape does not show what it can do.
            gzips = [c._replace(compression_opts=_LEVELS["gzip"][-1]) for c in ranked if c.family == "gzip"]
            self._try(Setting(cube, codec) for codec in gzips[:1])
        return self._hopeful(s for s in self.results if s.chunks in shapes and s.codec in choices)

    def _hopeful(self, settings: Iterable[Setting]) -> list[Setting]:
        ranked = self._ranked(settings)
        return [it for it in ranked if self._cost(it) <= _HOPELESS[self.goal] * self._cost(ranked[0])]

    def _trial(self, setting: Setting) -> Costs:
        costs = self.measure(setting)
        self._count(1)
        return costs

    def measure(self, setting: Setting) -> Costs:
        if setting.chunks not in self._stacks:
            self._stacks[setting.chunks] = self.sample.stack(setting.chunks, self.sample_bytes)
        return self.workload.costs(self._stacks[setting.chunks], setting)

    def _cost(self, setting: Setting) -> float:
        return self.results[setting].of(self.goal)

    def _ranked(self, settings: Iterable[Setting]) -> list[Setting]:
        return sorted(settings, key=self._cost)

    def _try(self, settings: Iterable[Setting]) -> list[Setting]:
        """Measures those that there is time for, and ranks them."""
        wanted = list(settings)
        for setting in wanted:
            if setting in self.results:
                self._count(1)
            elif clock() < self.deadline:
                self.results[setting] = self._trial(setting)
        return self._ranked(setting for setting in wanted if setting in self.results)

    def _decide(self, finalists: list[Setting]) -> Setting:
        """The best of many small trials was partly lucky, so the leaders are measured again on more."""
        again = {s: self._trial(s) for s in finalists if clock() < self.deadline}
        self.results.update(again)
        finalists = self._ranked(again if len(again) > 1 else finalists)
        tied = [setting for setting in finalists if self._cost(setting) <= _TIE * self._cost(finalists[0])]
        if self.goal == "size":
            return min(tied, key=lambda setting: sum(self.results[setting].read_seconds))
        return min(tied, key=lambda setting: self.results[setting].size)
