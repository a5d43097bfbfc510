//! Copying a transposed array into C order.

use super::raw::{self, NewArray};
use crate::prelude::*;

/// NumPy copies shorter rows sooner.
const SHORTEST_ROW: usize = 16;

#[pyfunction]
#[expect(unsafe_code)]
pub fn copy_transposed<'py>(array: &Array<'py>) -> PyResult<Option<Any<'py>>> {
    let (shape, dtype) = (array.shape().to_vec(), array.dtype());
    let size = dtype.itemsize();
    if dtype.has_object()
        || array.len() * size == 0
        || !matches!(shape[..], [_, .., row] if row >= SHORTEST_ROW)
    {
        return Ok(None);
    }
    let Some(axes) = raw::dense_axes(array) else { return Ok(None) };
    // SAFETY: `transpose` writes all of the copy.
    let mut copy = unsafe { NewArray::new(dtype, shape.iter().map(|&extent| extent as u64), false)? };
    // SAFETY: the user lent the array for this write, and it has no objects.
    let (source, target) = unsafe { (raw::bytes(array), copy.bytes_mut()) };
    host::detached(|| engine::transpose(source, size, &axes, target)).raise()?;
    Ok(Some(copy.finish()))
}
