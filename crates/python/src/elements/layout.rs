//! The layout of NumPy's items, as a datatype.

use convert::{boolean, ieee_float, integer, x87_float};
use format::limits;
use pyo3::sync::PyOnceLock;

use super::dtype::dtype_of;
use crate::prelude::*;

/// How h5py's tag for an opaque type begins. The dtype's name follows.
pub const OPAQUE_PREFIX: &str = "NUMPY:";

pub const TEXT: Class = Class::Text { padding: Padding::Terminated, charset: Charset::Utf8 };

/// The layout of items of `dtype` that meet elements of `stored`. If those are arrays, so is the layout.
///
/// An object has the class of the stored part that it stands for. Objects, and nothing else, are pointers here, so a
/// conversion never touches them and lists them as slots.
pub fn memory_type(dtype: &Dtype<'_>, stored: &Datatype) -> PyResult<Datatype> {
    let layout = describe(dtype, Some(stored), 0)?;
    match innermost(stored) {
        (_, shape) if !shape.is_empty() && !dtype.has_subarray() => array_of(layout, shape),
        _ => Ok(layout),
    }
}

fn describe(dtype: &Dtype<'_>, stored: Option<&Datatype>, depth: usize) -> PyResult<Datatype> {
    check_depth(depth)?;
    let (size, stored) = (dtype.itemsize(), stored.map(|stored| innermost(stored).0));
    if dtype.has_subarray() {
        return array_of(describe(&dtype.base(), stored, depth + 1)?, sub_shape(dtype));
    }
    if dtype.has_fields() && size > 0 {
        let field = |(name, part, offset): (String, Dtype, usize)| {
            let datatype = describe(&part, stored.and_then(|stored| field_of(stored, &name)), depth + 1)?;
            Ok(Field { name: name.into_bytes(), offset, datatype })
        };
        let fields = fields(dtype)?.into_iter().map(field).collect::<PyResult<_>>()?;
        return Ok(Datatype { size, class: Class::Compound(fields) });
    }
    match (dtype.kind(), stored.map(|stored| &stored.class), stored) {
        (b'O', None | Some(Class::String { .. }), _) => Ok(Datatype { size, class: TEXT }),
        (b'O', Some(class @ (Class::Text { .. } | Class::Sequence(_) | Class::Reference(_))), _) => {
            Ok(Datatype { size, class: class.clone() })
        }
        (_, Some(Class::Opaque { .. }), Some(opaque))
            if dtype_of(dtype.py(), opaque).is_ok_and(|own| own.is_equiv_to(dtype)) =>
        {
            Ok(opaque.clone())
        }
        _ => plain_type(dtype),
    }
}

/// The type of a dtype that has no parts and no objects.
pub fn plain_type(dtype: &Dtype<'_>) -> PyResult<Datatype> {
    let (py, size) = (dtype.py(), dtype.itemsize());
    let order = match dtype.byteorder() {
        b'<' => ByteOrder::Little,
        b'>' => ByteOrder::Big,
        _ => NATIVE,
    };
    let unknown = || PyTypeError::new_err(format!("No conversion path for dtype: {dtype:?}"));
    let class = match dtype.kind() {
        b'S' | b'V' if size == 0 => {
            return Err(PyValueError::new_err(format!("{dtype:?} has a size of zero")));
        }
        b'b' => return Ok(boolean()),
        kind @ (b'i' | b'u') if size <= 8 => return Ok(integer(size as u8, kind == b'i', order)),
        b'f' => return float_type(py, size, order)?.ok_or_else(unknown),
        b'c' => {
            let part = float_type(py, size / 2, order)?.ok_or_else(unknown)?;
            let field = |name: &str, offset| Field { name: name.into(), offset, datatype: part.clone() };
            Class::Compound(vec![field("r", 0), field("i", size / 2)])
        }
        b'S' => {
            let is_utf8 =
                metadata(dtype, "h5py_encoding")?.map_or(Ok(false), |encoding| encoding.eq("utf-8"))?;
            Class::String {
                padding: Padding::Nuls,
                charset: if is_utf8 { Charset::Utf8 } else { Charset::Ascii },
            }
        }
        b'M' | b'm' => return tagged_opaque(dtype),
        b'V' if !dtype.has_object() => Class::Opaque { tag: Vec::new() },
        _ => return Err(unknown()),
    };
    Ok(Datatype { size, class })
}

pub fn tagged_opaque(dtype: &Dtype<'_>) -> PyResult<Datatype> {
    let tag = format!("{OPAQUE_PREFIX}{}", dtype.getattr("str")?).into_bytes();
    Ok(Datatype { size: dtype.itemsize(), class: Class::Opaque { tag } })
}

/// NumPy's float of `size` bytes on this machine, if it has one whose layout we know.
pub fn float_type(py: Python<'_>, size: usize, order: ByteOrder) -> PyResult<Option<Datatype>> {
    static LONG_DOUBLE: PyOnceLock<(usize, u32)> = PyOnceLock::new();
    if size <= 8 {
        return Ok(ieee_float(size, order));
    }
    let (long_size, fraction_bits) = *LONG_DOUBLE.get_or_try_init(py, || {
        let info = py.import("numpy")?.call_method1("finfo", ("g",))?;
        PyResult::Ok((
            info.getattr("dtype")?.getattr("itemsize")?.extract()?,
            info.getattr("nmant")?.extract()?,
        ))
    })?;
    Ok(match fraction_bits {
        63 if size == long_size => Some(x87_float(size, order)),
        112 if size == long_size => ieee_float(size, order),
        _ => None,
    })
}

pub fn array_of(base: Datatype, shape: Vec<u64>) -> PyResult<Datatype> {
    match shape.iter().fold(base.size as u64, |size, &extent| size.saturating_mul(extent)) {
        size @ 1..=0xffff_ffff => {
            Ok(Datatype { size: size as usize, class: Class::Array { base: Box::new(base), shape } })
        }
        _ => Err(PyValueError::new_err(format!("an array type cannot have the shape {shape:?}"))),
    }
}

pub fn sub_shape(dtype: &Dtype<'_>) -> Vec<u64> {
    dtype.shape().into_iter().map(|extent| extent as u64).collect()
}

/// The name, dtype and offset of each field.
pub fn fields<'py>(dtype: &Dtype<'py>) -> PyResult<Vec<(String, Dtype<'py>, usize)>> {
    let names: Vec<String> = dtype.getattr(intern!(dtype.py(), "names"))?.extract()?;
    names.into_iter().map(|name| dtype.get_field(&name).map(|(part, offset)| (name, part, offset))).collect()
}

fn field_of<'a>(record: &'a Datatype, name: &str) -> Option<&'a Datatype> {
    let Class::Compound(fields) = &record.class else { return None };
    fields.iter().find(|field| field.name == name.as_bytes()).map(|field| &field.datatype)
}

pub fn metadata<'py>(dtype: &Dtype<'py>, key: &str) -> PyResult<Option<Any<'py>>> {
    let metadata = dtype.getattr(intern!(dtype.py(), "metadata"))?;
    if metadata.is_none() {
        return Ok(None);
    }
    Ok(Some(metadata.call_method1(intern!(dtype.py(), "get"), (key,))?).filter(|value| !value.is_none()))
}

pub fn check_depth(depth: usize) -> PyResult<()> {
    if depth > limits::TYPE_DEPTH {
        return Err(PyTypeError::new_err(format!("a dtype is nested more than {} deep", limits::TYPE_DEPTH)));
    }
    Ok(())
}
