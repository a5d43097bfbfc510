"""Time zones by their names."""

import datetime
import re

# pandas would take other text for the path of a file with a zone's rules.
ZONE_NAME = re.compile(r"[\w+:-]+(/[\w+-]+)*")
_OFFSET = re.compile(r"([+-])(\d\d):?(\d\d)?")
_EPOCH = datetime.datetime(1970, 1, 1)
_NONE = datetime.timedelta()


def zone_name(zone: datetime.tzinfo) -> str:
    """zoneinfo, pytz and dateutil each keep the name in a place of their own."""
    name = getattr(zone, "key", None) or getattr(zone, "zone", None) or getattr(zone, "_filename", "")
    name = re.sub(".*zoneinfo/", "", str(name))
    if ZONE_NAME.fullmatch(name):
        return name
    offset = zone.utcoffset(None)
    if offset is None or offset % datetime.timedelta(minutes=1):
        raise ValueError(f"The time zone {zone} has no name to store; use tz_convert")
    return str(datetime.timezone(offset)).removeprefix("UTC") or "UTC"


def utc_offset(zone: str, seconds: int) -> int:
    """How many seconds a zone is ahead of UTC when its clocks show so many seconds since 1970."""
    if zone == "UTC":
        return 0
    if fixed := _OFFSET.fullmatch(zone):
        return int(f"{fixed[1]}60") * (60 * int(fixed[2]) + int(fixed[3] or 0))
    import zoneinfo  # It is slow to load, and most programs never need it.

    local = _EPOCH + datetime.timedelta(seconds=seconds)
    rules = zoneinfo.ZoneInfo(zone)
    before, after = (
        int((rules.utcoffset(local.replace(fold=fold)) or _NONE).total_seconds()) for fold in (0, 1)
    )
    # Where a day starts with a change of the clocks, its date still has a first moment.
    if before != after and local.time() != datetime.time():
        fault = "comes twice" if before > after else "does not exist"
        raise ValueError(f"{local} {fault} in {zone}; give it an offset, or Z for UTC")
    return before
