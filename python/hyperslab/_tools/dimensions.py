"""The names of datasets' axes: those of their dimension scales, as in netCDF."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from .._core.walk import UNREADABLE
from .._native import Node


def scales_by_axis(datasets: Iterable[tuple[str, Node]]) -> dict[int, list[set[str]]]:
    """By each dataset's address, the paths of the scales on each of its axes. A scale is its own first."""
    nodes = dict(datasets)
    paths: dict[int, str] = {}
    numbered: dict[int, str] = {}
    for path, node in nodes.items():
        with suppress(*UNREADABLE):
            if node.is_scale:
                paths[node.address] = path
                numbered |= dict.fromkeys(_numbers(node, "_Netcdf4Dimid"), path)
    found = {}
    for node in nodes.values():
        axes = found[node.address] = [set[str]() for _ in node.shape or ()]
        for axis, scales in enumerate(axes):
            with suppress(*UNREADABLE):
                addresses = [node.dereference(reference).address for reference in node.axis_scales(axis)]
                scales.update(paths[address] for address in addresses if address in paths)
        if node.address in paths:
            axes[0].add(paths[node.address])
            # Nothing can be attached to a scale, so netCDF numbers the other axes of one.
            for scales, number in zip(axes[1:], _numbers(node, "_Netcdf4Coordinates")[1:], strict=False):
                scales.update([numbered[number]] if number in numbered else [])
    return found


def _numbers(node: Node, attribute: str) -> list[int]:
    return list(np.ravel(node.attribute(attribute)).tolist()) if node.has_attribute(attribute) else []


def is_named(scale: str, name: str) -> bool:
    """A name is a scale's path, or the last part of it."""
    return name in (scale, scale.rpartition("/")[2])


def axes_named(axes: list[set[str]], name: str | int) -> list[int]:
    """A number names that axis."""
    if not isinstance(name, str):
        return [name] if 0 <= name < len(axes) else []
    return [axis for axis, scales in enumerate(axes) if any(is_named(scale, name) for scale in scales)]
