//! Chooses a chunk shape when the caller gives none.

use hyperslab_format::{Dims, UNLIMITED};

const SMALLEST_BYTES: u64 = 32 << 10;
/// The default chunk cache of libhdf5 1.x. It decodes a larger chunk anew for every read.
const LARGEST_BYTES: u64 = 1 << 20;
/// A change to one element of a version stores its whole chunk again.
const LARGEST_VERSION_BYTES: u64 = 128 << 10;
/// With these scales, the chunks of an array are largest from 64 MiB on, and those of a table from 256 MiB on.
const ARRAY_SCALE: u64 = 16 << 10;
const TABLE_SCALE: u64 = 4 << 10;
/// With less in a chunk, the codec's tables and the index would add over a tenth to the size and to a scan's time.
const SAMPLES_BYTES: u64 = 12 << 10;
const SMALLEST_SAMPLE_BYTES: u64 = 512;
const FEWEST_SAMPLES: u64 = 1024;
const ASSUMED_GROWTH: u64 = 1024;
const FEWEST_ROWS: u64 = 64;
/// How many rows a table is taken to get, unless it is known to get more.
pub const ASSUMED_TABLE_ROWS: u64 = 10_000;

/// How many elements fill a chunk whose size is the geometric mean of `scale` and the dataset's size.
fn elements_per_chunk(shape: &[u64], element_bytes: u64, scale: u64) -> u64 {
    let square = shape.iter().fold(scale.saturating_mul(element_bytes), |all, &it| all.saturating_mul(it));
    (square.isqrt().clamp(SMALLEST_BYTES, LARGEST_BYTES) / element_bytes.max(1)).max(1)
}

/// Keeps the last axes whole, so that a chunk is a run of rows or frames and decodes in place.
pub fn for_array(
    shape: &[u64],
    max_shape: &[u64],
    element_bytes: u64,
    expected_rows: Option<u64>,
    is_compressed: bool,
) -> Dims {
    let mut chunks = expected_shape(shape, max_shape, expected_rows.unwrap_or(ASSUMED_GROWTH));
    if let Some(samples) = samples_per_chunk(&chunks, element_bytes).filter(|_| is_compressed) {
        chunks[0] = samples;
        return chunks;
    }
    let mut room = elements_per_chunk(&chunks, element_bytes, ARRAY_SCALE);
    for axis in (0..chunks.len()).rev() {
        let (length, is_last) = (chunks[axis], axis + 1 == chunks.len());
        // Very long rows are cut, or reading one column would decode everything.
        let rows = if is_last && axis > 0 { chunks[axis - 1].min(FEWEST_ROWS) } else { 1 };
        chunks[axis] = even_part(length, room / rows);
        room = if chunks[axis] < length && !is_last { 1 } else { room / chunks[axis] };
    }
    chunks
}

/// A stack of many images or long vectors is often read one sample at a time and in any order, as in training. Each
/// such read decodes a chunk, so the chunks are small.
fn samples_per_chunk(shape: &[u64], element_bytes: u64) -> Option<u64> {
    let (&count, sample) = shape.split_first()?;
    let bytes = sample.iter().fold(element_bytes, |all, &it| all.saturating_mul(it));
    // A table of two axes that is nearly square is more likely one image.
    let is_stack = count >= FEWEST_SAMPLES && sample.iter().all(|&length| length <= count / 4);
    let is_sample = !sample.is_empty() && (SMALLEST_SAMPLE_BYTES..=LARGEST_BYTES).contains(&bytes);
    (is_stack && is_sample).then(|| (SAMPLES_BYTES / bytes).max(1))
}

fn expected_shape(shape: &[u64], max_shape: &[u64], growth: u64) -> Dims {
    let mut growth = Some(growth);
    let expected = |(&length, &limit): (&u64, &u64)| {
        // Usually only the first axis that can grow does, unless another starts empty.
        let later = if length == 0 { ASSUMED_GROWTH } else { length };
        let grown = if limit == length { length } else { growth.take().unwrap_or(later) };
        length.max(grown).min(limit).max(1)
    };
    shape.iter().zip(max_shape).map(expected).collect()
}

