//! Copying a transposed array into C order.

use std::cmp::Reverse;

use hyperslab_engine::runtime::host;
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;

use super::raw::{self, NewArray};
use crate::errors::Raise;

/// NumPy copies shorter rows sooner.
const SHORTEST_ROW: usize = 16;

#[pyfunction]
pub fn copy_transposed<'py>(array: &Bound<'py, PyUntypedArray>) -> PyResult<Option<Bound<'py, PyAny>>> {
    let (shape, dtype) = (array.shape().to_vec(), array.dtype());
    let size = dtype.itemsize();
    if dtype.has_object()
        || array.len() * size == 0
        || !matches!(shape[..], [_, .., row] if row >= SHORTEST_ROW)
    {
        return Ok(None);
    }
    let mut order: Vec<usize> = (0..shape.len()).collect();
    order.sort_by_key(|&axis| Reverse(array.strides()[axis]));
    let as_it_lies: Bound<'_, PyUntypedArray> = array.call_method1("transpose", (&order,))?.cast_into()?;
    if !as_it_lies.is_c_contiguous() {
        return Ok(None);
    }
    let (mut axes, mut stride) = (vec![(0, 0); shape.len()], 1);
    for &axis in order.iter().rev() {
        axes[axis] = (shape[axis], stride);
        stride *= shape[axis];
    }
    let mut copy = NewArray::new(dtype, shape.iter().map(|&extent| extent as u64), false)?;
    let (source, target) = (raw::bytes(&as_it_lies), copy.bytes_mut());
    host::detached(|| hyperslab_engine::transpose(source, size, &axes, target)).raise()?;
    Ok(Some(copy.finish()))
}
