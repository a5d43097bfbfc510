//! Each frame times a sparse matrix.
//!
//! Eight frames share each pass over the matrix, one to a vector lane. Short runs of products are summed in
//! the matrix's type, and those sums in `f64`.

mod kernel;
mod matrix;
mod plane;
#[cfg(test)]
mod tests;

use std::ops::Range;

use hyperslab_engine::{ChunkContents as Frame, Error, Result};
use hyperslab_memory::{self as memory, Instructions, Scratch};
use hyperslab_reduce::{Rejected, ScalarType};
use kernel::{Pass, Product, Totals, ValidProduct, Variance, WholeNormalisation};
use matrix::Band;
pub use matrix::Columns;
pub(crate) use plane::convert;
use plane::{Load, Plane, subtract_dark};

use crate::screen::Screens;
use crate::simd::{LANES, Real};
use crate::window::with_windows;
use crate::{Screen, Stack, TILE, tasks};

/// The bins that one task gathers from the bands.
const GATHERED: usize = 4096;
/// A bin with less than this share of its normalisation left has only rounding errors in it.
const NOTHING_LEFT: f64 = 1e-12;

/// What turns a product into a weighted mean: the sum of `weight * (value - dark)` over the sum of
/// `weight * normalisation`, both over the valid pixels.
pub struct Corrections<R> {
    /// For each pixel; zero leaves it out.
    pub normalisation: Vec<R>,
    pub dark: Option<Vec<R>>,
    /// The result for a bin without valid pixels.
    pub empty: R,
}

impl<R: Real> Corrections<R> {
    pub(crate) fn check(&self, pixels: usize) -> Result<()> {
        if self.normalisation.len() != pixels || self.dark.as_ref().is_some_and(|dark| dark.len() != pixels) {
            return Err(Error::invalid(format!("the corrections are not for {pixels} pixels")));
        }
        Ok(())
    }

    pub(crate) fn uses(&self, pixel: usize) -> bool {
        let has_dark = self.dark.as_ref().is_none_or(|dark| dark[pixel].is_finite());
        has_dark && self.normalisation[pixel].is_finite() && self.normalisation[pixel] != R::ZERO
    }
}

/// A matrix that is ready to be applied to frames.
pub struct Projection<R> {
    bins: usize,
    pixels: usize,
    bands: Vec<Band<R>>,
    corrections: Option<Corrections<R>>,
    /// With corrections, each bin's normalisation when all pixels are valid.
    whole: Vec<f64>,
    instructions: Instructions,
}

/// What one band adds to its bins, by slot. Sums that are not wanted are empty.
struct Sums {
    signal: Vec<Totals>,
    normalisation_change: Vec<Totals>,
    variance: Vec<Totals>,
}

impl Sums {
    fn new(slots: usize, normalised: bool, variance: bool) -> Self {
        let zeros = |wanted: bool| vec![Totals::default(); if wanted { slots } else { 0 }];
        Self { signal: zeros(true), normalisation_change: zeros(normalised), variance: zeros(variance) }
    }

    fn parts(&self) -> [&[Totals]; 3] {
        [&self.signal, &self.normalisation_change, &self.variance]
    }
}

impl<R: Real> Projection<R> {
    pub fn new(matrix: &Columns<R>, corrections: Option<Corrections<R>>) -> Result<Self> {
        let (bins, pixels, instructions) = (matrix.bins, matrix.pixels(), Instructions::Best);
        let Some(given) = &corrections else {
            let bands = matrix.bands(|_| true)?;
            return Ok(Self { bins, pixels, bands, corrections, whole: Vec::new(), instructions });
        };
        given.check(pixels)?;
        let bands = matrix.bands(|pixel| given.uses(pixel))?;
        let mut whole = memory::zeroed(bins)?;
        for band in &bands {
            for (tile, pieces) in band.tiles() {
                let step = WholeNormalisation {
                    factors: &given.normalisation[tile],
                    bins: &band.bins,
                    totals: &mut whole,
                };
                R::dispatch(instructions, Pass(pieces, step));
            }
        }
        Ok(Self { bins, pixels, bands, corrections, whole, instructions })
    }

    /// Writes from one to three `rows` of bins for each frame to `out`: the results, their normalisations and
    /// their Poisson errors. The frames take the `screens` in turn. With corrections, values that are not
    /// finite are left out whatever those say.
    pub fn apply(&self, stack: &Stack, screens: &[Screen], rows: usize, out: &mut [R]) -> Result<()> {
        let (bins, size) = (self.bins, self.bins.saturating_mul(rows));
        if stack.pixels != self.pixels
            || !(1..=3).contains(&rows)
            || out.len() != stack.count().saturating_mul(size)
        {
            let cause = format!("the frames or the results do not fit a matrix of {bins} x {}", self.pixels);
            return Err(Error::invalid(cause));
        }
        let screens = Screens::new(screens, self.pixels)?;
        let test_values = screens.test_values();
        let slots: usize = self.bands.iter().map(|band| band.bins.len()).sum();
        stack.for_each_round(slots * 3 * size_of::<f64>(), |round, frames| {
            let (batches, bands) = (frames.chunks(LANES).collect::<Vec<_>>(), self.bands.len());
            let variance = rows == 3;
            memory::ensure(batches.len() * slots * 3 * size_of::<Totals>())?;
            let sums = tasks::map(batches.len() * bands, |task| {
                let first = round.start + task / bands * LANES;
                self.multiply(
                    &self.bands[task % bands],
                    batches[task / bands],
                    stack.pixel,
                    std::array::from_fn(|lane| screens.of(first + lane)),
                    test_values,
                    variance,
                )
            })?;
            let mut targets = self.targets(&mut out[round.start * size..round.end * size], rows);
            tasks::for_each(&mut targets, |_, target| {
                self.gather(&sums[target.batch * bands..][..bands], target);
                Ok(())
            })
        })
    }

