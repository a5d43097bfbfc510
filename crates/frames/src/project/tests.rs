//! Every path against a plain loop in `f64`, and against each other bit for bit.

use super::*;
use crate::Invalid;

const BINS: usize = 5000;
const PIXELS: usize = matrix::BAND + 3 * crate::TILE + 77;
const FRAMES: usize = 11;
const INVALID: Invalid = Invalid { low: [0xff; 8], high: [0xff; 8] };

struct Case<R> {
    starts: Vec<u64>,
    rows: Vec<u32>,
    weights: Vec<R>,
    normalisation: Vec<R>,
    dark: Vec<R>,
    frames: Vec<u32>,
}

impl<R: Real> Case<R> {
    fn new() -> Self {
        let mut state = 1_u64;
        let mut below = move |bound: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) % bound
        };
        let (mut starts, mut rows) = (vec![0], Vec::new());
        for pixel in 0..PIXELS as u64 {
            // Scattered entries give short pieces, and neighbouring ones long pieces.
            rows.extend((0..below(3)).map(|_| if below(2) == 0 { below(4900) } else { pixel / 30 } as u32));
            starts.push(rows.len() as u64);
        }
        let mut reals =
            |count, bound| (0..count).map(|_| R::from_pixel(below(bound) as f64 / 97.0)).collect();
        let (weights, normalisation, dark) = (reals(rows.len(), 100), reals(PIXELS, 200), reals(PIXELS, 50));
        let mut frames: Vec<_> = (0..FRAMES * PIXELS).map(|_| (below(300) as u32).wrapping_sub(1)).collect();
        frames[PIXELS..2 * PIXELS].fill(u32::MAX);
        Self { starts, rows, weights, normalisation, dark, frames }
    }

    fn run(&self, instructions: Instructions, frames: Range<usize>) -> [Vec<R>; 2] {
        let matrix = Columns { bins: BINS, starts: &self.starts, rows: &self.rows, weights: &self.weights };
        let (normalisation, dark) = (self.normalisation.clone(), Some(self.dark.clone()));
        let corrections = Corrections { normalisation, dark, empty: R::from_pixel(-1) };
        let projection = Projection { instructions, ..Projection::new(&matrix, Some(corrections)).unwrap() };
        let bytes = bytemuck::cast_slice(&self.frames[frames.start * PIXELS..frames.end * PIXELS]);
        let stack = Stack::in_memory(bytes, ScalarType::U32, PIXELS).unwrap();
        let mut out = vec![R::NAN; frames.len() * 3 * BINS];
        let screen = Screen { invalid: vec![INVALID], mask: None };
        projection.apply(&stack, &[screen], 3, &mut out).unwrap();
        [0, 2].map(|row| out.chunks(BINS).skip(row).step_by(3).flatten().copied().collect())
    }

    fn expected(&self) -> [Vec<f64>; 2] {
        let mut sums = vec![[0.0; 3]; FRAMES * BINS];
        for (at, &value) in self.frames.iter().enumerate().filter(|&(_, &value)| value != u32::MAX) {
            let (frame, pixel) = (at / PIXELS, at % PIXELS);
            let factor = self.normalisation[pixel].to_f64();
            for entry in
                (self.starts[pixel] as usize..self.starts[pixel + 1] as usize).filter(|_| factor != 0.0)
            {
                let (sums, weight) =
                    (&mut sums[frame * BINS + self.rows[entry] as usize], self.weights[entry].to_f64());
                sums[0] += weight * (f64::from(value) - self.dark[pixel].to_f64());
                sums[1] += weight * weight * f64::from(value.max(1));
                sums[2] += weight * factor;
            }
        }
        let mean =
            |sum: f64, normalisation: f64| if normalisation == 0.0 { -1.0 } else { sum / normalisation };
        [
            sums.iter().map(|sums| mean(sums[0], sums[2])).collect(),
            sums.iter().map(|sums| mean(sums[1].sqrt(), sums[2])).collect(),
        ]
    }

    fn check(tolerance: f64) {
        let case = Self::new();
        let found = case.run(Instructions::Best, 0..FRAMES);
        for (found, expected) in found.iter().flatten().zip(case.expected().iter().flatten()) {
            assert!(
                (found.to_f64() - expected).abs() <= tolerance * expected.abs(),
                "{} for {expected}",
                found.to_f64()
            );
        }
        assert!(found == case.run(Instructions::Portable, 0..FRAMES));
        assert!(found.map(|all| all[3 * BINS..9 * BINS].to_vec()) == case.run(Instructions::Best, 3..9));
    }
}

#[test]
fn single_precision() {
    Case::<f32>::check(1e-6);
}

#[test]
fn double_precision() {
    Case::<f64>::check(1e-12);
}

#[test]
fn a_matrix_that_does_not_fit_its_shape_is_refused() {
    let refused = |starts: &[u64], rows: &[u32], weights: &[f32]| {
        Projection::new(&Columns { bins: 2, starts, rows, weights }, None).is_err()
    };
    assert!(!refused(&[0, 1], &[1], &[1.0]));
    assert!(refused(&[], &[], &[]));
    assert!(refused(&[0, 2], &[1], &[1.0]));
    assert!(refused(&[0, 2, 1], &[1], &[1.0]));
    assert!(refused(&[0, 1], &[2], &[1.0]));
    assert!(refused(&[0, 1], &[1], &[]));
    assert!(refused(&[0, 1], &[1], &[f32::NAN]));
}
