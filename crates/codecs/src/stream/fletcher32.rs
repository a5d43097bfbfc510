//! Fletcher32. There are no parameters.
//!
//! ```text
//! ...  the data, summed as big-endian 16-bit words, an odd byte being followed by zero
//! u16  sum of the words           } little-endian, modulo 65535, with 65535
//! u16  sum of the running sums    } in place of 0 unless every word is 0
//! ```

use hyperslab_memory as memory;

use super::{Filter, bad_options};
use crate::{ChunkContext, Error, Result, buffer};

const NAME: &str = "Fletcher32";
/// Words are dealt out to this many independent sums, which the compiler keeps in vectors.
const LANES: usize = 16;
/// The sums of this many rows fit in 32 bits.
const ROWS: usize = 360;

type Row = [u8; 2 * LANES];

pub(super) struct Fletcher32;

impl Filter for Fletcher32 {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        buffer::copy(NAME, strip(stored)?, out)
    }

    fn encode(&self, _: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        out.clear();
        memory::reserve(out, data.len() + 4)?;
        out.extend_from_slice(data);
        out.extend_from_slice(checksum(data).map(u16::to_le_bytes).as_flattened());
        Ok(true)
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        if options.is_empty() { Ok(Vec::new()) } else { Err(bad_options(NAME, "nothing", options)) }
    }
}

/// Verifies a trailing Fletcher32 sum and returns the bytes before it.
pub fn strip(stored: &[u8]) -> Result<&[u8]> {
    let (data, &[a, b, c, d]) = stored
        .split_last_chunk()
        .ok_or_else(|| Error::damaged(NAME, "the chunk is too short to hold a checksum"))?;
    let found = [[a, b], [c, d]].map(u16::from_le_bytes);
    let computed = checksum(data);
    // Before 1.6.3, libhdf5 summed words in the machine's byte order, which swaps the bytes of both sums.
    if found == computed || found == computed.map(u16::swap_bytes) || cfg!(fuzzing) {
        return Ok(data);
    }
    let [found, computed] = [found, computed].map(|[low, high]| format!("0x{high:04x}{low:04x}"));
    Err(Error::damaged(NAME, format!("the stored checksum is {found}, but the data sums to {computed}")))
}

fn checksum(data: &[u8]) -> [u16; 2] {
    let (rows, tail) = data.as_chunks();
    let (mut sum, mut running) = (0u64, 0u64);
    for rows in rows.chunks(ROWS) {
        running += sum * (rows.len() * LANES) as u64;
        let (lane_sums, lane_running) = sum_lanes(rows);
        for lane in 0..LANES {
            // A lane counts each of its words once per row left; the true count is once per word left.
            running +=
                LANES as u64 * u64::from(lane_running[lane]) - lane as u64 * u64::from(lane_sums[lane]);
            sum += u64::from(lane_sums[lane]);
        }
        (sum, running) = (reduce(sum), reduce(running));
    }
    for word in tail.chunks(2) {
        sum += u64::from(u16::from_le_bytes([word[0], word.get(1).copied().unwrap_or(0)]));
        running += sum;
    }
    // Modulo 65535, swapping the bytes of every word is the same as swapping the bytes of their sum.
    [sum, running].map(|total| (reduce(total) as u16).swap_bytes())
}

/// The sums and running sums of each column of little-endian words.
#[inline(never)]
fn sum_lanes(rows: &[Row]) -> ([u32; LANES], [u32; LANES]) {
    let (mut sums, mut running) = ([0u32; LANES], [0u32; LANES]);
    for row in rows {
        for (lane, word) in row.as_chunks().0.iter().enumerate() {
            sums[lane] += u32::from(u16::from_le_bytes(*word));
            running[lane] += sums[lane];
        }
    }
    (sums, running)
}

fn reduce(total: u64) -> u64 {
    if total == 0 { 0 } else { (total - 1) % 65535 + 1 }
}
