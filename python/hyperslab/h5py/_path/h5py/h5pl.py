"""The folders that are searched for filter plugins, which are those of `HDF5_PLUGIN_PATH`."""

import os


def _folders() -> list[bytes]:
    return [os.fsencode(it) for it in os.environ.get("HDF5_PLUGIN_PATH", "").split(os.pathsep) if it]


def _splice(start: int, stop: int, *new: bytes) -> None:
    folders = _folders()
    if not 0 <= start <= stop <= len(folders):
        raise IndexError(f"There are {len(folders)} folders of plugins")
    folders[start:stop] = new
    os.environ["HDF5_PLUGIN_PATH"] = os.pathsep.join(map(os.fsdecode, folders))


def size() -> int:
    return len(_folders())


def get(index: int) -> bytes:
    return _folders()[index]


def insert(search_path: bytes, index: int) -> None:
    _splice(index, index, search_path)


def prepend(search_path: bytes) -> None:
    insert(search_path, 0)


def append(search_path: bytes) -> None:
    insert(search_path, size())


def replace(search_path: bytes, index: int) -> None:
    _splice(index, index + 1, search_path)


def remove(index: int) -> None:
    _splice(index, index + 1)
