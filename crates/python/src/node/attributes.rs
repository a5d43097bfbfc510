//! Reading and changing attributes.

use hyperslab_convert::Conversion;
use hyperslab_engine::{Elements as Buffer, Reader, Result, StoredType};
use hyperslab_format::Dims;
use hyperslab_format::message::{Attribute, Charset, Class, Dataspace, Datatype, Padding};
use hyperslab_tables::{has_terminated_strings, made_by_pytables, with_whole_strings};
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::{PyList, PyTuple};

use super::Node;
use super::create::{TypeArgument, dataspace};
use super::dataset::shape_object;
use super::transfer::with_buffer;
use crate::elements::{Elements, ReadOptions};
use crate::errors::Lift;
use crate::names::{name, name_list};

fn describe(reader: &Reader, attribute: &Attribute) -> Result<(Datatype, Dataspace)> {
    Ok((Datatype::parse(&attribute.datatype(reader.snapshot)?)?, attribute.dataspace(reader.snapshot)?))
}

fn value<'py>(py: Python<'py>, reader: &Reader, attribute: &Attribute) -> Result<Option<Bound<'py, PyAny>>> {
    let (mut datatype, space) = describe(reader, attribute)?;
    if space.null {
        return Ok(None);
    }
    let stored = attribute.value(space.count().saturating_mul(datatype.size as u64))?;
    // The labels are looked up only for a value that they would change.
    let continues_after_nul = |text: &[u8]| text.windows(2).any(|pair| pair[0] == 0 && pair[1] != 0);
    if has_terminated_strings(&datatype)
        && stored.chunks(datatype.size.max(1)).any(continues_after_nul)
        && made_by_pytables(reader)?
    {
        datatype = with_whole_strings(&datatype);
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

fn about(name: &[u8]) -> String {
    format!("the attribute {:?}", String::from_utf8_lossy(name))
}

#[pymethods]
impl Node {
    fn attribute<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let (py, name) = (name.py(), self::name(name)?);
        self.reading(|reader| {
            value(py, reader, &reader.object.attribute(reader.snapshot, &name)?)
                .map_err(|error| error.during(about(&name)))
        })
    }

    fn attribute_info<'py>(
        &self,
        name: &Bound<'py, PyAny>,
    ) -> PyResult<(Option<Bound<'py, PyTuple>>, Bound<'py, PyArrayDescr>)> {
        let (py, name) = (name.py(), self::name(name)?);
        self.reading(|reader| {
            let (datatype, space) = describe(reader, &reader.object.attribute(reader.snapshot, &name)?)?;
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
            .map_err(|error| error.during(about(&name)))
        })
    }

    fn set_terminated_string(&self, name: &Bound<'_, PyAny>, value: &[u8]) -> PyResult<()> {
        let (name, bytes) = (self::name(name)?, [value, &[0]].concat());
        let datatype = Datatype {
            size: bytes.len(),
            class: Class::String { padding: Padding::Terminated, charset: Charset::Ascii },
        };
        let buffer = Buffer { conversion: &Conversion::identity(bytes.len()), bytes: &bytes };
        self.editing(|editor| {
            editor.set_attribute(&name, &datatype.into(), &Dataspace::default(), Some(buffer))
        })
    }

    fn delete_attribute(&self, name: &Bound<'_, PyAny>) -> PyResult<()> {
        let name = self::name(name)?;
        self.editing(|editor| editor.delete_attribute(&name))
    }
}
