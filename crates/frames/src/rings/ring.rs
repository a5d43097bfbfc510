//! One bin of one frame.
//!
//! Its pixels, in their order, are cut into `WAYS` runs that lie side by side. So vector instructions can
//! advance a sum that depends on the order, as pyFAI's azimuthal variance does.

use std::array::from_fn;
use std::f64::consts::TAU;

use hyperslab_engine::Result;
use hyperslab_memory as memory;

use super::{ErrorModel, Peak};

pub(super) const WAYS: usize = 4;
/// Values that differ from their mean by a smaller share of it are equal, but for rounding.
const ROUNDING: f64 = 1e-12;

type Ways = [f64; WAYS];

/// One entry of the matrix from each run. Padding has the weight zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Entries {
    pub pixel: [u32; WAYS],
    pub weight: [f32; WAYS],
    pub normalisation: [f32; WAYS],
}

/// What those entries add to the sums. All four are zero for a pixel that does not count.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Terms {
    pub signal: Ways,
    pub normalisation: Ways,
    pub count: Ways,
    pub variance: Ways,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    pub signal: f64,
    pub normalisation: f64,
    pub count: f64,
    pub variance: f64,
    /// Of the normalisations.
    pub squares: f64,
}

impl Sums {
    pub fn mean(&self) -> f64 {
        self.signal / self.normalisation
    }

    /// So many standard deviations.
    pub fn reach(&self, deviations: f64) -> f64 {
        (deviations * (self.variance / self.squares).sqrt()).max(ROUNDING * self.mean().abs())
    }
}

#[derive(Default)]
pub(super) struct Ring {
    /// Each value less its dark.
    pub values: Vec<[f32; WAYS]>,
    pub terms: Vec<Terms>,
}

#[inline(always)]
fn add(sum: &mut Ways, terms: Ways) {
    *sum = from_fn(|way| sum[way] + terms[way]);
}

/// These numbers, with zero in the ways that are not kept.
#[inline(always)]
fn only(kept: [u64; WAYS], numbers: Ways) -> Ways {
    from_fn(|way| f64::from_bits(numbers[way].to_bits() & kept[way]))
}

#[inline(always)]
fn all_bits(is_set: bool) -> u64 {
    u64::from(is_set).wrapping_neg()
}

impl Ring {
    #[inline(always)]
    pub fn load(
        &mut self,
        entries: &[Entries],
        image: &[f32],
        dark: Option<&[f32]>,
        model: ErrorModel,
    ) -> Result<()> {
        memory::resize(&mut self.values, entries.len(), [0.0; WAYS])?;
        memory::resize(&mut self.terms, entries.len(), Terms::default())?;
        // A loop of its own keeps many of these scattered loads under way.
        for (values, entry) in self.values.iter_mut().zip(entries) {
            *values = from_fn(|way| image[entry.pixel[way] as usize]);
        }
        for ((values, terms), entry) in self.values.iter_mut().zip(&mut self.terms).zip(entries) {
            let variances: [f32; WAYS] = match model {
                ErrorModel::None | ErrorModel::Azimuthal => [0.0; WAYS],
                ErrorModel::Poisson | ErrorModel::Hybrid => {
                    from_fn(|way| if values[way] > 1.0 { values[way] } else { 1.0 })
                }
                ErrorModel::Variance(image) => from_fn(|way| image[entry.pixel[way] as usize]),
            };
            if let Some(dark) = dark {
                *values = from_fn(|way| values[way] - dark[entry.pixel[way] as usize]);
            }
            let weight: Ways = from_fn(|way| entry.weight[way].into());
            let signal: Ways = from_fn(|way| weight[way] * f64::from(values[way]));
            let variance: Ways = from_fn(|way| weight[way] * weight[way] * f64::from(variances[way]));
            let kept = from_fn(|way| all_bits((signal[way] + variance[way]).abs() < f64::INFINITY));
            *terms = Terms {
                signal: only(kept, signal),
                normalisation: only(kept, from_fn(|way| weight[way] * f64::from(entry.normalisation[way]))),
                count: only(kept, weight),
                variance: only(kept, variance),
            };
        }
        Ok(())
    }

