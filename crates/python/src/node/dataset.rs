//! What a dataset says about itself.

use hyperslab::internals::convert::Conversion;
use hyperslab::internals::engine::{Dataset, Number, Reader, Result};
use hyperslab::internals::format::message::{Dataspace, FillTime, Layout};
use hyperslab::internals::format::{Bytes, ObjectKind, UNLIMITED, VirtualMapping};
use hyperslab::internals::memory;
use numpy::PyArrayDescr;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyTuple};

use super::Node;
use crate::chunking::{FilterObject, filter_object};
use crate::elements::{Elements, ReadOptions};
use crate::errors::{Lift, Raise};
use crate::stored_selection::to_tuple;

pub fn shape_object<'py>(py: Python<'py>, space: &Dataspace) -> PyResult<Option<Bound<'py, PyTuple>>> {
    (!space.null).then(|| PyTuple::new(py, &space.shape)).transpose()
}

impl Node {
    fn describe<T>(&self, work: impl Fn(&Reader, &Dataset) -> Result<T>) -> PyResult<T> {
        self.reading(|reader| work(reader, &*reader.dataset()?))
    }
}

#[pymethods]
impl Node {
    #[getter]
    fn dtype<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArrayDescr>> {
        self.reading(|reader| match reader.object.kind {
            ObjectKind::Dataset => self.elements(py, reader, &reader.dataset()?)?.dtype(py).lift(),
            _ => Elements::of(py, &reader.object.datatype(reader.snapshot)?)
                .and_then(|elements| elements.dtype(py))
                .lift(),
        })
    }

    #[getter]
    fn shape<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.describe(|_, dataset| shape_object(py, &dataset.space).lift())
    }

    #[getter]
    fn maxshape<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
        self.describe(|_, Dataset { space, .. }| {
            let extents = space.max_shape.iter().map(|&extent| (extent != UNLIMITED).then_some(extent));
            (!space.null).then(|| PyTuple::new(py, extents)).transpose().lift()
        })
    }

    #[getter]
    fn chunks<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyTuple>>> {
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

    fn fill_value<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.reading(|reader| {
            let dataset = reader.dataset()?;
            let value = dataset.declared_fill()?;
            let mut fill = |conversion: &Conversion, target: &mut [u8]| {
                conversion.apply(value.unwrap_or(&memory::zeroed(dataset.datatype.size)?), target);
                Ok(())
            };
            self.elements(py, reader, &dataset)?
                .read(py, &[], ReadOptions { scalar: true, ..Default::default() }, reader, &mut fill)
                .lift()
        })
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

    fn external_files<'py>(&self, py: Python<'py>) -> PyResult<Vec<(Bound<'py, PyBytes>, u64, u64)>> {
        self.describe(|_, dataset| {
            Ok(dataset
                .external
                .iter()
                .map(|file| (PyBytes::new(py, &file.name), file.offset, file.size))
                .collect())
        })
    }

    fn virtual_mappings<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let mappings = self.describe(|reader, dataset| match dataset.layout {
            Layout::Virtual(Some(id)) => Ok(VirtualMapping::read_all(reader.snapshot, id)?),
            _ => Ok(Vec::new()),
        })?;
        let bytes = |name: &Bytes| PyBytes::new(py, name);
        PyList::new(
            py,
            mappings
                .iter()
                .map(|it| (bytes(&it.file), bytes(&it.dataset), to_tuple(&it.source), to_tuple(&it.target))),
        )
    }

    fn storage_size(&self) -> PyResult<u64> {
        self.inner.read_stored(|reader, dataset| dataset.storage_size(reader.snapshot)).raise()
    }

    fn data_offset(&self) -> PyResult<Option<u64>> {
        self.describe(|reader, dataset| match dataset.layout {
            Layout::Contiguous { address, .. } => {
                Ok(address.map(|address| address.plus(reader.snapshot.base()).0))
            }
            _ => Ok(None),
        })
    }

    fn statistics<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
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
