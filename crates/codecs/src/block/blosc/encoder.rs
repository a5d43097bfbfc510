//! Writing a Blosc chunk, bare or in a Blosc2 frame.

use hyperslab_memory::{self as memory, Scratch};

use super::filters::{Filter, Shuffle, byte_delta};
use super::frame::{self, Envelope};
use super::header::{self, BLOSC_VERSION, BLOSC2_VERSION, EXTENDED_LEN, SHORT_LEN};
use super::params::{self, Settings};
use super::tiling::Tiling;
use super::{LARGEST_CHUNK, streams};
use crate::block::codec::Codec;
use crate::block::linear_block;
use crate::{Error, Result, id};

/// Below this, a block's offset and stream sizes cost more than compression can save.
const SMALLEST_BLOCK: usize = 32;
/// The most that the reference library accepts.
const LARGEST_BLOCK: usize = 536_866_816;

pub(in crate::block) struct Encoder {
    settings: Settings,
    framed: bool,
    item_size: usize,
    tiling: Option<Tiling>,
    /// The chunk's decoded size, with the padding of its tiles.
    len: usize,
    block_bytes: usize,
    shuffle: Option<Shuffle>,
    streams: usize,
    copied: bool,
}

impl Encoder {
    /// `None` if the chunk is to be stored without the filter.
    pub(in crate::block) fn new(filter: u16, params: &[u32], data_len: usize) -> Result<Option<Self>> {
        let (settings, framed) = (Settings::new(filter, params)?, filter == id::BLOSC2);
        if data_len > LARGEST_CHUNK {
            return Err(Error::refused(settings.name, "a chunk must be smaller than 2 GiB"));
        }
        let copied = settings.level == 0 || data_len < SMALLEST_BLOCK;
        if data_len == 0 || (copied && !framed) {
            return Ok(None);
        }
        let item_size = params::element_size(params);
        if item_size > LARGEST_BLOCK {
            return Err(Error::refused(
                settings.name,
                format!("elements of {item_size} bytes are too large"),
            ));
        }
        let target = match params.get(1) {
            Some(&asked) if framed && asked > 0 => (asked as usize).clamp(SMALLEST_BLOCK, LARGEST_BLOCK),
            _ => settings.block_bytes(),
        };
        // An earlier filter or an array type makes the data differ from the shape, and then it is stored flat.
        let tiling = params::chunk_shape(params)
            .filter(|shape| framed && shape.len() <= params::HIGHEST_TILED_RANK)
            .map(|shape| Tiling::choose(shape, item_size, target))
            .filter(|tiling| tiling.array_bytes() == data_len && tiling.chunk_bytes() <= LARGEST_CHUNK);
        let (len, block_bytes) = match &tiling {
            Some(tiling) => (tiling.chunk_bytes(), tiling.tile_bytes()),
            None => (data_len, linear_block_bytes(target.min(data_len), item_size, data_len)),
        };

        let element_size = usize::from(params::header_element_size(item_size));
        let version = if framed { BLOSC2_VERSION } else { BLOSC_VERSION };
        let shuffle = match settings.shuffle {
            0 => None,
            2 => Some(Shuffle::Bits { element_size, version }),
            // Each chunk names its own filters. Blosc2's delta would tie the blocks together, and its
            // truncation would lose data, so a byte shuffle stands in for both.
            _ => Some(Shuffle::Bytes { element_size }),
        };
        // Early readers of Blosc ignore the flag, and expect the codecs that they know to be split.
        let wants_split = if framed {
            matches!(shuffle, Some(Shuffle::Bytes { .. }))
        } else {
            settings.compressor.codec() != Codec::Zstd
        };
        let streams =
            if wants_split && header::worth_splitting(element_size, block_bytes) { element_size } else { 1 };
        Ok(Some(Self { settings, framed, item_size, tiling, len, block_bytes, shuffle, streams, copied }))
    }

    pub(in crate::block) fn count(&self) -> usize {
        self.len.div_ceil(self.block_bytes)
    }

    /// Appends one block of the chunk `data` to `out`.
    pub(in crate::block) fn encode_block(&self, data: &[u8], block: usize, out: &mut Vec<u8>) -> Result<()> {
        let Some(tiling) = &self.tiling else {
            return self.filter(&data[linear_block(block, self.block_bytes, self.len)], out);
        };
        let region = tiling.region(0, block);
        match region.as_ref().and_then(|region| region.contiguous(self.block_bytes)) {
            Some(range) => self.filter(&data[range], out),
            None => {
                let tile = &mut *Scratch::new(self.block_bytes)?;
                match region {
                    Some(region) => region.gather(data, tile),
                    None => tile.fill(0),
                }
                self.filter(tile, out)
            }
        }
    }

