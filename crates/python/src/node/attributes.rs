//! Reading and changing attributes.

use engine::StoredType;
use internals::stored::{about_attribute, attribute_value, dataspace, describe_attribute};
use message::Attribute;

use super::create::TypeArgument;
use super::dataset::{Shape, shape_object};
use super::transfer::with_buffer;
use crate::elements::{Elements, ReadOptions, dtype_for};
use crate::names::name_list;
use crate::prelude::*;

fn value<'py>(py: Python<'py>, reader: &Reader, attribute: &Attribute) -> Result<Option<Any<'py>>> {
    let (datatype, space, stored) = attribute_value(reader, attribute)?;
    if space.null {
        return Ok(None);
    }
    let options = ReadOptions { dtype: None, text_as_str: true, scalar: true };
    Elements::of(py, &datatype)?.convert(py, &space.shape, options, reader, &stored).map(Some)
}

#[pymethods]
impl Node {
    fn attribute<'py>(&self, py: Python<'py>, name: Name) -> PyResult<Option<Any<'py>>> {
        self.reading(|reader| {
            value(py, reader, &reader.object.attribute(reader.snapshot, &name)?)
                .map_err(|error| error.during(about_attribute(&name)))
        })
    }

    fn attribute_info<'py>(&self, py: Python<'py>, name: Name) -> PyResult<(Shape<'py>, Dtype<'py>)> {
        self.reading(|reader| {
            let attribute = reader.object.attribute(reader.snapshot, &name)?;
            let (datatype, space) = describe_attribute(reader, &attribute)?;
            Ok((shape_object(py, &space)?, dtype_for(py, &datatype)?))
        })
    }

    fn attribute_names<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.reading(|reader| {
            let attributes = reader.object.attributes(reader.snapshot)?.list(reader.snapshot)?;
            name_list(py, attributes.iter().map(Attribute::name)).lift()
        })
    }

    fn attribute_count(&self) -> PyResult<u64> {
        self.reading(|reader| Ok(reader.object.attributes(reader.snapshot)?.count()))
    }

    fn has_attribute(&self, name: Name) -> PyResult<bool> {
        self.reading(|reader| {
            Ok(reader.object.attributes(reader.snapshot)?.find(reader.snapshot, &name)?.is_some())
        })
    }

    fn attribute_bytes<'py>(&self, py: Python<'py>, name: Name) -> PyResult<Bound<'py, PyBytes>> {
        self.reading(|reader| {
            let attribute = reader.object.attribute(reader.snapshot, &name)?;
            Ok(PyBytes::new(py, &attribute_value(reader, &attribute)?.2))
        })
    }

    fn set_attribute(
        &self,
        name: Name,
        dtype: Option<TypeArgument<'_>>,
        shape: Option<Vec<u64>>,
        data: Option<&Array<'_>>,
    ) -> PyResult<()> {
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

    fn delete_attribute(&self, name: Name) -> PyResult<()> {
        self.editing(|editor| editor.delete_attribute(&name))
    }
}
