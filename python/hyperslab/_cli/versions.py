"""`hyperslab versions`."""

from collections.abc import Iterator

import click

from .. import Dataset, File, Group, VersionedHDF5File, delete_versions
from .._core.progress import counter, progress_bar
from .._tools.whole_file import whole_file
from .._versions.export import export_attributes, export_values
from .._versions.times import time_text
from .changes import Change, compare, members
from .output import force_option, json_option, say_json, say_result, say_table


@click.command()
@click.argument("file", type=click.Path())
@click.option("--diff", nargs=2, metavar="OLD NEW", help="Show what changed from one version to another.")
@click.option(
    "-n",
    "--limit",
    type=click.IntRange(0),
    default=10,
    show_default=True,
    help="How many changed values of each dataset --diff shows.",
)
@click.option(
    "--export",
    type=(str, click.Path(dir_okay=False)),
    metavar="VERSION OUTPUT",
    help="Write one as a plain file.",
)
@force_option
@click.option("--tag", nargs=2, metavar="TAG VERSION", help="Give a version a lasting second name.")
@click.option("--delete-tag", metavar="TAG", help="Delete a tag. Its version stays.")
@click.option("--delete", multiple=True, metavar="VERSION", help="Delete this version. May be repeated.")
@click.option(
    "--keep-last",
    type=click.IntRange(1),
    metavar="N",
    help="Delete all but the newest N, the current one and those with a tag.",
)
@json_option
def versions(
    file: str,
    diff: tuple[str, str] | None,
    limit: int,
    export: tuple[str, str] | None,
    force: bool,
    tag: tuple[str, str] | None,
    delete_tag: str | None,
    delete: tuple[str, ...],
    keep_last: int | None,
    as_json: bool,
) -> None:
    """List the versions in FILE, or compare, export, tag or delete some.

    Except for --delete, a version can be given by its name, a tag, a date or a time.

    \b
    Examples:
      hyperslab versions prices.h5 --diff monday tuesday
      hyperslab versions prices.h5 --tag paper 2026-03-01
    """
    if sum(map(bool, (diff, export, tag, delete_tag, delete or keep_last))) > 1:
        raise click.UsageError("Compare, export, tag or delete, one at a time")
    if delete or keep_last:
        gone = _prune(file, delete, keep_last)
        say_result(as_json, {"deleted": gone}, [f"Deleted {name}" for name in gone] or ["Nothing to delete"])
        return
    if tag or delete_tag:
        with File(file) as opened:
            VersionedHDF5File(opened)  # A writable file would get an empty history in place of this error.
    with File(file, "r+" if tag or delete_tag else "r") as opened:
        history = VersionedHDF5File(opened)
        if diff:
            found = compare(history[diff[0]], history[diff[1]], limit)
            say_result(as_json, found, _change_lines(found) if found else ["No differences"])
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
        elif tag:
            history.tag(*tag)
            name = history.tags[tag[0]]
            say_result(as_json, {"tag": tag[0], "version": name}, [f"Tagged {name} as {tag[0]}"])
        elif delete_tag:
            history.delete_tag(delete_tag)
            say_result(as_json, {"deleted_tag": delete_tag}, [f"Deleted the tag {delete_tag}"])
        else:
            _show_log(history, as_json)


def _show_log(history: VersionedHDF5File, as_json: bool) -> None:
    current, log = history.current_version, history.log()
    times = [time_text(it["timestamp"]) for it in log]
    if as_json:
        say_json(
            [
                {**it, "timestamp": at, "current": it["name"] == current}
                for it, at in zip(log, times, strict=True)
            ]
        )
        return
    rows = [
        [
            it["name"] + " *" * (it["name"] == current),
            at,
            it["previous"] or "-",
            ", ".join(it["tags"]),
            it["message"] or "",
        ]
        for it, at in zip(log, times, strict=True)
    ]
    say_table([["version", "time", "previous", "tags", "message"], *rows], left_aligned=5)


def _change_lines(found: dict[str, Change]) -> Iterator[str]:
    for path, change in found.items():
        yield f"{path}: {', '.join(change['changes'])}"
        for value in change["values"]:
            if "old" in value and "new" in value:
                text = f"{value['old']!r} -> {value['new']!r}"
            else:
                text = f"removed {value['old']!r}" if "old" in value else f"added {value['new']!r}"
            place = f"@{value['attribute']}" if "attribute" in value else list(value["index"])
            yield f"  {place}  {text}"


def _export(version: Group, target: File) -> list[dict[str, str]]:
    """Returns the attributes that are left out."""
    found, left_out = members(version), []
    total = sum(member.nbytes for member in found.values() if isinstance(member, Dataset))
    with progress_bar("Exporting") as progress:
        advance = counter(progress, total)
        for path, member in found.items():
            if isinstance(member, Dataset):
                names = export_attributes(member, export_values(member, target, path, advance))
            else:
                names = export_attributes(member, target.require_group(path))
            left_out += [{"path": path, "attribute": name} for name in names]
    return left_out


def _prune(file: str, delete: tuple[str, ...], keep_last: int | None) -> list[str]:
    with File(file) as opened:
        history = VersionedHDF5File(opened)
        old = [] if keep_last is None else history.log()[:-keep_last]
        unwanted = [it["name"] for it in old if not it["tags"] and it["name"] != history.current_version]
    names = list(dict.fromkeys([*delete, *unwanted]))
    if names:
        with File(file, "r+") as opened:
            delete_versions(opened, names)
    return names
