//! Direct access to stored chunks.

use engine::StoredChunk;

use crate::interpreter::bytes_of;
use crate::prelude::*;

type ChunkTuple<'py> = (Bound<'py, PyTuple>, u64, u64, u64);

/// The filter mask, the offset in the file and the stored size.
fn place(reader: &Reader, StoredChunk { record, .. }: &StoredChunk) -> [u64; 3] {
    [record.filter_mask.into(), record.address.plus(reader.snapshot.base()).0, record.size]
}

fn tuple<'py>(py: Python<'py>, reader: &Reader, chunk: &StoredChunk) -> Result<ChunkTuple<'py>> {
    let [mask, offset, size] = place(reader, chunk);
    Ok((PyTuple::new(py, &chunk.start).lift()?, mask, offset, size))
}

impl Node {
    fn reading_stored<T>(&self, work: impl FnMut(&Reader, &engine::Dataset) -> Result<T>) -> PyResult<T> {
        self.inner.read_stored(work).raise()
    }
}

#[pymethods]
impl Node {
    fn storage_size(&self) -> PyResult<u64> {
        self.reading_stored(|reader, dataset| dataset.storage_size(reader.snapshot))
    }

    fn chunk_count(&self) -> PyResult<usize> {
        self.reading_stored(|reader, dataset| Ok(dataset.chunk_table(reader.snapshot)?.len()))
    }

    fn chunk_table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, numpy::PyArray2<u64>>> {
        let (numbers, shape) = self.reading_stored(|reader, dataset| {
            let (table, columns) = (dataset.chunk_table(reader.snapshot)?, dataset.shape().len() + 3);
            let mut numbers = memory::with_capacity(table.len() * columns)?;
            for chunk in table {
                numbers.extend(&chunk.start);
                numbers.extend(place(reader, chunk));
            }
            Ok((numbers, [table.len(), columns]))
        })?;
        PyArray1::from_vec(py, numbers).reshape(shape)
    }

    fn chunk_by_number<'py>(&self, py: Python<'py>, number: usize) -> PyResult<ChunkTuple<'py>> {
        self.reading_stored(|reader, dataset| {
            let table = dataset.chunk_table(reader.snapshot)?;
            let past = || format!("there is no chunk {number} among {}", table.len());
            tuple(py, reader, table.get(number).ok_or_else(|| Error::new(ErrorKind::OutOfRange, past()))?)
        })
    }

    fn chunk_containing<'py>(&self, py: Python<'py>, element: Vec<u64>) -> PyResult<Option<ChunkTuple<'py>>> {
        self.reading_stored(|reader, dataset| {
            let chunk = dataset.chunk_containing(reader.snapshot, &element)?;
            chunk.map(|chunk| tuple(py, reader, &chunk)).transpose()
        })
    }

    fn read_chunk<'py>(&self, py: Python<'py>, start: Vec<u64>) -> PyResult<(u32, Bound<'py, PyBytes>)> {
        self.reading_stored(|reader, dataset| {
            let (record, mut outcome) = (dataset.chunk_starting_at(reader.snapshot, &start)?, Ok(()));
            let bytes = PyBytes::new_with(py, record.size as usize, |bytes| {
                outcome = host::detached(|| reader.snapshot.read_exact(record.address, bytes));
                Ok(())
            });
            outcome.and(bytes.lift()).map(|bytes| (record.filter_mask, bytes))
        })
    }

    fn write_chunk(&self, start: Vec<u64>, data: &Any<'_>, filter_mask: u32) -> PyResult<()> {
        let data = bytes_of(data)?;
        self.editing_elements(|editor| editor.write_chunk(&start, data.as_bytes(), filter_mask))
    }
}
