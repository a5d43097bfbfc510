//! The one place where the engine's errors become Python's, and Python's pass through the engine.

use std::io;

use hyperslab::internals::engine::{Error, ErrorKind, HostError, Result};
use pyo3::exceptions::{
    PyIndexError, PyKeyError, PyMemoryError, PyOSError, PyOverflowError, PyRuntimeError, PyTypeError,
    PyValueError, PyWarning,
};
use pyo3::prelude::*;
use pyo3::{create_exception, import_exception};

create_exception!(
    hyperslab,
    DamagedFileError,
    PyOSError,
    "The file is not HDF5, is cut short, or breaks the format."
);
create_exception!(
    hyperslab,
    MissingFilterError,
    PyOSError,
    "A dataset needs a filter that is neither built in nor registered."
);
create_exception!(hyperslab, FileChangedError, PyOSError, "A writer has changed what was being read.");
create_exception!(
    hyperslab,
    PerformanceWarning,
    PyWarning,
    "Something works, but takes more time or memory than it needs to."
);
import_exception!(io, UnsupportedOperation);

fn original(error: HostError) -> PyErr {
    error.downcast::<PyErr>().map_or_else(|other| PyRuntimeError::new_err(other.to_string()), |error| *error)
}

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error.into_kind() {
        ErrorKind::NotFound => PyKeyError::new_err(message),
        ErrorKind::Damaged => DamagedFileError::new_err(message),
        ErrorKind::Unsupported => PyOSError::new_err(message),
        ErrorKind::MissingFilter => MissingFilterError::new_err(message),
        ErrorKind::Changed => FileChangedError::new_err(message),
        ErrorKind::OutOfRange => PyIndexError::new_err(message),
        ErrorKind::Invalid => PyValueError::new_err(message),
        ErrorKind::WrongType => PyTypeError::new_err(message),
        ErrorKind::Overflow => PyOverflowError::new_err(message),
        ErrorKind::Conflict => PyRuntimeError::new_err(message),
        ErrorKind::ReadOnly => UnsupportedOperation::new_err(message),
        ErrorKind::OutOfMemory => PyMemoryError::new_err(message),
        ErrorKind::Io(cause) => match cause.raw_os_error().filter(|_| cfg!(unix)) {
            Some(number) => PyOSError::new_err((number, message)),
            None => io::Error::new(cause.kind(), message).into(),
        },
        ErrorKind::Host(error) => original(error),
        ErrorKind::HostRefusal(error) => {
            Python::attach(|py| PyErr::from_type(original(error).get_type(py), message))
        }
    }
}

pub trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for Result<T> {
    #[inline]
    fn raise(self) -> PyResult<T> {
        self.map_err(exception)
    }
}

/// An engine error on its way through code that only knows Python's.
#[pyclass(frozen)]
struct Passing(std::sync::Mutex<Option<Error>>);

pub trait Pass<T> {
    /// Hides the error in an exception that [`Lift::lift`] takes it out of again, whole.
    fn pass(self) -> PyResult<T>;
}

impl<T> Pass<T> for Result<T> {
    #[inline]
    fn pass(self) -> PyResult<T> {
        self.map_err(passing)
    }
}

#[cold]
pub fn passing(error: Error) -> PyErr {
    PyRuntimeError::new_err((Passing(Some(error).into()),))
}

/// Looks at the engine error that `error` hides, if it hides one.
fn with_passing<T>(
    py: Python<'_>,
    error: &PyErr,
    look: impl FnOnce(&mut Option<Error>) -> Option<T>,
) -> Option<T> {
    let first = error.value(py).getattr("args").ok()?.get_item(0).ok()?;
    let mut hidden = first.cast::<Passing>().ok()?.get().0.lock().ok()?;
    look(&mut hidden)
}

pub fn is_damage(py: Python<'_>, error: &PyErr) -> bool {
    with_passing(py, error, |hidden| hidden.as_ref().map(|error| matches!(error.kind(), ErrorKind::Damaged)))
        == Some(true)
}

pub trait Lift<T> {
    /// Takes an exception into the engine, which adds the file and the object to a plain refusal.
    fn lift(self) -> Result<T>;
}

impl<T> Lift<T> for PyResult<T> {
    #[inline]
    fn lift(self) -> Result<T> {
        self.map_err(|error| Python::attach(|py| lift(py, error)))
    }
}

#[cold]
fn lift(py: Python<'_>, error: PyErr) -> Error {
    if let Some(passed) = with_passing(py, &error, Option::take) {
        return passed;
    }
    let value = error.value(py);
    if value.is_exact_instance_of::<PyTypeError>()
        || value.is_exact_instance_of::<PyValueError>()
        || value.is_exact_instance_of::<PyOverflowError>()
    {
        let cause = value.to_string();
        return Error::host_refusal(error, cause);
    }
    Error::host(error)
}
