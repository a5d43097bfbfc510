//! Averages that need all the pixels of a bin at once: clipped means, quantiles and the spread around a ring.
//!
//! A task decodes one frame, and then takes its bins one by one. The definitions are pyFAI's.

mod quantile;
mod ring;
#[cfg(test)]
mod tests;

use std::sync::{Mutex, PoisonError};

use hyperslab_engine::{ChunkContents as Frame, Error, Result};
use hyperslab_memory::{self as memory, Instructions};
use hyperslab_reduce::{ScalarType, with_scalar};
use ring::{Entries, Ring, Sums, WAYS};

use crate::project::convert;
use crate::screen::Screens;
use crate::window::{tiles, with_windows};
use crate::{Columns, Corrections, Screen, Stack, TILE, tasks};

/// A frame's results are rows of bins: the average, the normalisation, the average's error, and the sum of
/// the squared normalisations.
pub const RING_ROWS: usize = 4;

#[derive(Clone, Copy)]
pub enum Average {
    Mean,
    /// Up to `rounds` times, drops the pixels further from the mean than `threshold` standard deviations, or
    /// than Chauvenet's criterion if that is wider.
    Clipped {
        threshold: f64,
        rounds: usize,
        pick: Option<Pick>,
    },
    /// The mean of the pixels between two shares of the sorted weight.
    Quantiles([f64; 2]),
}

/// A peak is above its bin's mean by more than `cutoff` standard deviations, and by more than `noise`.
#[derive(Clone, Copy)]
pub struct Pick {
    pub cutoff: f64,
    pub noise: f64,
}

#[derive(Clone, Copy)]
pub enum ErrorModel<'a> {
    None,
    /// Each count, or 1 if that is more.
    Poisson,
    /// The spread of the pixels in a bin.
    Azimuthal,
    /// Azimuthal to clip, and Poisson for the result.
    Hybrid,
    /// Images that the frames take in turn.
    Variance(&'a [f32]),
}

/// A pixel, and its value less the dark.
pub type Peak = (u32, f32);

/// A matrix, bin by bin.
pub struct Rings {
    pixels: usize,
    /// Where each bin's entries start, and where the last one's end.
    starts: Vec<usize>,
    entries: Vec<Entries>,
    dark: Option<Vec<f32>>,
    empty: f32,
    instructions: Instructions,
}

/// What a task reuses from frame to frame.
#[derive(Default)]
struct Workspace {
    image: Vec<f32>,
    ring: Ring,
    keys: Vec<u64>,
}

impl Rings {
    pub fn new(matrix: &Columns<f32>, corrections: Corrections<f32>) -> Result<Self> {
        let pixels = matrix.pixels();
        matrix.check()?;
        corrections.check(pixels)?;
        if u32::try_from(pixels.max(matrix.rows.len())).is_err() {
            return Err(Error::invalid(format!("frames of {pixels} pixels are too large for this average")));
        }
        let used = || {
            let columns = (0..pixels).filter(|&pixel| corrections.uses(pixel));
            columns
                .flat_map(|pixel| matrix.entries(pixel..pixel + 1).map(move |at| (pixel, at)))
                .filter(|&(_, at)| matrix.weights[at] != 0.0)
        };
        let mut starts: Vec<usize> = memory::zeroed(matrix.bins + 1)?;
        used().for_each(|(_, at)| starts[matrix.rows[at] as usize + 1] += 1);
        for bin in 0..matrix.bins {
            starts[bin + 1] = starts[bin] + starts[bin + 1].div_ceil(WAYS);
        }
        let mut entries: Vec<Entries> = Vec::new();
        memory::resize(&mut entries, starts[matrix.bins], Entries::default())?;
        // A bin's pixels fill its first way from top to bottom, then its second, and so on.
        let mut next: Vec<[usize; 2]> = memory::collect(starts.iter().map(|&start| [start, 0]))?;
        used().for_each(|(pixel, at)| {
            let bin = matrix.rows[at] as usize;
            let [step, way] = next[bin];
            entries[step].pixel[way] = pixel as u32;
            entries[step].weight[way] = matrix.weights[at];
            entries[step].normalisation[way] = corrections.normalisation[pixel];
            next[bin] = if step + 1 < starts[bin + 1] { [step + 1, way] } else { [starts[bin], way + 1] };
        });
        let Corrections { dark, empty, .. } = corrections;
        Ok(Self { pixels, starts, entries, dark, empty, instructions: Instructions::Best })
    }

