//! Python as the engine's host: its lock, its signals, its warnings and its filters.

use std::ffi::CString;

use engine::runtime::host::{FilterCall, Host, Warning};
use pyo3::sync::PyOnceLock;

use crate::chunking::filter_object;
use crate::elements::{dtype_for, new_bytes};
use crate::errors::PerformanceWarning;
use crate::exit::before_exit;
use crate::prelude::*;

/// The functions that decode and encode.
static FILTER_HOOKS: PyOnceLock<[Py<PyAny>; 2]> = PyOnceLock::new();

struct Interpreter;

pub fn install() {
    host::install(&Interpreter);
}

#[pyfunction]
pub fn set_filter_hooks(py: Python<'_>, decode: Py<PyAny>, encode: Py<PyAny>) {
    FILTER_HOOKS.get_or_init(py, || [decode, encode]);
}

/// Runs Python code from inside the engine, on any thread.
pub fn call_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let run = |py: Python<'_>| {
        // A file can be closed by a destructor while an exception is on its way up.
        let pending = PyErr::take(py);
        let result = before_exit(py, || work(py)).map_err(Error::host);
        pending.into_iter().for_each(|pending| pending.restore(py));
        result
    };
    host::reattached(|| Python::try_attach(run))
        .unwrap_or_else(|| Err(Error::invalid("Python is shutting down")))
}

/// The bytes of any buffer, without a copy if they are `bytes` already.
pub fn bytes_of<'py>(buffer: &Any<'py>) -> PyResult<Bound<'py, PyBytes>> {
    match buffer.cast::<PyBytes>() {
        Ok(bytes) => Ok(bytes.clone()),
        Err(_) => Ok(PyMemoryView::from(buffer)?.call_method0("tobytes")?.cast_into()?),
    }
}

impl Host for Interpreter {
    fn detach(&self, work: &mut (dyn FnMut() + Send)) {
        // The engine only asks on a thread that Python called it on, and that still holds the lock.
        if Python::try_attach(|py| py.detach(&mut *work)).is_none() {
            work();
        }
    }

    fn check_interrupt(&self) -> Result<()> {
        Python::try_attach(|py| py.check_signals().map_err(Error::host)).unwrap_or(Ok(()))
    }

    fn run_filter(&self, call: &FilterCall) -> Result<Option<Vec<u8>>> {
        call_python(|py| {
            let Some(hooks) = FILTER_HOOKS.get(py) else { return Ok(None) };
            let dtype = call.dataset.and_then(|(datatype, _)| dtype_for(py, datatype).ok());
            let shape = PyTuple::new(py, call.dataset.map_or(&[][..], |(_, shape)| shape))?;
            let (id, _, params, name) = filter_object(py, call.filter)?;
            let arguments = (id, name, params, new_bytes(py, call.bytes)?, dtype, shape);
            let output = hooks[usize::from(call.encode)].bind(py).call1(arguments)?;
            if output.is_none() { Ok(None) } else { Ok(Some(memory::copied(bytes_of(&output)?.as_bytes())?)) }
        })
    }

    fn warn(&self, message: &str, kind: Warning) -> Result<()> {
        call_python(|py| {
            let category = match kind {
                Warning::Performance => py.get_type::<PerformanceWarning>(),
                Warning::Loss => py.get_type::<PyRuntimeWarning>(),
            };
            PyErr::warn(py, &category, &CString::new(message)?, 2)
        })
    }
}
