//! BloscLZ, a relative of FastLZ. A stream starts and ends with literals.
//!
//! ```text
//! literals  000nnnnn, then n + 1 bytes; the top three bits of a stream's first byte mean nothing
//! match     lllddddd [more] dddddddd [far]: copy l + 2 bytes from d + 1 bytes back
//!   more    if l is 7: bytes to add to it, up to the first that is not 255
//!   far     if d is 8191: a big-endian u16 to add to it
//! ```

use super::length::{put_length, read_length};
use super::{Match, Search, Writer, copy_literals, copy_match};
use crate::buffer::bytes_at;

const MOST_LITERALS: usize = 32;
const SHORTEST_MATCH: usize = 2;
const LONG: usize = 7;
const FAR: usize = 8191;
const SEARCH: Search = Search { hashed: 5, shortest: 5, longest: usize::MAX, patience: 16 };

/// The decoded size, or `None` if the stream is damaged or does not fit. May scribble on the rest of `out`.
pub(crate) fn decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut control = usize::from(input.first()? & 31);
    let (mut read, mut written) = (1, 0);
    loop {
        if control < MOST_LITERALS {
            copy_literals(input.get(read..)?, out.get_mut(written..)?, control + 1)?;
            read += control + 1;
            written += control + 1;
        } else {
            let mut len = (control >> 5) + SHORTEST_MATCH;
            if control >> 5 == LONG {
                len = read_length(input, &mut read, len)?;
            }
            let mut distance = (control & 31) << 8 | usize::from(*input.get(read)?);
            read += 1;
            if distance == FAR {
                distance += usize::from(u16::from_be_bytes(bytes_at(input, read)?));
                read += 2;
            }
            copy_match(out, written, distance + 1, len)?;
            written += len;
        }
        let Some(&byte) = input.get(read) else { return Some(written) };
        control = usize::from(byte);
        read += 1;
    }
}

/// The encoded size, or `None` if it does not fit or `input` is empty.
pub(crate) fn encode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut writer = Writer { out, len: 0 };
    // Matches stop short of the end: the reference decoder drops one that ends the stream.
    let covered = SEARCH.run(
        input.split_last()?.1,
        &[],
        |distance, len| distance <= FAR || len == 8,
        |Match { rest, literals, len, distance }| {
            writer.put_literal_runs(rest, literals)?;
            put_match(&mut writer, distance - 1, len - SHORTEST_MATCH)
        },
    )?;
    writer.put_literal_runs(&input[covered..], input.len() - covered)?;
    Some(writer.len)
}

#[inline(always)]
fn put_match(writer: &mut Writer, distance: usize, len: usize) -> Option<()> {
    let near = distance.min(FAR);
    writer.put([(len.min(LONG) << 5 | near >> 8) as u8])?;
    if len >= LONG {
        put_length(writer, len - LONG)?;
    }
    writer.put([near as u8])?;
    if near == FAR {
        writer.put(((distance - FAR) as u16).to_be_bytes())?;
    }
    Some(())
}
