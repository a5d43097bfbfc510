//! The filters that Blosc runs on a block before compressing it.

use hyperslab_memory::Scratch;

use super::NAME;
use super::header::BLOSC_VERSION;
use crate::block::transpose::{bitshuffle, bitunshuffle, shuffle, unshuffle};
use crate::{Error, Result};

/// A reordering of a block's bytes or bits.
#[derive(Clone, Copy)]
pub(super) enum Shuffle {
    Bytes { element_size: usize },
    Bits { element_size: usize, version: u8 },
}

impl Shuffle {
    pub(super) fn apply(self, input: &[u8], out: &mut [u8]) {
        self.run(input, out, shuffle, bitshuffle);
    }

    fn undo(self, input: &[u8], out: &mut [u8]) {
        self.run(input, out, unshuffle, bitunshuffle);
    }

    fn run(self, input: &[u8], out: &mut [u8], on_bytes: Transpose, on_bits: Transpose) {
        match self {
            Self::Bytes { element_size } => on_bytes(element_size, input, out),
            // The first Blosc leaves a block alone unless its elements come in eights.
            Self::Bits { element_size, version: ..=BLOSC_VERSION }
                if !(input.len() / element_size).is_multiple_of(8) =>
            {
                out.copy_from_slice(input);
            }
            Self::Bits { element_size, .. } => on_bits(element_size, input, out),
        }
    }
}

type Transpose = fn(usize, &[u8], &mut [u8]);

#[derive(Clone, Copy)]
pub(super) enum Filter {
    Shuffle(Shuffle),
    /// Differences between neighbouring bytes, within each of `planes` equal parts of the block.
    ByteDelta {
        planes: usize,
    },
}

impl Filter {
    pub(super) const SHUFFLE: u8 = 1;
    pub(super) const BITSHUFFLE: u8 = 2;
    pub(super) const DELTA: u8 = 3;
    const TRUNCATE_FLOATS: u8 = 4;
    pub(super) const BYTE_DELTA: u8 = 35;
    const TRUNCATE_INTEGERS: u8 = 36;

    fn undo(self, input: &[u8], out: &mut [u8]) {
        match self {
            Self::Shuffle(shuffle) => shuffle.undo(input, out),
            Self::ByteDelta { planes } => {
                out.copy_from_slice(input);
                let plane_len = input.len() / planes;
                for plane in out[..planes * plane_len].chunks_mut(plane_len.max(1)) {
                    let (mut sum, (words, rest)) = (0u8, plane.as_chunks_mut::<8>());
                    for word in words {
                        let sums = running_sums(u64::from_le_bytes(*word));
                        *word = add_bytes(sums, u64::from(sum) * 0x0101_0101_0101_0101).to_le_bytes();
                        sum = sum.wrapping_add((sums >> 56) as u8);
                    }
                    for byte in rest {
                        sum = sum.wrapping_add(*byte);
                        *byte = sum;
                    }
                }
            }
        }
    }
}

/// Adds each of eight bytes to its counterpart, with no carry between them.
fn add_bytes(a: u64, b: u64) -> u64 {
    const TOPS: u64 = 0x8080_8080_8080_8080;
    ((a & !TOPS) + (b & !TOPS)) ^ ((a ^ b) & TOPS)
}

fn running_sums(bytes: u64) -> u64 {
    [8, 16, 32].into_iter().fold(bytes, |sums, shift| add_bytes(sums, sums << shift))
}

/// Replaces each byte by its difference from the one before it, within each of `planes` equal parts.
pub(super) fn byte_delta(planes: usize, input: &[u8], out: &mut [u8]) {
    out.copy_from_slice(input);
    let plane_len = (input.len() / planes).max(1);
    for (plane, out) in
        input[..input.len() / planes * planes].chunks(plane_len).zip(out.chunks_mut(plane_len))
    {
        out[1..].iter_mut().zip(plane).for_each(|(byte, before)| *byte = byte.wrapping_sub(*before));
    }
}

