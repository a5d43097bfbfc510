//! Shuffles, and filters that store a chunk as blocks which decode independently.

mod bitshuffle;
mod blosc;
mod codec;
mod encoder;
mod index;
mod source;
mod transpose;

use std::ops::Range;

pub use encoder::{BlockEncoder, EncodedRun};
pub use index::{BlockGrid, BlockIndex};
pub use source::ChunkBytes;
pub use transpose::{shuffle, unshuffle};

use hyperslab_memory as memory;

use crate::buffer::claim;
use crate::{ChunkContext, Error, Result, id};

const SHUFFLE: &str = "shuffle";

/// Whether the filter is one of this module's.
pub fn handles(id: u16) -> bool {
    matches!(id, id::SHUFFLE | id::BITSHUFFLE | id::BLOSC | id::BLOSC2)
}

/// Decodes a whole chunk into the start of `out`, and returns its size. If `out` is too short, the chunk is
/// taken to be damaged.
pub fn decode(id: u16, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
    match id {
        id::SHUFFLE => {
            let no_size = || Error::damaged(SHUFFLE, "the parameters give no element size");
            let element_size = shuffle_size(params).ok_or_else(no_size)?;
            unshuffle(element_size, stored, claim(SHUFFLE, out, stored.len() as u64)?);
            Ok(stored.len())
        }
        id::BITSHUFFLE => bitshuffle::decode(params, stored, out),
        id::BLOSC | id::BLOSC2 => blosc::decode(id, params, stored, out),
        _ => Err(not_handled(id)),
    }
}

/// Replaces `out`'s contents with the encoded chunk. `false` means that the chunk is to be stored without
/// this filter, and leaves `out` unspecified.
pub fn encode(id: u16, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
    if id != id::SHUFFLE {
        return BlockEncoder::new(id, params, data.len())?
            .ok_or_else(|| not_handled(id))?
            .encode_whole(data, out);
    }
    // libhdf5 records no size for variable-length strings, and then skips the filter.
    let Some(element_size) = shuffle_size(params) else { return Ok(false) };
    memory::resize(out, data.len(), 0)?;
    shuffle(element_size, data, out);
    Ok(true)
}

/// Turns the user's options, as h5py passes them, into the parameters that the standard plugin would store.
pub fn complete_params(id: u16, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
    match id {
        id::SHUFFLE => match u32::try_from(context.element_size) {
            Ok(size) => Ok(vec![size]),
            Err(_) => Err(Error::refused(SHUFFLE, "an element must be smaller than 4 GiB")),
        },
        id::BITSHUFFLE => bitshuffle::complete_params(options, context),
        id::BLOSC | id::BLOSC2 => blosc::complete_params(id, options, context),
        _ => Err(not_handled(id)),
    }
}

fn shuffle_size(params: &[u32]) -> Option<usize> {
    params.first().map(|&size| size as usize).filter(|&size| size > 0)
}

fn not_handled(id: u16) -> Error {
    Error::unsupported("a block filter", format!("the identifier {id}"))
}

/// The bytes that a block covers, when `len` bytes are cut into blocks of `block_bytes`.
fn linear_block(block: usize, block_bytes: usize, len: usize) -> Range<usize> {
    let start = block * block_bytes;
    start..start + block_bytes.min(len - start)
}

fn expect_len(filter: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    Err(Error::damaged(filter, format!("it decodes to {found} bytes, not {expected}")))
}
