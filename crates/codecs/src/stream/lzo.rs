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

use super::Filter;
use crate::lz::{Match, Search, Writer};
use crate::{ChunkContext, Error, Result, buffer};

const NAME: &str = "LZO";
const NEAR: usize = 1 << 11;
const FAR: usize = 1 << 14;
const SEARCH: Search = Search { hashed: 4, shortest: 4, longest: usize::MAX, patience: 128 };
const END: [u8; 3] = [0x11, 0, 0];

pub(super) struct Lzo;

fn decode_with_trailer(stored: &[u8], out: &mut [u8]) -> Option<usize> {
    let (stream, trailer) = stored.split_last_chunk::<8>()?;
    let size = decompress(stream, out).ok()?;
    let fields = [libdeflater::adler32(&out[..size]), size as u32];
    [u32::to_le_bytes, u32::to_be_bytes]
        .iter()
        .any(|order| fields.map(order).as_flattened() == trailer || cfg!(fuzzing))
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
        Ok(!data.is_empty() && buffer::fill(out, data.len() - 1, |room| shrink(data, room))?)
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        Ok(options.to_vec())
    }
}

/// `None` if the result does not fit.
fn shrink(data: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut writer = Writer { out, len: 0 };
    let covered = SEARCH.run(
        data,
        &[],
        |distance, _| distance < 3 * FAR,
        |Match { rest, literals, len, distance }| {
            put_literals(&mut writer, rest, literals)?;
            put_match(&mut writer, len, distance)
        },
    )?;
    put_literals(&mut writer, &data[covered..], data.len() - covered)?;
    writer.put(END)?;
    Some(writer.len)
}

/// Writes `marker` with a `len` of at least 1 in a field that holds up to `most`.
#[inline(always)]
fn put_marker(writer: &mut Writer, marker: u8, len: usize, most: usize) -> Option<()> {
    if len <= most {
        return writer.put([marker | len as u8]);
    }
    let excess = len - most - 1;
    writer.put([marker])?;
    (0..excess / 255).try_for_each(|_| writer.put([0]))?;
    writer.put([(excess % 255 + 1) as u8])
}

/// Writes the first `count` bytes of `data`, at the start of the stream or after a match.
#[inline(always)]
fn put_literals(writer: &mut Writer, data: &[u8], count: usize) -> Option<()> {
    match count {
        ..=238 if writer.len == 0 => writer.put([17 + count as u8])?,
        ..=3 => writer.out[writer.len - 2] |= count as u8,
        _ => put_marker(writer, 0, count - 3, 15)?,
    }
    writer.put_literals(data, count)
}

#[inline(always)]
fn put_match(writer: &mut Writer, len: usize, distance: usize) -> Option<()> {
    if len <= 8 && distance <= NEAR {
        let back = distance - 1;
        return writer.put([((len - 1) << 5 | (back & 7) << 2) as u8, (back >> 3) as u8]);
    }
    let back = if distance <= FAR {
        put_marker(writer, 0x20, len - 2, 31)?;
        distance - 1
    } else {
        put_marker(writer, if distance < 2 * FAR { 0x10 } else { 0x18 }, len - 2, 7)?;
        distance % FAR
    };
    writer.put(((back << 2) as u16).to_le_bytes())
}