    fn filter(&self, block: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self.shuffle {
            _ if self.copied => Ok(memory::extend(out, block)?),
            None | Some(Shuffle::Bytes { element_size: 1 }) => self.compress(block, out),
            Some(shuffle) => {
                let shuffled = &mut *Scratch::new(block.len())?;
                shuffle.apply(block, shuffled);
                let Some(planes) = self.delta_planes() else { return self.compress(shuffled, out) };
                let differences = &mut *Scratch::new(block.len())?;
                byte_delta(planes.into(), shuffled, differences);
                self.compress(differences, out)
            }
        }
    }

    /// The size of an element, if a byte delta follows the shuffle.
    fn delta_planes(&self) -> Option<u8> {
        let size = params::header_element_size(self.item_size);
        (self.settings.shuffle == Filter::BYTE_DELTA.into() && size > 1 && !self.copied).then_some(size)
    }

    fn compress(&self, block: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let stream_len =
            if block.len() == self.block_bytes { block.len() / self.streams } else { block.len() };
        block
            .chunks(stream_len)
            .try_for_each(|stream| streams::encode(self.settings.compressor, self.framed, stream, out))
    }

    /// What goes before and after blocks of these sizes, or `None` to store the chunk without the filter.
    pub(in crate::block) fn enclose(&self, sizes: &[usize]) -> Result<Option<[Vec<u8>; 2]>> {
        let header_len = if self.framed { EXTENDED_LEN } else { SHORT_LEN };
        let table_len = if self.copied { 0 } else { 4 * sizes.len() };
        let stored_len = header_len + table_len + sizes.iter().sum::<usize>();
        // PyTables and b2h5py open a Blosc2 chunk without looking at its filter mask, so it is always a frame.
        if !self.framed && stored_len >= self.len {
            return Ok(None);
        }
        if i32::try_from(stored_len).is_err() {
            return Err(Error::refused(self.settings.name, "the chunk grows to more than 2 GiB"));
        }
        let mut head = self.chunk_header(stored_len);
        memory::reserve(&mut head, table_len)?;
        let mut start = header_len + table_len;
        for size in &sizes[..table_len / 4] {
            head.extend((start as u32).to_le_bytes());
            start += size;
        }
        if !self.framed {
            return Ok(Some([head, Vec::new()]));
        }
        let tail = [offsets_chunk(), frame::trailer()].concat();
        let envelope = Envelope {
            padded_len: self.len,
            chunk_stored_len: stored_len,
            element_size: self.item_size,
            block_bytes: self.block_bytes,
            codec_number: self.settings.codec_number,
            level: self.settings.level,
            filters: self.filters(),
            tiling: self.tiling.as_ref(),
        };
        Ok(Some([memory::concat(&[envelope.header(tail.len()), head])?, tail]))
    }

    fn filters(&self) -> [u8; 6] {
        let last = self.shuffle.map_or(0, |shuffle| match shuffle {
            Shuffle::Bytes { .. } => Filter::SHUFFLE,
            Shuffle::Bits { .. } => Filter::BITSHUFFLE,
        });
        self.delta_planes().map_or([0, 0, 0, 0, 0, last], |_| [0, 0, 0, 0, last, Filter::BYTE_DELTA])
    }

    fn chunk_header(&self, stored_len: usize) -> Vec<u8> {
        let codec = self.settings.compressor.codec();
        let codec_format = header::CODECS.iter().take_while(|&&other| other != codec).count() as u8;
        let mut flags = codec_format << header::CODEC_SHIFT;
        flags |= if self.copied { header::COPIED } else { 0 };
        flags |= if self.streams == 1 { header::UNSPLIT } else { 0 };
        flags |= match self.shuffle {
            _ if self.framed => header::EXTENDED,
            Some(Shuffle::Bytes { .. }) => header::SHUFFLE,
            Some(Shuffle::Bits { .. }) => header::BITSHUFFLE,
            None => 0,
        };
        let element_size = params::header_element_size(self.item_size);
        let mut out = header::to_bytes(flags, element_size, [self.len, self.block_bytes, stored_len]);
        if self.framed {
            out[SHORT_LEN..][..6].copy_from_slice(&self.filters());
            out[SHORT_LEN + 6] = self.settings.codec_number;
            // The last filter's argument.
            out[SHORT_LEN + 13] = self.delta_planes().unwrap_or(0);
        }
        out
    }
}

/// Whole elements, and where there are several blocks whole eights of them, which a bitshuffle needs.
fn linear_block_bytes(target: usize, item_size: usize, len: usize) -> usize {
    let items = (target / item_size).max(1);
    let items = if target < len && items >= 8 { items / 8 * 8 } else { items };
    (items * item_size).min(len)
}

/// The table of offsets for a frame's only chunk.
fn offsets_chunk() -> Vec<u8> {
    let mut out = header::to_bytes(header::EXTENDED | header::COPIED, 8, [8, 8, EXTENDED_LEN + 8]);
    out.extend(0i64.to_le_bytes());
    out
}
