//! One tile of several frames, as floating-point numbers with the frames side by side.

use std::array::from_fn;

use hyperslab_memory::{CACHE_LINE, Instructions, prefetch};
use hyperslab_reduce::{Rejected, Scalar, ScalarType, values, with_scalar};

use crate::TILE;
use crate::simd::{Kernel, LANES, Real, Vector};

/// The pixels that are converted before they are transposed; few enough to stay in the first-level cache.
const STRIP: usize = 256;

pub(super) type Plane<R> = [[R; LANES]; TILE];

/// Fills a plane from each frame's bytes. Rejected pixels become `blank`.
pub(super) struct Load<'a, R> {
    pub instructions: Instructions,
    pub pixel: ScalarType,
    /// For each frame.
    pub rejected: &'a [Rejected<'a>],
    pub blank: R,
    /// At most `LANES` runs of the same length. The other lanes become zero.
    pub frames: &'a [&'a [u8]],
    pub plane: &'a mut Plane<R>,
    /// What is needed next. The processor's own prefetcher gives up on memory that is read in bursts.
    pub ahead: &'a [&'a [u8]],
}

#[repr(align(64))]
struct Strips<R>([[R; STRIP]; LANES]);

impl<R: Real> Kernel<R> for Load<'_, R> {
    #[inline(always)]
    fn run<V: Vector<R>>(self) {
        let convert = with_scalar!(self.pixel, T => convert_strip::<T, R> as fn(_, Rejected, _, &_, &mut _));
        let strip_bytes = STRIP * self.pixel.size();
        let count = self.frames[0].len().div_ceil(strip_bytes);
        let mut strips = Strips([[R::ZERO; STRIP]; LANES]);
        let (mut later, mut ahead): (_, &[u8]) = (self.ahead.iter(), &[]);
        for (index, part) in self.plane.as_chunks_mut::<STRIP>().0.iter_mut().take(count).enumerate() {
            for ((frame, rejected), strip) in self.frames.iter().zip(self.rejected).zip(&mut strips.0) {
                let rejected = rejected.skip(index * STRIP);
                convert(self.instructions, rejected, self.blank, &frame[index * strip_bytes..], strip);
            }
            for (at, columns) in part.as_chunks_mut().0.iter_mut().enumerate() {
                match ahead.split_first_chunk::<{ 2 * CACHE_LINE }>() {
                    Some((lines, rest)) => {
                        prefetch(&lines[0]);
                        prefetch(&lines[CACHE_LINE]);
                        ahead = rest;
                    }
                    None => ahead = later.next().copied().unwrap_or_default(),
                }
                V::transpose(from_fn(|lane| &strips.0[lane].as_chunks().0[at]), columns);
            }
        }
    }
}

/// A known length unrolls the loops.
fn convert_strip<T: Scalar, R: Real>(
    instructions: Instructions,
    rejected: Rejected,
    blank: R,
    bytes: &[u8],
    out: &mut [R; STRIP],
) {
    convert::<T, R>(instructions, rejected, blank, bytes, out);
}

#[inline(always)]
pub(crate) fn convert<T: Scalar, R: Real>(
    instructions: Instructions,
    rejected: Rejected,
    blank: R,
    bytes: &[u8],
    out: &mut [R],
) {
    instructions.run(
        #[inline(always)]
        || {
            let pairs = out.iter_mut().zip(values::<T>(bytes));
            match rejected {
                Rejected::Flagged(flags) => {
                    for ((out, value), &flag) in pairs.zip(flags) {
                        *out = if flag == 0 { R::from_pixel(value) } else { blank };
                    }
                }
                Rejected::Values(invalid) => {
                    let keeps = invalid.keeps();
                    pairs.for_each(|(out, value)| {
                        *out = if keeps(value) { R::from_pixel(value) } else { blank }
                    });
                }
                Rejected::None => pairs.for_each(|(out, value)| *out = R::from_pixel(value)),
            }
        },
    );
}

pub(super) fn subtract_dark<R: Real>(instructions: Instructions, dark: &[R], plane: &mut Plane<R>) {
    instructions.run(
        #[inline(always)]
        || plane.iter_mut().zip(dark).for_each(|(lanes, &dark)| *lanes = lanes.map(|value| value - dark)),
    );
}