/// A chunk's filters, in the order of writing.
pub(super) struct Pipeline {
    /// The size of the words in which the chunk was XORed with its first block, before the other filters.
    delta_word: Option<usize>,
    filters: Vec<Filter>,
}

impl Pipeline {
    /// Each slot is a filter's number and its argument.
    pub(super) fn new(
        slots: [(u8, u8); 6],
        version: u8,
        element_size: usize,
        item_size: usize,
    ) -> Result<Self> {
        let mut pipeline = Self { delta_word: None, filters: Vec::new() };
        for (id, argument) in slots {
            let argument_or = |default| if argument == 0 { default } else { usize::from(argument) };
            match id {
                0 | Filter::TRUNCATE_FLOATS | Filter::TRUNCATE_INTEGERS => {}
                Filter::SHUFFLE => match argument_or(element_size) {
                    1 => {}
                    element_size => pipeline.filters.push(Filter::Shuffle(Shuffle::Bytes { element_size })),
                },
                Filter::BITSHUFFLE => {
                    pipeline.filters.push(Filter::Shuffle(Shuffle::Bits { element_size, version }))
                }
                Filter::BYTE_DELTA => {
                    pipeline.filters.push(Filter::ByteDelta { planes: argument_or(item_size) })
                }
                Filter::DELTA if pipeline.filters.is_empty() && pipeline.delta_word.is_none() => {
                    pipeline.delta_word = Some(match element_size {
                        2 | 4 => element_size,
                        _ if element_size.is_multiple_of(8) => 8,
                        _ => 1,
                    });
                }
                Filter::DELTA => return Err(Error::unsupported(NAME, "delta after another filter")),
                other => return Err(Error::unsupported(NAME, format!("the plug-in filter {other}"))),
            }
        }
        Ok(pipeline)
    }

    pub(super) fn blocks_are_independent(&self) -> bool {
        self.delta_word.is_none()
    }

    /// The size of the elements whose bytes the first filter shuffled, if it did.
    pub(super) fn shuffled_size(&self) -> Option<usize> {
        match self.filters.first()? {
            Filter::Shuffle(Shuffle::Bytes { element_size }) => Some(*element_size),
            _ => None,
        }
    }

    /// The same, if that is the only filter.
    pub(super) fn only_shuffled_size(&self) -> Option<usize> {
        self.shuffled_size().filter(|_| self.filters.len() == 1)
    }

    /// Fills `out` with a block that `decompress` yields, undoing every filter but delta and, for
    /// `as_planes`, a first byte shuffle.
    pub(super) fn undo(
        &self,
        as_planes: bool,
        out: &mut [u8],
        decompress: &dyn Fn(&mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let kept = usize::from(as_planes && self.shuffled_size().is_some());
        undo_filters(&self.filters[kept..], out, decompress)
    }

    /// Undoes delta, if it was used, in a chunk whose blocks are otherwise decoded.
    pub(super) fn undo_delta(&self, chunk: &mut [u8], block_bytes: usize) {
        let Some(word) = self.delta_word else { return };
        let (first, others) = chunk.split_at_mut(block_bytes.min(chunk.len()));
        for at in word..first.len() / word * word {
            first[at] ^= first[at - word];
        }
        for block in others.chunks_mut(block_bytes) {
            let whole_words = block.len() / word * word;
            block[..whole_words].iter_mut().zip(&*first).for_each(|(byte, reference)| *byte ^= reference);
        }
    }
}

fn undo_filters(
    filters: &[Filter],
    out: &mut [u8],
    decompress: &dyn Fn(&mut [u8]) -> Result<()>,
) -> Result<()> {
    let Some((first, later)) = filters.split_first() else { return decompress(out) };
    let filtered = &mut *Scratch::new(out.len())?;
    undo_filters(later, filtered, decompress)?;
    first.undo(filtered, out);
    Ok(())
}
