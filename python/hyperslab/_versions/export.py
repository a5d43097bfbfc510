"""Copying from a version into ordinary datasets, which need nothing of the history."""

from collections.abc import Callable
from contextlib import suppress

from .._args.dtypes import holds_references
from .._args.types import Name
from .._core.atomic import create_whole
from .._core.dataset import Dataset
from .._core.group import Group
from .._core.object import copy_attributes
from .._native import DamagedFileError, Node
from .._tables import ColumnTable
from .comparison import chunk_differences
from .log import MESSAGE
from .stores import storage_keywords


def layout_attributes(member: Group | Dataset) -> tuple[str, ...]:
    """The attributes that belong to the history, and not to the user."""
    if isinstance(member, Dataset):
        return ("chunks", "raw_data")
    is_version = member.parent.name == "/_version_data/versions"
    return ("prev_version", "timestamp", "committed", MESSAGE) if is_version else ()


def export_attributes(member: Group | Dataset, copy: Group | Dataset) -> tuple[str, ...]:
    """Returns the names of those that are left out."""
    references: tuple[str, ...] = ()
    if member.file != copy.file:  # A reference is an address in its own file.
        references = tuple(key for key in member.attrs if holds_references(member.attrs.get_id(key).dtype))
    copy_attributes(member, copy, layout_attributes(member) + references)
    return references


def export_values(
    dataset: Dataset, group: Group, name: Name | None, advance: Callable[[int], None] = lambda size: None
) -> Dataset:
    """A dataset in `group` with the values, chunks and filters of a committed one."""
    keywords = storage_keywords(dataset.file[dataset.attrs["raw_data"]])
    # A dataset in place of a dtype gives its stored type, which tells a table's booleans from bytes.
    copy = Group.create_dataset(group, name, dataset.shape, dataset, maxshape=True, **keywords)
    for region, *_ in chunk_differences(None, dataset):
        copy[region] = values = dataset[region]
        advance(values.nbytes)
    return copy


def _as_stored(member: Group | Dataset | ColumnTable) -> Group | Dataset:
    return member.group if isinstance(member, ColumnTable) else member


def _attach_scales(copies: dict[Dataset, Dataset]) -> None:
    """As in any copy, except that a scale within the history cannot gain a user."""
    for copy in copies.values():
        for name in ("DIMENSION_LIST", "REFERENCE_LIST"):
            copy.attrs.pop(name, None)
    for source, copy in copies.items():
        for axis, references in enumerate(source.attrs.get("DIMENSION_LIST", ())):
            for reference in references:
                with suppress(KeyError, ValueError, DamagedFileError):  # Its version has been deleted.
                    scale = source.file[reference]
                    if scale in copies:
                        copy.dims[axis].attach_scale(copies[scale])
                    elif source.file == copy.file and not (scale.name or "").startswith("/_version_data/"):
                        copy.dims[axis].attach_scale(copy.file[reference])


def export(member: Group | Dataset, group: Group, name: Name, *, shallow: bool, with_attrs: bool) -> None:
    """`Group.copy` for a part of a version. Copied mappings would show whatever their slots hold next."""

    def build(top: Node) -> Node:
        pending: list[tuple[Group | Dataset, Group, Name | None]] = [(member, Group._of(top), None)]
        copies: dict[Dataset, Dataset] = {}
        for source, parent, key in pending:
            if isinstance(source, Dataset):
                copies[source] = export_values(source, parent, key)
                copy: Group | Dataset = copies[source]
            else:
                copy = below = parent.create_group(key)
                if source is member or not shallow:
                    pending += [(_as_stored(source[child]), below, child) for child in source]
            if with_attrs:
                export_attributes(source, copy)
            if key is None:
                whole = copy._node
        if with_attrs:
            _attach_scales(copies)
        return whole

    create_whole(group._node, name, build)
