//! Szip's parameters: option flags, pixels in a block, bits in a pixel, pixels in a scanline.

use super::NAME;
use crate::stream::{bad_options, element_count, word};
use crate::{ChunkContext, Error, Result};

const ALLOW_K13: u32 = 1;
const CHIP: u32 = 2;
const LITTLE_ENDIAN: u32 = 8;
const BIG_ENDIAN: u32 = 16;
const NEAREST_NEIGHBOUR: u32 = 32;
const NO_HEADER: u32 = 128;

/// The most that the original library takes, and so the most for a new dataset.
const MAX_NEW_BLOCK: u32 = 32;
/// libaec takes any even size. Up to this one, the sum of a block fits in 32 bits.
const MAX_BLOCK: u32 = 256;
const MAX_LINE_BLOCKS: u32 = 128;
const MAX_LINE: u32 = MAX_BLOCK * MAX_LINE_BLOCKS;

pub(super) struct Params {
    /// Bits in a sample, from 1 to 24.
    pub bits: u32,
    /// Bytes that a decoded sample takes: 1, 2 or 4.
    pub sample_size: usize,
    /// Pixels of 32 and 64 bits are coded as bytes: all the first bytes, then all the second, and so on. Else
    /// 1.
    pub planes: usize,
    /// Samples in a block: even, and not 0.
    pub block: usize,
    /// Samples in a scanline, before padding: not 0.
    pub line: usize,
    pub big_endian: bool,
    pub predicts: bool,
}

fn is_block_size(pixels: u32) -> bool {
    (2..=MAX_BLOCK).contains(&pixels) && pixels.is_multiple_of(2)
}

impl Params {
    pub fn parse(params: &[u32]) -> Result<Self> {
        match *params {
            [flags, block, pixel_bits @ (1..=24 | 32 | 64), line @ 1..=MAX_LINE] if is_block_size(block) => {
                let (bits, planes) = if pixel_bits > 24 { (8, pixel_bits / 8) } else { (pixel_bits, 1) };
                Ok(Self {
                    bits,
                    sample_size: bits.div_ceil(8).next_power_of_two() as usize,
                    planes: planes as usize,
                    block: block as usize,
                    line: line as usize,
                    big_endian: flags & BIG_ENDIAN != 0,
                    predicts: flags & NEAREST_NEIGHBOUR != 0,
                })
            }
            _ => Err(Error::damaged(NAME, format!("the parameters {params:?} are not valid"))),
        }
    }

    pub fn padded_line(&self) -> usize {
        self.line.next_multiple_of(self.block)
    }

    pub fn max_sample(&self) -> u32 {
        (1 << self.bits) - 1
    }

    /// Whether every sample is within range.
    pub fn holds(&self, samples: &[u32]) -> bool {
        samples.iter().fold(0, |all, sample| all | sample) <= self.max_sample()
    }

    /// Bits in a block's option number.
    pub fn option_bits(&self) -> u32 {
        3 + self.sample_size.trailing_zeros()
    }

    /// The option for samples stored in full.
    pub fn plain_option(&self) -> u32 {
        (1 << self.option_bits()) - 1
    }

    /// How many of `size` bytes the stream holds. An earlier filter can leave part of a pixel at the end,
    /// which libaec keeps only as a sample's part in a scanline already begun. Leaving it out lets that
    /// filter say if it is missed.
    pub fn recoverable_size(&self, size: usize) -> usize {
        let kept = self.planes == 1 && !(size / self.sample_size).is_multiple_of(self.line);
        if kept { size } else { size - size % (self.sample_size * self.planes) }
    }
}

pub(super) fn complete(options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
    let (flags, block) = match *options {
        [flags, block @ ..=MAX_NEW_BLOCK, ..] if is_block_size(block) => (flags, block),
        _ => {
            return Err(bad_options(
                NAME,
                "flags and an even number of pixels in a block, from 2 to 32",
                options,
            ));
        }
    };
    if !word::is_word_size(context.base_size) {
        return Err(Error::refused(
            NAME,
            format!("it takes items of 1, 2, 4 or 8 bytes, not {}", context.base_size),
        ));
    }
    let precision = context.number.filter(|number| number.bit_offset == 0).map(|number| number.precision);
    let bits = match precision {
        Some(bits @ 1..=24) => bits.into(),
        Some(25..=32) => 32,
        _ => 8 * context.base_size as u32,
    };
    let count = element_count(context).unwrap_or(u32::MAX);
    if count < block {
        return Err(Error::refused(
            NAME,
            format!("a chunk of {count} elements is smaller than a block of {block}"),
        ));
    }
    let row = context.chunk_shape.last().copied().filter(|&row| row >= block.into());
    let line = row.unwrap_or(count.into()).min((block * MAX_LINE_BLOCKS).into()) as u32;
    let order =
        if context.number.is_some_and(|number| number.big_endian) { BIG_ENDIAN } else { LITTLE_ENDIAN };
    Ok(vec![flags & !(CHIP | LITTLE_ENDIAN | BIG_ENDIAN) | ALLOW_K13 | NO_HEADER | order, block, bits, line])
}
