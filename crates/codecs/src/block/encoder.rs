//! Encoding a chunk as runs of blocks, which different threads can make.

use std::ops::Range;

use hyperslab_memory as memory;

use super::{bitshuffle, blosc};
use crate::{Error, Result, id};

const NAME: &str = "a block filter";

/// The plan for encoding chunks of one size.
pub struct BlockEncoder {
    data_len: usize,
    format: Format,
}

enum Format {
    Unfiltered,
    Bitshuffle(bitshuffle::Layout),
    Blosc(blosc::Encoder),
}

/// Consecutive encoded blocks.
pub struct EncodedRun {
    first: usize,
    sizes: Vec<usize>,
    bytes: Vec<u8>,
}

impl BlockEncoder {
    /// `None` for a filter without blocks.
    pub fn new(id: u16, params: &[u32], data_len: usize) -> Result<Option<Self>> {
        let format = match id {
            id::BITSHUFFLE => bitshuffle::Layout::for_encoding(params, data_len)?.map(Format::Bitshuffle),
            id::BLOSC | id::BLOSC2 => blosc::Encoder::new(id, params, data_len)?.map(Format::Blosc),
            _ => return Ok(None),
        };
        Ok(Some(Self { data_len, format: format.unwrap_or(Format::Unfiltered) }))
    }

    /// The number of blocks. It is 0 if the chunk is empty or is sure to be stored without the filter.
    pub fn count(&self) -> usize {
        match &self.format {
            Format::Unfiltered => 0,
            Format::Bitshuffle(layout) => layout.count(),
            Format::Blosc(encoder) => encoder.count(),
        }
    }

    /// Encodes some blocks of `data`, which is the whole chunk.
    pub fn encode(&self, data: &[u8], blocks: Range<usize>) -> Result<EncodedRun> {
        self.encode_into(data, blocks, Vec::new())
    }

    /// Byte strings that, concatenated, are the stored chunk, or `None` to store it without this filter.
    /// The runs may come in any order, and must cover every block once.
    pub fn finish(&self, mut runs: Vec<EncodedRun>) -> Result<Option<Vec<Vec<u8>>>> {
        runs.retain(|run| !run.sizes.is_empty());
        runs.sort_unstable_by_key(|run| run.first);
        let end = runs.iter().try_fold(0, |next, run| (run.first == next).then_some(next + run.sizes.len()));
        if end != Some(self.count()) {
            return Err(Error::refused(NAME, "the runs do not cover every block once"));
        }
        let sizes = memory::concat(&runs.iter().map(|run| &run.sizes).collect::<Vec<_>>())?;
        Ok(self.enclose(&sizes)?.map(|[head, tail]| {
            let pieces = [head].into_iter().chain(runs.into_iter().map(|run| run.bytes)).chain([tail]);
            pieces.filter(|piece| !piece.is_empty()).collect()
        }))
    }

    /// Encodes all blocks as one run, in `out`'s own allocation.
    pub(super) fn encode_whole(&self, data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let run = self.encode_into(data, 0..self.count(), std::mem::take(out))?;
        *out = run.bytes;
        let Some([head, tail]) = self.enclose(&run.sizes)? else { return Ok(false) };
        memory::reserve(out, head.len() + tail.len())?;
        out.splice(0..0, head);
        out.extend(tail);
        Ok(true)
    }

    fn encode_into(&self, data: &[u8], blocks: Range<usize>, mut bytes: Vec<u8>) -> Result<EncodedRun> {
        if data.len() != self.data_len || blocks.end > self.count() {
            return Err(Error::refused(NAME, "the data or the blocks are not those planned for"));
        }
        bytes.clear();
        let mut sizes = memory::with_capacity(blocks.len())?;
        for block in blocks.clone() {
            let start = bytes.len();
            match &self.format {
                Format::Unfiltered => {}
                Format::Bitshuffle(layout) => layout.encode_block(data, block, &mut bytes)?,
                Format::Blosc(encoder) => encoder.encode_block(data, block, &mut bytes)?,
            }
            sizes.push(bytes.len() - start);
            if block == blocks.start {
                // If the others are like the first, the buffer never has to move.
                let rest = (bytes.len() + bytes.len() / 8) * (blocks.len() - 1);
                memory::reserve(&mut bytes, rest)?;
            }
        }
        Ok(EncodedRun { first: blocks.start, sizes, bytes })
    }

    fn enclose(&self, sizes: &[usize]) -> Result<Option<[Vec<u8>; 2]>> {
        match &self.format {
            Format::Unfiltered => Ok(None),
            // Even if it grew: detector software reads these chunks directly and ignores the filter mask.
            Format::Bitshuffle(layout) => Ok(Some([layout.header(), Vec::new()])),
            Format::Blosc(encoder) => encoder.enclose(sizes),
        }
    }
}
