//! Writing the blocks of a scanline, each with its shortest option.

use super::{Params, REST_OF_SEGMENT, SEGMENT_BLOCKS};
use crate::stream::bits::{BitWriter, WINDOW};

/// libaec's decoder knows no pair with a larger sum.
const MAX_PAIR_SUM: u32 = 12;

/// Encodes a padded scanline. If there is a `reference`, the first sample is 0 in its stead.
pub(super) fn line(params: &Params, reference: Option<u32>, line: &[u32], writer: &mut BitWriter) {
    // Loops over a block of known size become vector code.
    match params.block {
        8 => blocks(params, 8, reference, line, writer),
        16 => blocks(params, 16, reference, line, writer),
        32 => blocks(params, 32, reference, line, writer),
        size => blocks(params, size, reference, line, writer),
    }
}

#[inline(always)]
fn blocks(params: &Params, size: usize, mut reference: Option<u32>, line: &[u32], writer: &mut BitWriter) {
    for segment in line.chunks(SEGMENT_BLOCKS * size) {
        let mut zero_blocks = 0;
        for block in segment.chunks_exact(size) {
            let sum = block.iter().sum();
            if sum == 0 {
                zero_blocks += 1;
                continue;
            }
            if zero_blocks > 0 {
                let code = zero_blocks - usize::from(zero_blocks <= REST_OF_SEGMENT);
                write_zero_run(params, reference.take(), code, writer);
                zero_blocks = 0;
            }
            write_block(params, reference.take(), block, sum, writer);
        }
        if zero_blocks > 0 {
            write_zero_run(params, reference.take(), REST_OF_SEGMENT.min(zero_blocks - 1), writer);
        }
    }
}

#[inline(always)]
fn write_option(params: &Params, option: u32, bits: u32, reference: Option<u32>, writer: &mut BitWriter) {
    writer.write(option.into(), bits);
    if let Some(reference) = reference {
        writer.write(reference.into(), params.bits);
    }
}

#[inline(always)]
fn write_zero_run(params: &Params, reference: Option<u32>, code: usize, writer: &mut BitWriter) {
    write_option(params, 0, params.option_bits() + 1, reference, writer);
    writer.write_unary(code as u32);
}

#[inline(always)]
fn write_block(params: &Params, reference: Option<u32>, block: &[u32], sum: u32, writer: &mut BitWriter) {
    let samples = &block[usize::from(reference.is_some())..];
    let count = samples.len() as u32;
    let (split_cost, low_bits) = best_split(params, block, count, sum);
    let plain_cost = count * params.bits;
    if pairs_cost(block, sum).is_some_and(|cost| cost < split_cost.min(plain_cost)) {
        write_option(params, 1, params.option_bits() + 1, reference, writer);
        block.as_chunks().0.iter().for_each(|&pair| writer.write_unary(pair_number(pair)));
    } else if split_cost < plain_cost {
        write_option(params, low_bits + 1, params.option_bits(), reference, writer);
        write_high_parts(samples, low_bits, split_cost - count * low_bits, writer);
        if low_bits > 0 {
            write_low_parts(samples, low_bits, writer);
        }
    } else {
        write_option(params, params.plain_option(), params.option_bits(), reference, writer);
        write_low_parts(samples, params.bits, writer);
    }
}

/// The cost in bits and the number of low bits of the best split, which is within one of the mean's
/// logarithm.
#[inline(always)]
fn best_split(params: &Params, block: &[u32], count: u32, sum: u32) -> (u32, u32) {
    let most = params.plain_option() - 2;
    let least = (sum / count).max(2).ilog2().min(most - 1) - 1;
    let cost =
        |low_bits: u32| count * (low_bits + 1) + block.iter().map(|sample| sample >> low_bits).sum::<u32>();
    // With the cost in the high bits, the least number is the best choice.
    let choice = |low_bits: u32| u64::from(cost(low_bits)) << 32 | u64::from(low_bits);
    let best = choice(least).min(choice(least + 1)).min(choice(least + 2));
    ((best >> 32) as u32, best as u32)
}

fn pair_number([first, second]: [u32; 2]) -> u32 {
    (first + second) * (first + second + 1) / 2 + second
}

#[inline(always)]
fn pairs_cost(block: &[u32], sum: u32) -> Option<u32> {
    // Pairs gain only where most samples are 0.
    if sum as usize > block.len() {
        return None;
    }
    let mut pairs = block.as_chunks().0.iter();
    pairs.try_fold(1, |cost, &pair: &[u32; 2]| {
        (pair[0] + pair[1] <= MAX_PAIR_SUM).then(|| cost + pair_number(pair) + 1)
    })
}

/// Writes what is above the `low_bits` of each sample in unary, which takes `total_bits`.
#[inline(always)]
fn write_high_parts(samples: &[u32], low_bits: u32, total_bits: u32, writer: &mut BitWriter) {
    let length = |sample: u32| (sample >> low_bits) + 1;
    let pack = |samples: &[u32]| samples.iter().fold(0, |word, &sample| word << length(sample) | 1);
    if total_bits <= WINDOW {
        return writer.write(pack(samples), total_bits);
    }
    for part in samples.chunks(8) {
        match part.iter().map(|&sample| length(sample)).sum() {
            bits @ ..=WINDOW => writer.write(pack(part), bits),
            _ => part.iter().for_each(|sample| writer.write_unary(sample >> low_bits)),
        }
    }
}

/// Writes the low `bits` of each sample, as many at a time as are sure to fit.
#[inline(always)]
fn write_low_parts(samples: &[u32], bits: u32, writer: &mut BitWriter) {
    match bits {
        ..=7 => write_groups::<8>(samples, bits, writer),
        8..=14 => write_groups::<4>(samples, bits, writer),
        _ => samples.iter().for_each(|sample| writer.write((sample & ((1 << bits) - 1)).into(), bits)),
    }
}

#[inline(always)]
fn write_groups<const N: usize>(samples: &[u32], bits: u32, writer: &mut BitWriter) {
    let mask = (1 << bits) - 1;
    let pack = |group: &[u32]| group.iter().fold(0, |word, sample| word << bits | u64::from(sample & mask));
    let (first, groups) = samples.as_rchunks::<N>();
    writer.write(pack(first), first.len() as u32 * bits);
    groups.iter().for_each(|group| writer.write(pack(group), N as u32 * bits));
}
