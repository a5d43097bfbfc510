//! A transaction as a `with` block. In Python, Ctrl-C could strike between any two steps and leave one open for good.

use std::sync::{Arc, Mutex};

use engine::File;
use internals::transaction;

use crate::prelude::*;

#[pymethods]
impl Handle {
    fn flush(&self) -> PyResult<()> {
        transaction::flush(&self.0).raise()
    }

    fn start_swmr(&self) -> PyResult<()> {
        transaction::start_swmr(&self.0).raise()
    }

    fn rollback(&self) -> PyResult<()> {
        transaction::rollback(&self.0).raise()
    }

    fn close(&self) -> PyResult<()> {
        transaction::close(&self.0).raise()
    }
}

#[pyclass(frozen, subclass, module = "hyperslab._native")]
pub struct Transaction {
    file: Arc<File>,
    inner: Option<Py<PyAny>>,
    is_harmless: Option<Py<PyAny>>,
    is_exclusive: bool,
    entered: Mutex<Vec<transaction::Transaction>>,
}

impl Transaction {
    fn commit(&self) -> PyResult<()> {
        let block = lock(&self.entered).pop();
        block.map_or(Ok(()), transaction::Transaction::commit).raise()
    }

    /// Leaves after `failure`, which goes on whether the changes are undone or kept.
    fn fail(&self, py: Python<'_>, failure: &Any<'_>) -> PyResult<()> {
        let ask = |it: &Py<PyAny>| it.call0(py).and_then(|answer| answer.is_truthy(py)).unwrap_or(false);
        if !self.is_harmless.as_ref().is_some_and(ask) {
            let block = lock(&self.entered).pop();
            // After a failed write, the error that says so is on its way.
            return (block.map_or(Ok(()), transaction::Transaction::abort).raise())
                .or_else(|error| if error.is_instance_of::<PyOSError>(py) { Ok(()) } else { Err(error) });
        }
        self.commit().or_else(|error| {
            let note = format!("Committing the file's other changes failed too: {}", error.value(py));
            failure.call_method1("add_note", (note,)).map(drop)
        })
    }
}

#[pymethods]
impl Transaction {
    #[new]
    #[pyo3(signature = (handle, inner=None, is_harmless=None, is_exclusive=false))]
    fn new(
        handle: &Handle,
        inner: Option<Py<PyAny>>,
        is_harmless: Option<Py<PyAny>>,
        is_exclusive: bool,
    ) -> Self {
        Self { file: handle.0.clone(), inner, is_harmless, is_exclusive, entered: Mutex::default() }
    }

    fn __enter__(&self, py: Python<'_>) -> PyResult<Py<PyAny>> {
        let block = transaction::Transaction::begin(&self.file, self.is_exclusive).raise()?;
        lock(&self.entered).push(block);
        let Some(inner) = &self.inner else { return Ok(py.None()) };
        let value = inner.call_method0(py, intern!(py, "__enter__"));
        value.or_else(|error| self.fail(py, error.value(py)).and(Err(error)))
    }

    #[pyo3(signature = (kind, failure, traceback, /))]
    fn __exit__<'py>(&self, kind: &Any<'py>, failure: &Any<'py>, traceback: &Any<'py>) -> PyResult<()> {
        let py = kind.py();
        let exit = |it: &Py<PyAny>| it.call_method1(py, intern!(py, "__exit__"), (kind, failure, traceback));
        let inner = self.inner.as_ref().map(exit).transpose().map(drop);
        let left = match &inner {
            Err(error) => self.fail(py, error.value(py)),
            Ok(()) if kind.is_none() => self.commit(),
            Ok(()) => self.fail(py, failure),
        };
        inner.and(left)
    }
}