    fn multiply(
        &self,
        band: &Band<R>,
        frames: &[Frame],
        pixel: ScalarType,
        screens: [&Screen; LANES],
        test_values: bool,
        variance: bool,
    ) -> Result<Sums> {
        let (instructions, corrections) = (self.instructions, self.corrections.as_ref());
        let mut sums = Sums::new(band.bins.len(), corrections.is_some(), variance);
        let mut scratch = Scratch::new(size_of::<Plane<R>>())?;
        let plane: &mut Plane<R> = bytemuck::from_bytes_mut(&mut scratch);
        with_windows(frames, pixel.size(), |windows| {
            let (mut had_invalid, mut flags) = (false, [[0; TILE]; LANES]);
            // Only a mean has to know which pixels are left out.
            let blank = if corrections.is_some() { R::NAN } else { R::ZERO };
            for (tile, pieces) in band.tiles() {
                let mut lanes: [&[u8]; LANES] = [&[]; LANES];
                let mut rejected = [Rejected::None; LANES];
                for (lane, (window, flags)) in windows.iter_mut().zip(&mut flags).enumerate() {
                    lanes[lane] = window.tile(tile.clone())?;
                    rejected[lane] = screens[lane].apply(pixel, tile.clone(), lanes[lane], flags);
                }
                let factors = corrections.map(|corrections| &corrections.normalisation[tile.clone()]);
                let [slots, offsets, weights] = pieces.bytes();
                let ahead = &[
                    slots,
                    offsets,
                    weights,
                    bytemuck::cast_slice(factors.filter(|_| had_invalid).unwrap_or_default()),
                ];
                R::dispatch(
                    instructions,
                    Load {
                        instructions,
                        pixel,
                        rejected: &rejected,
                        blank,
                        frames: &lanes[..frames.len()],
                        plane,
                        ahead,
                    },
                );
                if variance {
                    R::dispatch(instructions, Pass(pieces, Variance { plane, totals: &mut sums.variance }));
                }
                if let Some(dark) = corrections.and_then(|corrections| corrections.dark.as_ref()) {
                    subtract_dark(instructions, &dark[tile.clone()], plane);
                }
                let (totals, changes) = (&mut sums.signal[..], &mut sums.normalisation_change[..]);
                let normalisation = factors.map(|factors| (factors, changes));
                had_invalid = false;
                if normalisation.is_some() || test_values {
                    R::dispatch(
                        instructions,
                        Pass(
                            pieces,
                            ValidProduct { plane, totals, normalisation, had_invalid: &mut had_invalid },
                        ),
                    );
                } else {
                    R::dispatch(instructions, Pass(pieces, Product { plane, totals }));
                }
            }
            Ok(sums)
        })
    }

    /// Cuts a round's results into parts that tasks can fill independently.
    fn targets<'a>(&self, out: &'a mut [R], rows: usize) -> Vec<Target<'a, R>> {
        let (mut targets, width) = (Vec::new(), self.bins.max(1));
        for (batch, frames) in out.chunks_mut(LANES * rows * width).enumerate() {
            let first = targets.len();
            let ranges = (0..width).step_by(GATHERED).map(|start| start..width.min(start + GATHERED));
            targets.extend(ranges.map(|bins| Target { batch, bins, rows, parts: Vec::new() }));
            for row in frames.chunks_mut(width) {
                for (target, part) in targets[first..].iter_mut().zip(row.chunks_mut(GATHERED)) {
                    target.parts.push(part);
                }
            }
        }
        targets
    }

    /// Adds the bands' sums in order, and finishes the results.
    fn gather(&self, sums: &[Sums], target: &mut Target<R>) {
        let Range { start, end } = target.bins;
        let mut totals = vec![[Totals::default(); 3]; end - start];
        for (band, sums) in self.bands.iter().zip(sums) {
            let [first, last] =
                [start, end].map(|edge| band.bins.partition_point(|&bin| (bin as usize) < edge));
            for (which, part) in sums.parts().into_iter().enumerate() {
                for (&bin, sum) in band.bins.iter().zip(part).take(last).skip(first) {
                    let total = &mut totals[bin as usize - start][which].0;
                    total.iter_mut().zip(sum.0).for_each(|(total, sum)| *total += sum);
                }
            }
        }
        for (lane, rows) in target.parts.chunks_mut(target.rows).enumerate() {
            for (at, totals) in totals.iter().enumerate() {
                let [signal, change, variance] = totals.each_ref().map(|totals| totals.0[lane]);
                let results = match &self.corrections {
                    None => [signal, 1.0, variance.sqrt()].map(R::from_pixel),
                    Some(Corrections { empty, .. }) => {
                        let (whole, left) = (self.whole[start + at], self.whole[start + at] + change);
                        if left.abs() > NOTHING_LEFT * whole.abs() {
                            [signal / left, left, variance.sqrt() / left.abs()].map(R::from_pixel)
                        } else {
                            [*empty, R::ZERO, *empty]
                        }
                    }
                };
                rows.iter_mut().zip(results).for_each(|(row, result)| row[at] = result);
            }
        }
    }
}

/// Some bins of one batch of frames, and their part of each row of each frame's results.
struct Target<'a, R> {
    batch: usize,
    bins: Range<usize>,
    rows: usize,
    parts: Vec<&'a mut [R]>,
}
