//! Setting stored elements to a dataset's fill value.

use super::Writer;
use crate::select::copy_run;
use crate::{Dataset, Result};

impl Writer {
    /// Sets every element of `stored` to the dataset's fill value.
    pub fn fill(&self, dataset: &Dataset, stored: &mut [u8]) -> Result<()> {
        let Some(value) = dataset.fill_bytes()?.filter(|value| value.iter().any(|&byte| byte != 0)) else {
            stored.fill(0);
            return Ok(());
        };
        copy_run(value.len(), stored.len() / value.len(), value, 0, stored, 1);
        self.unshare(&dataset.datatype, stored)
    }

    /// Sets what lies outside `shape` to the fill value, in the bytes of the chunk at `position`.
    pub(super) fn fill_outside(
        &self,
        dataset: &Dataset,
        position: &[u64],
        shape: &[u64],
        bytes: &mut [u8],
    ) -> Result<()> {
        for_each_part_outside(dataset, position, shape, bytes, |part| self.fill(dataset, part))
    }
}

/// Visits what lies outside `shape` in the bytes of the chunk at `position`. Some elements come more than once.
pub(crate) fn for_each_part_outside(
    dataset: &Dataset,
    position: &[u64],
    shape: &[u64],
    bytes: &mut [u8],
    mut visit: impl FnMut(&mut [u8]) -> Result<()>,
) -> Result<()> {
    // Each part is a row along one axis, of which the head is inside the shape on that axis.
    let mut part = bytes.len();
    for ((at, length), extent) in position.iter().zip(dataset.chunk_shape()).zip(shape) {
        let (inside, step) = (extent.saturating_sub(at.saturating_mul(*length)), part / *length as usize);
        if inside < *length {
            for row in bytes.chunks_exact_mut(part) {
                visit(&mut row[inside as usize * step..])?;
            }
        }
        part = step;
    }
    Ok(())
}
