//! The dtype that h5py gives a stored type.

use convert::{complex_parts, is_boolean, member_value};
use message::{EnumMember, Float};

use super::layout::{OPAQUE_PREFIX, float_type};
use super::stored::libhdf5_size;
use super::{Reference, RegionReference};
use crate::names::name_object;
use crate::prelude::*;

/// A new dtype, which shares nothing that can be changed.
pub fn dtype_of<'py>(py: Python<'py>, stored: &Datatype) -> PyResult<Dtype<'py>> {
    let size = stored.size;
    let unmatched = |what: &str| Err(PyTypeError::new_err(format!("No NumPy equivalent for {what} exists")));
    match &stored.class {
        Class::Integer(int) | Class::Bitfield(int) => {
            number(py, int.order, if int.signed { 'i' } else { 'u' }, size)
        }
        Class::Float(float) => number(py, float.order, 'f', promoted_size(py, float, size)?),
        // h5py has no dtype for these. They read as in PyTables: whole seconds, or seconds with a fraction.
        Class::Time(order) if size == 4 => number(py, *order, 'i', size),
        Class::Time(order) if size == 8 => number(py, *order, 'f', size),
        Class::Time(_) => unmatched(&format!("a time of {size} bytes")),
        Class::String { charset, .. } => {
            let encoding = if *charset == Charset::Utf8 { "utf-8" } else { "ascii" };
            with_metadata(&PyArrayDescr::new(py, format!("S{size}"))?, "h5py_encoding", encoding)
        }
        Class::Opaque { tag } => opaque(py, tag, size),
        Class::Compound(fields) => complex(py, stored)?.map_or_else(|| record(py, fields, stored), Ok),
        // h5py names such a type by its size, though NumPy's parts are narrower and are rounded to.
        Class::Complex(part) if size == 32 && dtype_of(py, part).is_err() => {
            let is_big = matches!(&part.class, Class::Float(float) if float.order == ByteOrder::Big);
            PyArrayDescr::new(py, if is_big { ">c32" } else { "<c32" })
        }
        Class::Complex(_) => {
            complex(py, stored)?.map_or_else(|| unmatched(&format!("a complex of {size} bytes")), Ok)
        }
        Class::Reference(ReferenceKind::Object | ReferenceKind::Revised(_)) => {
            object(py, "ref", py.get_type::<Reference>())
        }
        Class::Reference(ReferenceKind::Region) => object(py, "ref", py.get_type::<RegionReference>()),
        Class::Enum { .. } if is_boolean(stored) => Ok(numpy::dtype::<bool>(py)),
        Class::Enum { base, members } => {
            with_metadata(&dtype_of(py, base)?, "enum", enum_values(py, base, members)?)
        }
        Class::Text { charset: Charset::Ascii, .. } => object(py, "vlen", py.get_type::<PyBytes>()),
        Class::Text { charset: Charset::Utf8, .. } => text_dtype(py),
        Class::Sequence(base) => object(py, "vlen", dtype_of(py, base)?),
        Class::Array { base, shape } => {
            PyArrayDescr::new(py, (dtype_of(py, base)?, PyTuple::new(py, shape)?))
        }
    }
}

