//! The streams that make up a block: one, or one for each byte of an element.
//!
//! ```text
//! size (i32, little-endian), then
//!   the decoded size   the bytes as they are
//!   other positive     compressed bytes
//!   0                  nothing: the stream is all zeros (Blosc2)
//!   -1 to -255         the token 1: the stream repeats the byte -size (Blosc2)
//! ```

use std::ops::Range;

use hyperslab_memory::{self as memory, Scratch};

use super::{NAME, cut_short};
use crate::block::codec::{Codec, Compressor};
use crate::{Error, Result, libraries};

const RUN_TOKEN: u8 = 1;

pub(super) struct StreamDecoder {
    pub codec: Codec,
    /// For zstd only; empty if there is none.
    pub dictionary: Vec<u8>,
    pub allows_runs: bool,
}

impl StreamDecoder {
    /// Decodes the stream at the start of `stored`, and returns what follows it. Only the `wanted` ranges of
    /// `out`, which ascend, are sure to be filled.
    pub(super) fn decode<'a>(
        &self,
        stored: &'a [u8],
        wanted: &[Range<usize>],
        out: &mut [u8],
    ) -> Result<&'a [u8]> {
        let (size, rest) = stored.split_first_chunk().ok_or_else(cut_short)?;
        match (i32::from_le_bytes(*size), rest) {
            (size @ 1.., _) => {
                let (stream, rest) = rest.split_at_checked(size as usize).ok_or_else(cut_short)?;
                if stream.len() == out.len() {
                    wanted
                        .iter()
                        .for_each(|range| out[range.clone()].copy_from_slice(&stream[range.clone()]));
                } else if !self.decompress(stream, out, wanted.last().map_or(0, |range| range.end)) {
                    let cause =
                        format!("a {:?} stream does not decompress to {} bytes", self.codec, out.len());
                    return Err(Error::damaged(NAME, cause));
                }
                Ok(rest)
            }
            (size @ 0, rest) | (size @ -255..0, [RUN_TOKEN, rest @ ..]) if self.allows_runs => {
                wanted.iter().for_each(|range| out[range.clone()].fill(-size as u8));
                Ok(rest)
            }
            (size, _) => Err(Error::damaged(NAME, format!("a stream has the size {size}"))),
        }
    }

    fn decompress(&self, stream: &[u8], out: &mut [u8], wanted: usize) -> bool {
        if self.dictionary.is_empty() {
            return self.codec.decode_start(stream, out, wanted);
        }
        libraries::zstd_decode_with(&self.dictionary, stream, out) == Some(out.len())
    }
}

/// Appends `data`, which is not empty, as one stream.
pub(super) fn encode(
    compressor: Compressor,
    allows_runs: bool,
    data: &[u8],
    out: &mut Vec<u8>,
) -> Result<()> {
    if allows_runs && data[1..] == data[..data.len() - 1] {
        memory::reserve(out, 5)?;
        out.extend_from_slice(&(-i32::from(data[0])).to_le_bytes());
        out.extend((data[0] != 0).then_some(RUN_TOKEN));
        return Ok(());
    }
    let room = &mut *Scratch::new(Compressor::bound(data.len()))?;
    let stream = match compressor.encode(data, room, &[]) {
        Some(size) if size < data.len() => &room[..size],
        _ => data,
    };
    memory::extend(out, &(stream.len() as u32).to_le_bytes())?;
    Ok(memory::extend(out, stream)?)
}
