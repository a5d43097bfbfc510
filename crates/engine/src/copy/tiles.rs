//! Cutting a dataset into tiles that fit in memory and suit two chunk shapes.

use std::ops::Range;

use hyperslab_format::Dims;

/// A range of elements on each axis.
pub type Block = Vec<Range<u64>>;

pub fn volume(shape: &[u64]) -> u64 {
    shape.iter().fold(1, |count, &extent| count.saturating_mul(extent))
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

    fn spans(&self) -> impl DoubleEndedIterator<Item = Range<u64>> {
        self.block.iter().zip(&self.cell).map(|(range, &cell)| range.start / cell..range.end.div_ceil(cell))
    }

    pub fn len(&self) -> u64 {
        self.spans().fold(1, |count, span| count.saturating_mul(span.end - span.start))
    }

    /// In C order.
    pub fn positions(&self) -> impl Iterator<Item = Dims> {
        (0..self.len()).map(|mut number| {
            let digit = |span: Range<u64>| {
                let at = span.start + number % (span.end - span.start);
                number /= span.end - span.start;
                at
            };
            let mut position: Dims = self.spans().rev().map(digit).collect();
            position.reverse();
            position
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

/// Whole `unit`s, grown towards `goal` from the last axis to the first while at most `most` elements.
pub fn grown(shape: &[u64], start: &[u64], unit: &[u64], goal: &[u64], most: u64) -> Dims {
    let mut tile: Dims =
        start.iter().zip(shape).map(|(length, extent)| *length.min(extent).max(&1)).collect();
    for axis in (0..tile.len()).rev() {
        let room = most / (volume(&tile) / tile[axis]).max(1);
        let wanted = goal[axis].div_ceil(unit[axis]).saturating_mul(unit[axis]).min(shape[axis]);
        tile[axis] = tile[axis].max(if wanted <= room { wanted } else { room / unit[axis] * unit[axis] });
    }
    tile
}

/// About how many tiles each source `unit` is cut into, and so how often it is decoded.
pub fn rereads(shape: &[u64], unit: &[u64], tile: &[u64]) -> u64 {
    let axes = unit.iter().zip(shape).zip(tile);
    axes.fold(1, |count, ((length, extent), tile)| count.saturating_mul(length.min(extent).div_ceil(*tile)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_cover_each_element_once() {
        let grid = Grid::over(vec![1..6, 3..10], &[2, 4]);
        let mut hits = [[0; 10]; 6];
        for block in grid.positions().map(|position| grid.block_at(&position)) {
            for row in block[0].clone() {
                block[1].clone().for_each(|column| hits[row as usize][column as usize] += 1);
            }
        }
        assert_eq!(hits[0], [0; 10]);
        assert!(hits[1..].iter().all(|row| *row == [0, 0, 0, 1, 1, 1, 1, 1, 1, 1]));
    }

    #[test]
    fn frames_to_series_stay_within_the_budget() {
        let (shape, frame, series) = ([1000, 64, 64], [1, 64, 64], [1000, 2, 2]);
        let tile = grown(&shape, &series, &series, &frame, 300_000);
        assert_eq!(*tile, [1000, 4, 64]);
        assert_eq!(rereads(&shape, &frame, &tile), 16);
    }
}
