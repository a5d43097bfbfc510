//! Keeps several reads on one commit.

use std::sync::{Arc, Mutex, PoisonError};

use hyperslab::internals::engine::{File, Pin};
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::handle::Handle;
use crate::node::Node;

/// A `with` block, which Ctrl-C cannot leave open.
#[pyclass(frozen, module = "hyperslab._native")]
pub struct Snapshot {
    file: Arc<File>,
    pins: Mutex<Vec<Pin>>,
}

#[pymethods]
impl Snapshot {
    fn __enter__(&self) -> PyResult<()> {
        let pin = self.file.pin(true).raise()?;
        self.pins.lock().unwrap_or_else(PoisonError::into_inner).push(pin);
        Ok(())
    }

    #[pyo3(signature = (_kind, _failure, _traceback, /))]
    fn __exit__(&self, _kind: &Bound<'_, PyAny>, _failure: &Bound<'_, PyAny>, _traceback: &Bound<'_, PyAny>) {
        let pin = self.pins.lock().unwrap_or_else(PoisonError::into_inner).pop();
        drop(pin);
    }
}

#[pymethods]
impl Handle {
    fn snapshot(&self) -> Snapshot {
        Snapshot { file: self.0.clone(), pins: Mutex::default() }
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn follows_a_writer(&self) -> bool {
        self.inner.file().follows_a_writer()
    }

    /// Calls `find` until all its reads have been of one commit. Then calls `then` with the result, on that commit.
    #[pyo3(signature = (find, then=None))]
    fn read_together<'py>(
        &self,
        find: &Bound<'py, PyAny>,
        then: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (found, _pin) = self.inner.file().read_together(|| find.call0()).raise()?;
        match then {
            Some(then) => then.call1((found?,)),
            None => found,
        }
    }
}
