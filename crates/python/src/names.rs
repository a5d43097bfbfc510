//! Names between Python and the file.

use std::borrow::Cow;
use std::ops::Deref;

use crate::prelude::*;

/// An argument that is a `str`, taken as UTF-8 with surrogate escapes, or `bytes`.
pub struct Name<'a>(Cow<'a, [u8]>);

impl<'a> FromPyObject<'a, '_> for Name<'a> {
    type Error = PyErr;

    #[inline]
    fn extract(object: Borrowed<'a, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(if object.is_instance_of::<PyString>() {
            match object.extract::<&str>() {
                Ok(text) => text.as_bytes().into(),
                Err(_) => Cow::Owned(object.call_method1("encode", ("utf-8", "surrogateescape"))?.extract()?),
            }
        } else if let Ok(bytes) = object.extract::<&[u8]>() {
            bytes.into()
        } else {
            return Err(PyTypeError::new_err(format!(
                "a name is str or bytes, not {}",
                object.get_type().name()?
            )));
        }))
    }
}

impl Deref for Name<'_> {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

/// A `str`, or `bytes` if the name is not UTF-8.
#[inline]
pub fn name_object<'py>(py: Python<'py>, name: &[u8]) -> Any<'py> {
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
