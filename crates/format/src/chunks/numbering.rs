//! How the array indexes number chunks: in C order over the dataset's largest shape, with an
//! unlimited axis moved to the front.

use super::STRUCTURE;
use crate::message::{Chunking, Dataspace, IndexKind};
use crate::{Dims, Error, Result, Widths};

#[derive(Debug)]
pub(super) struct Numbering {
    /// Each axis with its number of chunks, the slowest first.
    axes: Vec<(usize, u64)>,
}

impl Numbering {
    pub fn new(chunking: &Chunking, space: &Dataspace, widths: Widths) -> Result<Self> {
        // Only the kind of index says whether the largest length stands for an unlimited axis.
        let largest = widths.largest_length();
        let limits = space.max_shape.iter().map(|&max| max.min(largest));
        let counts = limits.clone().zip(&chunking.shape).map(|(max, &chunk)| max.div_ceil(chunk));
        let mut axes: Vec<_> = counts.enumerate().collect();
        if chunking.index == IndexKind::ExtensibleArray {
            let mut unlimited = limits.enumerate().filter(|&(_, max)| max == largest);
            if let Some((axis, _)) = unlimited.next() {
                axes[..=axis].rotate_right(1);
            }
            if unlimited.next().is_some() {
                let cause = "more than one axis could be its unlimited one";
                return Err(Error::damaged(STRUCTURE, chunking.address, cause));
            }
        }
        Ok(Self { axes })
    }

    pub fn count(&self) -> u64 {
        self.axes.iter().fold(1, |total, &(_, count)| total.saturating_mul(count))
    }

    pub fn number(&self, position: &[u64]) -> u64 {
        self.axes
            .iter()
            .fold(0, |number, &(axis, count)| number.saturating_mul(count).saturating_add(position[axis]))
    }

    pub fn position(&self, mut number: u64) -> Dims {
        let mut position = Dims::from_elem(0, self.axes.len());
        for (place, &(axis, count)) in self.axes.iter().enumerate().rev() {
            position[axis] = if place == 0 { number } else { number % count.max(1) };
            number /= count.max(1);
        }
        position
    }
}
