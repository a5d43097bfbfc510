//! ndarray's slices as the engine's selections.

use hyperslab_engine::{Axis, Selection};
use hyperslab_format::Dims;
use ndarray::SliceInfoElem;

use crate::{Error, ErrorKind, Result};

/// The selection, and the shape of the array that it gives. Where ndarray would panic, this fails.
pub(crate) fn select(slice: &[SliceInfoElem], shape: &[u64]) -> Result<(Selection, Dims)> {
    let given = slice.iter().filter(|item| !item.is_new_axis()).count();
    if given != shape.len() {
        return Err(Error::invalid(format!("{given} indexes were given for {} axes", shape.len())));
    }
    let (mut axes, mut kept) = (Vec::new(), Dims::new());
    for &item in slice {
        let axis = axes.len();
        let place = |index: isize, is_bound: bool| {
            let length = shape[axis];
            let place = if index < 0 { length.checked_add_signed(index as i64) } else { Some(index as u64) };
            place.filter(|&place| place < length || is_bound && place == length).ok_or_else(|| {
                let message =
                    format!("index {index} is out of range for axis {axis}, which has {length} elements");
                Error::new(ErrorKind::OutOfRange, message)
            })
        };
        match item {
            SliceInfoElem::NewAxis => kept.push(1),
            SliceInfoElem::Index(index) => axes.push(Axis::stepped(place(index, false)?, 1, 1)),
            SliceInfoElem::Slice { step: 0, .. } => return Err(Error::invalid("the step cannot be zero")),
            SliceInfoElem::Slice { start, end, step } => {
                let (start, end) =
                    (place(start, true)?, end.map_or(Ok(shape[axis]), |end| place(end, true))?);
                let length = end.saturating_sub(start).div_ceil(step.unsigned_abs() as u64);
                // Unlike NumPy, ndarray takes the range first and then walks it backwards.
                let first = if step > 0 { start } else { end.saturating_sub(1) };
                axes.push(Axis::stepped(first, step as i64, length as usize));
                kept.push(length);
            }
        }
    }
    Ok((Selection::new(axes)?, kept))
}
