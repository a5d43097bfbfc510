//! The type that h5py stores for a dtype.

use std::collections::HashSet;

use convert::integer;
use message::{EnumMember, Integer};

use super::coerce::coerce;
use super::layout::{TEXT, array_of, check_depth, fields, metadata, plain_type, sub_shape, tagged_opaque};
use super::refusal;
use crate::prelude::*;

/// The type to store for a dtype. Beyond h5py, NumPy's `str` becomes variable-length UTF-8, and times become opaque.
pub fn stored_type(dtype: &Dtype<'_>, widths: Widths) -> PyResult<Datatype> {
    describe(coerce(dtype, 0)?.as_ref().unwrap_or(dtype), widths, 0)
}

/// The size of a stored type in libhdf5's memory, which sets the offsets in h5py's dtypes.
pub fn libhdf5_size(stored: &Datatype) -> usize {
    match &stored.class {
        Class::Text { .. } => size_of::<usize>(),
        Class::Sequence(_) => 2 * size_of::<usize>(),
        Class::Reference(ReferenceKind::Object) => 8,
        Class::Reference(ReferenceKind::Region) => 12,
        Class::Array { base, .. } => stored.size / base.size * libhdf5_size(base),
        Class::Compound(fields) => fields
            .iter()
            .fold(stored.size, |size, field| size + libhdf5_size(&field.datatype) - field.datatype.size),
        _ => stored.size,
    }
}

fn describe(dtype: &Dtype<'_>, widths: Widths, depth: usize) -> PyResult<Datatype> {
    check_depth(depth)?;
    if dtype.has_subarray() {
        return array_of(describe(&dtype.base(), widths, depth + 1)?, sub_shape(dtype));
    }
    if dtype.has_fields() {
        return record(dtype, widths, depth);
    }
    if dtype.kind() == b'O' {
        let class = pointer_class(dtype, widths, depth)?;
        return refined(Datatype { size: class.pointer_size(widths.offset).unwrap_or(0), class }, dtype);
    }
    let is_opaque = metadata(dtype, "h5py_opaque")?.map_or(Ok(false), |flag| flag.is_truthy())?;
    match metadata(dtype, "enum")? {
        _ if is_opaque && !dtype.has_object() && dtype.itemsize() > 0 => tagged_opaque(dtype),
        Some(values) if matches!(dtype.kind(), b'i' | b'u') => {
            enumeration(plain_type(dtype)?, &values, metadata(dtype, "in_order")?.is_some())
        }
        // PyTables' boolean.
        _ if dtype.kind() == b'b' && metadata(dtype, "bitfield")?.is_some() => {
            let bits = Integer { order: ByteOrder::Little, signed: false, offset: 0, precision: 8 };
            Ok(Datatype { size: 1, class: Class::Bitfield(bits) })
        }
        _ => refined(plain_type(dtype)?, dtype),
    }
}

/// Applies what only the low-level types of `hyperslab.h5py` say of themselves.
fn refined(mut datatype: Datatype, dtype: &Dtype<'_>) -> PyResult<Datatype> {
    match &mut datatype.class {
        Class::String { padding, .. } | Class::Text { padding, .. } => {
            let number =
                metadata(dtype, "strpad")?.map(|it| it.extract::<Option<u8>>()).transpose()?.flatten();
            let all = [Padding::Terminated, Padding::Nuls, Padding::Spaces];
            *padding = all.into_iter().find(|&it| Some(it as u8) == number).unwrap_or(*padding);
        }
        Class::Integer(bits) if metadata(dtype, "bitfield")?.is_some() => {
            datatype.class = Class::Bitfield(*bits)
        }
        Class::Compound(parts) if metadata(dtype, "native_complex")?.is_some() => {
            datatype.class = Class::Complex(Box::new(parts[0].datatype.clone()));
        }
        _ => {}
    }
    Ok(datatype)
}

