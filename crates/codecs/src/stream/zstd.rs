//! Zstandard. A chunk is one frame (RFC 8878). The optional parameter is the level, in two's complement.

use ::zstd::zstd_safe::{compress_bound, find_frame_compressed_size, get_frame_content_size};

use hyperslab_memory as memory;

use super::{Filter, bad_options};
use crate::{ChunkContext, Result, buffer, libraries};

const NAME: &str = "zstd";
const DEFAULT_LEVEL: i32 = 3;

pub(super) struct Zstd;

fn level(params: &[u32]) -> i32 {
    params.first().map_or(DEFAULT_LEVEL, |level| level.cast_signed())
}

/// Fills `out` with the start of a chunk of `size` bytes. False if only decoding it whole can tell that it is sound.
pub fn decode_start(stored: &[u8], size: usize, out: &mut [u8]) -> bool {
    const HAS_CHECKSUM: u8 = 0x04;
    stored.get(4).is_some_and(|descriptor| descriptor & HAS_CHECKSUM == 0)
        && get_frame_content_size(stored).is_ok_and(|declared| declared == Some(size as u64))
        && find_frame_compressed_size(stored).is_ok()
        && libraries::zstd_decode_start(stored, out) == Some(out.len())
}

impl Filter for Zstd {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        // The standard plugin overlooks padding after the frame.
        let first_frame = || stored.get(..find_frame_compressed_size(stored).ok()?);
        // The library takes no input for no frames, but every chunk has one.
        libraries::zstd_decode(stored, out)
            .or_else(|| libraries::zstd_decode(first_frame()?, out))
            .filter(|_| !stored.is_empty())
            .ok_or_else(|| buffer::undecodable(NAME, out))
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let encode = |room: &mut [u8]| libraries::zstd_encode(data, room, level(params));
        if buffer::fill(out, compress_bound(data.len()), encode)? {
            Ok(true)
        } else {
            Err(memory::exhausted().into())
        }
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        if options.len() > 1 || !(-131_072..=22).contains(&level(options)) {
            return Err(bad_options(NAME, "a level from -131072 to 22", options));
        }
        Ok(options.to_vec())
    }
}
