//! LZF, as h5py writes it. A chunk is a series of these:
//!
//! ```text
//! 000LLLLL ...                 L + 1 plain bytes
//! LLLDDDDD DDDDDDDD            L + 2 bytes (L from 1 to 6) copied from D + 1 bytes back
//! 111DDDDD LLLLLLLL DDDDDDDD   L + 9 bytes copied from D + 1 bytes back
//! ```
//!
//! The parameters are the filter's version, LZF's version and the size of a decoded chunk.

use super::{Filter, bad_options, buffer, element_count};
use crate::{ChunkContext, Error, Result};

const NAME: &str = "LZF";
const FILTER_VERSION: u32 = 4;
const LZF_VERSION: u32 = 0x0105;

const MAX_LITERALS: usize = 32;
const MIN_MATCH: usize = 3;
const LONG_MATCH: usize = 9;
const MAX_MATCH: usize = LONG_MATCH + 255;
const MAX_DISTANCE: usize = 1 << 13;
const HASH_BITS: u32 = 14;

pub(super) struct Lzf;

impl Filter for Lzf {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        expand(stored, out).ok_or_else(|| buffer::undecodable(NAME, out))
    }

    fn encode(&self, _: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        Ok(!data.is_empty() && buffer::fill(out, data.len() - 1, |room| shrink(data, room)))
    }

    fn complete_params(&self, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
        // Three options are another dataset's parameters, being copied.
        if !matches!(options.len(), 0 | 3) {
            return Err(bad_options(NAME, "nothing", options));
        }
        let size = element_count(context)
            .and_then(|count| count.checked_mul(context.element_size.try_into().ok()?))
            .ok_or_else(|| Error::refused(NAME, "a chunk must be smaller than 4 GiB"))?;
        Ok(vec![FILTER_VERSION, LZF_VERSION, size])
    }
}

fn expand(stored: &[u8], out: &mut [u8]) -> Option<usize> {
    let (mut read, mut written) = (0, 0);
    while let Some(&control) = stored.get(read) {
        let control = usize::from(control);
        read += 1;
        if control < MAX_LITERALS {
            copy_literals(&stored[read..], out.get_mut(written..)?, control + 1)?;
            read += control + 1;
            written += control + 1;
            continue;
        }
        let mut length = (control >> 5) + 2;
        if length == LONG_MATCH {
            length += usize::from(*stored.get(read)?);
            read += 1;
        }
        let distance = ((control & 31) << 8 | usize::from(*stored.get(read)?)) + 1;
        read += 1;
        copy_match(out, written.checked_sub(distance)?, written, length)?;
        written += length;
    }
    Some(written)
}

/// Copies `count` bytes, and more where there is room: a copy of fixed size needs no call.
#[inline(always)]
fn copy_literals(from: &[u8], to: &mut [u8], count: usize) -> Option<()> {
    match (from.first_chunk::<MAX_LITERALS>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) => *to = *from,
        _ => to.get_mut(..count)?.copy_from_slice(from.get(..count)?),
    }
    Some(())
}

/// Copies as if byte by byte, so that a source which runs into its own copy repeats.
#[inline(always)]
fn copy_match(out: &mut [u8], from: usize, mut to: usize, length: usize) -> Option<()> {
    const STEP: usize = 16;
    let end = to + length;
    if end + STEP > out.len() {
        let span = out.get_mut(from..end)?;
        (0..length).for_each(|i| span[to - from + i] = span[i]);
        return Some(());
    }
    // Each copy doubles the repeated part, until the rest can go in whole steps.
    while to - from < STEP {
        out.copy_within(from..from + STEP, to);
        to += to - from;
        if to >= end {
            return Some(());
        }
    }
    let distance = to - from;
    while to < end {
        out.copy_within(to - distance..to - distance + STEP, to);
        to += STEP;
    }
    Some(())
}

/// Takes the first match found at each place. `None` if the result does not fit.
fn shrink(data: &[u8], out: &mut [u8]) -> Option<usize> {
    // Sixteen bits of a position are enough within the window, and every candidate is compared anyway.
    let mut last_seen = [0u16; 1 << HASH_BITS];
    let triple = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) << 8);
    let slot = |triple: u32| (triple.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize;
    let (mut at, mut unmatched, mut written) = (0, 0, 0);
    while let Some(here) = triple(at) {
        let seen = std::mem::replace(&mut last_seen[slot(here)], at as u16);
        let distance = usize::from((at as u16).wrapping_sub(seen));
        let found = (triple(at - distance) == Some(here)) & (1..=MAX_DISTANCE).contains(&distance);
        if !found {
            // Hurry through data that shows no sign of repeating.
            at += 1 + ((at - unmatched) >> 7).min(15);
            continue;
        }
        let ahead = &data[at + MIN_MATCH..data.len().min(at + MAX_MATCH)];
        let length = MIN_MATCH + common_prefix(ahead, &data[at - distance + MIN_MATCH..]);
        written += write_literals(&data[unmatched..], at - unmatched, &mut out[written..])?;
        written += write_match(length, distance, &mut out[written..])?;
        at += length;
        unmatched = at;
        if let Some(last) = triple(at - 1) {
            last_seen[slot(last)] = (at - 1) as u16;
        }
    }
    Some(written + write_literals(&data[unmatched..], data.len() - unmatched, &mut out[written..])?)
}

#[inline(always)]
fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut length = 0;
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + left[length..].iter().zip(&right[length..]).take_while(|(left, right)| left == right).count()
}

/// Writes the first `count` bytes of `data`, and returns how much of `out` that took.
#[inline(always)]
fn write_literals(data: &[u8], count: usize, out: &mut [u8]) -> Option<usize> {
    let (mut read, mut written) = (0, 0);
    while read < count {
        let run = MAX_LITERALS.min(count - read);
        let (control, body) = out[written..].split_first_mut()?;
        *control = run as u8 - 1;
        copy_literals(&data[read..], body, run)?;
        read += run;
        written += 1 + run;
    }
    Some(written)
}

#[inline(always)]
fn write_match(length: usize, distance: usize, out: &mut [u8]) -> Option<usize> {
    let [high, low] = (distance as u16 - 1).to_be_bytes();
    if length < LONG_MATCH {
        *out.first_chunk_mut()? = [(length as u8 - 2) << 5 | high, low];
        Some(2)
    } else {
        *out.first_chunk_mut()? = [7 << 5 | high, (length - LONG_MATCH) as u8, low];
        Some(3)
    }
}
