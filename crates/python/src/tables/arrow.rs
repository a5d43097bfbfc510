//! NumPy's columns as Arrow's, and Arrow's stream in a capsule.

use internals::tables::arrow::{ArrowError, Column, Contents};

use crate::errors::exception;
use crate::interpreter::call_python;
use crate::prelude::*;

#[pyclass(frozen, module = "hyperslab._native")]
pub struct ArrowColumn(pub(super) Column);

#[pymethods]
impl ArrowColumn {
    #[staticmethod]
    fn values(kind: &str, bytes: PyReadonlyArray1<u8>, width: usize) -> PyResult<Self> {
        Column::values(kind, bytes.as_slice()?, width).map(Self).raise()
    }

    #[staticmethod]
    fn strings(is_text: bool, items: Vec<Bound<'_, PyBytes>>) -> PyResult<Self> {
        Column::strings(is_text, items.iter().map(|item| item.as_bytes())).map(Self).raise()
    }

    #[staticmethod]
    fn records(count: usize, parts: Vec<(String, PyRef<Self>)>) -> PyResult<Self> {
        let parts = parts.into_iter().map(|(name, part)| (name, part.0.clone()));
        Column::records(count, parts.collect()).map(Self).raise()
    }

    fn fixed_lists(&self, count: usize, size: i32) -> PyResult<Self> {
        self.0.fixed_lists(count, size).map(Self).raise()
    }

    fn lists(&self, offsets: PyReadonlyArray1<i64>) -> PyResult<Self> {
        self.0.lists(offsets.as_slice()?).map(Self).raise()
    }

    fn ordered(&self, categories: &Self) -> PyResult<(Self, Vec<usize>)> {
        self.0.ordered(&categories.0).map(|(column, lacking)| (Self(column), lacking)).raise()
    }

    fn __len__(&self) -> usize {
        self.0.rows()
    }

    fn nulls<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyArray1<bool>>>> {
        Ok(self.0.nulls().raise()?.map(|nulls| PyArray1::from_vec(py, nulls)))
    }

    /// A word for the form, and then its parts.
    fn contents<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        match self.0.contents().raise()? {
            Contents::Values(kind, bytes) => {
                ("values", kind, PyArray1::from_vec(py, bytes)).into_bound_py_any(py)
            }
            Contents::Strings(is_text, strings) => {
                let bytes = |text: &[u8]| {
                    PyBytes::new_with(py, text.len(), |out| {
                        out.copy_from_slice(text);
                        Ok(())
                    })
                };
                ("strings", is_text, strings.iter().map(bytes).collect::<PyResult<Vec<_>>>()?)
                    .into_bound_py_any(py)
            }
            Contents::Coded(codes, labels) => {
                ("coded", PyArray1::from_vec(py, codes), Self(labels)).into_bound_py_any(py)
            }
            Contents::Lists(starts, size, items) => {
                ("lists", PyArray1::from_vec(py, starts), size, Self(items)).into_bound_py_any(py)
            }
            Contents::Records(fields) => {
                let fields = fields.into_iter().map(|(field, part)| {
                    let metadata: Vec<_> =
                        field.metadata().iter().map(|(key, value)| (key.clone(), value.clone())).collect();
                    (field.name().clone(), metadata, Self(part))
                });
                ("records", fields.collect::<Vec<_>>()).into_bound_py_any(py)
            }
        }
    }

    fn stream<'py>(&self, batches: Bound<'py, PyIterator>) -> PyResult<Bound<'py, PyCapsule>> {
        let (py, batches) = (batches.py(), batches.unbind());
        let take = move |py: Python<'_>| {
            let batch = batches.bind(py).clone().next();
            batch.map(|batch| Ok(batch?.cast::<Self>()?.get().0.clone())).transpose()
        };
        let next = move || call_python(&take).map_err(|error| stream_error(exception(error))).transpose();
        PyCapsule::new_with_value(py, self.0.stream(std::iter::from_fn(next)), c"arrow_array_stream")
    }
}

/// A stream passes on only a C string and an error number, from which the consumer picks its exception.
fn stream_error(error: PyErr) -> ArrowError {
    let describe = |py: Python<'_>| match error.to_string().replace('\0', " ") {
        message if error.is_instance_of::<PyMemoryError>(py) => ArrowError::MemoryError(message),
        message if error.is_instance_of::<PyOSError>(py) => std::io::Error::other(message).into(),
        message => ArrowError::ExternalError(message.into()),
    };
    Python::try_attach(describe)
        .unwrap_or_else(|| ArrowError::ExternalError("Python is shutting down".into()))
}
