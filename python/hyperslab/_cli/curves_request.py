"""What `hyperslab integrate` is asked to do."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import File
from .._args.types import Array
from .._args.urls import is_remote, shown_name
from .._core.extras import require
from .._tools.inputs import Input

if TYPE_CHECKING:
    from ..frames._plan import Operation

_IMAGES = ("mask", "dark", "flat", "variance")
# The options that only one operation has.
_OWN_OPTIONS = {"sigma_clip": ("thres", "max_iter", "cutoff_pick", "noise"), "medfilt": ("percentile",)}


def refuse_conflicts(given: set[str]) -> None:
    def spelt(name: str) -> str:
        return f"a .{name} file" if name in ("xye", "csv") else "--" + name.replace("_", "-")

    for one, others in {
        "follow": ("combine", "scheduler", "skip_missing", "frames", "xye", "csv"),
        "sigma_clip": ("medfilt", "combine"),
        "medfilt": ("combine",),
        "cutoff_pick": ("xye", "csv"),
        "npt_azim": ("xye",),
    }.items():
        if one in given and (clashing := sorted(given.intersection(others))):
            raise ValueError(f"{spelt(one)} does not go with {spelt(clashing[0])}")
    for operation, names in _OWN_OPTIONS.items():
        if operation not in given and (stray := sorted(given.intersection(names))):
            raise ValueError(f"{spelt(stray[0])} needs {spelt(operation)}")


@dataclass(frozen=True)
class Request:
    files: list[str]
    dataset: str | None
    raw: bool
    combines: bool
    operation: "Operation"
    monitor: str | None
    # The keywords of the integrator and of the operation.
    options: dict[str, Any]
    keywords: dict[str, Any]
    # The geometries and images.
    paths: dict[str, tuple[str, ...]]

    @classmethod
    def of(
        cls, files: list[str], dataset: str | None, raw: bool, combines: bool, given: dict[str, Any]
    ) -> "Request":
        paths = {name: given.pop(name) for name in ("poni", *_IMAGES) if name in given}
        for name, found in paths.items():
            if len(found) not in (1, len(files) if combines else 1):
                raise ValueError(f"--{name} must be given once, or with --combine once for each FILE")
        operation: Operation = "medfilt" if given.pop("medfilt", False) else "mean"
        operation = "sigma_clip" if given.pop("sigma_clip", False) else operation
        names = (*_OWN_OPTIONS[operation], "method") if operation != "mean" else ()
        keywords = {name: given.pop(name) for name in names if name in given}
        return cls(
            files, dataset, raw, combines, operation, given.pop("monitor", None), given, keywords, paths
        )

    @property
    def ponis(self) -> "list[str | None]":
        """For each file."""
        return list(self.paths.get("poni", [None]) * len(self.files))[: len(self.files)]

    @property
    def other_inputs(self) -> list[Input]:
        return [_image_file(path) for paths in self.paths.values() for path in paths]

    def integrator_options(self) -> dict[str, Any]:
        images = {name: list(map(_read_image, self.paths[name])) for name in _IMAGES if name in self.paths}
        return self.options | {name: found if len(found) > 1 else found[0] for name, found in images.items()}

    def settings(self) -> dict[str, Any]:
        file, *more = (shown_name(it) if is_remote(it) else os.path.abspath(it) for it in self.files)
        images = {name: list(map(shown_name, self.paths[name])) for name in _IMAGES if name in self.paths}
        settings = {"file": file, "dataset": self.dataset, "raw": self.raw, "operation": self.operation}
        rare = {"more_files": more, "combine": self.combines, "monitor": self.monitor}
        rare |= {name: found if len(found) > 1 else found[0] for name, found in images.items()}
        # click gives the options in the order in which they were typed.
        ordered = dict(sorted((self.options | self.keywords).items()))
        return settings | ordered | {name: value for name, value in rare.items() if value}


def _image_file(path: str) -> str:
    return path.rpartition("::")[0] or path


def _read_image(path: str) -> Array:
    if "::" in path:
        name, _, inside = path.rpartition("::")
        with File(name) as file:
            return np.asarray(file[inside][()])
    if is_remote(path):
        raise ValueError(f"{shown_name(path)}: an image must be local, or a dataset named as URL::/dataset")
    if path.endswith(".npy"):
        return np.asarray(np.load(path, allow_pickle=False))
    with require("fabio", "integrate", "Reading this image").open(path) as image:
        return np.asarray(image.data)
