"""Everything that a library shows of a file, as plain data, so that libraries and moments can be compared.

A snapshot maps (path, aspect) to a value. An object with several names is described once, under the first.
"""

import math
from collections import deque
from dataclasses import dataclass
from operator import attrgetter

import h5py
import hyperslab as hs

from support.values import detach, difference

_SAMPLE_ABOVE_BYTES = 1 << 25
_SAMPLE_ELEMENTS = 1 << 12
_CONTENT = ["shape", "dtype", "maxshape"]
_PROPERTIES = [
    *("ndim", "size", "nbytes", "chunks", "external", "is_virtual", "is_scale"),
    *("shuffle", "fletcher32", "scaleoffset"),
]


@dataclass
class Failure:
    """Stands in a snapshot for what the library could not read."""

    error: str


def snapshot(file, *, storage=True):
    """With `storage=False`, leaves out how values are stored, which two writers may choose differently."""
    return _Observer(file, storage).facts


def snapshot_of(library, source, *, storage=True, **options):
    with library.File(source, "r", **options) as file:
        return snapshot(file, storage=storage)


def differences(actual, expected):
    """Lists what `actual` has wrong or in excess. Whatever failed in `expected` is no standard."""
    found = []
    failed = list(failures(expected))
    for key, fact in expected.items():
        if isinstance(fact, Failure):
            continue
        if key not in actual:
            found.append(f"{key} is missing")
        elif wrong := difference(actual[key], fact):
            found.append(f"{key}{wrong}")
    excess = (key for key in actual if key not in expected)
    return found + [f"{key} is in excess" for key in excess if not any(_hides(it, key) for it in failed)]


def _hides(failed, key):
    """Whether a library that failed at one fact could not come to the other."""
    (path, aspect), (other_path, other_aspect) = failed, key
    if aspect == "attrs":
        return other_path == path and other_aspect.startswith("attribute ")
    return aspect in ("kind", "link", "keys") and f"{other_path}/".startswith(f"{path.rstrip('/')}/")


def failures(facts):
    return {key: fact.error for key, fact in facts.items() if isinstance(fact, Failure)}


def assert_same_snapshot(actual, expected, *, where_readable=False):
    """Nothing is compared where `expected` has a failure, so it may have one only with `where_readable`."""
    __tracebackhide__ = True
    assert where_readable or failures(expected) == {}
    found = differences(actual, expected)
    assert not found, f"{len(found)} differences:\n" + "\n".join(found[:12])


def assert_readers_agree(source, **options):
    """h5py reads all of the file, and hyperslab sees the same."""
    __tracebackhide__ = True
    assert_same_snapshot(snapshot_of(hs, source, **options), snapshot_of(h5py, source))


def _samples(shape):
    """Boxes at the start, the middle and the end of a dataset too large to read whole."""
    side = max(1, int(_SAMPLE_ELEMENTS ** (1 / len(shape))))
    corners = {tuple(max(0, length - side) * halves // 2 for length in shape) for halves in (0, 1, 2)}
    return [tuple(slice(start, start + side) for start in corner) for corner in sorted(corners)]


def _read(dataset):
    if dataset.shape and math.prod(dataset.shape) * dataset.dtype.itemsize > _SAMPLE_ABOVE_BYTES:
        return [dataset[box] for box in _samples(dataset.shape)]
    return dataset[()]


def _compression(dataset):
    """h5py calls all but these "unknown"."""
    if dataset.compression in ("gzip", "lzf", "szip"):
        return dataset.compression, dataset.compression_opts
    return tuple(number for number in dataset.filter_ids if number not in (2, 3, 6))


def _fill_value(dataset):
    if dataset.dtype.hasobject and not h5py.check_string_dtype(dataset.dtype):
        return "not asked for: it corrupts h5py's memory"
    return dataset.fillvalue


def _describe_link(group, name):
    link = group.get(name, getlink=True)
    return (type(link).__name__, getattr(link, "filename", None), getattr(link, "path", None))


def _kind(node):
    kinds = (cls.__name__ for cls in type(node).__mro__)
    return next(kind for kind in kinds if kind in ("Group", "Dataset", "Datatype"))


class _Observer:
    def __init__(self, file, storage):
        self.file = file
        self.storage = storage
        self.facts = {}
        self.first_names = {file["/"]: "/"}
        self.find_objects()
        for node, path in self.first_names.items():
            self.describe(node, path)

    def note(self, path, aspect, read, *arguments):
        """Records a fact and gives its value, or None after a failure."""
        try:
            value = read(*arguments)
        except Exception as error:
            self.facts[path, aspect] = Failure(f"{type(error).__name__}: {error}")
            return None
        swapped = isinstance(self.file, h5py.File)
        self.facts[path, aspect] = detach(value, resolve=self.resolve, swapped_sequences=swapped)
        return value

    def find_objects(self):
        groups = deque(self.first_names.items())
        while groups:
            group, path = groups.popleft()
            for name in self.note(path, "keys", list, group) or []:
                child_path = f"{path.rstrip('/')}/{name}"
                link = self.note(child_path, "link", _describe_link, group, name)
                if link is None or link[0] != "HardLink":
                    continue
                if self.note(child_path, "kind", self.enter, group, name, child_path) == "Group":
                    groups.append((group[name], child_path))

    def enter(self, group, name, path):
        child = group[name]
        first_name = self.first_names.setdefault(child, path)
        return _kind(child) if first_name == path else f"the same as {first_name}"

    def resolve(self, reference):
        if not reference:
            return None
        try:
            target = self.file[reference]
            region = detach(target[reference]) if type(reference).__name__ == "RegionReference" else None
        except (KeyError, ValueError, OSError, TypeError, RuntimeError):
            return "dangling"
        return (self.first_names.get(target, "unlinked"), region)

    def describe(self, node, path):
        for name in self.note(path, "attrs", lambda: list(node.attrs)) or []:
            self.note(path, f"attribute {name!r}", node.attrs.__getitem__, name)
        if _kind(node) == "Datatype":
            self.note(path, "dtype", attrgetter("dtype"), node)
        if _kind(node) == "Dataset":
            for name in _CONTENT + (_PROPERTIES if self.storage else []):
                self.note(path, name, attrgetter(name), node)
            if self.storage:
                self.note(path, "compression", _compression, node)
                self.note(path, "fillvalue", _fill_value, node)
            self.note(path, "values", _read, node)
            self.note(path, "dims", self.dimensions, node)

    def dimensions(self, dataset):
        return [
            (axis.label, [(name, self.first_names.get(scale)) for name, scale in axis.items()])
            for axis in dataset.dims
        ]
