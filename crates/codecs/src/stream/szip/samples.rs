//! Moving samples between a chunk's bytes and a scanline. `start` counts samples from the start of the
//! stream.

use std::ops::Range;

use super::Params;
use crate::stream::word::{self, with_word_size};

/// Splits a range of samples where the plane changes, into the plane, the first pixel and the part of the
/// range.
fn plane_runs(pixels: usize, samples: Range<usize>) -> impl Iterator<Item = (usize, usize, Range<usize>)> {
    (samples.start / pixels..samples.end.div_ceil(pixels)).map(move |plane| {
        let (from, to) = (samples.start.max(plane * pixels), samples.end.min((plane + 1) * pixels));
        (plane, from - plane * pixels, from - samples.start..to - samples.start)
    })
}

pub(super) fn gather(params: &Params, data: &[u8], start: usize, line: &mut [u32]) {
    if params.planes > 1 {
        for (plane, first, part) in plane_runs(data.len() / params.planes, start..start + line.len()) {
            with_word_size!(params.planes, N => {
                for (sample, pixel) in line[part].iter_mut().zip(&data.as_chunks::<N>().0[first..]) {
                    *sample = pixel[plane].into();
                }
            });
        }
        return;
    }
    with_word_size!(params.sample_size, N => {
        for (sample, pixel) in line.iter_mut().zip(&data.as_chunks::<N>().0[start..]) {
            *sample = word::load(pixel, params.big_endian) as u32;
        }
    });
}

pub(super) fn scatter(params: &Params, line: &[u32], start: usize, out: &mut [u8]) {
    if params.planes > 1 {
        for (plane, first, part) in plane_runs(out.len() / params.planes, start..start + line.len()) {
            with_word_size!(params.planes, N => {
                for (&sample, pixel) in line[part].iter().zip(&mut out.as_chunks_mut::<N>().0[first..]) {
                    pixel[plane] = sample as u8;
                }
            });
        }
        return;
    }
    with_word_size!(params.sample_size, N => {
        let (pixels, partial) = out[start * N..].as_chunks_mut::<N>();
        for (&sample, pixel) in line.iter().zip(&mut *pixels) {
            *pixel = word::store(sample.into(), params.big_endian);
        }
        if let Some(&sample) = line.get(pixels.len()) {
            partial.copy_from_slice(&word::store::<N>(sample.into(), params.big_endian)[..partial.len()]);
        }
    });
}
