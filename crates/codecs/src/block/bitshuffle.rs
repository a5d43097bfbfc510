//! The bitshuffle filter.
//!
//! ```text
//! parameters  major version, minor version, element size, [elements in a block, [codec, [zstd level]]]
//! plain       each block bitshuffled in place
//! compressed  decoded size (u64), block size in bytes (u32), then for each block its size (u32) and stream
//! ```
//! Numbers are big-endian. The last block is cut to a multiple of eight elements, and the rest follow as they are.

use std::ops::Range;

use hyperslab_memory::{self as memory, Scratch};

use super::codec::{Codec, Compressor};
use super::linear_block;
use super::source::ChunkBytes;
use super::transpose::{bitshuffle, bitunshuffle};
use crate::buffer::{bytes_at, claim};
use crate::{ChunkContext, Error, Result};

const NAME: &str = "bitshuffle";
const VERSION: [u32; 2] = [0, 4];
const HEADER_LEN: usize = 12;
const SIZE_LEN: usize = 4;
/// The most that LZ4 takes at once.
const LARGEST_BLOCK: usize = 0x7e00_0000;

pub(super) fn complete_params(options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
    let element_size = u32::try_from(context.element_size).unwrap_or(0);
    let params = [&VERSION, &[element_size][..], options].concat();
    Layout::new(&params, 0).map_err(|error| match error {
        Error::Damaged { filter, cause } => Error::Refused { filter, cause },
        other => other,
    })?;
    Ok(params)
}

/// How one chunk is cut into blocks and compressed.
#[derive(Clone, Copy)]
pub(super) struct Layout {
    element_size: usize,
    pub block_bytes: usize,
    pub len: usize,
    compressor: Option<Compressor>,
}

impl Layout {
    fn new(params: &[u32], len: usize) -> Result<Self> {
        let param = |index: usize| params.get(index).copied().unwrap_or(0);
        let element_size = param(2) as usize;
        if element_size == 0 {
            return Err(Error::damaged(NAME, "the parameters give no element size"));
        }
        let compressor = match param(4) {
            0 => None,
            2 => Some(Compressor::SparseLz4),
            3 => Some(Compressor::Zstd { level: param(5) as i32 }),
            other => return Err(Error::unsupported(NAME, format!("compressor {other}"))),
        };
        Self { element_size, block_bytes: 0, len, compressor }.with_block(param(3) as usize)
    }

    /// Sets the number of elements in a block; 0 asks for the format's default.
    fn with_block(self, elements: usize) -> Result<Self> {
        let elements = if elements == 0 { (8192 / self.element_size / 8 * 8).max(128) } else { elements };
        match elements.checked_mul(self.element_size) {
            Some(block_bytes) if elements.is_multiple_of(8) && block_bytes <= LARGEST_BLOCK => {
                Ok(Self { block_bytes, ..self })
            }
            _ => Err(Error::damaged(
                NAME,
                format!("a block of {elements} elements is too big or not a multiple of 8"),
            )),
        }
    }

    /// The layout for encoding, or `None` where the standard plugin would leave the chunk unfiltered:
    /// libhdf5 does not complete the parameters for variable-length strings, and an earlier filter
    /// can leave a part of an element.
    pub(super) fn for_encoding(params: &[u32], len: usize) -> Result<Option<Self>> {
        match params.get(2) {
            Some(&size) if size > 0 && len.is_multiple_of(size as usize) => Self::new(params, len).map(Some),
            _ => Ok(None),
        }
    }

    /// The layout of a stored chunk, and where its first block starts.
    fn read(params: &[u32], stored: &[u8]) -> Result<(Self, usize)> {
        let (mut layout, mut start) = (Self::new(params, stored.len())?, 0);
        if layout.compressor.is_some() {
            let (len, block_bytes) = bytes_at(stored, 0).zip(bytes_at(stored, 8)).ok_or_else(cut_short)?;
            layout.len = usize::try_from(u64::from_be_bytes(len)).unwrap_or(usize::MAX);
            layout = layout.with_block(u32::from_be_bytes(block_bytes) as usize / layout.element_size)?;
            start = HEADER_LEN;
        }
        if !layout.len.is_multiple_of(layout.element_size) {
            let cause = format!("{} bytes are not whole elements of {}", layout.len, layout.element_size);
            return Err(Error::damaged(NAME, cause));
        }
        Ok((layout, start))
    }

    pub(super) fn count(&self) -> usize {
        self.len.div_ceil(self.block_bytes)
    }

    /// How many bytes of a block of `len` are shuffled.
    fn shuffled_len(&self, len: usize) -> usize {
        if len == self.block_bytes { len } else { len - len % (8 * self.element_size) }
    }

