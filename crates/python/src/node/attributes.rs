//! Reading and changing attributes.

use hyperslab::internals::convert::Conversion;
use hyperslab::internals::engine::{Reader, Result, StoredType};
use hyperslab::internals::format::Dims;
use hyperslab::internals::format::message::Attribute;
use hyperslab::internals::stored::{about_attribute, attribute_value, dataspace, describe_attribute};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::Node;
use super::create::TypeArgument;
use super::dataset::shape_object;
use super::transfer::with_buffer;
use crate::elements::{Elements, ReadOptions};
use crate::errors::Lift;
use crate::names::{name, name_list};

fn value<'py>(py: Python<'py>, reader: &Reader, attribute: &Attribute) -> Result<Option<Bound<'py, PyAny>>> {
    let (datatype, space, stored) = attribute_value(reader, attribute)?;
    if space.null {
        return Ok(None);
    }
    let options = ReadOptions { dtype: None, text_as_str: true, scalar: true };
    let mut fill = |conversion: &Conversion, buffer: &mut [u8]| {
        conversion.apply(&stored, buffer);
        Ok(())
    };
    Elements::of(py, &datatype)
        .and_then(|elements| elements.read(py, &space.shape, options, reader, &mut fill))
        .map(Some)
        .lift()
}

#[pymethods]
impl Node {
    fn attribute<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, name) = (name.py(), self::name(name)?);
        self.reading(|reader| {
            value(py, reader, &reader.object.attribute(reader.snapshot, &name)?)
                .map_err(|error| error.during(about_attribute(&name)))
        })
    }

    fn attribute_info<'py>(
        &self,
        name: &Bound<'py, PyAny>,
    ) -> PyResult<(Option<Bound<'py, PyTuple>>, Bound<'py, PyArrayDescr>)> {
        let (py, name) = (name.py(), self::name(name)?);
        self.reading(|reader| {
            let (datatype, space) =
                describe_attribute(reader, &reader.object.attribute(reader.snapshot, &name)?)?;
            Ok((
                shape_object(py, &space).lift()?,
                Elements::of(py, &datatype).and_then(|elements| elements.dtype(py)).lift()?,
            ))
        })
    }

    fn attribute_names<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.reading(|reader| {
            name_list(
                py,
                reader.object.attributes(reader.snapshot)?.list(reader.snapshot)?.iter().map(Attribute::name),
            )
            .lift()
        })
    }

    fn attribute_count(&self) -> PyResult<u64> {
        self.reading(|reader| Ok(reader.object.attributes(reader.snapshot)?.count()))
    }

    fn has_attribute(&self, name: &Bound<'_, PyAny>) -> PyResult<bool> {
        let name = self::name(name)?;
        self.reading(|reader| {
            Ok(reader.object.attributes(reader.snapshot)?.find(reader.snapshot, &name)?.is_some())
        })
    }

    #[pyo3(signature = (name, dtype, shape, data))]
    fn set_attribute(
        &self,
        name: &Bound<'_, PyAny>,
        dtype: Option<TypeArgument<'_>>,
        shape: Option<Vec<u64>>,
        data: Option<&Bound<'_, PyUntypedArray>>,
    ) -> PyResult<()> {
        let name = self::name(name)?;
        self.editing(|editor| {
            let stored = match &dtype {
                Some(dtype) => dtype.stored(editor)?,
                None => StoredType::of_attribute(&editor.reader()?, &name)?,
            };
            let space = dataspace(shape.map(Dims::from), None);
            with_buffer(editor, &stored.datatype, data, |editor, buffer| {
                editor.set_attribute(&name, &stored, &space, buffer)
            })
            .map_err(|error| error.during(about_attribute(&name)))
        })
    }

    fn delete_attribute(&self, name: &Bound<'_, PyAny>) -> PyResult<()> {
        let name = self::name(name)?;
        self.editing(|editor| editor.delete_attribute(&name))
    }
}
