//! NumPy's own text has no HDF5 type, and is stored as variable-length UTF-8.

use super::dtype::text_dtype;
use super::layout::{check_depth, fields, metadata};
use crate::prelude::*;

/// The dtype to store in place of `dtype`, if any part of it is such text.
pub fn coerce<'py>(dtype: &Dtype<'py>, depth: usize) -> PyResult<Option<Dtype<'py>>> {
    check_depth(depth)?;
    let py = dtype.py();
    match dtype.kind() {
        b'U' if metadata(dtype, "h5py_opaque")?.is_some() => Ok(None),
        b'U' | b'T' => text_dtype(py).map(Some),
        _ if dtype.has_subarray() => coerce(&dtype.base(), depth + 1)?
            .map(|base| PyArrayDescr::new(py, (base, PyTuple::new(py, dtype.shape())?)))
            .transpose(),
        _ if dtype.has_fields() => {
            let (mut parts, mut changed) = (Vec::new(), false);
            for (name, part, _) in fields(dtype)? {
                let other = coerce(&part, depth + 1)?;
                changed |= other.is_some();
                parts.push((name, other.unwrap_or(part)));
            }
            changed.then(|| PyArrayDescr::new(py, parts)).transpose()
        }
        _ => Ok(None),
    }
}
