//! LZO, as PyTables writes it.
//!
//! ```text
//! ...  an LZO1X stream, which marks its own end
//! u32  Adler-32 of the decoded bytes   } only from early PyTables,
//! u32  decoded size                    } in the writer's byte order
//! ```
//!
//! The parameters (level, object version, object class) have no effect. They do not tell whether the trailer
//! is there.
//!
//! lzokay decodes. Its encoder searches far harder than PyTables' does, so ours is used, which writes only
//! these:
//!
//! ```text
//! 17 + N, ...                  N plain bytes, up to 238, at the start of the stream
//! 0000LLLL ...                 L + 3 plain bytes
//! LLLDDDSS DDDDDDDD            L + 1 bytes (L from 2) from D + 1 back, the low bits of D first
//! 001LLLLL DDDDDDSS DDDDDDDD   L + 2 bytes from D + 1 back
//! 0001HLLL DDDDDDSS DDDDDDDD   L + 2 bytes from D + 16384 * (H + 1) back; the end, if D and H are 0
//! ```
//!
//! S plain bytes follow a match. An L of 0 means its largest value, plus 255 for each zero that follows, plus
//! a byte.

use lzokay::decompress::decompress;

use super::matches::{self, Limits, copy_literals};
use super::{Filter, buffer};
use crate::{ChunkContext, Error, Result};

const NAME: &str = "LZO";
const NEAR: usize = 1 << 11;
const FAR: usize = 1 << 14;
const LIMITS: Limits = Limits { min_length: 4, max_length: usize::MAX, max_distance: 3 * FAR - 1 };
const END: [u8; 3] = [0x11, 0, 0];

pub(super) struct Lzo;

fn decode_with_trailer(stored: &[u8], out: &mut [u8]) -> Option<usize> {
    let (stream, trailer) = stored.split_last_chunk::<8>()?;
    let size = decompress(stream, out).ok()?;
    let fields = [libdeflater::adler32(&out[..size]), size as u32];
    [u32::to_le_bytes, u32::to_be_bytes]
        .iter()
        .any(|order| fields.map(order).as_flattened() == trailer)
        .then_some(size)
}

impl Filter for Lzo {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        match decompress(stored, out) {
            Ok(size) => Ok(size),
            Err(lzokay::Error::InputNotConsumed) => decode_with_trailer(stored, out)
                .ok_or_else(|| Error::damaged(NAME, "what follows the stream is not its checksum and size")),
            Err(_) => Err(buffer::undecodable(NAME, out)),
        }
    }

    fn encode(&self, _: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        Ok(!data.is_empty() && buffer::fill(out, data.len() - 1, |room| shrink(data, room)))
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        Ok(options.to_vec())
    }
}

/// `None` if the result does not fit.
fn shrink(data: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut stream = Stream { out, written: 0 };
    let tail = matches::search(data, LIMITS, |found| {
        stream.literals(found.rest, found.literals)?;
        stream.repeat(found.length, found.distance)
    })?;
    stream.literals(tail, tail.len())?;
    stream.push(END)?;
    Some(stream.written)
}

struct Stream<'a> {
    out: &'a mut [u8],
    written: usize,
}

impl Stream<'_> {
    #[inline(always)]
    fn push<const N: usize>(&mut self, bytes: [u8; N]) -> Option<()> {
        *self.out[self.written..].first_chunk_mut()? = bytes;
        self.written += N;
        Some(())
    }

    /// Writes `marker` with a `length` of at least 1 in a field that holds up to `most`.
    #[inline(always)]
    fn marker(&mut self, marker: u8, length: usize, most: usize) -> Option<()> {
        if length <= most {
            return self.push([marker | length as u8]);
        }
        let excess = length - most - 1;
        self.push([marker])?;
        (0..excess / 255).try_for_each(|_| self.push([0]))?;
        self.push([(excess % 255 + 1) as u8])
    }

    /// Writes the first `count` bytes of `data`, at the start of the stream or after a match.
    #[inline(always)]
    fn literals(&mut self, data: &[u8], count: usize) -> Option<()> {
        match count {
            ..=238 if self.written == 0 => self.push([17 + count as u8])?,
            ..=3 => self.out[self.written - 2] |= count as u8,
            _ => self.marker(0, count - 3, 15)?,
        }
        copy_literals(data, &mut self.out[self.written..], count)?;
        self.written += count;
        Some(())
    }

    #[inline(always)]
    fn repeat(&mut self, length: usize, distance: usize) -> Option<()> {
        if length <= 8 && distance <= NEAR {
            let back = distance - 1;
            return self.push([((length - 1) << 5 | (back & 7) << 2) as u8, (back >> 3) as u8]);
        }
        let back = if distance <= FAR {
            self.marker(0x20, length - 2, 31)?;
            distance - 1
        } else {
            self.marker(if distance < 2 * FAR { 0x10 } else { 0x18 }, length - 2, 7)?;
            distance % FAR
        };
        self.push(((back << 2) as u16).to_le_bytes())
    }
}
