"""Tells whoever holds values read ahead that some dataset may have changed since."""

stamp = object()


def note() -> None:
    """Call it after the change, so that values read during the change count as stale."""
    global stamp
    stamp = object()
