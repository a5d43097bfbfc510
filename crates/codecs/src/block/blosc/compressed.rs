//! The blocks of a Blosc chunk that is neither special nor copied.

use std::ops::Range;
use std::slice;

use hyperslab_memory::{self as memory, Scratch};

use super::filters::Pipeline;
use super::header::{EXTENDED_LEN, Header};
use super::streams::StreamDecoder;
use super::{NAME, cut_short};
use crate::block::codec::Codec;
use crate::block::index::Want;
use crate::block::source::ChunkBytes;
use crate::block::transpose::unshuffle_part;
use crate::buffer::bytes_at;
use crate::{Error, Result};

pub(super) struct Compressed {
    /// Where the chunk starts in its source. `blocks` count from here.
    start: usize,
    blocks: Vec<Range<u32>>,
    /// The number in a full block.
    pub streams: usize,
    decoder: StreamDecoder,
    pub pipeline: Pipeline,
}

impl Compressed {
    pub(super) fn read(
        source: &dyn ChunkBytes,
        start: usize,
        header: &Header,
        item_size: usize,
    ) -> Result<Self> {
        let (codec, pipeline, streams) = (header.codec()?, header.pipeline(item_size)?, header.streams());
        if header.len >= header.block_bytes && !header.block_bytes.is_multiple_of(streams) {
            return Err(Error::damaged(NAME, "a block does not split into whole streams"));
        }
        let mut at = header.header_len;
        let mut take = |len: usize| {
            if len > header.stored_len - at {
                return Err(cut_short());
            }
            at += len;
            source.fetch(start + at - len..start + at)
        };
        let table = take(header.len.div_ceil(header.block_bytes).saturating_mul(4))?;
        let mut dictionary = Vec::new();
        if header.has_dictionary() {
            if codec != Codec::Zstd {
                return Err(Error::unsupported(NAME, format!("a dictionary for {codec:?}")));
            }
            let size = bytes_at(&take(4)?, 0).ok_or_else(cut_short)?;
            dictionary = memory::copied(&take(u32::from_le_bytes(size) as usize)?)?;
        }
        let blocks = block_ranges(&table, at as u32..header.stored_len as u32)?;
        let decoder = StreamDecoder { codec, dictionary, allows_runs: header.header_len == EXTENDED_LEN };
        Ok(Self { start, blocks, streams, decoder, pipeline })
    }

    /// Where a block is in the source.
    pub(super) fn stored_range(&self, block: usize) -> Range<usize> {
        let Range { start, end } = self.blocks[block];
        self.start + start as usize..self.start + end as usize
    }

    /// Decodes a block that is split into this many streams.
    pub(super) fn decode(&self, want: Want, streams: usize, stored: &[u8], out: &mut [u8]) -> Result<()> {
        let stream_len = out.len() / streams;
        let decompress = |wanted: &[Range<usize>], filtered: &mut [u8]| {
            let mut streams = filtered.chunks_mut(stream_len);
            streams.try_fold(stored, |rest, stream| self.decoder.decode(rest, wanted, stream)).map(drop)
        };
        // Where each stream is one byte of every element, the other elements can be left alone.
        if let Want::Parts(parts) = want
            && self.pipeline.only_shuffled_size() == Some(streams)
        {
            let elements = covering_elements(parts, streams, stream_len);
            let planes = &mut *Scratch::new(out.len())?;
            decompress(&elements, planes)?;
            elements.into_iter().for_each(|range| unshuffle_part(streams, range, planes, out));
            return Ok(());
        }
        let all = 0..stream_len;
        self.pipeline
            .undo(matches!(want, Want::Planes), out, &|filtered| decompress(slice::from_ref(&all), filtered))
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of_val(&self.blocks[..]) + self.decoder.dictionary.len()
    }
}

/// A block ends where the next one in the file starts.
fn block_ranges(table: &[u8], area: Range<u32>) -> Result<Vec<Range<u32>>> {
    let starts = table.as_chunks().0.iter().map(|start| u32::from_le_bytes(*start));
    let mut blocks = memory::collect(starts.map(|start| start..area.end))?;
    if let Some(stray) = blocks.iter().find(|block| !area.contains(&block.start)) {
        return Err(Error::damaged(NAME, format!("a block starts at {}, outside {area:?}", stray.start)));
    }
    let mut order = memory::collect(0..blocks.len())?;
    order.sort_unstable_by_key(|&block| blocks[block].start);
    for pair in order.windows(2) {
        blocks[pair[0]].end = blocks[pair[1]].start;
    }
    Ok(blocks)
}

/// Few ascending ranges, among `count` elements of `size` bytes, that cover these ranges of bytes.
fn covering_elements(parts: &[Range<usize>], size: usize, count: usize) -> Vec<Range<usize>> {
    /// A cache line of each stream. Shorter ranges would cost more than they save.
    const GROUP: usize = 64;
    let mut wanted = vec![false; count.div_ceil(GROUP)];
    for part in parts {
        wanted[part.start / (GROUP * size)..part.end.div_ceil(GROUP * size)].fill(true);
    }
    let mut end = 0;
    let ranges = wanted.chunk_by(bool::eq).filter_map(|groups| {
        let start = end;
        end = count.min(start + GROUP * groups.len());
        groups[0].then_some(start..end)
    });
    ranges.collect()
}
