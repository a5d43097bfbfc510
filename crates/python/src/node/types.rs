//! A stored type in libhdf5's terms.

use hyperslab::internals::format::message::{ByteOrder, Charset, Class, Datatype, Padding};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple};

use super::Node;
use crate::elements::{Elements, libhdf5_size};
use crate::errors::Lift;
use crate::names::name;

fn class_number(class: &Class) -> u8 {
    match class {
        Class::Integer(_) => 0,
        Class::Float(_) => 1,
        Class::Time(_) => 2,
        Class::String { .. } | Class::Text { .. } => 3,
        Class::Bitfield(_) => 4,
        Class::Opaque { .. } => 5,
        Class::Compound(_) => 6,
        Class::Reference(_) => 7,
        Class::Enum { .. } => 8,
        Class::Sequence(_) => 9,
        Class::Array { .. } => 10,
        Class::Complex(_) => 11,
    }
}

fn order_number(order: ByteOrder) -> u8 {
    match order {
        ByteOrder::Little => 0,
        ByteOrder::Big => 1,
        ByteOrder::Vax => 2,
    }
}

fn padding_number(padding: Padding) -> u8 {
    match padding {
        Padding::Terminated => 0,
        Padding::Nuls => 1,
        Padding::Spaces => 2,
    }
}

fn facts<'py>(py: Python<'py>, datatype: &Datatype) -> PyResult<Bound<'py, PyDict>> {
    let found = PyDict::new(py);
    found.set_item("class", class_number(&datatype.class))?;
    found.set_item("size", libhdf5_size(datatype))?;
    // NumPy has no equivalent of some types, which are the ones most worth describing.
    if let Ok(dtype) = Elements::of(py, datatype).and_then(|elements| elements.dtype(py)) {
        found.set_item("dtype", dtype)?;
    }
    match &datatype.class {
        Class::Integer(integer) | Class::Bitfield(integer) => {
            found.set_item("byte order", order_number(integer.order))?;
            found.set_item("sign", u8::from(integer.signed))?;
        }
        Class::Float(float) => found.set_item("byte order", order_number(float.order))?,
        Class::String { padding, charset } | Class::Text { padding, charset } => {
            found.set_item("padding", padding_number(*padding))?;
            found.set_item("character set", u8::from(*charset == Charset::Utf8))?;
            found.set_item("variable length", matches!(datatype.class, Class::Text { .. }))?;
        }
        Class::Compound(fields) => {
            let members = fields.iter().map(|it| Ok((PyBytes::new(py, &it.name), facts(py, &it.datatype)?)));
            found.set_item("fields", members.collect::<PyResult<Vec<_>>>()?)?;
        }
        Class::Array { base, shape } => {
            found.set_item("base", facts(py, base)?)?;
            found.set_item("shape", PyTuple::new(py, shape)?)?;
        }
        Class::Enum { base, .. } | Class::Sequence(base) | Class::Complex(base) => {
            found.set_item("base", facts(py, base)?)?;
        }
        Class::Time(_) | Class::Opaque { .. } | Class::Reference(_) => {}
    }
    Ok(found)
}

#[pymethods]
impl Node {
    #[getter]
    fn has_fill_value(&self) -> PyResult<bool> {
        self.reading(|reader| Ok(reader.dataset()?.declared_fill()?.is_some()))
    }

    fn attribute_bytes<'py>(&self, name: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyBytes>> {
        let (py, name) = (name.py(), self::name(name)?);
        self.reading(|reader| {
            let (snapshot, attribute) = (reader.snapshot, reader.object.attribute(reader.snapshot, &name)?);
            let size = Datatype::parse(&attribute.datatype(snapshot)?)?.size as u64;
            Ok(PyBytes::new(
                py,
                &attribute.value(attribute.dataspace(snapshot)?.count().saturating_mul(size))?,
            ))
        })
    }

    #[pyo3(signature = (attribute=None))]
    fn type_facts<'py>(
        &self,
        py: Python<'py>,
        attribute: Option<&Bound<'py, PyAny>>,
    ) -> PyResult<(Bound<'py, PyDict>, usize)> {
        let attribute = attribute.map(name).transpose()?;
        self.reading(|reader| {
            let datatype = match &attribute {
                Some(name) => Datatype::parse(
                    &reader.object.attribute(reader.snapshot, name)?.datatype(reader.snapshot)?,
                )?,
                None => reader.object.datatype(reader.snapshot)?,
            };
            Ok((facts(py, &datatype).lift()?, datatype.size))
        })
    }
}
