//! Tuples as records, where every value plainly fits its field.
//!
//! Anything else is left to the general conversion, which also has the words for what is wrong.

use crate::prelude::*;

struct Part {
    kind: u8,
    bytes: std::ops::Range<usize>,
}

#[pyfunction]
pub fn pack_records<'py>(rows: &Bound<'py, PyList>, dtype: &Dtype<'py>) -> Option<Bound<'py, PyByteArray>> {
    let (fields, size) = (fields(dtype)?, Some(dtype.itemsize()).filter(|&size| size > 0)?);
    let (mut bytes, mut items) = (memory::zeroed(rows.len().checked_mul(size)?).ok()?, rows.iter());
    for record in bytes.chunks_exact_mut(size) {
        let row = items.next()?.cast_into::<PyTuple>().ok().filter(|row| row.len() == fields.len())?;
        for (field, value) in fields.iter().zip(row.iter_borrowed()) {
            put(field.kind, &value, &mut record[field.bytes.clone()])?;
        }
    }
    let fill = |copy: &mut [u8]| {
        copy.copy_from_slice(&bytes);
        Ok(())
    };
    PyByteArray::new_with(rows.py(), bytes.len(), fill).ok()
}

fn fields(dtype: &Dtype<'_>) -> Option<Vec<Part>> {
    let field = |name: &String| {
        let (part, offset) = dtype.get_field(name).ok()?;
        let field = Part { kind: part.kind(), bytes: offset..offset + part.itemsize() };
        (b"biufS".contains(&field.kind) && part.is_native_byteorder() != Some(false)).then_some(field)
    };
    dtype.names()?.iter().map(field).collect()
}

/// Fills `out`, which holds zeros.
fn put(kind: u8, value: &Any<'_>, out: &mut [u8]) -> Option<()> {
    macro_rules! exact {
        ($type:ty) => {
            out.copy_from_slice(&value.extract::<$type>().ok()?.to_ne_bytes())
        };
    }
    match (kind, out.len()) {
        (b'b', 1) => out[0] = value.extract::<bool>().ok()?.into(),
        (b'i', 1) => exact!(i8),
        (b'i', 2) => exact!(i16),
        (b'i', 4) => exact!(i32),
        (b'i', 8) => exact!(i64),
        (b'u', 1) => exact!(u8),
        (b'u', 2) => exact!(u16),
        (b'u', 4) => exact!(u32),
        (b'u', 8) => exact!(u64),
        (b'f', 4) => {
            let single =
                float(value).filter(|value| !value.is_finite() || value.abs() <= f32::MAX.into())? as f32;
            out.copy_from_slice(&single.to_ne_bytes());
        }
        (b'f', 8) => out.copy_from_slice(&float(value)?.to_ne_bytes()),
        (b'S', _) => {
            let text = match value.cast::<PyBytes>() {
                Ok(bytes) => bytes.as_bytes(),
                Err(_) => {
                    value.cast::<PyString>().ok()?.to_str().ok().filter(|text| text.is_ascii())?.as_bytes()
                }
            };
            out.get_mut(..text.len())?.copy_from_slice(text);
        }
        _ => return None,
    }
    Some(())
}

fn float(value: &Any<'_>) -> Option<f64> {
    match value.cast::<PyFloat>() {
        Ok(float) => Some(float.value()),
        Err(_) => value.cast::<PyInt>().ok()?.extract().ok(),
    }
}
