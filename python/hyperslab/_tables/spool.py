"""Reads an Arrow stream to its end, so that whatever produces it is done before a file is locked."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from .._core.extras import require

_MEMORY_BYTES = 64 << 20


@contextmanager
def drained(source: object) -> Iterator[object]:
    """A stream of the same batches. The first wait in memory, and the rest in a temporary file."""
    pa = require("pyarrow", "tables", "Arrow data")
    if isinstance(source, pa.Table | pa.RecordBatch):
        yield source
        return
    with ExitStack() as stack:
        stream = stack.enter_context(pa.RecordBatchReader.from_stream(source))
        first, rest, size = [], (), 0
        for batch in stream:
            first.append(batch)
            size += batch.get_total_buffer_size()
            if size > _MEMORY_BYTES:
                spool = stack.enter_context(tempfile.TemporaryFile())
                with pa.ipc.new_stream(spool, stream.schema) as writer:
                    for later in stream:
                        writer.write_batch(later)
                spool.seek(0)
                rest = pa.ipc.open_stream(spool)
                break
        yield pa.RecordBatchReader.from_batches(stream.schema, itertools.chain(first, rest))
