//! Whether a handle shows changes that the file on disk may not have yet.

use pyo3::prelude::*;

use crate::errors::Raise;
use crate::handle::Handle;

#[pymethods]
impl Handle {
    #[getter]
    fn has_edits(&self) -> PyResult<bool> {
        self.0.read(|view| Ok(view.generation().1 > 0)).raise()
    }
}
