//! The `b2nd` metalayer: an N-dimensional array cut into chunks, and each chunk into tiles (Blosc's blocks).
//!
//! ```text
//! array of 7: version, rank, shape (i64 each), chunk shape (i32 each), tile shape (i32 each),
//!             dtype format, dtype
//! ```
//! It is msgpack, with every number at full width. The older `caterva` lacks the last two fields.
//! Chunks, tiles and elements are all in C order, and chunks and tiles at the edges are padded.

use std::ops::Range;

use super::FRAME_NAME;
use super::msgpack::{self, Reader};
use crate::{Error, Result};

const MAX_RANK: usize = 16;

#[derive(Clone)]
pub(super) struct Tiling {
    pub axes: Vec<Axis>,
    pub element_size: usize,
}

/// The extents along one axis, in elements.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub array: usize,
    pub chunk: usize,
    pub tile: usize,
}

impl Axis {
    fn chunks(self) -> usize {
        self.array.div_ceil(self.chunk)
    }

    fn tiles_in_chunk(self) -> usize {
        self.chunk.div_ceil(self.tile)
    }

    fn tiles_in_array(self) -> usize {
        self.array.div_ceil(self.tile)
    }
}

impl Tiling {
    pub(super) fn parse(metalayer: &[u8], element_size: usize) -> Result<Self> {
        let mut reader = Reader(metalayer);
        let [_, version, rank] = reader.bytes()?;
        let rank = usize::from(rank);
        if version != 0 || rank > MAX_RANK {
            return Err(Error::unsupported(FRAME_NAME, format!("b2nd version {version} and rank {rank}")));
        }
        let mut extents = |marker| {
            reader.bytes::<1>()?;
            (0..rank).map(|_| reader.number(marker)).collect::<Result<Vec<_>>>()
        };
        let (array, chunk, tile) = (extents(msgpack::I64)?, extents(msgpack::I32)?, extents(msgpack::I32)?);
        if [&array, &chunk, &tile].iter().any(|extents| extents.contains(&0)) {
            return Err(Error::damaged(FRAME_NAME, "the b2nd array has an empty axis"));
        }
        let axes = (0..rank).map(|at| Axis { array: array[at], chunk: chunk[at], tile: tile[at] }).collect();
        Ok(Self { axes, element_size })
    }

    /// One chunk of `shape`, in tiles of at most `tile_bytes` (or one element). They are near cubes, so that a
    /// slice across any axis touches few, but longer on the last axis, where rows are copied whole.
    pub(super) fn choose(shape: &[u32], element_size: usize, tile_bytes: usize) -> Self {
        let whole =
            |&extent: &u32| Axis { array: extent as usize, chunk: extent as usize, tile: extent as usize };
        let mut tiling = Self { axes: shape.iter().map(whole).collect(), element_size };
        while tiling.tile_bytes() > tile_bytes {
            let weight =
                |at: usize, axis: &Axis| if at + 1 == shape.len() { axis.tile / 2 } else { axis.tile };
            let divisible = tiling.axes.iter_mut().enumerate().rev().filter(|(_, axis)| axis.tile > 1);
            let Some((_, longest)) = divisible.max_by_key(|(at, axis)| weight(*at, axis)) else { break };
            longest.tile = longest.tile.div_ceil(2);
        }
        tiling
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let mut out = vec![msgpack::ARRAY + 7, 0, self.axes.len() as u8];
        let mut extents = |marker, extent: fn(&Axis) -> usize| {
            out.push(msgpack::ARRAY + self.axes.len() as u8);
            self.axes.iter().for_each(|axis| msgpack::put(&mut out, marker, extent(axis)));
        };
        extents(msgpack::I64, |axis| axis.array);
        extents(msgpack::I32, |axis| axis.chunk);
        extents(msgpack::I32, |axis| axis.tile);
        let (numpy_format, dtype) = (0, format!("|V{}", self.element_size));
        out.push(numpy_format);
        msgpack::put(&mut out, msgpack::STR32, dtype.len());
        out.extend_from_slice(dtype.as_bytes());
        out
    }

    /// Saturates, so that absurd extents fail a comparison instead of overflowing.
    fn product(&self, factor: impl Fn(Axis) -> usize) -> usize {
        self.axes.iter().fold(1, |product, &axis| product.saturating_mul(factor(axis)))
    }

    pub(super) fn array_bytes(&self) -> usize {
        self.product(|axis| axis.array).saturating_mul(self.element_size)
    }

