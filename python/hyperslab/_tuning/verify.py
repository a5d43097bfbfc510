"""`verify`: reading all of a file to find what is damaged."""

import os
from collections.abc import Iterator
from typing import Any

from .._native import Node
from . import survey, tables
from .survey import Path, Progress


def verify(path: Path, *, progress: Progress | None = None) -> dict[str, Any]:
    """Reads every structure, chunk and table index of a file. `progress` is as for `repack`.

    In the report, `ok` says that `damage` is empty. `warnings` has what is allowed but suspect, or could not
    be checked. Each of these findings has a `path`, a `part` and a `cause`.
    """
    file, fault = survey.open_remains(path)
    with file:
        objects, chunks, size, damage, warnings = file._node.verify(survey.reporter(progress, file._node))
        damage += _index_damage(file._node)
    if fault is not None:
        damage.insert(0, ("/", "the file", fault))
    return {
        "file": os.fsdecode(path),
        "ok": not damage,
        "objects": objects,
        "chunks": chunks,
        "bytes": size,
        "damage": survey.findings(damage),
        "warnings": survey.findings(warnings),
    }


def _index_damage(root: Node) -> Iterator[tuple[str, str, str]]:
    for path, table in tables.tables_with_registry(root):
        try:
            causes = table.verify_indexes()
        except OSError as error:
            causes = [str(error)]
        yield from ((path, "its indexes", cause) for cause in causes)
