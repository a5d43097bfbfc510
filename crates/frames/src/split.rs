//! Shares each pixel among the radial bins that it covers, by area.
//!
//! The weights are those of pyFAI's full splitting. They are rounded where it rounds them, because a median
//! can hang on the last digit of one.

use std::f64::consts::{PI, TAU};

use hyperslab_engine::{Error, Result};
use hyperslab_memory as memory;

use crate::{Corners, Point, tasks};

/// The pixels of one task.
const RUN: usize = 1 << 16;
const NO_BOUNDS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

pub struct Splitting<'a> {
    pub corners: Corners<'a>,
    /// Not zero for the pixels that are left out.
    pub mask: &'a [u8],
    pub bins: usize,
    /// By default, that of the pixels.
    pub radial_range: Option<[f64; 2]>,
    /// In radians. A pixel that reaches into it counts whole.
    pub azimuth_range: Option<[f64; 2]>,
    /// Whether no radius is below zero.
    pub is_positive: bool,
    /// Whether the corners go round the other way.
    pub is_mirrored: bool,
}

/// A matrix as in [`Columns`](crate::Columns), and the outer edges of its bins.
pub struct Split {
    pub starts: Vec<u64>,
    pub rows: Vec<u32>,
    pub weights: Vec<f32>,
    pub edges: [f64; 2],
}

impl Splitting<'_> {
    pub fn run(&self) -> Result<Split> {
        if self.mask.len() != self.corners.pixels() || self.bins == 0 || u32::try_from(self.bins).is_err() {
            return Err(Error::invalid("the mask or the number of bins does not fit the pixels"));
        }
        let [low, last] = self.radial_range.map_or_else(|| self.extent(), Ok)?;
        // The greatest radius belongs to the last bin.
        let widening = 1.0 + f64::from(f32::EPSILON);
        let high = if last > 0.0 { last * widening } else { last / widening };
        let width = (high - low) / self.bins as f64;
        let mut starts: Vec<u64> = memory::zeroed(self.mask.len() + 1)?;
        let mut runs: Vec<(Vec<u32>, Vec<f32>)> = vec![Default::default(); self.mask.len().div_ceil(RUN)];
        tasks::for_each(starts[1..].chunks_mut(RUN).zip(&mut runs), |index, (ends, (rows, weights))| {
            for (end, pixel) in ends.iter_mut().zip(index * RUN..) {
                if self.mask[pixel] == 0 {
                    self.share(&self.corners.of(pixel), low, width, rows, weights)?;
                }
                *end = rows.len() as u64;
            }
            Ok(())
        })?;
        let total = runs.iter().map(|(rows, _)| rows.len()).sum();
        let (mut rows, mut weights) = (memory::with_capacity(total)?, memory::with_capacity(total)?);
        for (ends, run) in starts[1..].chunks_mut(RUN).zip(runs) {
            ends.iter_mut().for_each(|end| *end += rows.len() as u64);
            rows.extend(run.0);
            weights.extend(run.1);
        }
        Ok(Split { starts, rows, weights, edges: [low, high] })
    }

    /// The least and the greatest radius.
    fn extent(&self) -> Result<[f64; 2]> {
        let runs = tasks::map(self.mask.len().div_ceil(RUN), |index| {
            let pixels = (index * RUN..).zip(&self.mask[index * RUN..]).take(RUN);
            let kept = pixels.filter(|&(_, &masked)| masked == 0);
            let each = kept.map(|(pixel, _)| bounds(self.corners.of(pixel).map(|[radius, _]| radius.into())));
            Ok(each.filter(|[low, high]| (high - low).is_finite()).fold(NO_BOUNDS, widened))
        })?;
        let [low, high] = runs.into_iter().fold(NO_BOUNDS, widened);
        let ends = if low <= high { [low, high] } else { [0.0; 2] };
        Ok(ends.map(|end| if self.is_positive { end.max(0.0) } else { end }))
    }

    /// Appends one pixel's entries.
    #[inline]
    fn share(
        &self,
        corners: &[Point; 4],
        low: f64,
        width: f64,
        rows: &mut Vec<u32>,
        weights: &mut Vec<f32>,
    ) -> Result<()> {
        let radii = corners.map(|[radius, _]| f64::from(radius));
        let azimuths = || self.unwrapped(radii, corners.map(|[_, azimuth]| f64::from(azimuth)));
        let places = radii.map(|radius| (radius - low) / width);
        let [near, far] = bounds(places);
        let is_aside = self.azimuth_range.is_some_and(|[start, end]| {
            let [least, most] = bounds(azimuths());
            most < start || least > end
        });
        if is_aside || far < 0.0 || near >= self.bins as f64 || !places.iter().sum::<f64>().is_finite() {
            return Ok(());
        }
        let bins = near as u32..(far as u32).min(self.bins as u32 - 1) + 1;
        if rows.capacity().min(weights.capacity()) < rows.len() + bins.len() {
            memory::reserve(rows, bins.len().max(2 * RUN))?;
            memory::reserve(weights, bins.len().max(2 * RUN))?;
        }
        bins.clone().for_each(|bin| rows.push(bin));
        if bins.len() == 1 {
            weights.push(1.0);
            return Ok(());
        }
        let (first, azimuths) = (weights.len(), azimuths());
        weights.resize(first + bins.len(), 0.0);
        let areas = &mut weights[first..];
        for (from, to) in [(0, 1), (1, 2), (2, 3), (3, 0)] {
            if places[from] == places[to] {
                continue;
            }
            // The signed areas under the sides add up to the area within them.
            let slope = (azimuths[to] - azimuths[from]) / (places[to] - places[from]);
            let intercept = azimuths[from] - slope * places[from];
            for (area, bin) in areas.iter_mut().zip(bins.clone()) {
                let [a, b] = [places[from], places[to]].map(|at| at.clamp(bin.into(), f64::from(bin) + 1.0));
                *area = (f64::from(*area) + (b - a) * (0.5 * slope * (b + a) + intercept)) as f32;
            }
        }
        let scale = 1.0 / areas.iter().map(|&area| f64::from(area)).sum::<f64>();
        for area in areas {
            // A pixel that only touches the edge of a range has no area to divide by.
            *area = if scale.is_finite() { (f64::from(*area) * scale) as f32 } else { 0.0 };
        }
        Ok(())
    }

    /// A pixel that lies across the cut at π seems turned inside out. This moves it to one side.
    #[inline]
    fn unwrapped(&self, radii: [f64; 4], azimuths: [f64; 4]) -> [f64; 4] {
        let turn = 0.5 * (radii[2] - radii[0]) * (azimuths[3] - azimuths[1])
            - (azimuths[2] - azimuths[0]) * (radii[3] - radii[1]);
        if (if self.is_mirrored { -turn } else { turn }) <= 0.0 {
            return azimuths;
        }
        let above = azimuths.map(|azimuth| if azimuth < 0.0 { azimuth + TAU } else { azimuth });
        if above.iter().sum::<f64>() / 4.0 > PI { above.map(|azimuth| azimuth - TAU) } else { above }
    }
}

#[inline]
fn widened([low, high]: [f64; 2], [least, most]: [f64; 2]) -> [f64; 2] {
    [if least < low { least } else { low }, if most > high { most } else { high }]
}

/// The least and the greatest.
#[inline]
fn bounds(values: [f64; 4]) -> [f64; 2] {
    values.into_iter().fold(NO_BOUNDS, |bounds, value| widened(bounds, [value; 2]))
}
