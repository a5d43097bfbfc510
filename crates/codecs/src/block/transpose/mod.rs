//! Byte and bit shuffles.
//!
//! A shuffle stores byte 0 of every element, then byte 1, and so on. A bitshuffle does the same with bits,
//! lowest first, for a multiple of eight elements. Both copy the bytes that are left over.

mod bits;
mod bytes;
mod dispatch;
mod vector;

use std::ops::Range;

use hyperslab_memory::{CACHE_LINE, Scratch};

use self::bits::{JoinBits, SplitBits};
use self::bytes::{Deinterleave, Interleave, Planes};
use self::dispatch::Width;

/// Groups the bytes of `input` by their place in an element. Panics if `out` is shorter than `input`.
pub fn shuffle(element_size: usize, input: &[u8], out: &mut [u8]) {
    Width::WIDEST.shuffle(element_size, input, out);
}

/// Undoes [`shuffle`]. Panics if `out` is shorter than `input`.
pub fn unshuffle(element_size: usize, input: &[u8], out: &mut [u8]) {
    Width::WIDEST.unshuffle(element_size, input, out);
}

/// Unshuffles only some `elements`, of at least two bytes, into their places in `out`.
pub(super) fn unshuffle_part(element_size: usize, elements: Range<usize>, input: &[u8], out: &mut [u8]) {
    let shape = Planes { count: element_size, columns: elements.len(), stride: input.len() / element_size };
    let records = &mut out[elements.start * element_size..elements.end * element_size];
    Width::WIDEST.run(Interleave { shape, planes: &input[elements.start..], records });
}

pub(super) fn bitshuffle(element_size: usize, input: &[u8], out: &mut [u8]) {
    Width::WIDEST.bitshuffle(element_size, input, out);
}

pub(super) fn bitunshuffle(element_size: usize, input: &[u8], out: &mut [u8]) {
    Width::WIDEST.bitunshuffle(element_size, input, out);
}

/// Copies what does not fill a record of `size` bytes, and returns the planes of the rest, if any.
fn copy_leftover(size: usize, input: &[u8], out: &mut [u8]) -> Option<Planes> {
    let columns = if size > 1 { input.len() / size } else { 0 };
    out[columns * size..input.len()].copy_from_slice(&input[columns * size..]);
    (columns > 0).then_some(Planes { count: size, columns, stride: columns })
}

/// Cuts `whole`, whose records are eight elements, into strips that stay in the first-level cache between
/// the byte and the bit transposition. Each strip gets its first column, its bytes and as much scratch.
fn in_strips(whole: Planes, mut work: impl FnMut(usize, Range<usize>, &mut [u8])) {
    const STRIP_BYTES: usize = 8192;
    let widest = (STRIP_BYTES / whole.count).next_multiple_of(CACHE_LINE).max(CACHE_LINE).min(whole.columns);
    let scratch = &mut *Scratch::small(whole.count * widest);
    for first in (0..whole.columns).step_by(widest) {
        let (start, len) = (first * whole.count, widest.min(whole.columns - first) * whole.count);
        work(first, start..start + len, &mut scratch[..len]);
    }
}

impl Width {
    fn shuffle(self, element_size: usize, records: &[u8], planes: &mut [u8]) {
        if let Some(shape) = copy_leftover(element_size, records, planes) {
            self.run(Deinterleave { shape, records, planes });
        }
    }

    fn unshuffle(self, element_size: usize, planes: &[u8], records: &mut [u8]) {
        if let Some(shape) = copy_leftover(element_size, planes, records) {
            self.run(Interleave { shape, planes, records });
        }
    }

    fn bitshuffle(self, element_size: usize, input: &[u8], out: &mut [u8]) {
        let Some(whole) = copy_leftover(element_size.saturating_mul(8), input, out) else { return };
        let stride = whole.stride;
        in_strips(whole, |column, strip, planes| {
            self.shuffle(element_size, &input[strip], planes);
            for (plane, bytes) in planes.chunks(planes.len() / element_size).enumerate() {
                self.run(SplitBits { bytes, rows: &mut out[8 * plane * stride + column..], stride });
            }
        });
    }

    fn bitunshuffle(self, element_size: usize, input: &[u8], out: &mut [u8]) {
        let Some(whole) = copy_leftover(element_size.saturating_mul(8), input, out) else { return };
        let stride = whole.stride;
        in_strips(whole, |column, strip, planes| {
            for (plane, bytes) in planes.chunks_mut(strip.len() / element_size).enumerate() {
                self.run(JoinBits { rows: &input[8 * plane * stride + column..], stride, bytes });
            }
            self.unshuffle(element_size, planes, &mut out[strip]);
        });
    }
}

#[cfg(test)]
mod tests;
