//! LZO, as PyTables writes it.
//!
//! ```text
//! ...  an LZO1X stream, which marks its own end
//! u32  Adler-32 of the decoded bytes   } only from early PyTables,
//! u32  decoded size                    } in the writer's byte order
//! ```
//!
//! The parameters (level, object version, object class) have no effect. They do not tell whether the trailer is there.

use std::cell::RefCell;

use lzokay::compress::{Dict, compress_no_alloc, compress_worst_size};
use lzokay::decompress::decompress;

use super::{Filter, buffer};
use crate::{ChunkContext, Error, Result};

const NAME: &str = "LZO";

thread_local! {
    static DICTIONARY: RefCell<Box<Dict>> = RefCell::new(Dict::new());
}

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
        Ok(buffer::fill(out, compress_worst_size(data.len()), |room| {
            let size = DICTIONARY.with_borrow_mut(|dictionary| compress_no_alloc(data, room, dictionary));
            size.ok().filter(|&size| size < data.len())
        }))
    }

    fn complete_params(&self, options: &[u32], _: &ChunkContext) -> Result<Vec<u32>> {
        Ok(options.to_vec())
    }
}
