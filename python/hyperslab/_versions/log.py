"""What each version says of itself."""

import datetime
from collections.abc import Mapping
from typing import TypedDict

from .._core.group import Group

FIRST_VERSION = "__first_version__"
MESSAGE = "hyperslab_message"


class LogEntry(TypedDict):
    name: str
    timestamp: datetime.datetime
    previous: str | None
    message: str | None
    tags: list[str]


def read_log(versions: Group, tags: Mapping[str, str]) -> list[LogEntry]:
    tags_of: dict[str, list[str]] = {}
    for tag, name in tags.items():
        tags_of.setdefault(name, []).append(tag)
    entries = [
        LogEntry(
            name=name,
            timestamp=datetime.datetime.fromisoformat(version.attrs["timestamp"]),
            previous=None if (previous := version.attrs["prev_version"]) == FIRST_VERSION else previous,
            message=version.attrs.get(MESSAGE),
            tags=tags_of.get(name, []),
        )
        for name, version in versions.items()
        if name != FIRST_VERSION
    ]
    return sorted(entries, key=lambda entry: entry["timestamp"])