    pub(super) fn tile_bytes(&self) -> usize {
        self.product(|axis| axis.tile).saturating_mul(self.element_size)
    }

    /// A chunk's size with its padding.
    pub(super) fn chunk_bytes(&self) -> usize {
        self.product(Axis::tiles_in_chunk).saturating_mul(self.tile_bytes())
    }

    pub(super) fn chunks(&self) -> usize {
        self.product(Axis::chunks)
    }

    /// The number of tiles over the array, if those of all chunks line up in one grid.
    pub(super) fn grid_tiles(&self) -> Option<usize> {
        let regular = self.axes.iter().all(|axis| axis.chunks() == 1 || axis.chunk.is_multiple_of(axis.tile));
        regular.then(|| self.product(Axis::tiles_in_array))
    }

    /// The chunk that holds a tile of that grid, and the tile's number in it.
    pub(super) fn locate(&self, mut grid_tile: usize) -> (usize, usize) {
        let (mut chunk, mut tile, mut chunk_stride, mut tile_stride) = (0, 0, 1, 1);
        for axis in self.axes.iter().rev() {
            let position = grid_tile % axis.tiles_in_array();
            grid_tile /= axis.tiles_in_array();
            chunk += position / axis.tiles_in_chunk() * chunk_stride;
            tile += position % axis.tiles_in_chunk() * tile_stride;
            chunk_stride *= axis.chunks();
            tile_stride *= axis.tiles_in_chunk();
        }
        (chunk, tile)
    }

    /// The part of the array that a tile holds, or `None` if it is all padding.
    pub(super) fn region(&self, mut chunk: usize, mut tile: usize) -> Option<Region> {
        let mut region = Region { start: 0, row: self.element_size, steps: Default::default(), depth: 0 };
        let (mut array_stride, mut tile_stride) = (self.element_size, self.element_size);
        for axis in self.axes.iter().rev() {
            let chunk_start = chunk % axis.chunks() * axis.chunk;
            let start = chunk_start + tile % axis.tiles_in_chunk() * axis.tile;
            let end = (start + axis.tile).min(chunk_start + axis.chunk).min(axis.array);
            let count = end.checked_sub(start).filter(|&count| count > 0)?;
            region.start += start * array_stride;
            if region.row == array_stride && region.row == tile_stride {
                region.row *= count;
            } else if count > 1 {
                region.steps[region.depth] = Step { count, array_stride, tile_stride };
                region.depth += 1;
            }
            (chunk, tile) = (chunk / axis.chunks(), tile / axis.tiles_in_chunk());
            (array_stride, tile_stride) = (array_stride * axis.array, tile_stride * axis.tile);
        }
        Some(region)
    }
}

/// The rows that a tile shares with the array. All sizes are in bytes.
pub(super) struct Region {
    start: usize,
    row: usize,
    /// Innermost first; `depth` of them are used.
    steps: [Step; MAX_RANK],
    depth: usize,
}

#[derive(Clone, Copy, Default)]
struct Step {
    count: usize,
    array_stride: usize,
    tile_stride: usize,
}

impl Region {
    /// The bytes of the array that are the whole tile, if it is in one piece and has no padding.
    pub(super) fn contiguous(&self, tile_bytes: usize) -> Option<Range<usize>> {
        (self.row == tile_bytes).then(|| self.start..self.start + self.row)
    }

    pub(super) fn scatter(&self, tile: &[u8], array: &mut [u8]) {
        self.rows(self.depth, self.start, 0, &mut |to, from| array[to].copy_from_slice(&tile[from]));
    }

    pub(super) fn gather(&self, array: &[u8], tile: &mut [u8]) {
        if self.steps[..self.depth].iter().fold(self.row, |bytes, step| bytes * step.count) < tile.len() {
            tile.fill(0);
        }
        self.rows(self.depth, self.start, 0, &mut |from, to| tile[to].copy_from_slice(&array[from]));
    }

    fn rows(
        &self,
        depth: usize,
        array: usize,
        tile: usize,
        copy: &mut impl FnMut(Range<usize>, Range<usize>),
    ) {
        let step = self.steps[depth.saturating_sub(1)];
        for index in 0..step.count.max(1) {
            let (array, tile) = (array + index * step.array_stride, tile + index * step.tile_stride);
            if depth > 1 {
                self.rows(depth - 1, array, tile, copy);
            } else {
                copy(array..array + self.row, tile..tile + self.row);
            }
        }
    }
}
