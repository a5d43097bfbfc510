//! The data layout message (section IV.A.2.i).
//!
//! ```text
//! versions 1, 2: version(1) rank(1) class(1) reserved(5) [address] extents(4 each) [size(4) data]
//! versions 3 to 5: version(1) class(1), then
//!   compact:    size(2) data                  contiguous: address size
//!   chunked, 3: rank(1) B-tree address, extents(4 each)
//!   chunked, 4 and 5: flags(1) rank(1) width(1) extents index kind(1) its parameters, address
//!   virtual:    global heap ID
//! ```
//! A chunk's extents end in one more, the element's size. Version 5 (HDF5 2.0) only widens the chunk
//! sizes in the indexes, whose own headers give the width.

use super::index_parameters::{self, FEWEST_BLOCKS, INDEX_ENTRIES, NUMBER_BITS, PAGE_BITS, SMALLEST_BLOCK};
use crate::address::width_for;
use crate::btree::NEW_PERCENTS;
use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Address, Bytes, Dims, Error, HeapId, Result, Widths, limits};

const UNFILTERED_EDGES: u8 = 0x01;
const FILTERED_SINGLE: u8 = 0x02;

/// Where a dataset's elements are. An absent address means that none has been written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Layout {
    Compact(Bytes),
    /// The oldest versions store no size.
    Contiguous {
        address: Option<Address>,
        size: Option<u64>,
    },
    Chunked(Chunking),
    Virtual(Option<HeapId>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunking {
    /// A chunk's extent on each axis, never zero.
    pub shape: Dims,
    pub element_size: u64,
    pub index: IndexKind,
    pub address: Option<Address>,
    /// Whether chunks that reach past the dataset's extent skip the filters.
    pub unfiltered_edges: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexKind {
    BTree1,
    /// One chunk, with its stored size and filter mask if it is filtered.
    Single(Option<(u64, u32)>),
    Implicit,
    FixedArray,
    ExtensibleArray,
    BTree2,
}

impl Layout {
    pub fn parse(bytes: &Bytes, widths: Widths) -> Result<Self> {
        let mut cursor = Cursor::new("data layout", bytes, widths);
        let version = cursor.version(1..=5)?;
        if version < 3 {
            return Self::parse_early(&mut cursor, bytes);
        }
        match cursor.u8()? {
            0 => cursor.count(2).and_then(|size| cursor.share(bytes, size)).map(Self::Compact),
            1 => Ok(Self::Contiguous { address: cursor.optional_address()?, size: Some(cursor.length()?) }),
            2 if version == 3 => {
                let (rank, address) = (cursor.count(1)?, cursor.optional_address()?);
                Ok(Self::Chunked(Chunking { address, ..Chunking::parse_extents(&mut cursor, rank, 4)? }))
            }
            2 => Chunking::parse(&mut cursor).map(Self::Chunked),
            3 if version > 3 => Ok(Self::Virtual(HeapId::take(&mut cursor)?)),
            class => Err(cursor.damaged(format!("unknown class {class}"))),
        }
    }

    /// The message. Contiguous data must have its size, and chunks an index that we write.
    pub fn encode(&self, widths: Widths) -> Result<Vec<u8>> {
        let mut encoder = Encoder::new(widths);
        let invalid = |what: &str| Error::Invalid(format!("{what} cannot be stored"));
        match self {
            Self::Compact(data) => {
                let size =
                    u16::try_from(data.len()).map_err(|_| invalid("compact data of 64 KiB or more"))?;
                encoder.u8(3).u8(0).u16(size).bytes(data)
            }
            Self::Contiguous { address, size } => {
                let size = size.ok_or_else(|| invalid("contiguous data of unknown size"))?;
                widths.check_lengths([size])?;
                encoder.u8(3).u8(1).address(*address).length(size)
            }
            Self::Chunked(Chunking { unfiltered_edges: true, .. }) => {
                return Err(invalid("unfiltered edges"));
            }
            Self::Chunked(chunking) if chunking.index != IndexKind::BTree1 => {
                let extents = [&chunking.shape[..], &[chunking.element_size]].concat();
                let width = width_for(extents.iter().copied().max().unwrap_or(0));
                encoder.u8(4).u8(2).u8(0).u8(extents.len() as u8).u8(width as u8).numbers(&extents, width);
                match chunking.index {
                    IndexKind::FixedArray => encoder.u8(3).u8(PAGE_BITS),
                    IndexKind::ExtensibleArray => encoder.u8(4).bytes(&[
                        NUMBER_BITS,
                        INDEX_ENTRIES,
                        FEWEST_BLOCKS,
                        SMALLEST_BLOCK,
                        PAGE_BITS,
                    ]),
                    IndexKind::BTree2 => {
                        let node_size = index_parameters::node_size(chunking.shape.len());
                        encoder.u8(5).u32(node_size as u32).bytes(&NEW_PERCENTS)
                    }
                    _ => return Err(invalid("chunks without an index")),
                }
                .address(chunking.address)
            }
            Self::Chunked(chunking) => {
                narrow_chunk_size(chunking.chunk_bytes())?;
                encoder.u8(3).u8(2).u8(chunking.shape.len() as u8 + 1).address(chunking.address);
                encoder.numbers(&chunking.shape, 4).uint(chunking.element_size, 4)
            }
            Self::Virtual(id) => {
                encoder.u8(4).u8(3).address(id.map(|id| id.collection)).u32(id.map_or(0, |id| id.index))
            }
        };
        Ok(encoder.finish())
    }

    fn parse_early(cursor: &mut Cursor, bytes: &Bytes) -> Result<Self> {
        let (rank, class) = (cursor.count(1)?, cursor.u8()?);
        cursor.skip(5)?;
        match class {
            0 => {
                cursor.skip(4 * rank)?;
                cursor.count(4).and_then(|size| cursor.share(bytes, size)).map(Self::Compact)
            }
            1 => Ok(Self::Contiguous { address: cursor.optional_address()?, size: None }),
            2 => {
                let address = cursor.optional_address()?;
                Ok(Self::Chunked(Chunking { address, ..Chunking::parse_extents(cursor, rank, 4)? }))
            }
            _ => Err(cursor.damaged(format!("unknown class {class}"))),
        }
    }
}

impl Chunking {
    fn parse_extents(cursor: &mut Cursor, count: usize, width: usize) -> Result<Self> {
        let mut shape = cursor.dims(count, width)?;
        match shape.pop() {
            Some(element_size) if shape.len() <= limits::RANK && !shape.contains(&0) => Ok(Self {
                shape,
                element_size,
                index: IndexKind::BTree1,
                address: None,
                unfiltered_edges: false,
            }),
            _ => Err(cursor.damaged(format!("its chunks have the shape {shape:?}"))),
        }
    }

    fn parse(cursor: &mut Cursor) -> Result<Self> {
        let (flags, count, width) =
            (cursor.flags(UNFILTERED_EDGES | FILTERED_SINGLE)?, cursor.count(1)?, cursor.count(1)?);
        if width > 8 {
            return Err(cursor.damaged(format!("its extents have {width} bytes")));
        }
        let extents = Self::parse_extents(cursor, count, width)?;
        // The arrays and the B-tree repeat their parameters in their own headers.
        let (index, parameters) = match cursor.u8()? {
            1 if flags & FILTERED_SINGLE != 0 => {
                (IndexKind::Single(Some((cursor.length()?, cursor.u32()?))), 0)
            }
            1 => (IndexKind::Single(None), 0),
            2 => (IndexKind::Implicit, 0),
            3 => (IndexKind::FixedArray, 1),
            4 => (IndexKind::ExtensibleArray, 5),
            5 => (IndexKind::BTree2, 6),
            other => return Err(cursor.damaged(format!("unknown chunk index {other}"))),
        };
        cursor.skip(parameters)?;
        let address = cursor.optional_address()?;
        Ok(Self { index, address, unfiltered_edges: flags & UNFILTERED_EDGES != 0, ..extents })
    }

    /// The size of a decoded chunk, or `u64::MAX` if it is larger.
    pub fn chunk_bytes(&self) -> u64 {
        self.shape.iter().fold(self.element_size, |size, &extent| size.saturating_mul(extent))
    }
}

/// A chunk's size in the 32 bits that a version 1 B-tree has for it.
pub(crate) fn narrow_chunk_size(size: u64) -> Result<u32> {
    u32::try_from(size).map_err(|_| Error::Unsupported("writing chunks of 4 GiB or more".into()))
}
