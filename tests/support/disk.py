"""A file object that logs every change and can fail at a chosen one."""

import io
import os
from dataclasses import dataclass


@dataclass(frozen=True)
class Write:
    offset: int
    data: bytes

    def apply(self, image):
        image.extend(bytes(max(0, self.offset - len(image))))
        image[self.offset : self.offset + len(self.data)] = self.data

    def torn(self):
        """The ways in which a kill might cut this write short."""
        lengths = {1, len(self.data) // 2, len(self.data) - 1}
        return [Write(self.offset, self.data[:n]) for n in sorted(lengths) if 0 < n < len(self.data)]


@dataclass(frozen=True)
class Resize:
    size: int

    def apply(self, image):
        image.extend(bytes(max(0, self.size - len(image))))
        del image[self.size :]

    def torn(self):
        return []


def replay(image, changes):
    image = bytearray(image)
    for change in changes:
        change.apply(image)
    return bytes(image)


def is_marked(image):
    """Whether the superblock's version carries the mark of a commit under way."""
    return bool(_version(image) & 0x80)


def needs_its_journal(image):
    return _version(image) & 0xC0 == 0x80


def _version(image):
    return image[image.index(b"\x89HDF\r\n\x1a\n") + 8]


class Disk(io.RawIOBase):
    """Change number `fail_at` raises `errno`, after half of it is written. `flush` counts as a sync."""

    def __init__(self, image=b"", fail_at=None, errno=None):
        self.image = bytearray(image)
        self.changes = []
        self.syncs = []  # The number of changes made before each sync.
        self.failed = False
        self._fail_at = fail_at
        self._errno = errno
        self._position = 0

    def readable(self):
        return True

    def writable(self):
        return True

    def seekable(self):
        return True

    def seek(self, offset, whence=os.SEEK_SET):
        self._position = offset + (0, self._position, len(self.image))[whence]
        return self._position

    def readinto(self, buffer):
        data = self.image[self._position : self._position + len(buffer)]
        memoryview(buffer)[: len(data)] = data
        self._position += len(data)
        return len(data)

    def write(self, data):
        data = bytes(data)
        self._change(Write(self._position, data))
        self._position += len(data)
        return len(data)

    def truncate(self, size=None):
        size = self._position if size is None else size
        self._change(Resize(size))
        return size

    def flush(self):
        self.syncs.append(len(self.changes))

    def _change(self, change):
        if len(self.changes) == self._fail_at and not self.failed:
            self.failed = True
            if parts := change.torn():
                parts[len(parts) // 2].apply(self.image)
            raise OSError(self._errno, os.strerror(self._errno))
        self.changes.append(change)
        change.apply(self.image)
