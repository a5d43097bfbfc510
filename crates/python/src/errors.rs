//! The one place where the engine's errors become Python's, and Python's pass through the engine.

use std::io;

use engine::HostError;
use pyo3::{create_exception, import_exception};

use crate::prelude::*;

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
