//! Selections as stored in region references and virtual mappings (appendix D).
//!
//! ```text
//! kind(4) version(4), then
//! none, all:     reserved(8)
//! points 1:      reserved(8) rank(4) count(4) coordinates(4 each)
//! points 2:      width(1) rank(4) count coordinates
//! hyperslabs 1:  reserved(8) rank(4) count(4), each block's first and last corner(4 each)
//! hyperslabs 2:  flags(1) size(4) rank(4), each axis's start, stride, count and block(8 each)
//! hyperslabs 3:  flags(1) width(1) rank(4), then as version 2 if regular, else as version 1
//! ```

use hyperslab_memory as memory;

use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Address, Result, UNLIMITED, Widths, limits};

const REGULAR: u8 = 0x01;
/// The kinds of list, which are also how many corners an item has.
const POINTS: u32 = 1;
const BLOCKS: u32 = 2;
/// libhdf5 is slow to read a long list, so a region with more blocks stays a pattern.
const MOST_LISTED: u64 = 1024;

/// On one axis: `count` blocks of `block` elements, `stride` apart. One of the two may be unlimited.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slab {
    pub start: u64,
    pub stride: u64,
    pub count: u64,
    pub block: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoredSelection {
    None,
    All,
    /// `rank` coordinates for each point, in the order in which the points are read.
    Points {
        rank: usize,
        coordinates: Vec<u64>,
    },
    /// One slab for each axis.
    Regular(Vec<Slab>),
    /// For each block, its first corner and then its last. Their union is read in C order.
    Blocks {
        rank: usize,
        corners: Vec<u64>,
    },
}

impl StoredSelection {
    /// The axis on which it has no end, and all its slabs.
    pub fn unlimited(&self) -> Option<(usize, &[Slab])> {
        let Self::Regular(slabs) = self else { return None };
        Some((slabs.iter().position(|slab| slab.count == UNLIMITED || slab.block == UNLIMITED)?, slabs))
    }

    pub(crate) fn take(cursor: &mut Cursor) -> Result<Self> {
        let (kind, version) = (cursor.u32()?, cursor.u32()?);
        let (flags, width) = match (kind, version) {
            (0, 1) => return cursor.skip(8).map(|()| Self::None),
            (3, 1) => return cursor.skip(8).map(|()| Self::All),
            (1 | 2, 1) => cursor.skip(8).map(|()| (0, 4))?,
            (1, 2) => (0, cursor.count(1)?),
            (2, 2) => (cursor.flags(REGULAR)?, cursor.skip(4).map(|()| 8)?),
            (2, 3) => (cursor.flags(REGULAR)?, cursor.count(1)?),
            _ => return Err(cursor.damaged(format!("a selection of kind {kind}, version {version}"))),
        };
        let rank = cursor.count(4)?;
        if !(1..=limits::RANK).contains(&rank) || ![2, 4, 8].contains(&width) {
            return Err(cursor.damaged(format!("a selection of {rank} axes with numbers of {width} bytes")));
        }
        if flags & REGULAR != 0 {
            let slab = |_| {
                let (start, stride) = (cursor.uint(width)?, cursor.uint(width)?);
                Ok(Slab { start, stride, count: cursor.extent(width)?, block: cursor.extent(width)? })
            };
            return (0..rank).map(slab).collect::<Result<_>>().map(Self::Regular);
        }
        let count = cursor.count(width)?.saturating_mul(rank * kind as usize);
        let numbers = memory::try_collect((0..count).map(|_| cursor.uint(width)))?;
        Ok(if kind == POINTS {
            Self::Points { rank, coordinates: numbers }
        } else {
            Self::Blocks { rank, corners: numbers }
        })
    }

    /// Writes the oldest encoding that holds the numbers without listing a regular pattern's blocks.
    pub(crate) fn put(&self, encoder: &mut Encoder) {
        match self {
            Self::All => {
                encoder.u32(3).u32(1).zeros(8);
            }
            Self::Points { rank, coordinates } if !coordinates.is_empty() => {
                put_list(encoder, POINTS, *rank, coordinates);
            }
            Self::Blocks { rank, corners } if !corners.is_empty() => {
                put_list(encoder, BLOCKS, *rank, corners)
            }
            Self::Regular(slabs) if slabs.is_empty() => Self::All.put(encoder),
            Self::Regular(slabs) if slabs.iter().all(|slab| slab.count > 0 && slab.block > 0) => {
                put_regular(encoder, slabs);
            }
            _ => {
                encoder.u32(0).u32(1).zeros(8);
            }
        }
    }
}

