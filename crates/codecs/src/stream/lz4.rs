//! LZ4, in the framing of The HDF Group's plugin. Numbers are big-endian.
//!
//! ```text
//! u64  decoded size
//! u32  decoded size of a block; the last may be shorter
//! for each block:
//!   u32  stored size
//!   ...  an LZ4 block, or the plain bytes if the stored size is the decoded size
//! ```
//!
//! The optional parameter is the block size, with 0 for the default.

use super::{Filter, bad_options};
use crate::{ChunkContext, Error, Result, buffer, libraries};

const NAME: &str = "LZ4";
const HEADER_SIZE: usize = 12;
const DEFAULT_BLOCK_SIZE: u32 = 1 << 30;
/// The most that the LZ4 library takes at once.
const MAX_BLOCK_SIZE: u32 = 0x7e00_0000;

pub(super) struct Lz4;

fn cut_short() -> Error {
    Error::cut_short(NAME)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N]> {
    let (bytes, after) = rest.split_first_chunk().ok_or_else(cut_short)?;
    *rest = after;
    Ok(*bytes)
}

/// Writes one block with its size, and returns how much of `room` that took.
fn encode_block(block: &[u8], room: &mut [u8]) -> usize {
    let (prefix, body) = room.split_at_mut(4);
    // A block that kept its length would be taken for plain bytes.
    let size =
        libraries::lz4_encode(block, body, 1).filter(|&size| size < block.len()).unwrap_or_else(|| {
            body[..block.len()].copy_from_slice(block);
            block.len()
        });
    prefix.copy_from_slice(&(size as u32).to_be_bytes());
    4 + size
}

impl Filter for Lz4 {
    fn decode(&self, _: &[u32], mut stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let out = buffer::claim(NAME, out, u64::from_be_bytes(take(&mut stored)?))?;
        let block_size = u32::from_be_bytes(take(&mut stored)?) as usize;
        if block_size == 0 && !out.is_empty() {
            return Err(Error::damaged(NAME, "the block size is 0"));
        }
        for (index, block) in out.chunks_mut(block_size.max(1)).enumerate() {
            let size = u32::from_be_bytes(take(&mut stored)?) as usize;
            let body = stored.split_off(..size).ok_or_else(cut_short)?;
            if size == block.len() {
                block.copy_from_slice(body);
            } else if libraries::lz4_decode(body, block) != Some(block.len()) {
                return Err(Error::damaged(
                    NAME,
                    format!("block {index} does not decode to {} bytes", block.len()),
                ));
            }
        }
        Ok(out.len())
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let asked = params.first().filter(|&&size| size > 0).unwrap_or(&DEFAULT_BLOCK_SIZE);
        let block_size = data.len().clamp(1, MAX_BLOCK_SIZE.min(*asked) as usize);
        let blocks = data.chunks(block_size);
        // With room for its worst case the library takes a faster path.
        let limit = HEADER_SIZE + 4 * blocks.len() + data.len() + block_size / 255 + 16;
        buffer::fill_always(NAME, out, limit, |room| {
            room[..8].copy_from_slice(&(data.len() as u64).to_be_bytes());
            room[8..HEADER_SIZE].copy_from_slice(&(block_size as u32).to_be_bytes());
            Some(blocks.fold(HEADER_SIZE, |end, block| end + encode_block(block, &mut room[end..])))
        })
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        match options {
            [] | [0..=MAX_BLOCK_SIZE] => Ok(options.to_vec()),
            _ => Err(bad_options(NAME, &format!("a block size of at most {MAX_BLOCK_SIZE} bytes"), options)),
        }
    }
}
