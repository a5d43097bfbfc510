//! Reading one Blosc or Blosc2 chunk.
//!
//! ```text
//! header, then one of
//!   special     nothing, or the element to repeat
//!   copied      the data
//!   compressed  each block's offset in the chunk (i32), [dictionary size (i32), dictionary], the blocks
//! ```
//! Threaded writers store the blocks in any order.

use std::ops::Range;

use hyperslab_memory as memory;

use super::compressed::Compressed;
use super::header::{EXTENDED_LEN, Header};
use super::{NAME, cut_short};
use crate::block::index::Want;
use crate::block::linear_block;
use crate::block::source::ChunkBytes;
use crate::lz::extend_period;
use crate::{Error, Result};

const ZEROS: u8 = 1;
const NANS: u8 = 2;
const REPEATED: u8 = 3;
const UNINITIALIZED: u8 = 4;

pub(in crate::block) struct Chunk {
    /// The decoded size.
    pub len: usize,
    pub block_bytes: usize,
    pub stored_len: usize,
    body: Body,
}

enum Body {
    Repeated(Vec<u8>),
    Copied { start: usize },
    Compressed(Compressed),
}

impl Chunk {
    /// Reads the header and block offsets of the chunk at `start`. `item_size` is its frame's element size.
    pub(super) fn read(source: &dyn ChunkBytes, start: usize, item_size: Option<usize>) -> Result<Self> {
        let room = source.size().checked_sub(start).ok_or_else(cut_short)?;
        let header = Header::parse(&source.fetch(start..start + room.min(EXTENDED_LEN))?)?;
        let Header { header_len, len, block_bytes, stored_len, .. } = header;
        if stored_len > room {
            return Err(cut_short());
        }
        let item_size = item_size.unwrap_or(header.element_size);
        let body = match header.special() {
            0 if header.is_copied() && stored_len - header_len == len => {
                Body::Copied { start: start + header_len }
            }
            0 if header.is_copied() => return Err(Error::damaged(NAME, "a copied chunk's sizes disagree")),
            0 => Body::Compressed(Compressed::read(source, start, &header, item_size)?),
            REPEATED if stored_len > header_len && len.is_multiple_of(stored_len - header_len) => {
                Body::Repeated(memory::copied(&source.fetch(start + header_len..start + stored_len)?)?)
            }
            special => Self::special(special, len, header.element_size)?.body,
        };
        Ok(Self { len, block_bytes, stored_len, body })
    }

    /// A chunk that is described by its kind alone.
    pub(super) fn special(kind: u8, len: usize, element_size: usize) -> Result<Self> {
        let element = match (kind, element_size) {
            (ZEROS | UNINITIALIZED, _) => vec![0],
            (NANS, 4) => f32::NAN.to_le_bytes().to_vec(),
            (NANS, 8) => f64::NAN.to_le_bytes().to_vec(),
            _ => {
                return Err(Error::damaged(
                    NAME,
                    format!("special value {kind} for {element_size}-byte elements"),
                ));
            }
        };
        Ok(Self { len, block_bytes: len.max(1), stored_len: 0, body: Body::Repeated(element) })
    }

    pub(super) fn is_compressed(&self) -> bool {
        matches!(self.body, Body::Compressed(_))
    }

    /// Tries to have independent blocks of `block_bytes`, and tells whether it has.
    pub(super) fn cut_into(&mut self, block_bytes: usize) -> bool {
        let Body::Compressed(body) = &self.body else {
            self.block_bytes = block_bytes;
            return true;
        };
        body.pipeline.blocks_are_independent() && self.block_bytes.min(self.len) == block_bytes.min(self.len)
    }

    pub fn decoded_range(&self, block: usize) -> Range<usize> {
        linear_block(block, self.block_bytes, self.len)
    }

    /// Where a block is in the source.
    pub fn stored_range(&self, block: usize) -> Range<usize> {
        let (start, range) = match &self.body {
            Body::Repeated(_) => (0, 0..0),
            Body::Copied { start } => (*start, self.decoded_range(block)),
            Body::Compressed(body) => return body.stored_range(block),
        };
        start + range.start..start + range.end
    }

    pub fn shuffled_size(&self) -> Option<usize> {
        if let Body::Compressed(body) = &self.body { body.pipeline.shuffled_size() } else { None }
    }

    /// Decodes a block from its stored range. Both buffers have the block's sizes.
    pub fn decode_block(&self, want: Want, block: usize, stored: &[u8], out: &mut [u8]) -> Result<()> {
        match &self.body {
            Body::Repeated(element) => repeat(element, self.decoded_range(block).start, out),
            Body::Copied { .. } => out.copy_from_slice(stored),
            Body::Compressed(body) => {
                let streams = if out.len() == self.block_bytes { body.streams } else { 1 };
                body.decode(want, streams, stored, out)?;
            }
        }
        Ok(())
    }

    /// Decodes everything. `source` is what `read` saw, and `out` is `len` long.
    pub(super) fn decode(&self, source: &[u8], out: &mut [u8]) -> Result<()> {
        for (block, out) in out.chunks_mut(self.block_bytes).enumerate() {
            self.decode_block(Want::All, block, &source[self.stored_range(block)], out)?;
        }
        if let Body::Compressed(body) = &self.body {
            body.pipeline.undo_delta(out, self.block_bytes);
        }
        Ok(())
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.body {
                Body::Repeated(element) => element.len(),
                Body::Copied { .. } => 0,
                Body::Compressed(body) => body.memory_bytes(),
            }
    }
}

/// Fills `out` with the bytes from `offset` on of an endless repetition of `element`.
fn repeat(element: &[u8], offset: usize, out: &mut [u8]) {
    let period = element.len().min(out.len());
    for (at, byte) in out[..period].iter_mut().enumerate() {
        *byte = element[(offset + at) % element.len()];
    }
    extend_period(out, period);
}