fn is_narrow(number: u64) -> bool {
    number < u64::from(u32::MAX)
}

fn put_list(encoder: &mut Encoder, kind: u32, rank: usize, numbers: &[u64]) {
    let count = (numbers.len() / (rank.max(1) * kind as usize)) as u64;
    let size = 8 + 4 * numbers.len() as u64;
    encoder.u32(kind);
    let width = if is_narrow(size) && numbers.iter().copied().all(is_narrow) {
        encoder.u32(1).zeros(4).u32(size as u32);
        4
    } else {
        if kind == POINTS { encoder.u32(2) } else { encoder.u32(3).u8(0) }.u8(8);
        8
    };
    encoder.u32(rank as u32).uint(count, width).numbers(numbers, width);
}

fn put_regular(encoder: &mut Encoder, slabs: &[Slab]) {
    if slabs.iter().all(|slab| slab.count == 1 && is_narrow(slab.start.saturating_add(slab.block))) {
        let lasts = slabs.iter().map(|slab| slab.start + slab.block - 1);
        let corners: Vec<_> = slabs.iter().map(|slab| slab.start).chain(lasts).collect();
        return put_list(encoder, BLOCKS, slabs.len(), &corners);
    }
    let rank = slabs.len() as u32;
    encoder.u32(BLOCKS).u32(2).u8(REGULAR).u32(4 + 32 * rank).u32(rank);
    for slab in slabs {
        encoder.numbers(&[slab.start, slab.stride, slab.count, slab.block], 8);
    }
}

/// The corners of a pattern's blocks in C order, if version 1 can hold them and they are few.
fn list_blocks(slabs: &[Slab]) -> Option<Vec<u64>> {
    let (mut axes, mut blocks) = (Vec::with_capacity(slabs.len()), 1_u64);
    for &slab in slabs {
        let span = slab.count.checked_sub(1)?.checked_mul(slab.stride)?.checked_add(slab.block)?;
        let overlaps = slab.count > 1 && slab.stride < slab.block;
        if slab.block == 0 || overlaps || !is_narrow(slab.start.checked_add(span)?) {
            return None;
        }
        let joined = if slab.stride == slab.block { Slab { count: 1, block: span, ..slab } } else { slab };
        blocks = blocks.checked_mul(joined.count).filter(|&blocks| blocks <= MOST_LISTED)?;
        axes.push(joined);
    }
    let mut corners = Vec::new();
    for number in 0..blocks {
        let (first, mut inner) = (corners.len(), blocks);
        for axis in &axes {
            inner /= axis.count;
            corners.push(axis.start + number / inner % axis.count * axis.stride);
        }
        for (place, axis) in axes.iter().enumerate() {
            corners.push(corners[first + place] + axis.block - 1);
        }
    }
    Some(corners).filter(|corners| !corners.is_empty())
}

/// What a region reference points to: a dataset's address, then a selection.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    pub dataset: Address,
    pub selection: StoredSelection,
}

impl Region {
    /// A new region. A pattern becomes a list where it can, because HDF5 1.8 reads only lists.
    pub fn new(dataset: Address, selection: StoredSelection) -> Self {
        if let StoredSelection::Regular(slabs) = &selection
            && let Some(corners) = list_blocks(slabs)
        {
            return Self { dataset, selection: StoredSelection::Blocks { rank: slabs.len(), corners } };
        }
        Self { dataset, selection }
    }

    pub fn parse(bytes: &[u8], widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new("region reference", bytes, widths);
        Ok(Self { dataset: cursor.address()?, selection: StoredSelection::take(&mut cursor)? })
    }

    pub fn encode(&self, widths: Widths) -> Vec<u8> {
        let mut encoder = Encoder::new(widths);
        self.selection.put(encoder.address(self.dataset));
        encoder.finish()
    }
}
