"""A file object and a filter that run a test's own code from inside the engine."""

import io

import hyperslab as hs

from support.data import counts

ARRAY = counts((32, 8192))
_FILTER = 311


class CallingBack(io.BytesIO):
    """Calls `hook` between each seek and the read or write that follows it."""

    hook = staticmethod(lambda: None)

    def read(self, size=-1):
        self.hook()
        return super().read(size)

    def write(self, data):
        self.hook()
        return super().write(data)


def filter_calling(hook):
    """Makes the filter of the sample's `y` call `hook`, if that is not None."""

    def unchanged(data, params):
        if hook:
            hook()
        return data

    hs.register_filter(_FILTER, unchanged, unchanged)


def write_sample(path):
    filter_calling(None)
    with hs.File(path, "w") as file:
        file.create_dataset("x", data=ARRAY, chunks=(4, 8192), compression="gzip", compression_opts=1)
        file.create_dataset("y", data=ARRAY, chunks=(4, 8192), compression=_FILTER)
