"""The times of versions. They are stored as text in UTC, which sorts by time."""

import datetime
import re
from typing import TypeAlias

import numpy as np

Time: TypeAlias = datetime.datetime | np.datetime64
# `fromisoformat` would also take a name such as "20260301".
_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def time_text(time: Time) -> str:
    if isinstance(time, np.datetime64):
        plain = time.astype("datetime64[us]").item()
        if not isinstance(plain, datetime.datetime):
            raise ValueError(f"{time} is not a time in the years 1 to 9999")
        time = plain
    elif not isinstance(time, datetime.datetime):
        raise TypeError(f"A timestamp is a datetime or a numpy.datetime64, not {type(time).__name__}")
    elif time.utcoffset() is None:
        raise ValueError(f"The time {time} has no zone; give it one, such as tzinfo=datetime.UTC")
    else:
        time = time.astimezone(datetime.UTC)
    return time.isoformat(" ", "microseconds")[:26] + "+0000"


def now() -> str:
    return time_text(datetime.datetime.now(datetime.UTC))


def parse(text: str) -> datetime.date | None:
    """The day or the time that ISO 8601 text gives, in UTC unless it names an offset."""
    if not _DAY.match(text):
        return None
    try:
        time = datetime.datetime.fromisoformat(text)
    except ValueError:
        return None
    return time.date() if _DAY.fullmatch(text) else time.replace(tzinfo=time.tzinfo or datetime.UTC)


def span(time: Time | datetime.date) -> tuple[str, str]:
    """The first and the last moment. A date is a whole day in UTC."""
    if isinstance(time, Time) or not isinstance(time, datetime.date):
        return time_text(time), time_text(time)
    return f"{time} 00:00:00.000000+0000", f"{time} 23:59:59.999999+0000"