fn pointer_class(dtype: &Dtype<'_>, widths: Widths, depth: usize) -> PyResult<Class> {
    let py = dtype.py();
    if let Some(base) = metadata(dtype, "vlen")? {
        if base.is(py.get_type::<PyBytes>()) {
            return Ok(Class::Text { padding: Padding::Terminated, charset: Charset::Ascii });
        }
        if base.is(py.get_type::<PyString>()) {
            return Ok(TEXT);
        }
        let base = PyArrayDescr::new(py, base)?;
        let base = coerce(&base, 0)?.unwrap_or(base);
        return Ok(Class::Sequence(Box::new(describe(&base, widths, depth + 1)?)));
    }
    // By name, so that h5py's classes count as well as ours.
    match metadata(dtype, "ref")?.map(|class| class.cast::<PyType>()?.name()).transpose()? {
        Some(name) if name == "Reference" => Ok(Class::Reference(ReferenceKind::Object)),
        Some(name) if name == "RegionReference" => Ok(Class::Reference(ReferenceKind::Region)),
        _ => Err(PyTypeError::new_err(format!("Object dtype {dtype:?} has no native HDF5 equivalent"))),
    }
}

fn enumeration(base: Datatype, values: &Any<'_>, keeps_order: bool) -> PyResult<Datatype> {
    let narrow =
        Conversion::between(&integer(16, true, NATIVE), &base, Loss::Refuse).map_err(refusal).raise()?;
    let (mut members, mut seen) = (Vec::new(), HashSet::new());
    for key in values.try_iter()? {
        let key = key?;
        let name = match key.cast::<PyBytes>() {
            Ok(bytes) => bytes.as_bytes().to_vec(),
            Err(_) => key.str()?.to_str()?.into(),
        };
        let number: i128 = values.get_item(&key)?.extract()?;
        if !seen.insert(number) {
            return Err(PyValueError::new_err(format!("an enum has two names for {number}")));
        }
        let mut value = vec![0; base.size];
        narrow.check(&number.to_ne_bytes()).map_err(refusal).raise()?;
        narrow.apply(&number.to_ne_bytes(), &mut value);
        members.push(EnumMember { name, value });
    }
    if !keeps_order {
        members.sort_by(|a, b| a.name.cmp(&b.name));
    }
    if members.is_empty() || members.iter().map(|it| &it.name).collect::<HashSet<_>>().len() < members.len() {
        return Err(PyValueError::new_err("an enum needs at least one member, and no two of one name"));
    }
    Ok(Datatype { size: base.size, class: Class::Enum { base: Box::new(base), members } })
}

/// h5py spreads the fields to fit libhdf5's pointers, and libhdf5 then moves them to fit the file's.
fn record(dtype: &Dtype<'_>, widths: Widths, depth: usize) -> PyResult<Datatype> {
    let mut parts: Vec<_> = fields(dtype)?.into_iter().enumerate().collect();
    if parts.is_empty() {
        return Err(PyValueError::new_err("a structured dtype needs a field to be stored"));
    }
    parts.sort_by_key(|(_, (.., offset))| *offset);
    let (mut placed, mut memory_end, mut stored_end) = (Vec::new(), 0, 0);
    for (index, (name, part, offset)) in parts {
        let datatype = describe(&part, widths, depth + 1)?;
        let gap = offset.saturating_sub(memory_end);
        let offset = stored_end + gap;
        (memory_end, stored_end) = (memory_end + gap + libhdf5_size(&datatype), offset + datatype.size);
        placed.push((index, Field { name: name.into_bytes(), offset, datatype }));
    }
    if !placed.iter().any(|(_, field)| field.datatype.holds_pointers()) {
        placed.sort_by_key(|(index, _)| *index);
    }
    let size = stored_end + dtype.itemsize().saturating_sub(memory_end);
    Ok(Datatype { size, class: Class::Compound(placed.into_iter().map(|(_, field)| field).collect()) })
}
