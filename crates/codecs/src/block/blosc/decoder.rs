//! Decoding what the two Blosc filters store, whole or by block.

use hyperslab_memory::Scratch;

use super::chunk::Chunk;
use super::frame::Frame;
use super::params::chunk_shape;
use super::tiling::Tiling;
use super::{FRAME_NAME, NAME};
use crate::block::index::Want;
use crate::block::source::{ChunkBytes, ReadAhead};
use crate::block::{BlockGrid, expect_len};
use crate::buffer::claim;
use crate::{Error, Result, id};

/// The block size given to chunks that have no compressed blocks to dictate one.
const FREE_BLOCK_BYTES: usize = 1 << 16;

/// The Blosc chunks in one stored HDF5 chunk. All but the last have the same decoded size.
struct Contents {
    len: usize,
    chunks: Vec<Chunk>,
    tiling: Option<Tiling>,
}

impl Contents {
    /// `accept` vets the decoded size before anything in proportion to it is allocated.
    fn read(
        filter: u16,
        params: &[u32],
        stored: &dyn ChunkBytes,
        mut accept: impl FnMut(&'static str, usize) -> Result<()>,
    ) -> Result<Self> {
        let stored = ReadAhead::new(stored, 0)?;
        if filter == id::BLOSC {
            let chunk = Chunk::read(&stored, 0, None)?;
            accept(NAME, chunk.len)?;
            return Ok(Self { len: chunk.len, chunks: vec![chunk], tiling: None });
        }
        let frame = Frame::read(&stored)?;
        accept(FRAME_NAME, frame.len())?;
        if let (Some(tiling), Some(shape)) = (&frame.tiling, chunk_shape(params))
            && !tiling.axes.iter().map(|axis| axis.array).eq(shape.iter().map(|&extent| extent as usize))
        {
            return Err(Error::damaged(
                FRAME_NAME,
                format!("the b2nd array is not of the chunk's shape {shape:?}"),
            ));
        }
        Ok(Self { len: frame.len(), chunks: frame.chunks(&stored)?, tiling: frame.tiling })
    }
}

pub(in crate::block) fn decode(filter: u16, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
    let contents =
        Contents::read(filter, params, &stored, |name, len| claim(name, out, len as u64).map(drop))?;
    let out = &mut out[..contents.len];
    let mut done = 0;
    for (index, mut chunk) in contents.chunks.into_iter().enumerate() {
        if let Some(tiling) = &contents.tiling {
            decode_tiles(tiling, index, &mut chunk, stored, out)?;
        } else {
            if !chunk.is_compressed() {
                chunk.cut_into(chunk.len.max(1));
            }
            chunk.decode(stored, &mut out[done..done + chunk.len])?;
            done += chunk.len;
        }
    }
    Ok(contents.len)
}

fn decode_tiles(
    tiling: &Tiling,
    index: usize,
    chunk: &mut Chunk,
    stored: &[u8],
    array: &mut [u8],
) -> Result<()> {
    let tile_bytes = tiling.tile_bytes();
    let regions = (0..chunk.len / tile_bytes).filter_map(|tile| Some((tile, tiling.region(index, tile)?)));
    if !chunk.cut_into(tile_bytes) {
        let tiles = &mut *Scratch::new(chunk.len)?;
        chunk.decode(stored, tiles)?;
        regions.for_each(|(tile, region)| region.scatter(&tiles[tile * tile_bytes..], array));
        return Ok(());
    }
    let scratch = &mut *Scratch::new(tile_bytes)?;
    for (tile, region) in regions {
        let stored = &stored[chunk.stored_range(tile)];
        if let Some(range) = region.contiguous(tile_bytes) {
            chunk.decode_block(Want::All, tile, stored, &mut array[range])?;
        } else {
            chunk.decode_block(Want::All, tile, stored, scratch)?;
            region.scatter(scratch, array);
        }
    }
    Ok(())
}

/// The blocks of all chunks, numbered as one grid.
pub(in crate::block) struct Blocks {
    pub count: usize,
    chunks: Vec<Chunk>,
    numbering: Numbering,
}

enum Numbering {
    Linear { blocks_in_chunk: usize },
    Tiled(Tiling),
}

impl Blocks {
    pub(in crate::block) fn read(
        filter: u16,
        params: &[u32],
        stored: &dyn ChunkBytes,
        len: usize,
    ) -> Result<Option<(Self, BlockGrid)>> {
        let Contents { mut chunks, tiling, .. } =
            Contents::read(filter, params, stored, |name, found| expect_len(name, found, len))?;
        let (block_bytes, count, numbering, grid) = if let Some(tiling) = tiling {
            let Some(count) = tiling.grid_tiles() else { return Ok(None) };
            let (shape, tile) = tiling.axes.iter().map(|axis| (axis.array as u64, axis.tile as u64)).unzip();
            let grid = BlockGrid::Tiled { shape, tile, element_size: tiling.element_size };
            (tiling.tile_bytes(), count, Numbering::Tiled(tiling), grid)
        } else {
            let Some(first) = chunks.first().filter(|chunk| chunk.len > 0) else { return Ok(None) };
            let block_bytes = match chunks.iter().find(|chunk| chunk.is_compressed()) {
                Some(chunk) => chunk.block_bytes.min(first.len),
                None => free_block_bytes(params).min(first.len),
            };
            if chunks.len() > 1 && !first.len.is_multiple_of(block_bytes) {
                return Ok(None);
            }
            let numbering = Numbering::Linear { blocks_in_chunk: first.len.div_ceil(block_bytes) };
            (block_bytes, len.div_ceil(block_bytes), numbering, BlockGrid::Linear { block_bytes })
        };
        let independent = chunks.iter_mut().all(|chunk| chunk.cut_into(block_bytes));
        Ok(independent.then_some((Self { count, chunks, numbering }, grid)))
    }

    /// The chunk that holds a block, and the block's number in it.
    pub(in crate::block) fn locate(&self, block: usize) -> (&Chunk, usize) {
        let (chunk, block) = match &self.numbering {
            Numbering::Linear { blocks_in_chunk } => (block / blocks_in_chunk, block % blocks_in_chunk),
            Numbering::Tiled(tiling) => tiling.locate(block),
        };
        (&self.chunks[chunk], block)
    }

    pub(in crate::block) fn memory_bytes(&self) -> usize {
        self.chunks.iter().map(Chunk::memory_bytes).sum()
    }
}

/// Whole elements, so that a consumer of blocks never sees part of one.
fn free_block_bytes(params: &[u32]) -> usize {
    FREE_BLOCK_BYTES.next_multiple_of(super::params::element_size(params))
}
