//! Putting an array whose axes lie in another order into C order, tile by tile and on all threads.

use crate::Result;
use crate::runtime::pool;
use crate::select::copy_run;

/// A tile's source lines stay in the processor's nearest cache until they are used up.
const TILE: usize = 64;

/// An axis's length, and the source's elements from one step on it to the next.
type Step = (usize, usize);

fn offset_of(mut number: usize, axes: &[Step]) -> usize {
    axes.iter().rev().fold(0, |offset, &(length, stride)| {
        let index = number % length;
        number /= length;
        offset + index * stride
    })
}

/// Copies elements of `size` bytes. `axes` are in the target's order, and there are at least two.
pub fn transpose(source: &[u8], size: usize, axes: &[Step], target: &mut [u8]) -> Result<()> {
    let (outer, (length, stride)) = (&axes[..axes.len() - 1], axes[axes.len() - 1]);
    // Sheets that follow one another along this axis share lines of the source.
    let nearest = (0..outer.len()).min_by_key(|&axis| (outer[axis].0 == 1, outer[axis].1)).unwrap_or(0);
    let (sheets, rows) = outer.split_at(nearest + 1);
    let row_count: usize = rows.iter().map(|&(length, _)| length).product();
    let sheet_bytes = row_count * length * size;
    let sheets_a_part = (pool::STRETCH_BYTES / sheet_bytes).max(TILE / size).max(1);
    pool::for_each_part(target, sheets_a_part * sheet_bytes, |part_number, part| {
        for (tile_number, tiles) in part.chunks_mut(TILE * sheet_bytes).enumerate() {
            let first = part_number * sheets_a_part + tile_number * TILE;
            let starts: Vec<usize> =
                (first..first + tiles.len() / sheet_bytes).map(|sheet| offset_of(sheet, sheets)).collect();
            for row in 0..row_count {
                let row_start = offset_of(row, rows);
                for column in (0..length).step_by(TILE) {
                    let count = TILE.min(length - column);
                    for (start, sheet) in starts.iter().zip(tiles.chunks_mut(sheet_bytes)) {
                        let from = &source[(start + row_start + column * stride) * size..];
                        let to = &mut sheet[(row * length + column) * size..][..count * size];
                        copy_run(
                            size,
                            count,
                            &from[..((count - 1) * stride + 1) * size],
                            stride as isize,
                            to,
                            1,
                        );
                    }
                }
            }
        }
        Ok(())
    })
}
