//! Arithmetic on one pixel of several frames at once, with AVX2 where the processor has it.
//!
//! Nothing here fuses a product with a sum, so that all paths round alike.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use hyperslab_memory::Instructions;
use hyperslab_reduce::Scalar;

/// The frames that share one pass over a matrix.
pub(crate) const LANES: usize = 8;

/// A type that products are computed in: `f32` or `f64`.
pub trait Real: Scalar + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> {
    const ZERO: Self;
    const ONE: Self;
    const NAN: Self;

    fn from_pixel(value: impl Scalar) -> Self;

    #[doc(hidden)]
    fn dispatch(instructions: Instructions, kernel: impl Kernel<Self>);
}

macro_rules! real {
    ($type:ty, $convert:ident, $vector:ident) => {
        impl Real for $type {
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;
            const NAN: Self = <$type>::NAN;

            #[inline(always)]
            fn from_pixel(value: impl Scalar) -> Self {
                value.$convert()
            }

            #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
            fn dispatch(instructions: Instructions, kernel: impl Kernel<Self>) {
                #[cfg(target_arch = "x86_64")]
                if instructions.has_avx2() {
                    return instructions.run(
                        #[inline(always)]
                        || kernel.run::<avx2::$vector>(),
                    );
                }
                kernel.run::<[Self; LANES]>();
            }
        }
    };
}
real!(f32, to_f32, Singles);
real!(f64, to_f64, Doubles);

pub trait Kernel<R> {
    /// Must be `#[inline(always)]`, to be compiled with its caller's instructions.
    fn run<V: Vector<R>>(self);
}

/// A number for each lane.
pub trait Vector<R>: Copy {
    fn load(values: &[R; LANES]) -> Self;
    fn splat(value: R) -> Self;
    fn add(self, other: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn all_finite(self) -> bool;
    /// These numbers where `test` is finite, and zero elsewhere.
    fn where_finite(self, test: Self) -> Self;
    /// Adds each number, less `offset`, to its total.
    fn add_to(self, offset: f64, totals: &mut [f64; LANES]);
    fn transpose(rows: [&[R; LANES]; LANES], columns: &mut [[R; LANES]; LANES]);
}

impl<R: Real> Vector<R> for [R; LANES] {
    #[inline(always)]
    fn load(values: &[R; LANES]) -> Self {
        *values
    }

    #[inline(always)]
    fn splat(value: R) -> Self {
        [value; LANES]
    }

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        from_fn(|lane| self[lane] + other[lane])
    }

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        from_fn(|lane| self[lane] * other[lane])
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        from_fn(|lane| if self[lane] > other[lane] { self[lane] } else { other[lane] })
    }

    #[inline(always)]
    fn all_finite(self) -> bool {
        self.iter().fold(true, |all, value| all & value.is_finite())
    }

    #[inline(always)]
    fn where_finite(self, test: Self) -> Self {
        from_fn(|lane| if test[lane].is_finite() { self[lane] } else { R::ZERO })
    }

    #[inline(always)]
    fn add_to(self, offset: f64, totals: &mut [f64; LANES]) {
        *totals = from_fn(|lane| totals[lane] + (self[lane].to_f64() - offset));
    }

    #[inline(always)]
    fn transpose(rows: [&[R; LANES]; LANES], columns: &mut [[R; LANES]; LANES]) {
        *columns = from_fn(|column| from_fn(|row| rows[row][column]));
    }
}

#[cfg(target_arch = "x86_64")]
mod avx2;
