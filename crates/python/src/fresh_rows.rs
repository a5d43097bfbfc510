//! Rows that were read ahead, for as long as the dataset still holds them.

use engine::Freshness;

use crate::prelude::*;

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
    fn new(node: &Node, read: &Any<'_>) -> PyResult<Self> {
        let freshness = Freshness::of(&node.inner).raise()?;
        Ok(Self { freshness, rows: read.call0()?.try_iter()?.unbind(), taken: 0, is_stale: false })
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&mut self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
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
