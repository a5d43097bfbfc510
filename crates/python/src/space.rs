//! How a file's space is used.

use pyo3::prelude::*;

use crate::errors::Raise;
use crate::handle::Handle;

#[pymethods]
impl Handle {
    fn size(&self) -> PyResult<u64> {
        self.0.read(|snapshot| Ok(snapshot.source().end().plus(snapshot.base()).0)).raise()
    }
}
