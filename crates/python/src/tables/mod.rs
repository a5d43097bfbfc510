//! Tables: their rows' dtype, their queries, and the removal of rows.

mod index;
mod search;
mod variables;

use std::sync::Arc;

use hyperslab_condition::ErrorKind;
use hyperslab_convert::Conversion;
use hyperslab_engine::{Error, Reader, Result};
use hyperslab_format::message::Datatype;
use hyperslab_tables::{Change, Projection, RowRange, natural_type, opens_as_table};
use numpy::PyArrayDescr;
use pyo3::exceptions::{PyNameError, PySyntaxError, PyTypeError, PyValueError};
use pyo3::prelude::*;

pub use index::{PyOrder, PySortedRecords};
pub use search::PySearch;

use crate::elements::{Elements, ReadOptions};
use crate::errors::Lift;
use crate::node::Node;

/// PyTables' classes of exception.
fn condition_error(error: hyperslab_condition::Error) -> PyErr {
    match error.kind {
        ErrorKind::Syntax => PySyntaxError::new_err(error.to_string()),
        ErrorKind::Name => PyNameError::new_err(error.to_string()),
        ErrorKind::Type => PyTypeError::new_err(error.to_string()),
    }
}

fn row_range((start, stop, step): (u64, u64, u64)) -> PyResult<RowRange> {
    if step == 0 {
        Err(PyValueError::new_err("the step cannot be zero"))
    } else {
        Ok(RowRange { start, stop, step })
    }
}

/// Whole rows or some columns of them, and how they look in NumPy.
struct Columns {
    projection: Projection,
    stored: Arc<Elements>,
    /// The same object, unless there are booleans of PyTables.
    natural: Arc<Elements>,
}

impl Columns {
    fn new(py: Python<'_>, row: &Datatype, paths: Option<&[String]>) -> Result<Self> {
        let projection = match paths {
            None => Projection::whole(row),
            Some([]) => return Err(Error::invalid("no column is named")),
            Some(paths) => Projection::of(row, paths)
                .map_err(|error| Error::new(hyperslab_engine::ErrorKind::NotFound, error.to_string()))?,
        };
        let stored = Elements::of(py, &projection.datatype).lift()?;
        Ok(Self {
            stored,
            natural: Elements::of(py, &natural_type(&projection.datatype)).lift()?,
            projection,
        })
    }

    /// `count` records, which `fill` converts from their stored type.
    fn read<'py>(
        &self,
        py: Python<'py>,
        reader: &Reader,
        count: u64,
        fill: &mut dyn FnMut(&Conversion, &mut [u8]) -> PyResult<()>,
    ) -> Result<Bound<'py, PyAny>> {
        let dtype =
            (!Arc::ptr_eq(&self.stored, &self.natural)).then(|| self.natural.dtype(py)).transpose().lift()?;
        let options = ReadOptions { dtype: dtype.as_ref(), ..ReadOptions::default() };
        self.stored.read(py, &[count], options, reader, fill).lift()
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn is_table(&self) -> PyResult<bool> {
        self.reading(|reader| Ok(opens_as_table(reader)))
    }
}

#[pyfunction]
#[pyo3(signature = (table, paths))]
pub fn row_dtype<'py>(
    py: Python<'py>,
    table: &Node,
    paths: Option<Vec<String>>,
) -> PyResult<Bound<'py, PyArrayDescr>> {
    table.reading(|reader| {
        Columns::new(py, &reader.dataset()?.datatype, paths.as_deref())?.natural.dtype(py).lift()
    })
}

#[pyfunction]
pub fn remove_rows(table: &Node, rows: (u64, u64, u64)) -> PyResult<()> {
    let rows = row_range(rows)?;
    table.editing(|editor| Change::Remove(rows).apply(editor))
}
