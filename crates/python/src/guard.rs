//! `with` blocks that make several calls see one state of a file. Ctrl-C cannot leave one open.

use std::sync::{Arc, Mutex};

use engine::File;

use crate::prelude::*;

/// A file's lock, or its pin on a commit. Dropping it lets go.
type Held = Box<dyn Send>;

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Guard {
    file: Arc<File>,
    take: fn(&File) -> Result<Held>,
    held: Mutex<Vec<Held>>,
}

impl Guard {
    fn new(file: &Arc<File>, take: fn(&File) -> Result<Held>) -> Self {
        Self { file: file.clone(), take, held: Mutex::default() }
    }
}

#[pymethods]
impl Guard {
    fn __enter__(&self) -> PyResult<()> {
        (self.take)(&self.file).map(|held| lock(&self.held).push(held)).raise()
    }

    #[pyo3(signature = (_kind, _failure, _traceback, /))]
    fn __exit__(&self, _kind: &Any<'_>, _failure: &Any<'_>, _traceback: &Any<'_>) {
        let held = lock(&self.held).pop();
        drop(held);
    }
}

#[pymethods]
impl Handle {
    fn snapshot(&self) -> Guard {
        Guard::new(&self.0, |file| Ok(Box::new(file.pin(true)?)))
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn has_writer(&self) -> bool {
        self.inner.file().has_writer()
    }

    fn exclusive(&self) -> Guard {
        Guard::new(self.inner.file(), |file| Ok(Box::new(file.lock_exclusive()?)))
    }

    fn shared(&self) -> Guard {
        Guard::new(self.inner.file(), |file| Ok(Box::new(file.lock_shared()?)))
    }

    #[getter]
    fn follows_a_writer(&self) -> bool {
        self.inner.file().follows_a_writer()
    }

    /// Calls `find` until all its reads have been of one commit. Then calls `then` with the result, on that commit.
    #[pyo3(signature = (find, then=None))]
    fn read_together<'py>(&self, find: &Any<'py>, then: Option<&Any<'py>>) -> PyResult<Any<'py>> {
        let (found, _pin) = self.inner.file().read_together(|| find.call0()).raise()?;
        match then {
            Some(then) => then.call1((found?,)),
            None => found,
        }
    }
}
