//! A file's lock as a `with` block, which Ctrl-C cannot leave open.

use std::sync::{Arc, Mutex, PoisonError};

use hyperslab::internals::engine::{File, LockGuard, Result};
use pyo3::prelude::*;

use crate::errors::Raise;
use crate::node::Node;

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Lock {
    file: Arc<File>,
    take: fn(&File) -> Result<LockGuard>,
    taken: Mutex<Option<LockGuard>>,
}

impl Lock {
    fn new(node: &Node, take: fn(&File) -> Result<LockGuard>) -> Self {
        Self { file: node.inner.file().clone(), take, taken: Mutex::default() }
    }

    fn set(&self, taken: Option<LockGuard>) {
        *self.taken.lock().unwrap_or_else(PoisonError::into_inner) = taken;
    }
}

#[pymethods]
impl Lock {
    fn __enter__(&self) -> PyResult<()> {
        (self.take)(&self.file).map(|taken| self.set(Some(taken))).raise()
    }

    #[pyo3(signature = (_kind, _failure, _traceback, /))]
    fn __exit__(&self, _kind: &Bound<'_, PyAny>, _failure: &Bound<'_, PyAny>, _traceback: &Bound<'_, PyAny>) {
        self.set(None);
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn has_writer(&self) -> bool {
        self.inner.file().has_writer()
    }

    fn exclusive(&self) -> Lock {
        Lock::new(self, File::lock_exclusive)
    }

    fn shared(&self) -> Lock {
        Lock::new(self, File::lock_shared)
    }
}
