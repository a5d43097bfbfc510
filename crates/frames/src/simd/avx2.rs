//! Vectors in AVX2 registers. Only `dispatch` names these types, after it has detected AVX2.

use std::arch::x86_64::*;

use bytemuck::cast;

use super::{LANES, Vector};

/// Evaluates intrinsics that touch no memory.
macro_rules! avx2 {
    ($($body:tt)*) => {
        // SAFETY: this module's types are used only where AVX2 has been detected.
        unsafe { $($body)* }
    };
}

#[derive(Clone, Copy)]
pub(super) struct Singles(__m256);

impl Singles {
    #[inline(always)]
    fn finite(self) -> __m256 {
        avx2!(_mm256_cmp_ps::<_CMP_EQ_OQ>(_mm256_sub_ps(self.0, self.0), _mm256_setzero_ps()))
    }
}

/// Half `half` of `low`, and then of `high`. Done while loading, this costs no shuffle.
#[inline(always)]
fn halves(low: &[f32; LANES], high: &[f32; LANES], half: usize) -> __m256 {
    avx2!(_mm256_set_m128(cast::<_, [__m128; 2]>(*high)[half], cast::<_, [__m128; 2]>(*low)[half]))
}

impl Vector<f32> for Singles {
    #[inline(always)]
    fn load(values: &[f32; LANES]) -> Self {
        Self(cast(*values))
    }

    #[inline(always)]
    fn splat(value: f32) -> Self {
        Self(avx2!(_mm256_set1_ps(value)))
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self(avx2!(_mm256_add_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self(avx2!(_mm256_mul_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        Self(avx2!(_mm256_max_ps(self.0, other.0)))
    }

    #[inline(always)]
    fn all_finite(self) -> bool {
        avx2!(_mm256_movemask_ps(self.finite())) == 0xff
    }

    #[inline(always)]
    fn where_finite(self, test: Self) -> Self {
        Self(avx2!(_mm256_and_ps(self.0, test.finite())))
    }

    #[inline(always)]
    fn add_to(self, offset: f64, totals: &mut [f64; LANES]) {
        let [low, high]: [__m128; 2] = cast(self.0);
        Doubles(avx2!([_mm256_cvtps_pd(low), _mm256_cvtps_pd(high)])).add_to(offset, totals);
    }

    #[inline(always)]
    fn transpose(rows: [&[f32; LANES]; LANES], columns: &mut [[f32; LANES]; LANES]) {
        for (half, columns) in columns.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let (a, b) = (halves(rows[0], rows[4], half), halves(rows[1], rows[5], half));
            let (c, d) = (halves(rows[2], rows[6], half), halves(rows[3], rows[7], half));
            *columns = cast(avx2! {
                let (ab_low, ab_high) = (_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
                let (cd_low, cd_high) = (_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
                [
                    _mm256_shuffle_ps::<0x44>(ab_low, cd_low),
                    _mm256_shuffle_ps::<0xee>(ab_low, cd_low),
                    _mm256_shuffle_ps::<0x44>(ab_high, cd_high),
                    _mm256_shuffle_ps::<0xee>(ab_high, cd_high),
                ]
            });
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Doubles([__m256d; 2]);

/// Applies an intrinsic to both halves of two `Doubles`.
macro_rules! both {
    ($operation:expr, $left:expr, $right:expr) => {{
        let (left, right) = ($left.0, $right.0);
        Doubles(avx2!([$operation(left[0], right[0]), $operation(left[1], right[1])]))
    }};
}

impl Doubles {
    #[inline(always)]
    fn finite(self) -> Self {
        both!(_mm256_cmp_pd::<_CMP_EQ_OQ>, both!(_mm256_sub_pd, self, self), Self::splat(0.0))
    }
}

impl Vector<f64> for Doubles {
    #[inline(always)]
    fn load(values: &[f64; LANES]) -> Self {
        Self(cast(*values))
    }

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([avx2!(_mm256_set1_pd(value)); 2])
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        both!(_mm256_add_pd, self, other)
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        both!(_mm256_mul_pd, self, other)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        both!(_mm256_max_pd, self, other)
    }

    #[inline(always)]
    fn all_finite(self) -> bool {
        let [low, high] = self.finite().0;
        avx2!(_mm256_movemask_pd(_mm256_and_pd(low, high))) == 0xf
    }

    #[inline(always)]
    fn where_finite(self, test: Self) -> Self {
        both!(_mm256_and_pd, self, test.finite())
    }

    #[inline(always)]
    fn add_to(self, offset: f64, totals: &mut [f64; LANES]) {
        *totals = cast(Self::load(totals).add(both!(_mm256_sub_pd, self, Self::splat(offset))).0);
    }

    #[inline(always)]
    fn transpose(rows: [&[f64; LANES]; LANES], columns: &mut [[f64; LANES]; LANES]) {
        let pair = |row: usize, at: usize| cast::<_, [__m128d; 4]>(*rows[row])[at];
        for (at, columns) in columns.as_chunks_mut::<2>().0.iter_mut().enumerate() {
            *columns = cast(avx2! {
                let (a, b) = (_mm256_set_m128d(pair(2, at), pair(0, at)), _mm256_set_m128d(pair(3, at), pair(1, at)));
                let (c, d) = (_mm256_set_m128d(pair(6, at), pair(4, at)), _mm256_set_m128d(pair(7, at), pair(5, at)));
                [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)]
            });
        }
    }
}
