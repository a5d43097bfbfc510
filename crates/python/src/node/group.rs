//! Finding, listing and changing links.

use hyperslab::internals::format::message::LinkTarget;
use hyperslab::internals::stored;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList};

use super::Node;
use crate::errors::Lift;
use crate::names::{name, name_list, name_object};

#[pymethods]
impl Node {
    fn get(&self, path: &Bound<'_, PyAny>) -> PyResult<Self> {
        let path = name(path)?;
        self.reading(|reader| reader.get(&path)).map(Self::from)
    }

    fn link<'py>(&self, path: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, path) = (path.py(), name(path)?);
        match self.reading(|reader| reader.link(&path))? {
            LinkTarget::Hard(address) => address.0.into_bound_py_any(py),
            LinkTarget::Soft(path) => (name_object(py, &path),).into_bound_py_any(py),
            LinkTarget::External { file, path } => {
                (PyBytes::new(py, &file), name_object(py, &path)).into_bound_py_any(py)
            }
            LinkTarget::UserDefined { .. } => Ok(py.None().into_bound(py)),
        }
    }

    fn contains(&self, path: &Bound<'_, PyAny>) -> PyResult<bool> {
        let path = name(path)?;
        self.reading(|reader| stored::contains(reader, &path))
    }

    fn nearest_group(&self, path: &Bound<'_, PyAny>) -> PyResult<Self> {
        let path = name(path)?;
        self.reading(|reader| reader.nearest_group(&path)).map(Self::from)
    }

    fn link_count(&self) -> PyResult<u64> {
        self.reading(|reader| reader.object.link_count(reader.snapshot))
    }

    fn link_names<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.reading(|reader| name_list(py, reader.object.listing(reader.snapshot)?.names()).lift())
    }

    fn link_addresses<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.reading(|reader| {
            let links = reader.object.listing(reader.snapshot)?.by_name();
            PyList::new(
                py,
                links.map(|(name, address)| (name_object(py, name), address.map(|address| address.0))),
            )
            .lift()
        })
    }

    fn link_hard(&self, path: &Bound<'_, PyAny>, target: &Self) -> PyResult<()> {
        let path = name(path)?;
        self.editing(|editor| editor.link_hard(&path, &target.inner))
    }

    fn link_soft(&self, path: &Bound<'_, PyAny>, target: &Bound<'_, PyAny>) -> PyResult<()> {
        let (path, target) = (name(path)?, LinkTarget::Soft(name(target)?.into()));
        self.editing(|editor| editor.link(&path, &target))
    }

    fn link_external(&self, path: &Bound<'_, PyAny>, file: &[u8], target: &Bound<'_, PyAny>) -> PyResult<()> {
        let (path, target) =
            (name(path)?, LinkTarget::External { file: file.into(), path: name(target)?.into() });
        self.editing(|editor| editor.link(&path, &target))
    }

    fn unlink(&self, path: &Bound<'_, PyAny>) -> PyResult<()> {
        let path = name(path)?;
        self.editing(|editor| editor.unlink(&path))
    }

    #[pyo3(name = "move")]
    fn rename(&self, source: &Bound<'_, PyAny>, destination: &Bound<'_, PyAny>) -> PyResult<()> {
        let (source, destination) = (name(source)?, name(destination)?);
        self.editing(|editor| editor.rename(&source, &destination))
    }
}
