"""The arguments of `to_netcdf`, checked and sorted by group."""

import posixpath
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, cast

import xarray as xr
from xarray import conventions

from .conventions import check_name

_MODES = {"w": "w", "w-": "x", "x": "x", "a": "a", "a-": "a-", "r+": "r+"}
Encodings = Mapping[Any, Mapping[str, Any]]


@dataclass
class Contents:
    """What goes into one group."""

    path: str
    # With their attribute `coordinates`, but not yet encoded.
    variables: dict[str, xr.Variable]
    coordinates: set[Hashable]
    attrs: dict[str, object]
    # The encodings that the call gave, which are checked, unlike those that the variables came with.
    encodings: Encodings
    unlimited: set[Hashable]

    @classmethod
    def of(cls, path: str, dataset: xr.Dataset, encodings: Encodings, unlimited: set[Hashable]) -> "Contents":
        for name in (*filter(None, path.split("/")), *dataset.variables, *dataset.dims):
            check_name(name)
        variables, attrs = conventions.encode_dataset_coordinates(dataset)
        for name, encoding in encodings.items():
            if name not in variables:
                raise KeyError(f"There is an encoding for {name!r}, which is no variable of the group {path}")
            variables[name].encoding = dict(encoding)
        return cls(path, variables, set(dataset.coords), dict(attrs), encodings, unlimited)


@dataclass
class Request:
    # Each comes after its parent.
    groups: list[Contents]
    mode: str
    append_dim: str | None
    # None is a dimension whose slice the coordinates tell.
    region: dict[Hashable, slice | None]

    @classmethod
    def of(
        cls,
        data: object,
        mode: str | None,
        group: str | None,
        encoding: Encodings | None,
        unlimited_dims: object,
        append_dim: str | None,
        region: object,
    ) -> "Request":
        encodings: Mapping[str, Encodings]
        if isinstance(data, xr.DataTree):
            datasets = {
                posixpath.normpath(f"/{below}"): node.to_dataset(inherit=node is data)
                for below, node in data.subtree_with_keys
            }
            own_paths = {node.path: posixpath.normpath(f"/{below}") for below, node in data.subtree_with_keys}
            encodings = _by_group(encoding or {}, own_paths, "encoding")
            if isinstance(unlimited_dims, Mapping):
                unlimited_dims = _by_group(unlimited_dims, own_paths, "unlimited_dims")
        elif isinstance(data, xr.Dataset):
            datasets, encodings = {"/": data}, {"/": encoding or {}}
        else:
            raise TypeError(f"to_netcdf writes a Dataset or a DataTree, not {type(data).__name__}")
        dims = {dim for dataset in datasets.values() for dim in dataset.dims}
        if not isinstance(unlimited_dims, Mapping):
            unlimited_dims = dict.fromkeys(datasets, _names(unlimited_dims))
        appended = set() if append_dim is None else _known({append_dim}, dims, "append_dim")
        groups = []
        for below, dataset in datasets.items():
            if (unlimited := _names(unlimited_dims.get(below))) is None:
                unlimited = (_names(dataset.encoding.get("unlimited_dims")) or set()) & dims
            path = "/" + "/".join(filter(None, f"{group or ''}{below}".split("/")))
            unlimited = _known(unlimited, dims, "unlimited_dims") | appended
            groups.append(Contents.of(path, dataset, encodings.get(below, {}), unlimited))
        slices = _slices(dict.fromkeys(dims - appended, "auto") if region == "auto" else region, dims)
        if append_dim in slices:
            raise ValueError(f"{append_dim!r} cannot be both append_dim and a dimension of the region")
        return cls(groups, _resolve_mode(mode, append_dim, region), append_dim, slices)


def _by_group(given: Mapping[str, Any], own_paths: Mapping[str, str], keyword: str) -> dict[str, Any]:
    if unknown := set(given) - set(own_paths):
        raise ValueError(f"For a DataTree, {keyword} is given by group, and it has none of {sorted(unknown)}")
    return {own_paths[path]: value for path, value in given.items()}


def _names(given: object) -> set[Hashable] | None:
    if given is None:
        return None
    return set(given) if isinstance(given, Iterable) and not isinstance(given, str) else {given}


def _known(names: Iterable[Hashable], dims: set[Hashable], keyword: str) -> set[Hashable]:
    if unknown := set(names) - dims:
        raise ValueError(f"{keyword} names {unknown}, but the dimensions of the data are {dims or 'none'}")
    return set(names)


def _slices(region: object, dims: set[Hashable]) -> dict[Hashable, slice | None]:
    if region is None:
        return {}
    if not isinstance(region, Mapping):
        raise TypeError(f"region must be 'auto' or a dict, not {type(region).__name__}")
    _known(region, dims, "region")
    for dim, part in region.items():
        if not (
            part.step in (None, 1) if isinstance(part, slice) else isinstance(part, str) and part == "auto"
        ):
            raise ValueError(f"The region of {dim!r} must be 'auto' or a slice without a step, not {part!r}")
    return {dim: None if part == "auto" else cast("slice", part) for dim, part in region.items()}


def _resolve_mode(mode: str | None, append_dim: str | None, region: object) -> str:
    if mode is None:
        return "a" if append_dim is not None else "w" if region is None else "r+"
    if mode not in _MODES:
        raise ValueError(f"mode must be one of {', '.join(_MODES)}, not {mode!r}")
    if append_dim is not None and mode not in ("a", "a-"):
        raise ValueError(f"append_dim needs the mode 'a' or 'a-', not {mode!r}")
    if region is not None and mode not in ("a", "a-", "r+"):
        raise ValueError(f"region needs the mode 'r+', 'a' or 'a-', not {mode!r}")
    return _MODES[mode]
