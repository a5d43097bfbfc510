"""libhdf5's printing of errors."""


def silence_errors() -> None:
    """hyperslab never prints one."""
