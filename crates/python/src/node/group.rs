//! Finding, listing, changing and copying the members of a group.

use internals::stored;
use message::LinkTarget;

use crate::names::{name_list, name_object};
use crate::prelude::*;

#[pymethods]
impl Node {
    fn get(&self, path: Name) -> PyResult<Self> {
        self.reading(|reader| reader.get(&path)).map(Self::from)
    }

    fn link<'py>(&self, py: Python<'py>, path: Name) -> PyResult<Any<'py>> {
        match self.reading(|reader| reader.link(&path))? {
            LinkTarget::Hard(address) => address.0.into_bound_py_any(py),
            LinkTarget::Soft(path) => (name_object(py, &path),).into_bound_py_any(py),
            LinkTarget::External { file, path } => (&*file, name_object(py, &path)).into_bound_py_any(py),
            LinkTarget::UserDefined { .. } => Ok(py.None().into_bound(py)),
        }
    }

    fn contains(&self, path: Name) -> PyResult<bool> {
        self.reading(|reader| stored::contains(reader, &path))
    }

    fn nearest_group(&self, path: Name) -> PyResult<Self> {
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
            let pairs = links.map(|(name, address)| (name_object(py, name), address.map(|it| it.0)));
            PyList::new(py, pairs).lift()
        })
    }

    fn link_hard(&self, path: Name, target: &Self) -> PyResult<()> {
        self.editing(|editor| editor.link_hard(&path, &target.inner))
    }

    fn link_soft(&self, path: Name, target: Name) -> PyResult<()> {
        self.editing(|editor| editor.link(&path, &LinkTarget::Soft(target[..].into())))
    }

    fn link_external(&self, path: Name, file: &[u8], target: Name) -> PyResult<()> {
        let target = LinkTarget::External { file: file.into(), path: target[..].into() };
        self.editing(|editor| editor.link(&path, &target))
    }

    fn unlink(&self, path: Name) -> PyResult<()> {
        self.editing(|editor| editor.unlink(&path))
    }

    #[pyo3(name = "move")]
    fn rename(&self, source: Name, destination: Name) -> PyResult<()> {
        self.editing(|editor| editor.rename(&source, &destination))
    }

    #[pyo3(signature = (source, path, *, shallow, expand_soft, expand_external, expand_refs, without_attrs))]
    #[expect(clippy::too_many_arguments, reason = "these are the keywords of `Group.copy`")]
    fn copy(
        &self,
        source: &Self,
        path: Name,
        shallow: bool,
        expand_soft: bool,
        expand_external: bool,
        expand_refs: bool,
        without_attrs: bool,
    ) -> PyResult<()> {
        let options =
            engine::CopyOptions { shallow, expand_soft, expand_external, expand_refs, without_attrs };
        self.inner.copy(&source.inner, &path, options).raise()
    }
}
