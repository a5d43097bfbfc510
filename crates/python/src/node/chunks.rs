//! Direct access to stored chunks.

use hyperslab::internals::engine::runtime::host;
use hyperslab::internals::engine::{Error, ErrorKind, Reader, Result, StoredChunk};
use hyperslab::internals::memory;
use numpy::{PyArray1, PyArray2, PyArrayMethods};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};

use super::Node;
use crate::errors::{Lift, Pass, Raise};
use crate::host::bytes_of;

type ChunkTuple<'py> = (Bound<'py, PyTuple>, u32, u64, u64);

fn tuple<'py>(
    py: Python<'py>,
    reader: &Reader,
    StoredChunk { start, record }: &StoredChunk,
) -> Result<ChunkTuple<'py>> {
    Ok((
        PyTuple::new(py, start).lift()?,
        record.filter_mask,
        record.address.plus(reader.snapshot.base()).0,
        record.size,
    ))
}

#[pymethods]
impl Node {
    fn chunk_count(&self) -> PyResult<usize> {
        self.inner.read_stored(|reader, dataset| Ok(dataset.chunk_table(reader.snapshot)?.len())).raise()
    }

    fn chunk_table<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<u64>>> {
        let (numbers, columns) = (self.inner.read_stored(|reader, dataset| {
            let (table, columns) = (dataset.chunk_table(reader.snapshot)?, dataset.shape().len() + 3);
            let mut numbers = memory::with_capacity(table.len() * columns)?;
            for StoredChunk { start, record } in table {
                numbers.extend(start);
                numbers.extend([
                    record.filter_mask.into(),
                    record.address.plus(reader.snapshot.base()).0,
                    record.size,
                ]);
            }
            Ok((numbers, columns))
        }))
        .raise()?;
        let rows = numbers.len() / columns;
        PyArray1::from_vec(py, numbers).reshape([rows, columns])
    }

    fn chunk_by_number<'py>(&self, py: Python<'py>, number: usize) -> PyResult<ChunkTuple<'py>> {
        let find = self.inner.read_stored(|reader, dataset| {
            let table = dataset.chunk_table(reader.snapshot)?;
            let past = || {
                Error::new(ErrorKind::OutOfRange, format!("there is no chunk {number} among {}", table.len()))
            };
            tuple(py, reader, table.get(number).ok_or_else(past)?)
        });
        find.raise()
    }

    fn chunk_containing<'py>(&self, py: Python<'py>, element: Vec<u64>) -> PyResult<Option<ChunkTuple<'py>>> {
        let find = self.inner.read_stored(|reader, dataset| {
            dataset
                .chunk_containing(reader.snapshot, &element)?
                .map(|chunk| tuple(py, reader, &chunk))
                .transpose()
        });
        find.raise()
    }

    fn read_chunk<'py>(&self, py: Python<'py>, start: Vec<u64>) -> PyResult<(u32, Bound<'py, PyBytes>)> {
        let read = self.inner.read_stored(|reader, dataset| {
            let record = dataset.chunk_starting_at(reader.snapshot, &start)?;
            let fill = |bytes: &mut [u8]| {
                host::detached(|| reader.snapshot.read_exact(record.address, bytes)).pass()
            };
            Ok((record.filter_mask, PyBytes::new_with(py, record.size as usize, fill).lift()?))
        });
        read.raise()
    }

    fn write_chunk(&self, start: Vec<u64>, data: &Bound<'_, PyAny>, filter_mask: u32) -> PyResult<()> {
        let data = bytes_of(data)?;
        self.editing(|editor| editor.write_chunk(&start, data.as_bytes(), filter_mask))
    }
}
