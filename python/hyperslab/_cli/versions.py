"""`hyperslab versions`."""

from typing import TypedDict

import click
import numpy as np

from .. import Dataset, File, Group, VersionedHDF5File, delete_versions
from .._args.types import Name
from .._core.progress import counter, progress_bar
from .._tools.whole_file import whole_file
from .._versions.comparison import chunk_differences
from .._versions.export import export_attributes, export_values, layout_attributes
from .._versions.file import FIRST_VERSION
from .output import force_option, json_option, say_json, say_result, say_table


class LogEntry(TypedDict):
    name: str
    timestamp: str
    previous: str | None
    current: bool


def _log(history: VersionedHDF5File) -> list[LogEntry]:
    current, rows = history.current_version, []
    for name, version in history.f["_version_data/versions"].items():
        if name != FIRST_VERSION:
            previous = version.attrs["prev_version"]
            previous = None if previous == FIRST_VERSION else previous
            time = version.attrs["timestamp"]
            rows.append(LogEntry(name=name, timestamp=time, previous=previous, current=name == current))
    return sorted(rows, key=lambda row: row["timestamp"])


def _members(version: Group) -> dict[str, Group | Dataset]:
    members: dict[str, Group | Dataset] = {".": version}
    version.visititems(members.__setitem__)
    return members


def _attributes(member: Group | Dataset) -> dict[Name, object]:
    skipped = layout_attributes(member)
    arrays = {key: np.asarray(value) for key, value in member.attrs.items() if key not in skipped}
    return {key: (array.dtype, array.shape, repr(array.tolist())) for key, array in arrays.items()}


def _changes(old: Group | Dataset | None, new: Group | Dataset | None) -> list[str]:
    if old is None or new is None:
        return ["added" if old is None else "removed"]
    if isinstance(old, Dataset) != isinstance(new, Dataset):
        return ["replaced"]
    changes = []
    if isinstance(old, Dataset) and isinstance(new, Dataset):
        if old.shape != new.shape:
            changes.append(f"shape {old.shape} to {new.shape}")
        if count := len({tuple(part.start for part in region) for region, *_ in chunk_differences(old, new)}):
            changes.append(f"{count} chunk{'s' * (count > 1)}")
    if _attributes(old) != _attributes(new):
        changes.append("attributes")
    return changes


def _compare(old: Group, new: Group) -> dict[str, list[str]]:
    olds, news = _members(old), _members(new)
    found = {path: _changes(olds.get(path), news.get(path)) for path in sorted(olds | news)}
    return {path: changes for path, changes in found.items() if changes}


def _export(version: Group, target: File) -> list[dict[str, str]]:
    """Returns the attributes that are left out."""
    members, left_out = _members(version), []
    total = sum(member.nbytes for member in members.values() if isinstance(member, Dataset))
    with progress_bar("Exporting") as progress:
        advance = counter(progress, total)
        for path, member in members.items():
            if isinstance(member, Dataset):
                names = export_attributes(member, export_values(member, target, path, advance))
            else:
                names = export_attributes(member, target.require_group(path))
            left_out += [{"path": path, "attribute": name} for name in names]
    return left_out


def _prune(file: str, delete: tuple[str, ...], keep_last: int | None) -> list[str]:
    with File(file) as opened:
        log = _log(VersionedHDF5File(opened))
    old = [] if keep_last is None else [row["name"] for row in log[:-keep_last] if not row["current"]]
    names = list(dict.fromkeys([*delete, *old]))
    if names:
        with File(file, "r+") as opened:
            delete_versions(opened, names)
    return names


@click.command()
@click.argument("file", type=click.Path())
@click.option("--diff", nargs=2, metavar="OLD NEW", help="Compare two versions.")
@click.option(
    "--export",
    type=(str, click.Path(dir_okay=False)),
    metavar="VERSION OUTPUT",
    help="Write one as a plain file.",
)
@force_option
@click.option("--delete", multiple=True, metavar="VERSION", help="Delete this version. May be repeated.")
@click.option(
    "--keep-last",
    type=click.IntRange(1),
    metavar="N",
    help="Delete all but the newest N and the current one.",
)
@json_option
def versions(
    file: str,
    diff: tuple[str, str] | None,
    export: tuple[str, str] | None,
    force: bool,
    delete: tuple[str, ...],
    keep_last: int | None,
    as_json: bool,
) -> None:
    """List the versions in FILE, or compare, export or delete some.

    \b
    Example:
      hyperslab versions prices.h5 --diff monday tuesday
    """
    if sum(map(bool, (diff, export, delete or keep_last))) > 1:
        raise click.UsageError("Compare, export or delete, one at a time")
    if delete or keep_last:
        gone = _prune(file, delete, keep_last)
        say_result(as_json, {"deleted": gone}, [f"Deleted {name}" for name in gone] or ["Nothing to delete"])
        return
    with File(file) as opened:
        history = VersionedHDF5File(opened)
        if diff:
            found = _compare(history[diff[0]], history[diff[1]])
            lines = [f"{path}: {', '.join(changes)}" for path, changes in found.items()]
            say_result(as_json, found, lines or ["No differences"])
        elif export:
            name, output = export
            with (
                whole_file(output, replace=force, inputs=[file, opened]) as draft,
                File(draft, "x", sync=False) as target,
            ):
                left_out = _export(history[name], target)
            lines = [f"Left out the references in {it['path']}: {it['attribute']}" for it in left_out]
            report = {"version": name, "output": output, "left_out": left_out}
            say_result(as_json, report, [*lines, f"Wrote {name} to {output}"])
        elif as_json:
            say_json(_log(history))
        else:
            rows = [
                [it["name"] + " *" * it["current"], it["timestamp"], it["previous"] or "-"]
                for it in _log(history)
            ]
            say_table([["version", "time", "previous"], *rows])
