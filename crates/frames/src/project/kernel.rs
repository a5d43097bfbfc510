//! The product of one tile of the matrix with a plane.

use super::matrix::{Group, LONGEST, Piece, Pieces};
use super::plane::Plane;
use crate::TILE;
use crate::simd::{Kernel, LANES, Real, Vector};

/// One bin's sum in each frame.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct Totals(pub [f64; LANES]);

/// What is done with the pieces of each length.
pub(super) trait Step<R> {
    fn group<V: Vector<R>, const N: usize>(&mut self, group: Group<R, N>);
}

pub(super) struct Pass<'a, R, S>(pub Pieces<'a, R>, pub S);

impl<R: Real, S: Step<R>> Kernel<R> for Pass<'_, R, S> {
    #[inline(always)]
    fn run<V: Vector<R>>(self) {
        let Self(mut pieces, mut step) = self;
        macro_rules! lengths {
            ($($length:tt)*) => { $(step.group::<V, $length>(pieces.take());)* };
        }
        lengths!(1 2 3 4 5 6 7 LONGEST);
    }
}

/// The sum of a term over a piece's pixels and weights, always in the same order. A closure would not be
/// sure to be compiled with the kernel's instructions.
macro_rules! sum {
    ($piece:ident, |$pixel:ident, $weight:ident| $term:expr) => {{
        let mut total = V::splat(R::ZERO);
        for at in 0..N {
            // The remainder changes nothing, but spares a bounds check.
            let ($pixel, $weight) = (usize::from($piece.offsets[at]) % TILE, V::splat($piece.weights[at]));
            let term = $term;
            total = if at == 0 { term } else { total.add(term) };
        }
        total
    }};
}

/// Adds weight times value.
pub(super) struct Product<'a, R> {
    pub plane: &'a Plane<R>,
    pub totals: &'a mut [Totals],
}

impl<R: Real> Step<R> for Product<'_, R> {
    #[inline(always)]
    fn group<V: Vector<R>, const N: usize>(&mut self, group: Group<R, N>) {
        for piece in group.iter() {
            let total = sum!(piece, |pixel, weight| V::load(&self.plane[pixel]).mul(weight));
            total.add_to(0.0, &mut self.totals[piece.slot].0);
        }
    }
}

/// Like [`Product`], but leaves out the values that are not finite.
///
/// Such a value shows in its piece's sum. That piece is noted, without a branch, and done again later. The
/// normalisation is computed once for whole frames, and is corrected here for the pieces that are not whole.
pub(super) struct ValidProduct<'a, R> {
    pub plane: &'a Plane<R>,
    pub totals: &'a mut [Totals],
    /// The tile's normalisation, and the changes to its sums.
    pub normalisation: Option<(&'a [R], &'a mut [Totals])>,
    pub had_invalid: &'a mut bool,
}

impl<R: Real> Step<R> for ValidProduct<'_, R> {
    #[inline(always)]
    fn group<V: Vector<R>, const N: usize>(&mut self, group: Group<R, N>) {
        const RUN: usize = 1 << u8::BITS;
        let (plane, totals) = (self.plane, &mut *self.totals);
        for run in group.chunks(RUN) {
            let (mut noted, mut count) = ([0_u8; RUN], 0);
            for (index, piece) in run.iter().enumerate() {
                let total = sum!(piece, |pixel, weight| V::load(&plane[pixel]).mul(weight));
                total.where_finite(total).add_to(0.0, &mut totals[piece.slot].0);
                noted[count % RUN] = index as u8;
                count += usize::from(!total.all_finite());
            }
            *self.had_invalid |= count > 0;
            for &index in &noted[..count] {
                let piece = run.get(index.into());
                let first = sum!(piece, |pixel, weight| V::load(&plane[pixel]).mul(weight));
                let valid = sum!(piece, |pixel, weight| {
                    let value = V::load(&plane[pixel]);
                    value.mul(weight).where_finite(value)
                });
                // This is exactly zero in the frames whose sum has been added.
                let missing = valid.add(first.where_finite(first).mul(V::splat(R::ZERO - R::ONE)));
                missing.add_to(0.0, &mut totals[piece.slot].0);
                if let Some((factors, changes)) = &mut self.normalisation {
                    let kept = sum!(piece, |pixel, weight| V::splat(factors[pixel])
                        .mul(weight)
                        .where_finite(V::load(&plane[pixel])));
                    kept.add_to(whole(factors, &piece), &mut changes[piece.slot].0);
                }
            }
        }
    }
}

/// A piece's normalisation when all its pixels are valid, rounded as in `sum!`.
#[inline(always)]
fn whole<R: Real, const N: usize>(factors: &[R], piece: &Piece<R, N>) -> f64 {
    let term = |at: usize| factors[usize::from(piece.offsets[at])] * piece.weights[at];
    (1..N).fold(term(0), |total, at| total + term(at)).to_f64()
}

/// Adds up the normalisation of a frame without invalid pixels.
pub(super) struct WholeNormalisation<'a, R> {
    pub factors: &'a [R],
    pub bins: &'a [u32],
    pub totals: &'a mut [f64],
}

impl<R: Real> Step<R> for WholeNormalisation<'_, R> {
    fn group<V: Vector<R>, const N: usize>(&mut self, group: Group<R, N>) {
        for piece in group.iter() {
            self.totals[self.bins[piece.slot] as usize] += whole(self.factors, &piece);
        }
    }
}

/// Adds the squared weight times the Poisson variance of each valid count, which pyFAI takes to be at least 1.
pub(super) struct Variance<'a, R> {
    pub plane: &'a Plane<R>,
    pub totals: &'a mut [Totals],
}

impl<R: Real> Step<R> for Variance<'_, R> {
    #[inline(always)]
    fn group<V: Vector<R>, const N: usize>(&mut self, group: Group<R, N>) {
        for piece in group.iter() {
            let total = sum!(piece, |pixel, weight| {
                let value = V::load(&self.plane[pixel]);
                value.max(V::splat(R::ONE)).mul(weight.mul(weight)).where_finite(value)
            });
            total.add_to(0.0, &mut self.totals[piece.slot].0);
        }
    }
}
