//! How the array indexes number chunks: in C order over the dataset's largest shape, with an
//! unlimited axis moved to the front.

use crate::message::Dataspace;
use crate::{Dims, UNLIMITED};

#[derive(Debug)]
pub(super) struct Numbering {
    /// Each axis with its number of chunks, the slowest first.
    axes: Vec<(usize, u64)>,
}

impl Numbering {
    pub fn new(chunk_shape: &[u64], space: &Dataspace) -> Self {
        let counts = space.max_shape.iter().zip(chunk_shape).map(|(&max, &chunk)| max.div_ceil(chunk));
        let mut axes: Vec<_> = counts.enumerate().collect();
        if let Some(unlimited) = space.max_shape.iter().position(|&max| max == UNLIMITED) {
            axes[..=unlimited].rotate_right(1);
        }
        Self { axes }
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
