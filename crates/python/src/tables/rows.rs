//! Reading and removing rows.

use hyperslab::internals::convert::Conversion;
use hyperslab::internals::engine::{Axis, Selection};
use hyperslab::internals::table_layout;
use hyperslab::internals::tables;
use hyperslab::internals::tables::{RowRange, has_nuls_inside, made_by_pytables, opens_as_table, row_count};
use numpy::{PyArrayDescr, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PySlice;

use super::columns::Columns;
use crate::errors::{Lift, Pass};
use crate::node::Node;

pub(super) fn row_range((start, stop, step): (u64, u64, u64)) -> PyResult<RowRange> {
    if step == 0 {
        Err(PyValueError::new_err("the step cannot be zero"))
    } else {
        Ok(RowRange { start, stop, step })
    }
}

#[pymethods]
impl Node {
    fn label_table(&self, title: &[u8]) -> PyResult<()> {
        self.editing(|table| table_layout::label(table, title))
    }

    #[getter]
    fn is_table(&self) -> PyResult<bool> {
        self.reading(|reader| Ok(opens_as_table(reader)))
    }

    #[getter]
    fn has_nuls_inside(&self) -> PyResult<bool> {
        self.reading(has_nuls_inside)
    }

    #[getter]
    fn has_pytables_labels(&self) -> PyResult<bool> {
        self.reading(made_by_pytables)
    }
}

#[pyfunction]
#[pyo3(signature = (table, paths))]
pub fn row_dtype<'py>(
    py: Python<'py>,
    table: &Node,
    paths: Option<Vec<String>>,
) -> PyResult<Bound<'py, PyArrayDescr>> {
    table.reading(|reader| Columns::of(py, reader, paths.as_deref())?.dtype(py).lift())
}

#[pyfunction]
pub fn read_rows<'py>(table: &Node, key: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
    table.reading(|reader| {
        let dataset = reader.dataset()?;
        // A damaged shape or type must not size the result.
        dataset.check_storage(reader.snapshot)?;
        let Some(axis) = plain_rows(key, row_count(&dataset)?) else { return Ok(None) };
        let selection = Selection::new([axis])?;
        let mut fill = |conversion: &Conversion, out: &mut [u8]| {
            dataset.read_into(reader, &selection, conversion, out).pass()
        };
        Columns::of(key.py(), reader, None)?
            .read(key.py(), reader, selection.count() as u64, &mut fill)
            .map(Some)
    })
}

/// What a slice or an array of row numbers picks, unless that is nothing or the key is at fault.
fn plain_rows(key: &Bound<'_, PyAny>, length: u64) -> Option<Axis> {
    if let Ok(slice) = key.cast::<PySlice>() {
        let rows = slice.indices(length.try_into().ok()?).ok().filter(|rows| rows.slicelength > 0)?;
        let step = if rows.slicelength > 1 { rows.step as i64 } else { 1 };
        return Some(Axis::stepped(rows.start as u64, step, rows.slicelength));
    }
    let numbers = key.extract::<PyReadonlyArray1<i64>>().ok()?;
    let rows: &[u64] = bytemuck::try_cast_slice(numbers.as_slice().ok()?).ok()?;
    (!rows.is_empty() && rows.iter().all(|&row| row < length)).then(|| Axis::listed(rows).ok()).flatten()
}

#[pyfunction]
pub fn remove_rows(table: &Node, rows: (u64, u64, u64)) -> PyResult<()> {
    let rows = row_range(rows)?;
    table.editing(|editor| tables::remove_rows(editor, rows))
}
