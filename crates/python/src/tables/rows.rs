//! Reading and removing rows.

use internals::table_layout;
use internals::tables::index::RowSet;
use internals::tables::{self, RowRange, has_nuls_inside, made_by_pytables, opens_as_table, row_count};

use super::columns::Columns;
use crate::elements::Fill;
use crate::prelude::*;

pub(super) fn row_range((start, stop, step): (u64, u64, u64)) -> PyResult<RowRange> {
    match step {
        0 => Err(PyValueError::new_err("the step cannot be zero")),
        _ => Ok(RowRange { start, stop, step }),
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
pub fn row_dtype<'py>(py: Python<'py>, table: &Node, paths: Option<Vec<String>>) -> PyResult<Dtype<'py>> {
    table.reading(|reader| Columns::of(py, reader, paths.as_deref())?.elements.dtype(py))
}

#[pyfunction]
pub fn read_rows<'py>(table: &Node, key: &Any<'py>) -> PyResult<Option<Any<'py>>> {
    table.reading(|reader| {
        let dataset = reader.dataset()?;
        // A damaged shape or type must not size the result.
        dataset.check_storage(reader.snapshot)?;
        let Some(axis) = plain_rows(key, row_count(&dataset)?) else { return Ok(None) };
        let selection = Selection::new([axis])?;
        let fill: Fill = &|conversion, out| dataset.read_into(reader, &selection, conversion, out);
        Columns::of(key.py(), reader, None)?.read(key.py(), reader, selection.count() as u64, fill).map(Some)
    })
}

/// What a slice or an array of row numbers picks, unless that is nothing or the key is at fault.
fn plain_rows(key: &Any<'_>, length: u64) -> Option<Axis> {
    if let Ok(slice) = key.cast::<PySlice>() {
        let rows = slice.indices(length.try_into().ok()?).ok().filter(|rows| rows.slicelength > 0)?;
        let step = if rows.slicelength > 1 { rows.step as i64 } else { 1 };
        return Some(Axis::stepped(rows.start as u64, step, rows.slicelength));
    }
    let numbers = key.extract::<PyReadonlyArray1<i64>>().ok()?;
    let rows: &[u64] = bytemuck::try_cast_slice(numbers.as_slice().ok()?).ok()?;
    (!rows.is_empty() && rows.iter().all(|&row| row < length)).then(|| Axis::listed(rows).ok()).flatten()
}

/// Rows as a start, a stop and a step, or by their numbers.
#[derive(FromPyObject)]
pub enum RowsArgument<'py> {
    Range((u64, u64, u64)),
    Listed(PyReadonlyArray1<'py, i64>),
}

pub(super) fn row_numbers<'a>(rows: &'a PyReadonlyArray1<i64>) -> PyResult<&'a [u64]> {
    Ok(bytemuck::cast_slice(rows.as_slice()?))
}

#[pyfunction]
pub fn remove_rows(table: &Node, rows: RowsArgument) -> PyResult<u64> {
    let rows = match rows {
        RowsArgument::Range(range) => row_range(range)?.to_set(),
        RowsArgument::Listed(rows) => RowSet::of_rows(row_numbers(&rows)?),
    };
    let rows = rows.raise()?;
    table.editing(|editor| tables::remove_rows(editor, &rows)).map(|()| rows.count())
}
