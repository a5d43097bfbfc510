//! A stored type in libhdf5's terms.

use crate::elements::{dtype_for, libhdf5_size};
use crate::prelude::*;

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

/// `ByteOrder` and `Padding` list their cases in the order of libhdf5's numbers.
fn facts<'py>(py: Python<'py>, datatype: &Datatype) -> PyResult<Bound<'py, PyDict>> {
    let found = PyDict::new(py);
    found.set_item("class", class_number(&datatype.class))?;
    found.set_item("size", libhdf5_size(datatype))?;
    // NumPy has no equivalent of some types, which are the ones most worth describing.
    if let Ok(dtype) = dtype_for(py, datatype) {
        found.set_item("dtype", dtype)?;
    }
    match &datatype.class {
        Class::Integer(integer) | Class::Bitfield(integer) => {
            found.set_item("byte order", integer.order as u8)?;
            found.set_item("sign", u8::from(integer.signed))?;
        }
        Class::Float(float) => found.set_item("byte order", float.order as u8)?,
        Class::String { padding, charset } | Class::Text { padding, charset } => {
            found.set_item("padding", *padding as u8)?;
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
    #[pyo3(signature = (attribute=None))]
    fn type_facts<'py>(
        &self,
        py: Python<'py>,
        attribute: Option<Name>,
    ) -> PyResult<(Bound<'py, PyDict>, usize)> {
        self.reading(|reader| {
            let datatype = match &attribute {
                Some(name) => engine::StoredType::of_attribute(reader, name)?.datatype,
                None => reader.object.datatype(reader.snapshot)?,
            };
            Ok((facts(py, &datatype).lift()?, datatype.size))
        })
    }
}