    /// Writes [`RING_ROWS`] rows for each frame to `out`, and gives each frame's peaks in order.
    pub fn apply(
        &self,
        stack: &Stack,
        screens: &[Screen],
        average: Average,
        model: ErrorModel,
        out: &mut [f32],
    ) -> Result<Vec<Vec<Peak>>> {
        let (pixels, size) = (self.pixels, RING_ROWS * (self.starts.len() - 1));
        let fits = |images: &[f32]| !images.is_empty() && images.len().is_multiple_of(pixels);
        if stack.pixels != pixels
            || size == 0
            || out.len() != stack.count().saturating_mul(size)
            || matches!(model, ErrorModel::Variance(images) if !fits(images))
        {
            return Err(Error::invalid("the frames, variances or results do not fit the matrix"));
        }
        let screens = Screens::new(screens, pixels)?;
        let mut peaks = memory::collect((0..stack.count()).map(|_| Vec::new()))?;
        let idle = Mutex::new(Vec::<Workspace>::new());
        let idle = || idle.lock().unwrap_or_else(PoisonError::into_inner);
        stack.for_each_round(0, |round, frames| {
            let targets = out[round.start * size..].chunks_mut(size).zip(&mut peaks[round.clone()]);
            tasks::for_each(targets, |index, (out, peaks)| {
                let (number, mut space) = (round.start + index, idle().pop().unwrap_or_default());
                memory::resize(&mut space.image, pixels, 0.0)?;
                self.decode(frames[index], stack.pixel, screens.of(number), &mut space.image)?;
                let model = match model {
                    ErrorModel::Variance(images) => {
                        ErrorModel::Variance(&images[number * pixels % images.len()..][..pixels])
                    }
                    other => other,
                };
                self.instructions.run(
                    #[inline(always)]
                    || self.average(&mut space, average, model, out, peaks),
                )?;
                idle().push(space);
                Ok(())
            })
        })?;
        Ok(peaks)
    }

    /// The pixels that are left out become NaN.
    fn decode(&self, frame: Frame, pixel: ScalarType, screen: &Screen, image: &mut [f32]) -> Result<()> {
        with_windows(&[frame], pixel.size(), |windows| {
            let mut flags = [0; TILE];
            for tile in tiles(0..self.pixels) {
                let bytes = windows[0].tile(tile.clone())?;
                let rejected = screen.apply(pixel, tile.clone(), bytes, &mut flags);
                let out = &mut image[tile];
                with_scalar!(pixel, T => convert::<T, f32>(self.instructions, rejected, f32::NAN, bytes, out));
            }
            Ok(())
        })
    }

    #[inline(always)]
    fn average(
        &self,
        Workspace { image, ring, keys }: &mut Workspace,
        average: Average,
        model: ErrorModel,
        out: &mut [f32],
        peaks: &mut Vec<Peak>,
    ) -> Result<()> {
        let bins = self.starts.len() - 1;
        for (bin, ends) in self.starts.windows(2).enumerate() {
            let entries = &self.entries[ends[0]..ends[1]];
            ring.load(entries, image, self.dark.as_deref(), model)?;
            let sums: Sums = match average {
                Average::Mean => ring.clipped(0.0, 0, model),
                Average::Clipped { threshold, rounds, .. } => ring.clipped(threshold, rounds, model),
                Average::Quantiles(shares) => quantile::between(ring, entries, shares, keys)?,
            };
            let mut results = [self.empty, 0.0, self.empty, 0.0];
            if sums.normalisation != 0.0 {
                let error = sums.variance.sqrt() / sums.normalisation.abs();
                results = [sums.mean(), sums.normalisation, error, sums.squares].map(|value| value as f32);
                if let Average::Clipped { pick: Some(Pick { cutoff, noise }), .. } = average {
                    ring.pick(entries, sums.mean() + sums.reach(cutoff).max(noise), peaks)?;
                }
            }
            for (row, result) in results.into_iter().enumerate() {
                out[row * bins + bin] = result;
            }
        }
        peaks.sort_unstable_by_key(|&(pixel, _)| pixel);
        Ok(())
    }
}
