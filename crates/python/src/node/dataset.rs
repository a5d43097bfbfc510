//! What a dataset says about itself.

use engine::{Dataset, Number};
use format::{ObjectKind, UNLIMITED, VirtualMapping};
use message::{Dataspace, FillTime, Layout};

use crate::chunking::{FilterObject, filter_object};
use crate::elements::{ReadOptions, dtype_for};
use crate::prelude::*;
use crate::stored_selection::to_tuple;

/// `None` stands for no shape at all.
pub type Shape<'py> = Option<Bound<'py, PyTuple>>;

pub fn shape_object<'py>(py: Python<'py>, space: &Dataspace) -> Result<Shape<'py>> {
    (!space.null).then(|| PyTuple::new(py, &space.shape)).transpose().lift()
}

impl Node {
    fn describe<T>(&self, work: impl Fn(&Reader, &Dataset) -> Result<T>) -> PyResult<T> {
        self.reading(|reader| work(reader, &*reader.dataset()?))
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Dtype<'py>> {
        self.reading(|reader| match reader.object.kind {
            ObjectKind::Dataset => self.elements(py, reader, &reader.dataset()?)?.dtype(py),
            _ => dtype_for(py, &reader.object.datatype(reader.snapshot)?),
        })
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Shape<'py>> {
        self.describe(|_, dataset| shape_object(py, &dataset.space))
    }

    #[getter]
    fn maxshape<'py>(&self, py: Python<'py>) -> PyResult<Shape<'py>> {
        self.describe(|_, Dataset { space, .. }| {
            let extents = space.max_shape.iter().map(|&extent| (extent != UNLIMITED).then_some(extent));
            (!space.null).then(|| PyTuple::new(py, extents)).transpose().lift()
        })
    }

    #[getter]
    fn chunks<'py>(&self, py: Python<'py>) -> PyResult<Shape<'py>> {
        self.describe(|_, dataset| match &dataset.layout {
            Layout::Chunked(chunking) => PyTuple::new(py, &chunking.shape).map(Some).lift(),
            _ => Ok(None),
        })
    }

    #[getter]
    fn layout(&self) -> PyResult<&'static str> {
        self.describe(|_, dataset| {
            Ok(match dataset.layout {
                Layout::Compact(_) => "compact",
                Layout::Contiguous { .. } => "contiguous",
                Layout::Chunked(_) => "chunked",
                Layout::Virtual(_) => "virtual",
            })
        })
    }

    fn filters<'py>(&self, py: Python<'py>) -> PyResult<Vec<FilterObject<'py>>> {
        self.describe(|_, dataset| dataset.filters.iter().map(|it| filter_object(py, it).lift()).collect())
    }

    fn fill_value<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        self.reading(|reader| {
            let dataset = reader.dataset()?;
            let (value, zeros) = (dataset.declared_fill()?, memory::zeroed(dataset.datatype.size)?);
            let options = ReadOptions { scalar: true, ..Default::default() };
            self.elements(py, reader, &dataset)?.convert(py, &[], options, reader, value.unwrap_or(&zeros))
        })
    }

    #[getter]
    fn has_fill_value(&self) -> PyResult<bool> {
        self.describe(|_, dataset| Ok(dataset.declared_fill()?.is_some()))
    }

    #[getter]
    fn fill_time(&self) -> PyResult<&'static str> {
        self.describe(|_, dataset| {
            Ok(match dataset.fill.time {
                FillTime::OnAllocation => "alloc",
                FillTime::Never => "never",
                FillTime::IfSet => "ifset",
            })
        })
    }

    fn external_files(&self) -> PyResult<Vec<(Vec<u8>, u64, u64)>> {
        self.describe(|_, dataset| {
            Ok(dataset.external.iter().map(|it| (it.name.clone(), it.offset, it.size)).collect())
        })
    }

    fn virtual_mappings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mappings = self.describe(|reader, dataset| match dataset.layout {
            Layout::Virtual(Some(id)) => Ok(VirtualMapping::read_all(reader.snapshot, id)?),
            _ => Ok(Vec::new()),
        })?;
        let tuples =
            mappings.iter().map(|it| (&*it.file, &*it.dataset, to_tuple(&it.source), to_tuple(&it.target)));
        PyList::new(py, tuples)
    }

    fn data_offset(&self) -> PyResult<Option<u64>> {
        self.describe(|reader, dataset| match dataset.layout {
            Layout::Contiguous { address: Some(at), .. } => Ok(Some(at.plus(reader.snapshot.base()).0)),
            _ => Ok(None),
        })
    }

    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Any<'py>> {
        let (found, size) =
            self.describe(|reader, dataset| Ok((dataset.statistics(reader)?, dataset.datatype.size)))?;
        let bytes = (found.elements - found.unwritten).saturating_mul(size as u64);
        let number = |number| match number {
            Number::Integer(integer) => integer.into_bound_py_any(py),
            Number::Float(float) => float.into_bound_py_any(py),
        };
        let (low, high) = found.range.unzip();
        let (low, high) = (low.map(number).transpose()?, high.map(number).transpose()?);
        (found.elements, found.fills, bytes, low, high, found.mean()).into_bound_py_any(py)
    }
}
