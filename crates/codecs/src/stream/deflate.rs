//! Deflate, which h5py calls gzip. A chunk is one zlib stream (RFC 1950). The only parameter is the level.

use super::{Filter, bad_options};
use crate::{ChunkContext, Result, buffer, libraries};

const NAME: &str = "deflate";

pub(super) struct Deflate;

fn level(params: &[u32]) -> Result<i32> {
    match *params {
        [level @ 0..=9] => Ok(level as i32),
        _ => Err(bad_options(NAME, "a level from 0 to 9", params)),
    }
}

impl Filter for Deflate {
    fn decode(&self, _: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        libraries::zlib_decode(stored, out).ok_or_else(|| buffer::undecodable(NAME, out))
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let level = level(params)?;
        // At worst libdeflate adds 5 bytes to each block of 5000.
        let limit = data.len() + data.len() / 512 + 64;
        buffer::fill_always(NAME, out, limit, |room| libraries::zlib_encode(data, room, level))
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        level(options).map(|_| options.to_vec())
    }
}