/// Cuts `length` into equal parts of at `most` that size, so that the last chunk is not mostly padding.
pub fn even_part(length: u64, most: u64) -> u64 {
    length.div_ceil(length.div_ceil(most.max(1)).max(1))
}

/// The rows in a chunk of a table.
pub fn for_table(row_bytes: u64, expected_rows: u64) -> u64 {
    let rows = elements_per_chunk(&[expected_rows], row_bytes.max(1), TABLE_SCALE);
    // The planes of a shuffled chunk would share cache sets if their length were a power of two.
    if rows.is_multiple_of(1024) { rows - 64 } else { rows }
}

/// For a dataset in a version, which may grow. `item_bytes` is `element_bytes` as the program holds them.
pub fn for_version(shape: &[u64], element_bytes: u64, item_bytes: u64) -> Dims {
    let limit = |(axis, &length)| if axis == 0 || shape.contains(&0) { UNLIMITED } else { length };
    let mut chunks =
        for_array(shape, &shape.iter().enumerate().map(limit).collect::<Dims>(), element_bytes, None, false);
    while chunks.iter().product::<u64>().saturating_mul(item_bytes) > LARGEST_VERSION_BYTES
        && let Some(longest @ 2..) = chunks.iter_mut().rev().max()
    {
        *longest = longest.div_ceil(2);
    }
    chunks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fixed(shape: &[u64], element_bytes: u64) -> Dims {
        for_array(shape, shape, element_bytes, None, false)
    }

    #[test]
    fn the_last_axes_stay_whole() {
        assert_eq!(*fixed(&[10, 20], 8), [10, 20]);
        assert_eq!(*fixed(&[1000, 512, 512], 2), [2, 512, 512]);
        assert_eq!(*fixed(&[1000, 2048, 2048], 4), [1, 128, 2048]);
    }

    #[test]
    fn compressed_samples_get_small_chunks() {
        let packed = |shape: &[u64], bytes| for_array(shape, shape, bytes, None, true);
        assert_eq!(*packed(&[50_000, 32, 32, 3], 1), [4, 32, 32, 3]);
        assert_eq!(*packed(&[5000, 224, 224, 3], 1), [1, 224, 224, 3]);
        assert_eq!(*packed(&[1_000_000, 768], 4), [4, 768]);
        for other in [&[4096, 4096][..], &[1_000_000, 16], &[1_000_000], &[100, 64, 64]] {
            assert_eq!(packed(other, 4), fixed(other, 4));
        }
    }

    #[test]
    fn long_rows_are_cut_into_equal_parts() {
        assert_eq!(*fixed(&[100, 1_000_000], 8), [50, 2045]);
        assert_eq!(even_part(101, 100), 51);
    }

    #[test]
    fn an_axis_that_can_grow_is_taken_to() {
        assert_eq!(*for_array(&[0, 3], &[UNLIMITED, 3], 4, None, false), [1024, 3]);
        assert_eq!(*for_array(&[0, 3], &[10, 3], 4, None, false), [10, 3]);
        assert_eq!(*for_array(&[0], &[UNLIMITED], 8, Some(1 << 30), false), [1 << 17]);
        assert_eq!(*for_array(&[5, 5, 0], &[UNLIMITED; 3], 1, Some(6), false), [6, 5, 1024]);
    }

    #[test]
    fn any_shape_gets_chunks_within_the_bound() {
        let extents = [0, 1, 7, 1 << 20, u64::MAX - 1];
        for shape in extents.iter().flat_map(|&first| extents.map(|second| [first, second])) {
            for bytes in [1, 24, 5 << 20] {
                let elements = |chunks: Dims| chunks.iter().product::<u64>();
                assert!((1..=(LARGEST_BYTES / bytes).max(1)).contains(&elements(fixed(&shape, bytes))));
                let in_version = elements(for_version(&shape, bytes, bytes));
                assert!((1..=(LARGEST_VERSION_BYTES / bytes).max(1)).contains(&in_version));
            }
        }
    }

    #[test]
    fn a_tables_chunk_is_no_power_of_two() {
        assert_eq!(for_table(16, ASSUMED_TABLE_ROWS), 2048 - 64);
        assert_eq!(for_table(24, 1 << 30), (1 << 20) / 24);
        assert_eq!(for_table(2 << 20, 1), 1);
    }
}
