"""Names, which are `str` if they are UTF-8 and `bytes` if not."""

from .types import Name


def encode_name(name: Name) -> bytes:
    if isinstance(name, str):
        return name.encode("utf-8", "surrogateescape")
    if isinstance(name, bytes):
        return name
    raise TypeError(f"A name should be string or bytes, not {type(name)}")


def decode_name(name: bytes) -> Name:
    try:
        return name.decode()
    except UnicodeDecodeError:
        return name


def as_text(name: Name) -> str:
    """The `str` that names the same thing."""
    return name if isinstance(name, str) else name.decode("utf-8", "surrogateescape")
