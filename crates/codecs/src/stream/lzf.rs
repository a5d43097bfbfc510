//! LZF, as h5py writes it. A chunk is a series of these:
//!
//! ```text
//! 000LLLLL ...                 L + 1 plain bytes
//! LLLDDDDD DDDDDDDD            L + 2 bytes (L from 1 to 6) copied from D + 1 bytes back
//! 111DDDDD LLLLLLLL DDDDDDDD   L + 9 bytes copied from D + 1 bytes back
//! ```
//!
//! The parameters are the filter's version, LZF's version and the size of a decoded chunk.

use super::{Filter, bad_options, element_count};
use crate::lz::{Match, Search, Writer, copy_literals, copy_match};
use crate::{ChunkContext, Error, Result, buffer};

const NAME: &str = "LZF";
const FILTER_VERSION: u32 = 4;
const LZF_VERSION: u32 = 0x0105;

const MAX_LITERALS: usize = 32;
const LONG_MATCH: usize = 9;
const FARTHEST: usize = 1 << 13;
const SEARCH: Search = Search { hashed: 3, shortest: 3, longest: LONG_MATCH + 255, patience: 128 };

pub(super) struct Lzf;

impl Filter for Lzf {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        expand(stored, out).ok_or_else(|| buffer::undecodable(NAME, out))
    }

    fn encode(&self, _: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        Ok(!data.is_empty() && buffer::fill(out, data.len() - 1, |room| shrink(data, room))?)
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
        copy_match(out, written, distance, length)?;
        written += length;
    }
    Some(written)
}

/// `None` if the result does not fit.
fn shrink(data: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut writer = Writer { out, len: 0 };
    let covered = SEARCH.run(
        data,
        &[],
        |distance, _| distance <= FARTHEST,
        |Match { rest, literals, len, distance }| {
            writer.put_literal_runs(rest, literals)?;
            let [high, low] = (distance as u16 - 1).to_be_bytes();
            if len < LONG_MATCH {
                writer.put([(len as u8 - 2) << 5 | high, low])
            } else {
                writer.put([7 << 5 | high, (len - LONG_MATCH) as u8, low])
            }
        },
    )?;
    writer.put_literal_runs(&data[covered..], data.len() - covered)?;
    Some(writer.len)
}
