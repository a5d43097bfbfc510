//! Names between Python and the file.

use std::borrow::Cow;

use hyperslab::internals::memory;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};

/// A `str`, as UTF-8 with surrogate escapes, or `bytes`.
#[inline]
pub fn name<'a>(object: &'a Bound<'_, PyAny>) -> PyResult<Cow<'a, [u8]>> {
    if let Ok(text) = object.cast::<PyString>() {
        return match text.to_str() {
            Ok(text) => Ok(text.as_bytes().into()),
            Err(_) => Ok(text
                .call_method1("encode", ("utf-8", "surrogateescape"))?
                .cast::<PyBytes>()?
                .as_bytes()
                .to_vec()
                .into()),
        };
    }
    match object.cast::<PyBytes>() {
        Ok(bytes) => Ok(bytes.as_bytes().into()),
        Err(_) => {
            Err(PyTypeError::new_err(format!("a name is str or bytes, not {}", object.get_type().name()?)))
        }
    }
}

/// A `str`, or `bytes` if the name is not UTF-8.
#[inline]
pub fn name_object<'py>(py: Python<'py>, name: &[u8]) -> Bound<'py, PyAny> {
    match std::str::from_utf8(name) {
        Ok(text) => PyString::new(py, text).into_any(),
        Err(_) => PyBytes::new(py, name).into_any(),
    }
}

/// About what a name takes in a list.
const NAME_BYTES: usize = 96;

pub fn name_list<'py, 'a>(
    py: Python<'py>,
    names: impl ExactSizeIterator<Item = &'a [u8]>,
) -> PyResult<Bound<'py, PyList>> {
    // Making the list or a string panics if there is no memory for it.
    memory::ensure(names.len() * NAME_BYTES)?;
    PyList::new(py, names.map(|name| name_object(py, name)))
}
