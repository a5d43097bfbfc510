//! Boxes of elements, and the cells of a regular grid that they touch.

use std::ops::Range;

use hyperslab_format::Dims;
use smallvec::SmallVec;

/// A range of elements on each axis.
pub type Block = SmallVec<[Range<u64>; 4]>;

pub fn volume(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
}

/// The element at `offset` in a C-ordered array of `shape`.
pub fn unravel(mut offset: u64, shape: &[u64]) -> Dims {
    let mut element = Dims::from(shape);
    for at in element.iter_mut().rev() {
        (*at, offset) = (offset % *at, offset / *at);
    }
    element
}

/// The cells of one shape that touch a block.
pub struct Grid {
    block: Block,
    cell: Dims,
}

impl Grid {
    pub fn over(block: Block, cell: &[u64]) -> Self {
        Self { block, cell: cell.iter().map(|&length| length.max(1)).collect() }
    }

    pub fn covering(shape: &[u64], cell: &[u64]) -> Self {
        Self::over(shape.iter().map(|&extent| 0..extent).collect(), cell)
    }

    /// The cells that have elements from `start` on along one axis.
    pub fn tail(mut self, axis: usize, start: u64) -> Self {
        self.block[axis].start = start;
        self
    }

    fn spans(&self) -> impl Iterator<Item = Range<u64>> {
        self.block.iter().zip(&self.cell).map(|(range, &cell)| range.start / cell..range.end.div_ceil(cell))
    }

    pub fn len(&self) -> u64 {
        self.spans().fold(1, |count, span| count.saturating_mul(span.end - span.start))
    }

    /// In C order.
    pub fn positions(&self) -> impl Iterator<Item = Dims> {
        let counts: Dims = self.spans().map(|span| span.end - span.start).collect();
        (0..self.len()).map(move |number| {
            self.spans().zip(unravel(number, &counts)).map(|(span, at)| span.start + at).collect()
        })
    }

    /// The part of the block that lies in one cell.
    pub fn block_at(&self, position: &[u64]) -> Block {
        let axes = position.iter().zip(&self.cell).zip(&self.block);
        axes.map(|((at, cell), range)| {
            (at * cell).max(range.start)..(at * cell).saturating_add(*cell).min(range.end)
        })
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_each_element_once() {
        let grid = Grid::over([1..6, 3..10].into_iter().collect(), &[2, 4]);
        let mut hits = [[0; 10]; 6];
        for block in grid.positions().map(|position| grid.block_at(&position)) {
            for row in block[0].clone() {
                block[1].clone().for_each(|column| hits[row as usize][column as usize] += 1);
            }
        }
        assert_eq!(hits[0], [0; 10]);
        assert!(hits[1..].iter().all(|row| *row == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1]));
    }
}
