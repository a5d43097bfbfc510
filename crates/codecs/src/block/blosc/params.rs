//! The parameters of the two Blosc filters.
//!
//! ```text
//! 0 filter revision     1 Blosc: format version; Blosc2: block size or 0     2 element size     3 chunk size
//! 4 level     5 shuffle     6 codec     7 Blosc2: rank, if 2 or more     8... the chunk's shape
//! ```
//! A shuffle of 35, the number of Blosc2's byte delta, is written as a byte shuffle and then that filter.
//! Those from 4 on are optional. For variable-length strings libhdf5 leaves the first four at 0.

use super::filters::Filter;
use super::header::BLOSC_VERSION;
use super::{FRAME_NAME, NAME};
use crate::block::codec::Compressor;
use crate::{ChunkContext, Error, Result, id};

const BLOSC_REVISION: u32 = 2;
const BLOSC2_REVISION: u32 = 1;
const RESERVED: usize = 4;
/// Level 5, byte shuffle, BloscLZ.
const DEFAULTS: [u32; 3] = [5, 1, 0];
const RANK_AT: usize = RESERVED + DEFAULTS.len();
/// The highest rank that every release of the Blosc2 filter reads as a b2nd array.
pub(super) const HIGHEST_TILED_RANK: usize = 8;

pub(in crate::block) fn complete_params(
    filter: u16,
    options: &[u32],
    context: &ChunkContext,
) -> Result<Vec<u32>> {
    let name = Settings::new(filter, options)?.name;
    let too_large = || Error::refused(name, "a chunk must be smaller than 2 GiB");
    let chunk_bytes =
        context.chunk_shape.iter().try_fold(context.element_size as u64, |n, &e| n.checked_mul(e));
    let chunk_bytes = chunk_bytes.filter(|&n| n <= super::LARGEST_CHUNK as u64).ok_or_else(too_large)?;

    let mut params = options.to_vec();
    params.resize(options.len().clamp(RESERVED, RANK_AT), 0);
    (params[2], params[3]) = (context.base_size as u32, chunk_bytes as u32);
    if filter == id::BLOSC {
        (params[0], params[1]) = (BLOSC_REVISION, BLOSC_VERSION.into());
        params[2] = header_element_size(context.base_size).into();
        return Ok(params);
    }
    params[0] = BLOSC2_REVISION;
    // The standard plugin cannot write to a dataset that lacks these.
    params.extend(&DEFAULTS[params.len() - RESERVED..]);
    if (2..=HIGHEST_TILED_RANK).contains(&context.chunk_shape.len()) {
        params.push(context.chunk_shape.len() as u32);
        params.extend(context.chunk_shape.iter().map(|&extent| extent as u32));
    }
    Ok(params)
}

pub(super) fn element_size(params: &[u32]) -> usize {
    params.get(2).map_or(1, |&size| size.max(1) as usize)
}

/// A chunk's header has one byte for it, and treats larger elements as bytes.
pub(super) fn header_element_size(element_size: usize) -> u8 {
    u8::try_from(element_size).unwrap_or(1)
}

pub(super) fn chunk_shape(params: &[u32]) -> Option<&[u32]> {
    let (&rank, extents) = params.get(RANK_AT..)?.split_first()?;
    extents.get(..rank as usize).filter(|shape| shape.len() >= 2)
}

/// The user's choices.
pub(super) struct Settings {
    pub name: &'static str,
    pub level: u8,
    pub shuffle: u32,
    pub codec_number: u8,
    pub compressor: Compressor,
}

impl Settings {
    pub(super) fn new(filter: u16, params: &[u32]) -> Result<Self> {
        let framed = filter == id::BLOSC2;
        let name = if framed { FRAME_NAME } else { NAME };
        let [level, shuffle, codec] =
            std::array::from_fn(|at| *params.get(RESERVED + at).unwrap_or(&DEFAULTS[at]));
        if level > 9 {
            return Err(Error::refused(name, format!("the level must be 0 to 9, not {level}")));
        }
        if shuffle > if framed { 4 } else { 2 } && !(framed && shuffle == Filter::BYTE_DELTA.into()) {
            return Err(Error::unsupported(name, format!("shuffle {shuffle}")));
        }
        // The levels map as in the reference libraries, so that a level means the same size and speed.
        let effort = level as i32;
        let compressor = match codec {
            0 => Compressor::BloscLz,
            1 => Compressor::Lz4 { acceleration: if framed { 1 } else { 10 - effort } },
            2 => Compressor::Lz4Hc { level: effort },
            3 if !framed => Compressor::Snappy,
            4 => Compressor::Zlib { level: effort },
            5 => Compressor::Zstd { level: if level == 9 { 22 } else { 2 * effort - 1 } },
            other => return Err(Error::unsupported(name, format!("codec {other}"))),
        };
        Ok(Self { name, level: level as u8, shuffle, codec_number: codec as u8, compressor })
    }

    /// A block and its shuffled copy should share the second-level cache. Slow codecs trade that for size.
    pub(super) fn block_bytes(&self) -> usize {
        let fast =
            matches!(self.compressor, Compressor::BloscLz | Compressor::Lz4 { .. } | Compressor::Snappy);
        (128 << 10) << (usize::from(!fast) + usize::from(self.level >= 7))
    }
}