/// The dtype of variable-length UTF-8 strings.
pub fn text_dtype(py: Python<'_>) -> PyResult<Dtype<'_>> {
    object(py, "vlen", py.get_type::<PyString>())
}

fn object<'py>(py: Python<'py>, key: &str, value: impl IntoPyObject<'py>) -> PyResult<Dtype<'py>> {
    with_metadata(&PyArrayDescr::object(py), key, value)
}

fn with_metadata<'py>(dtype: &Dtype<'py>, key: &str, value: impl IntoPyObject<'py>) -> PyResult<Dtype<'py>> {
    let py = dtype.py();
    let keywords = [("metadata", [(key, value)].into_py_dict(py)?)].into_py_dict(py)?;
    Ok(py.get_type::<PyArrayDescr>().call((dtype,), Some(&keywords))?.cast_into()?)
}

fn number(py: Python<'_>, order: ByteOrder, kind: char, size: usize) -> PyResult<Dtype<'_>> {
    let order = match order {
        ByteOrder::Little if order != NATIVE => '<',
        ByteOrder::Big if order != NATIVE => '>',
        _ => '=',
    };
    PyArrayDescr::new(py, format!("{order}{kind}{size}"))
}

/// The size of the smallest NumPy float that is no smaller than `float`, and holds all its values.
fn promoted_size(py: Python<'_>, float: &Float, size: usize) -> PyResult<usize> {
    let top = |float: &Float| 2_f64.powi(float.exponent_size.into()) - f64::from(float.bias);
    let holds = |wide: &Float| {
        float.mantissa_size <= wide.mantissa_size && top(float) <= top(wide) && float.bias <= wide.bias
    };
    for candidate in [2, 4, 8, 12, 16].into_iter().filter(|&candidate| candidate >= size) {
        if matches!(float_type(py, candidate, NATIVE)?, Some(Datatype { class: Class::Float(wide), .. }) if holds(&wide))
        {
            return Ok(candidate);
        }
    }
    Err(PyValueError::new_err(format!(
        "Insufficient precision in available types to represent a float with {} bits of exponent and {} of mantissa",
        float.exponent_size, float.mantissa_size
    )))
}

fn complex<'py>(py: Python<'py>, stored: &Datatype) -> PyResult<Option<Dtype<'py>>> {
    let Some([(_, real), (_, imaginary)]) = complex_parts(stored) else { return Ok(None) };
    let part = dtype_of(py, real)?;
    match real.class {
        Class::Float(float) if part.itemsize() >= 4 && part.is_equiv_to(&dtype_of(py, imaginary)?) => {
            number(py, float.order, 'c', 2 * part.itemsize()).map(Some)
        }
        _ => Ok(None),
    }
}

fn opaque<'py>(py: Python<'py>, tag: &[u8], size: usize) -> PyResult<Dtype<'py>> {
    let Some(name) = tag.strip_prefix(OPAQUE_PREFIX.as_bytes()) else {
        return PyArrayDescr::new(py, format!("V{size}"));
    };
    let is_plain = |dtype: &Dtype| !dtype.has_object() && !dtype.has_fields() && !dtype.has_subarray();
    match PyArrayDescr::new(py, String::from_utf8_lossy(name)) {
        Ok(dtype) if is_plain(&dtype) && dtype.itemsize() == size => {
            with_metadata(&dtype, "h5py_opaque", true)
        }
        _ => Err(PyTypeError::new_err(format!(
            "the tag \"{}\" is no plain dtype of {size} bytes",
            tag.escape_ascii()
        ))),
    }
}

fn enum_values<'py>(
    py: Python<'py>,
    base: &Datatype,
    members: &[EnumMember],
) -> PyResult<Bound<'py, PyDict>> {
    let values = PyDict::new(py);
    for member in members {
        values.set_item(name_object(py, &member.name), member_value(base, member))?;
    }
    Ok(values)
}

/// libhdf5 moves the fields that follow a pointer by the change in its size, and sorts them as it does so.
fn record<'py>(py: Python<'py>, fields: &[Field], stored: &Datatype) -> PyResult<Dtype<'py>> {
    let mut order: Vec<_> = (0..fields.len()).collect();
    order.sort_by_key(|&index| fields[index].offset);
    let (mut placed, mut grown, mut shrunk, mut end) = (Vec::new(), 0, 0, 0);
    for index in order {
        let Field { name, offset, datatype } = &fields[index];
        let dtype = dtype_of(py, datatype)?;
        // A float that NumPy widens pushes the next field on, where h5py would overlap them.
        let offset = (offset + grown - shrunk).max(end);
        end = offset + dtype.itemsize();
        (grown, shrunk) = (grown + libhdf5_size(datatype), shrunk + datatype.size);
        let not_text =
            |_| PyTypeError::new_err(format!("the field name \"{}\" is not UTF-8", name.escape_ascii()));
        placed.push((index, str::from_utf8(name).map_err(not_text)?, dtype, offset));
    }
    if !stored.holds_pointers() {
        placed.sort_by_key(|(index, ..)| *index);
    }
    let description = PyDict::new(py);
    description.set_item("names", placed.iter().map(|(_, name, ..)| name).collect::<Vec<_>>())?;
    description.set_item("formats", placed.iter().map(|(_, _, dtype, _)| dtype).collect::<Vec<_>>())?;
    description.set_item("offsets", placed.iter().map(|(.., offset)| offset).collect::<Vec<_>>())?;
    description.set_item("itemsize", (stored.size + grown - shrunk).max(end))?;
    PyArrayDescr::new(py, description)
}
