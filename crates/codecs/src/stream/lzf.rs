//! LZF, as h5py writes it. A chunk is a series of these:
//!
//! ```text
//! 000LLLLL ...                 L + 1 plain bytes
//! LLLDDDDD DDDDDDDD            L + 2 bytes (L from 1 to 6) copied from D + 1 bytes back
//! 111DDDDD LLLLLLLL DDDDDDDD   L + 9 bytes copied from D + 1 bytes back
//! ```
//!
//! The parameters are the filter's version, LZF's version and the size of a decoded chunk.

use super::matches::{self, Limits, copy_literals};
use super::{Filter, bad_options, buffer, element_count};
use crate::{ChunkContext, Error, Result};

const NAME: &str = "LZF";
const FILTER_VERSION: u32 = 4;
const LZF_VERSION: u32 = 0x0105;

const MAX_LITERALS: usize = 32;
const LONG_MATCH: usize = 9;
const LIMITS: Limits = Limits { min_length: 3, max_length: LONG_MATCH + 255, max_distance: 1 << 13 };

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

/// `None` if the result does not fit.
fn shrink(data: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut written = 0;
    let tail = matches::search(data, LIMITS, |found| {
        written += write_literals(found.rest, found.literals, &mut out[written..])?;
        written += write_match(found.length, found.distance, &mut out[written..])?;
        Some(())
    })?;
    Some(written + write_literals(tail, tail.len(), &mut out[written..])?)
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
