//! A group, a dataset or a named type. Each module adds the methods for one topic.

mod attributes;
mod chunks;
mod create;
mod dataset;
mod group;
mod scales;
mod transfer;
mod types;

use std::sync::{Arc, Mutex, Weak};

use engine::Dataset;
use format::{ObjectKind, Region};
use internals::tables::{has_terminated_strings, made_by_pytables, with_whole_strings};

use crate::elements::{Elements, Reference, RegionReference};
use crate::names::name_object;
use crate::prelude::*;
use crate::stored_selection::{SelectionTuple, from_tuple, to_tuple};

#[pyclass(frozen, module = "hyperslab._native")]
pub struct Node {
    pub inner: engine::Node,
    /// Whether elements are read and written as if no NUL ended a string, even without PyTables' label.
    whole_strings: bool,
    /// The elements of the state of the dataset that was used last, which saves hashing a long record type.
    elements: Mutex<Option<LastElements>>,
}

struct LastElements {
    dataset: Weak<Dataset>,
    /// The state of the file, if the elements depend on the dataset's attributes.
    generation: Option<(u64, u64)>,
    elements: Arc<Elements>,
}

impl From<engine::Node> for Node {
    fn from(inner: engine::Node) -> Self {
        Self { inner, whole_strings: false, elements: Mutex::new(None) }
    }
}

impl Node {
    #[inline]
    pub fn reading<T>(&self, work: impl FnMut(&Reader) -> Result<T>) -> PyResult<T> {
        memory::check_leniently()?;
        self.inner.read(work).raise()
    }

    pub fn editing<T>(&self, work: impl FnOnce(&mut Editor) -> Result<T>) -> PyResult<T> {
        self.inner.edit(work).raise()
    }

    pub fn editing_elements<T>(&self, work: impl FnMut(&mut Editor) -> Result<T>) -> PyResult<T> {
        self.inner.edit_elements(work).raise()
    }

    #[inline]
    pub fn elements(&self, py: Python<'_>, reader: &Reader, dataset: &Arc<Dataset>) -> Result<Arc<Elements>> {
        let is_current = |last: &&LastElements| {
            last.dataset.as_ptr() == Arc::as_ptr(dataset)
                && last.generation.is_none_or(|generation| generation == reader.snapshot.generation())
        };
        if let Some(last) = lock(&self.elements).as_ref().filter(is_current) {
            return Ok(last.elements.clone());
        }
        let generation = has_terminated_strings(&dataset.datatype).then(|| reader.snapshot.generation());
        let is_whole = generation.is_some() && (self.whole_strings || made_by_pytables(reader)?);
        let whole = is_whole.then(|| with_whole_strings(&dataset.datatype));
        let elements = Elements::of(py, whole.as_ref().unwrap_or(&dataset.datatype))?;
        let dataset = Arc::downgrade(dataset);
        let _replaced =
            lock(&self.elements).replace(LastElements { dataset, generation, elements: elements.clone() });
        Ok(elements)
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn kind(&self) -> u8 {
        match self.inner.kind() {
            ObjectKind::Group => 0,
            ObjectKind::Dataset => 1,
            ObjectKind::Datatype => 2,
        }
    }

    #[getter]
    fn path<'py>(&self, py: Python<'py>) -> PyResult<Option<Any<'py>>> {
        Ok(self.reading(|reader| reader.path())?.map(|path| name_object(py, &path)))
    }

    #[getter]
    fn address(&self) -> u64 {
        self.inner.address().0
    }

    #[getter]
    fn identity(&self) -> (u128, u64) {
        (self.inner.file().identity(), self.address())
    }

    #[getter]
    fn handle(&self) -> Handle {
        Handle(self.inner.file().clone())
    }

    #[getter]
    fn tracks_order(&self) -> PyResult<bool> {
        self.reading(|reader| match reader.object.kind {
            ObjectKind::Group => Ok(reader.object.links(reader.snapshot)?.tracks_order()),
            _ => Ok(reader.object.header.tracks_attribute_order()),
        })
    }

    fn with_whole_strings(&self) -> Self {
        Self { whole_strings: true, ..Self::from(self.inner.clone()) }
    }

    fn reference(&self) -> PyResult<Reference> {
        self.reading(|reader| Ok(Reference { address: Some(reader.object.address()) }))
    }

    fn region_reference<'py>(
        &self,
        py: Python<'py>,
        selection: SelectionTuple,
    ) -> PyResult<Bound<'py, RegionReference>> {
        let dataset = self.reading(|reader| Ok(reader.dataset()?.address))?;
        RegionReference::create(py, Some(Region::new(dataset, from_tuple(selection)?)))
    }

    fn dereference(&self, reference: &Reference) -> PyResult<Self> {
        self.reading(|reader| reader.dereference(reference.address.ok_or_else(null_reference)?))
            .map(Self::from)
    }

    #[staticmethod]
    fn region(reference: &RegionReference) -> PyResult<SelectionTuple> {
        Ok(to_tuple(&reference.region.as_ref().ok_or_else(null_reference).raise()?.selection))
    }
}

fn null_reference() -> Error {
    Error::invalid("the reference is null")
}
