//! Where the corners of the pixels are, as a radius and an azimuth.

use std::f64::consts::PI;

use hyperslab_engine::Result;
use hyperslab_memory as memory;

use crate::tasks;

/// The rows of one task.
const ROWS: usize = 32;

/// A radius and an azimuth.
pub type Point = [f32; 2];

#[derive(Clone, Copy)]
pub enum Corners<'a> {
    /// Each pixel's own, in order around it.
    Own(&'a [[Point; 4]]),
    /// Those that neighbours share: a row and a column more than there are pixels.
    Shared { points: &'a [Point], columns: usize },
}

impl Corners<'_> {
    pub(crate) fn pixels(self) -> usize {
        match self {
            Self::Own(corners) => corners.len(),
            Self::Shared { points, columns } => (points.len() / (columns + 1)).saturating_sub(1) * columns,
        }
    }

    #[inline]
    pub(crate) fn of(self, pixel: usize) -> [Point; 4] {
        match self {
            Self::Own(corners) => corners[pixel],
            Self::Shared { points, columns } => {
                let above = pixel + pixel / columns;
                let below = above + columns + 1;
                [points[above], points[below], points[below + 1], points[above + 1]]
            }
        }
    }
}

#[derive(Clone, Copy)]
pub enum Radius {
    /// From the beam, in metres.
    Distance,
    /// In radians.
    TwoTheta,
    /// In 1/nm, for a wavelength in metres.
    Q { wavelength: f64 },
}

/// A flat detector, in pyFAI's axes: the third is the beam. A corner is at the sum of its row, its column and
/// the origin.
pub struct Grid<'a> {
    pub rows: &'a [[f64; 3]],
    pub columns: &'a [[f64; 3]],
    pub origin: [f64; 3],
}

impl Grid<'_> {
    /// For [`Corners::Shared`].
    pub fn points(&self, radius: Radius) -> Result<Vec<Point>> {
        let mut points: Vec<Point> = memory::zeroed(self.rows.len().saturating_mul(self.columns.len()))?;
        let width = self.columns.len().max(1);
        tasks::for_each(points.chunks_mut(ROWS * width).zip(self.rows.chunks(ROWS)), |_, (points, rows)| {
            for (points, row) in points.chunks_mut(width).zip(*rows) {
                for (point, column) in points.iter_mut().zip(self.columns) {
                    let [y, x, z] = [0, 1, 2].map(|axis| row[axis] + column[axis] + self.origin[axis]);
                    *point = [radius.at(y * y + x * x, z) as f32, y.atan2(x) as f32];
                }
            }
            Ok(())
        })?;
        Ok(points)
    }
}

impl Radius {
    /// `square` is that of the distance from the beam.
    #[inline]
    fn at(self, square: f64, z: f64) -> f64 {
        match self {
            Self::Distance => square.sqrt(),
            Self::TwoTheta => square.sqrt().atan2(z),
            Self::Q { wavelength } => {
                // The sine of half the angle, without the cancellation in `length - z`.
                let length = (square + z * z).sqrt();
                let drop = if z > 0.0 { square / (length + z) } else { length - z };
                4e-9 * PI / wavelength * (drop / (2.0 * length)).sqrt()
            }
        }
    }
}
