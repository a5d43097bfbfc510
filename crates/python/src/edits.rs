//! Whether a file, or what was read from it, has changed.

use hyperslab::internals::engine::Freshness;
use pyo3::prelude::*;
use pyo3::types::PyIterator;

use crate::errors::Raise;
use crate::handle::Handle;
use crate::node::Node;

#[pymethods]
impl Handle {
    #[getter]
    fn generation(&self) -> PyResult<(u64, u64)> {
        self.0.read(|snapshot| Ok(snapshot.generation())).raise()
    }
}

#[pyclass(module = "hyperslab._native")]
pub struct FreshRows {
    freshness: Freshness,
    rows: Py<PyIterator>,
    #[pyo3(get)]
    taken: u64,
    #[pyo3(get)]
    is_stale: bool,
}

#[pymethods]
impl FreshRows {
    #[new]
    fn new(node: &Node, read: &Bound<'_, PyAny>) -> PyResult<Self> {
        let freshness = Freshness::of(&node.inner).raise()?;
        Ok(Self { freshness, rows: read.call0()?.try_iter()?.unbind(), taken: 0, is_stale: false })
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        // The first row was read just now. Without it, a busy writer could stop all progress.
        self.is_stale = self.taken > 0 && !self.freshness.holds();
        if self.is_stale {
            return Ok(None);
        }
        let row = self.rows.bind(py).clone().next().transpose()?;
        self.taken += u64::from(row.is_some());
        Ok(row)
    }
}
