//! Decoding single blocks of a chunk.

use std::ops::Range;

use super::source::ChunkBytes;
use super::{bitshuffle, blosc, linear_block};
use crate::{Error, Result, id};

/// How blocks map to the decoded chunk.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BlockGrid {
    /// Block `i` is bytes `i * block_bytes..min((i + 1) * block_bytes, decoded_len)` of the decoded chunk.
    Linear { block_bytes: usize },
    /// C-ordered tiles over an array of `shape`, numbered in C order over the grid of tiles. Each decodes to
    /// a whole tile, padded where it passes the array's edge. The stored chunk names its own shape and
    /// element size: only their product is sure to be the HDF5 chunk's.
    Tiled { shape: Vec<u64>, tile: Vec<u64>, element_size: usize },
}

/// Where a stored chunk's blocks are, and how to decode them. Block numbers must be below `count()`.
pub struct BlockIndex {
    grid: BlockGrid,
    blocks: Blocks,
}

enum Blocks {
    Bitshuffle { layout: bitshuffle::Layout, bounds: Vec<usize> },
    Blosc(blosc::Blocks),
}

/// What a caller needs of a block.
#[derive(Clone, Copy)]
pub(super) enum Want<'a> {
    All,
    /// All of it, with a byte shuffle left in place.
    Planes,
    Parts(&'a [Range<usize>]),
}

impl BlockIndex {
    /// `None` if the chunk has no blocks that decode independently and fit a grid.
    /// Fetches only headers and offsets for Blosc and Blosc2, but all of a bitshuffle chunk.
    pub fn read(
        id: u16,
        params: &[u32],
        stored: &dyn ChunkBytes,
        decoded_len: usize,
    ) -> Result<Option<Self>> {
        Ok(match id {
            id::BITSHUFFLE => {
                let (layout, bounds) = bitshuffle::index(params, stored, decoded_len)?;
                let grid = BlockGrid::Linear { block_bytes: layout.block_bytes };
                Some(Self { grid, blocks: Blocks::Bitshuffle { layout, bounds } })
            }
            id::BLOSC | id::BLOSC2 => blosc::Blocks::read(id, params, stored, decoded_len)?
                .map(|(blocks, grid)| Self { grid, blocks: Blocks::Blosc(blocks) }),
            _ => None,
        })
    }

    pub fn grid(&self) -> &BlockGrid {
        &self.grid
    }

    pub fn count(&self) -> usize {
        match &self.blocks {
            Blocks::Bitshuffle { layout, .. } => layout.count(),
            Blocks::Blosc(blocks) => blocks.count,
        }
    }

    /// A block's place within the stored chunk. Ranges may be empty, and need not ascend.
    pub fn stored_range(&self, block: usize) -> Range<usize> {
        match &self.blocks {
            Blocks::Bitshuffle { bounds, .. } => bounds[block]..bounds[block + 1],
            Blocks::Blosc(blocks) => {
                let (chunk, block) = blocks.locate(block);
                chunk.stored_range(block)
            }
        }
    }

    pub fn decoded_len(&self, block: usize) -> usize {
        match &self.blocks {
            Blocks::Bitshuffle { layout, .. } => linear_block(block, layout.block_bytes, layout.len).len(),
            Blocks::Blosc(blocks) => {
                let (chunk, block) = blocks.locate(block);
                chunk.decoded_range(block).len()
            }
        }
    }

    /// Decodes a block from just its `stored_range`, into exactly its `decoded_len`.
    pub fn decode(&self, block: usize, stored: &[u8], out: &mut [u8]) -> Result<()> {
        self.decode_wanted(Want::All, block, stored, out)
    }

    /// Like `decode`, but only these ranges of `out`, in any order, are sure to be filled. Panics unless they
    /// are within it.
    pub fn decode_parts(
        &self,
        block: usize,
        stored: &[u8],
        parts: &[Range<usize>],
        out: &mut [u8],
    ) -> Result<()> {
        self.decode_wanted(Want::Parts(parts), block, stored, out)
    }

    /// The size of the elements whose bytes were shuffled in this block, if any were.
    pub fn shuffled_size(&self, block: usize) -> Option<usize> {
        if let Blocks::Blosc(blocks) = &self.blocks { blocks.locate(block).0.shuffled_size() } else { None }
    }

    /// Like `decode`. With `planes`, a block that has a `shuffled_size` stays shuffled.
    pub fn decode_as(&self, planes: bool, block: usize, stored: &[u8], out: &mut [u8]) -> Result<()> {
        self.decode_wanted(if planes { Want::Planes } else { Want::All }, block, stored, out)
    }

    fn decode_wanted(&self, want: Want, block: usize, stored: &[u8], out: &mut [u8]) -> Result<()> {
        if stored.len() != self.stored_range(block).len() || out.len() != self.decoded_len(block) {
            return Err(Error::damaged("block", format!("the buffers are not the sizes of block {block}")));
        }
        match &self.blocks {
            Blocks::Bitshuffle { layout, .. } => layout.decode_block(stored, out),
            Blocks::Blosc(blocks) => {
                let (chunk, block) = blocks.locate(block);
                chunk.decode_block(want, block, stored, out)
            }
        }
    }

    /// About how much memory the index holds.
    pub fn memory_bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.blocks {
                Blocks::Bitshuffle { bounds, .. } => size_of_val(&bounds[..]),
                Blocks::Blosc(blocks) => blocks.memory_bytes(),
            }
    }
}
