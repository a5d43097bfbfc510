//! Choosing tiles that fit in memory and suit two chunk shapes.

use hyperslab_format::Dims;

use crate::select::volume;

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
    fn frames_to_series_stay_within_the_budget() {
        let (shape, frame, series) = ([1000, 64, 64], [1, 64, 64], [1000, 2, 2]);
        let tile = grown(&shape, &series, &series, &frame, 300_000);
        assert_eq!(*tile, [1000, 4, 64]);
        assert_eq!(rereads(&shape, &frame, &tile), 16);
    }
}
