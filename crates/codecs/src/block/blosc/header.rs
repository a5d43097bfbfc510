//! The header of a Blosc or Blosc2 chunk. Numbers are little-endian.
//!
//! ```text
//!  0 format version      1 codec's version      2 flags      3 element size
//!  4 decoded size (i32)  8 block size (i32)    12 stored size with this header (i32)
//! Blosc2 sets both shuffle flags and adds:
//! 16 six filters        22 codec number        23 its argument
//! 24 the filters' arguments                    30 flags for later variants      31 Blosc2 flags
//! ```

use super::NAME;
use super::filters::{Filter, Pipeline};
use crate::block::codec::Codec;
use crate::buffer::bytes_at;
use crate::{Error, Result};

pub(super) const SHORT_LEN: usize = 16;
pub(super) const EXTENDED_LEN: usize = 32;

pub(super) const BLOSC_VERSION: u8 = 2;
const BLOSC2_ALPHA_VERSION: u8 = 3;
pub(super) const BLOSC2_VERSION: u8 = 5;
/// Adds only blocks of varying length, which have a flag of their own.
const NEWEST_VERSION: u8 = 6;

pub(super) const SHUFFLE: u8 = 0x01;
pub(super) const COPIED: u8 = 0x02;
pub(super) const BITSHUFFLE: u8 = 0x04;
const DELTA: u8 = 0x08;
pub(super) const UNSPLIT: u8 = 0x10;
pub(super) const EXTENDED: u8 = SHUFFLE | BITSHUFFLE;
pub(super) const CODEC_SHIFT: u8 = 5;
/// By their number in the flags.
pub(super) const CODECS: [Codec; 5] = [Codec::BloscLz, Codec::Lz4, Codec::Snappy, Codec::Zlib, Codec::Zstd];

const DICTIONARY: u8 = 0x01;
/// A lazy chunk, or one that holds a codec's timings instead of data.
const NOT_DATA: u8 = 0x88;

pub(super) struct Header {
    bytes: [u8; EXTENDED_LEN],
    pub header_len: usize,
    pub element_size: usize,
    pub len: usize,
    pub block_bytes: usize,
    pub stored_len: usize,
}

impl Header {
    /// Parses the start of `stored`.
    pub(super) fn parse(stored: &[u8]) -> Result<Self> {
        let extended = stored.get(2).is_some_and(|flags| flags & EXTENDED == EXTENDED);
        let header_len = if extended { EXTENDED_LEN } else { SHORT_LEN };
        let mut bytes = [0; EXTENDED_LEN];
        bytes[..header_len].copy_from_slice(stored.get(..header_len).ok_or_else(super::cut_short)?);
        let size = |at| {
            let size = bytes_at(&bytes, at).and_then(|size| usize::try_from(i32::from_le_bytes(size)).ok());
            size.ok_or_else(|| Error::damaged(NAME, "a size in the header is negative"))
        };
        let (len, block_bytes, stored_len) = (size(4)?, size(8)?, size(12)?);
        let element_size = usize::from(bytes[3]);
        if bytes[0] == 0 || element_size == 0 || (block_bytes == 0 && len > 0) || stored_len < header_len {
            return Err(Error::damaged(NAME, "the header's version or one of its sizes is too small"));
        }
        if bytes[0] > NEWEST_VERSION {
            return Err(Error::unsupported(NAME, format!("format version {}", bytes[0])));
        }
        if (bytes[0] > BLOSC2_VERSION && bytes[30] != 0) || bytes[31] & NOT_DATA != 0 {
            return Err(Error::unsupported(NAME, "blocks that are of varying length, lazy or instrumented"));
        }
        // To Blosc2 a chunk that is shorter than its block size is one full block, which may be split.
        let block_bytes = if extended { block_bytes.min(len) } else { block_bytes };
        Ok(Self { bytes, header_len, element_size, len, block_bytes: block_bytes.max(1), stored_len })
    }

    /// Whether the data follows the header as it is.
    pub(super) fn is_copied(&self) -> bool {
        self.bytes[2] & COPIED != 0
    }

    /// The kind of value that fills the whole chunk, or 0.
    pub(super) fn special(&self) -> u8 {
        self.bytes[31] >> 4 & 7
    }

    pub(super) fn has_dictionary(&self) -> bool {
        self.bytes[31] & DICTIONARY != 0
    }

    pub(super) fn codec(&self) -> Result<Codec> {
        let known = CODECS.get(usize::from(self.bytes[2] >> CODEC_SHIFT)).copied();
        known.ok_or_else(|| Error::unsupported(NAME, format!("the plug-in codec {}", self.bytes[22])))
    }

    /// The number of streams in a full block. A shorter last block has one.
    pub(super) fn streams(&self) -> usize {
        // Early Blosc had no flag, and decided by the sizes alone.
        let allowed = self.bytes[0] > BLOSC_VERSION || worth_splitting(self.element_size, self.block_bytes);
        if self.bytes[2] & UNSPLIT == 0 && allowed { self.element_size } else { 1 }
    }

    /// `item_size` is the frame's element size, which unlike the header's can exceed 255.
    pub(super) fn pipeline(&self, item_size: usize) -> Result<Pipeline> {
        let (version, flags) = (self.bytes[0], self.bytes[2]);
        let mut slots = [(0, 0); 6];
        if self.header_len == EXTENDED_LEN {
            let used = if version == BLOSC2_ALPHA_VERSION { 5 } else { 6 };
            for (index, slot) in slots[..used].iter_mut().enumerate() {
                *slot = (self.bytes[16 + index], self.bytes[24 + index]);
            }
        } else {
            let flagged =
                [(DELTA, Filter::DELTA), (SHUFFLE, Filter::SHUFFLE), (BITSHUFFLE, Filter::BITSHUFFLE)];
            for (slot, (flag, id)) in slots.iter_mut().zip(flagged) {
                slot.0 = if flags & flag == 0 { 0 } else { id };
            }
        }
        Pipeline::new(slots, version, self.element_size, item_size)
    }
}

/// A header with any extension zeroed. `sizes` are the decoded, block and stored sizes.
pub(super) fn to_bytes(flags: u8, element_size: u8, sizes: [usize; 3]) -> Vec<u8> {
    const CODEC_VERSION: u8 = 1;
    let extended = flags & EXTENDED == EXTENDED;
    let (version, len) = if extended { (BLOSC2_VERSION, EXTENDED_LEN) } else { (BLOSC_VERSION, SHORT_LEN) };
    let mut out = vec![version, CODEC_VERSION, flags, element_size];
    out.extend(sizes.into_iter().flat_map(|size| (size as u32).to_le_bytes()));
    out.resize(len, 0);
    out
}

/// Whether Blosc would give each byte of an element its own stream.
pub(super) fn worth_splitting(element_size: usize, block_bytes: usize) -> bool {
    element_size <= 16 && block_bytes / element_size >= 128
}