    /// The sums after at most `rounds` of clipping.
    #[inline(always)]
    pub fn clipped(&mut self, threshold: f64, rounds: usize, model: ErrorModel) -> Sums {
        let (mut sums, mut runs) = self.keep::<false>(0.0, 0.0);
        let mut spread = None;
        for _ in 0..rounds {
            if sums.normalisation == 0.0 {
                break;
            }
            if matches!(model, ErrorModel::Azimuthal | ErrorModel::Hybrid) {
                spread = Some(self.spread(&runs));
            }
            let chauvenet = (2.0 * (sums.count.max(3.0) / TAU.sqrt()).ln()).sqrt();
            let before = Sums { variance: spread.unwrap_or(sums.variance), ..sums };
            (sums, runs) = self.keep::<true>(before.mean(), before.reach(threshold.max(chauvenet)));
            if sums.count == before.count {
                break;
            }
            spread = None;
        }
        if matches!(model, ErrorModel::Azimuthal) {
            sums.variance = match spread {
                Some(spread) => spread,
                None => self.spread(&runs),
            };
        }
        sums
    }

    /// With `CLIPS`, drops the pixels beyond `reach` of `mean`. Gives the sums of the rest, and of each run.
    #[inline(always)]
    fn keep<const CLIPS: bool>(&mut self, mean: f64, reach: f64) -> (Sums, Terms) {
        let (mut runs, mut squares) = (Terms::default(), [0.0; WAYS]);
        for terms in &mut self.terms {
            if CLIPS {
                let Terms { signal, normalisation, count, variance } = *terms;
                let kept = from_fn(|way| {
                    all_bits(
                        (signal[way] - mean * normalisation[way]).abs() <= reach * normalisation[way].abs(),
                    )
                });
                *terms = Terms {
                    signal: only(kept, signal),
                    normalisation: only(kept, normalisation),
                    count: only(kept, count),
                    variance: only(kept, variance),
                };
            }
            add(&mut runs.signal, terms.signal);
            add(&mut runs.normalisation, terms.normalisation);
            add(&mut runs.count, terms.count);
            add(&mut runs.variance, terms.variance);
            add(&mut squares, from_fn(|way| terms.normalisation[way] * terms.normalisation[way]));
        }
        // Stored whole, the sums stay in vectors throughout the loop.
        let (runs, squares) = std::hint::black_box((runs, squares));
        let sums = Sums {
            signal: runs.signal.iter().sum(),
            normalisation: runs.normalisation.iter().sum(),
            count: runs.count.iter().sum(),
            variance: runs.variance.iter().sum(),
            squares: squares.iter().sum(),
        };
        (sums, runs)
    }

    /// The sum of each pixel's weighted distance from the mean of those before it, times that from the mean
    /// which includes it.
    #[inline(always)]
    fn spread(&self, runs: &Terms) -> f64 {
        let earlier = |sums: Ways| -> Ways { from_fn(|way| sums[..way].iter().sum()) };
        let (mut signal, mut normalisation) =
            std::hint::black_box((earlier(runs.signal), earlier(runs.normalisation)));
        let mut before: Ways = from_fn(|way| signal[way] / normalisation[way]);
        let mut total = [0.0; WAYS];
        for terms in &self.terms {
            add(&mut signal, terms.signal);
            add(&mut normalisation, terms.normalisation);
            let after: Ways = from_fn(|way| signal[way] / normalisation[way]);
            let products: Ways = from_fn(|way| {
                let (signal, normalisation) = (terms.signal[way], terms.normalisation[way]);
                (before[way] * normalisation - signal) * (after[way] * normalisation - signal)
            });
            // The first pixel has no mean before it.
            add(&mut total, only(from_fn(|way| all_bits(products[way].abs() < f64::INFINITY)), products));
            before = after;
        }
        std::hint::black_box(total).iter().sum::<f64>().max(0.0)
    }

    /// Adds the pixels whose corrected values are above `level`.
    #[inline(always)]
    pub fn pick(&self, entries: &[Entries], level: f64, peaks: &mut Vec<Peak>) -> Result<()> {
        for (values, entry) in self.values.iter().zip(entries) {
            for (way, &value) in values.iter().enumerate() {
                let normalisation = f64::from(entry.normalisation[way]);
                if (f64::from(value) - level * normalisation) * normalisation > 0.0 && value.is_finite() {
                    memory::push(peaks, (entry.pixel[way], value))?;
                }
            }
        }
        Ok(())
    }
}