    /// The stored range of the block of `len` decoded bytes that begins at `start`.
    fn stored_block(&self, stored: &[u8], start: usize, len: usize) -> Result<Range<usize>> {
        let shuffled = self.shuffled_len(len);
        let size = if self.compressor.is_some() && shuffled > 0 {
            let stream = u32::from_be_bytes(bytes_at(stored, start).ok_or_else(cut_short)?) as usize;
            stream.saturating_add(SIZE_LEN + len - shuffled)
        } else {
            len
        };
        if size > stored.len() - start { Err(cut_short()) } else { Ok(start..start + size) }
    }

    pub(super) fn decode_block(&self, stored: &[u8], out: &mut [u8]) -> Result<()> {
        let (shuffled, leftover) = out.split_at_mut(self.shuffled_len(out.len()));
        let (body, tail) = stored.split_at(stored.len().checked_sub(leftover.len()).ok_or_else(cut_short)?);
        leftover.copy_from_slice(tail);
        match self.compressor.map(Compressor::codec) {
            Some(codec) if !shuffled.is_empty() => self.decompress(codec, body, shuffled),
            _ if body.len() == shuffled.len() => {
                bitunshuffle(self.element_size, body, shuffled);
                Ok(())
            }
            _ => Err(cut_short()),
        }
    }

    fn decompress(&self, codec: Codec, body: &[u8], out: &mut [u8]) -> Result<()> {
        let planes = &mut *Scratch::new(out.len())?;
        if !body.get(SIZE_LEN..).is_some_and(|stream| codec.decode(stream, planes)) {
            return Err(Error::damaged(NAME, format!("a block does not decompress to {} bytes", out.len())));
        }
        bitunshuffle(self.element_size, planes, out);
        Ok(())
    }

    /// What precedes the blocks.
    pub(super) fn header(&self) -> Vec<u8> {
        match self.compressor {
            Some(_) => {
                [&(self.len as u64).to_be_bytes()[..], &(self.block_bytes as u32).to_be_bytes()].concat()
            }
            None => Vec::new(),
        }
    }

    /// Appends one block of the chunk `data` to `out`.
    pub(super) fn encode_block(&self, data: &[u8], block: usize, out: &mut Vec<u8>) -> Result<()> {
        let range = linear_block(block, self.block_bytes, self.len);
        let upcoming = data[range.end..].chunks(self.block_bytes).next().unwrap_or_default();
        let data = &data[range];
        let (data, leftover) = data.split_at(self.shuffled_len(data.len()));
        let scratch = &mut *Scratch::new(data.len() + Compressor::bound(data.len()))?;
        let (planes, stream) = scratch.split_at_mut(data.len());
        bitshuffle(self.element_size, data, planes);
        match self.compressor {
            Some(compressor) if !data.is_empty() => {
                let failed = || match compressor {
                    Compressor::Zstd { .. } => memory::exhausted().into(),
                    _ => Error::refused(NAME, "the compressor failed"),
                };
                let size = compressor.encode(planes, stream, upcoming).ok_or_else(failed)?;
                memory::extend(out, &(size as u32).to_be_bytes())?;
                memory::extend(out, &stream[..size])?;
            }
            _ => memory::extend(out, planes)?,
        }
        Ok(memory::extend(out, leftover)?)
    }
}

fn cut_short() -> Error {
    Error::cut_short(NAME)
}

pub(super) fn decode(params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
    let (layout, mut start) = Layout::read(params, stored)?;
    for block in claim(NAME, out, layout.len as u64)?.chunks_mut(layout.block_bytes) {
        let range = layout.stored_block(stored, start, block.len())?;
        start = range.end;
        layout.decode_block(&stored[range], block)?;
    }
    Ok(layout.len)
}

/// The layout, and the offsets at which the blocks start and the last one ends.
/// The format has no table of them, so this fetches the whole chunk.
pub(super) fn index(params: &[u32], stored: &dyn ChunkBytes, len: usize) -> Result<(Layout, Vec<usize>)> {
    let stored = stored.fetch(0..stored.size())?;
    let (layout, start) = Layout::read(params, &stored)?;
    super::expect_len(NAME, layout.len, len)?;
    let mut bounds = memory::with_capacity(layout.count().min(stored.len() / SIZE_LEN) + 1)?;
    bounds.push(start);
    for block in 0..layout.count() {
        let block_len = linear_block(block, layout.block_bytes, len).len();
        let end = layout.stored_block(&stored, bounds[block], block_len)?.end;
        memory::push(&mut bounds, end)?;
    }
    Ok((layout, bounds))
}
