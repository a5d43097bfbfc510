//! What NumPy converts before we do: its own strings to objects, and times to the stored unit.

use hyperslab_convert::innermost;
use hyperslab_format::message::{Class, Datatype};
use numpy::prelude::*;
use numpy::{PyArrayDescr, PyUntypedArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use super::Dtype;
use super::dtype::{dtype_of, text_dtype};
use super::memory::{check_depth, field_of, fields, metadata};

/// The dtype to use in place of `dtype`, if any part of it needs replacing.
pub fn stand_in<'py>(dtype: &Dtype<'py>, stored: Option<&Datatype>) -> PyResult<Option<Dtype<'py>>> {
    replace(dtype, stored, 0)
}

fn replace<'py>(dtype: &Dtype<'py>, stored: Option<&Datatype>, depth: usize) -> PyResult<Option<Dtype<'py>>> {
    check_depth(depth)?;
    let (py, stored) = (dtype.py(), stored.map(|stored| innermost(stored).0));
    let opaque = stored.filter(|stored| matches!(stored.class, Class::Opaque { .. }));
    match (dtype.kind(), opaque) {
        (b'U', None) if stored.is_none() && metadata(dtype, "h5py_opaque")?.is_some() => Ok(None),
        (b'U' | b'T', None) => text_dtype(py).map(Some),
        (kind @ (b'M' | b'm'), Some(opaque)) => {
            Ok(Some(dtype_of(py, opaque)?).filter(|own| own.kind() == kind && !own.is_equiv_to(dtype)))
        }
        _ if dtype.has_subarray() => replace(&dtype.base(), stored, depth + 1)?
            .map(|base| PyArrayDescr::new(py, (base, PyTuple::new(py, dtype.shape())?)))
            .transpose(),
        _ if dtype.has_fields() => {
            let (mut parts, mut changed) = (Vec::new(), false);
            for (name, part, _) in fields(dtype)? {
                let other = replace(&part, stored.and_then(|stored| field_of(stored, &name)), depth + 1)?;
                changed |= other.is_some();
                parts.push((name, other.unwrap_or(part)));
            }
            changed.then(|| PyArrayDescr::new(py, parts)).transpose()
        }
        _ => Ok(None),
    }
}

/// `array`, or a copy of it that is C-contiguous and has the stand-in for its dtype.
pub fn prepare<'py>(
    array: &Bound<'py, PyUntypedArray>,
    stored: &Datatype,
) -> PyResult<Bound<'py, PyUntypedArray>> {
    let dtype = stand_in(&array.dtype(), Some(stored))?;
    if dtype.is_none() && array.is_c_contiguous() {
        return Ok(array.clone());
    }
    let plain = array.py().import("numpy")?.call_method1("asarray", (array,))?;
    let copy = plain.call_method1("astype", (dtype.unwrap_or_else(|| array.dtype()), "C"))?.cast_into()?;
    check_times(plain.cast()?, &copy)?;
    Ok(copy)
}

/// Fails if a change of unit rounded a time, or overflowed.
fn check_times(old: &Bound<'_, PyUntypedArray>, new: &Bound<'_, PyUntypedArray>) -> PyResult<()> {
    let dtype = old.dtype();
    if dtype.has_fields() {
        return fields(&dtype)?.iter().try_for_each(|(name, ..)| {
            check_times(old.get_item(name)?.cast()?, new.get_item(name)?.cast()?)
        });
    }
    if !matches!(dtype.kind(), b'M' | b'm') {
        return Ok(());
    }
    // As counts, since NaT differs from itself.
    let counts = |times: &Bound<'_, PyAny>| times.call_method1("astype", ("i8",)).map(Bound::unbind);
    let back = counts(&new.call_method1("astype", (&dtype,))?)?;
    let changed = back.bind(old.py()).call_method1("__ne__", (counts(old)?,))?;
    if !changed.call_method0("any")?.is_truthy()? {
        return Ok(());
    }
    let first = old.get_item(changed)?.get_item(0)?;
    Err(PyValueError::new_err(format!("{first} cannot be stored exactly as {}", new.dtype())))
}
