//! Reading the blocks of a scanline.

use super::{NAME, Params, REST_OF_SEGMENT, SEGMENT_BLOCKS, cut_short};
use crate::stream::bits::BitReader;
use crate::{Error, Result};

/// Decodes blocks into the padded `line` until it has `wanted` samples. With prediction the first is the
/// reference.
pub(super) fn line(params: &Params, source: &mut BitReader, line: &mut [u32], wanted: usize) -> Result<()> {
    // A copy stays in registers.
    let mut reader = *source;
    let (option_bits, plain_option) = (params.option_bits(), params.plain_option());
    let mut start = 0;
    while start < wanted {
        let option = reader.read(option_bits) as u32;
        let paired = option == 0 && reader.read(1) == 1;
        let (mut first, mut end) = (start, start + params.block);
        if params.predicts && start == 0 {
            line[0] = reader.read(params.bits) as u32;
            first = 1;
        }
        let block = &mut line[first..end];
        if paired {
            read_pairs(&mut reader, block);
        } else if option == 0 {
            let mut code = [0];
            reader.read_unary(&mut code);
            end = zero_run_end(params, code[0] as usize, start, line.len())?;
            line[first..end].fill(0);
        } else if option == plain_option {
            block.iter_mut().for_each(|sample| *sample = reader.read(params.bits) as u32);
        } else {
            reader.read_unary(block);
            let low_bits = option - 1;
            if low_bits > 0 {
                block
                    .iter_mut()
                    .for_each(|sample| *sample = *sample << low_bits | reader.read(low_bits) as u32);
            }
        }
        if reader.overran() {
            return Err(cut_short());
        }
        start = end;
    }
    *source = reader;
    Ok(())
}

fn zero_run_end(params: &Params, code: usize, start: usize, line_end: usize) -> Result<usize> {
    if code == REST_OF_SEGMENT {
        return Ok((start + 1).next_multiple_of(SEGMENT_BLOCKS * params.block).min(line_end));
    }
    let length = (code + usize::from(code < REST_OF_SEGMENT)).saturating_mul(params.block);
    if length > line_end - start {
        return Err(Error::damaged(NAME, "a run of zeros is longer than its scanline"));
    }
    Ok(start + length)
}

/// Pairs are numbered by their sum, then by their second sample. After a reference the first pair has only
/// its second.
#[inline(always)]
fn read_pairs(reader: &mut BitReader, block: &mut [u32]) {
    let pairs = block.len().div_ceil(2);
    reader.read_unary(&mut block[..pairs]);
    // From the back, no pair overwrites a number that is still to be split.
    for (index, samples) in (0..pairs).rev().zip((0..block.len()).rev().step_by(2)) {
        let [first, second] = split_pair(block[index]);
        block[samples] = second;
        if samples > 0 {
            block[samples - 1] = first;
        }
    }
}

#[inline(always)]
fn split_pair(number: u32) -> [u32; 2] {
    const fn split(mut second: u32) -> [u32; 2] {
        let mut sum = 0;
        while second > sum {
            sum += 1;
            second -= sum;
        }
        [sum - second, second]
    }
    static COMMON: [[u32; 2]; 32] = {
        let (mut table, mut number) = ([[0; 2]; 32], 0);
        while number < table.len() {
            table[number] = split(number as u32);
            number += 1;
        }
        table
    };
    COMMON.get(number as usize).copied().unwrap_or_else(|| split(number))
}
