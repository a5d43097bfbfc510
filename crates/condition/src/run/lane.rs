//! The six machine types that kernels work in. A narrower kind rides in a wider lane.

use super::arithmetic::Arithmetic;
use super::overflow::Overflowed;
use crate::key::{float_key, float_value, signed_key, signed_value};
use crate::{Kind, Number};

pub(super) trait Lane: bytemuck::Pod + PartialOrd + Arithmetic {
    fn key(self) -> u64;
    fn number(self) -> Number;
    fn from_number(number: Number) -> Self;
    /// The least and greatest values whose keys are in `first..=last`. They cross if there is none.
    fn bounds(first: u64, last: u64) -> (Self, Self);
}

/// Runs `$body` with `$T` as the lane of `$kind`.
macro_rules! with_lane {
    ($kind:expr, $T:ident => $body:expr) => {
        match $kind {
            Kind::Float(8) => {
                type $T = f64;
                $body
            }
            Kind::Float(_) => {
                type $T = f32;
                $body
            }
            Kind::WIDE => {
                type $T = i128;
                $body
            }
            Kind::Unsigned(8) => {
                type $T = u64;
                $body
            }
            Kind::Signed(8) | Kind::Unsigned(4) => {
                type $T = i64;
                $body
            }
            _ => {
                type $T = i32;
                $body
            }
        }
    };
}
pub(super) use with_lane;

macro_rules! lane {
    ($T:ty, $variant:ident, $key:expr, $bounds:expr) => {
        impl Lane for $T {
            #[inline(always)]
            fn key(self) -> u64 {
                $key(self.into())
            }

            #[inline(always)]
            fn number(self) -> Number {
                Number::$variant(self.into())
            }

            #[inline(always)]
            fn from_number(number: Number) -> Self {
                match number {
                    Number::Int(value) => value as Self,
                    Number::Float(value) => value as Self,
                }
            }

            fn bounds(first: u64, last: u64) -> (Self, Self) {
                $bounds(first, last)
            }
        }
    };
}

lane!(u64, Int, std::convert::identity, |first, last| (first, last));
lane!(i64, Int, signed_key, |first, last| (signed_value(first), signed_value(last)));
lane!(i32, Int, signed_key, |first, last| {
    let (low, high) = i64::bounds(first, last);
    let (low, high) = (low.max(i32::MIN.into()), high.min(i32::MAX.into()));
    if low > high { (1, 0) } else { (low as i32, high as i32) }
});
lane!(
    i128,
    Int,
    |value: i128| signed_key(value.clamp(i64::MIN.into(), i64::MAX.into()) as i64),
    |first, last| {
        let (low, high) = i64::bounds(first, last);
        (
            if first == 0 { i128::MIN } else { low.into() },
            if last == u64::MAX { i128::MAX } else { high.into() },
        )
    }
);
lane!(f64, Float, float_key, |first: u64, last: u64| {
    let (first, last) = (first.max(float_key(f64::NEG_INFINITY)), last.min(float_key(f64::INFINITY)));
    if first > last { (1.0, 0.0) } else { (float_value(first), float_value(last)) }
});
lane!(f32, Float, float_key, |first, last| {
    let (low, high) = f64::bounds(first, last);
    let (near_low, near_high) = (low as f32, high as f32);
    (
        if f64::from(near_low) < low { near_low.next_up() } else { near_low },
        if f64::from(near_high) > high { near_high.next_down() } else { near_high },
    )
});

/// A batch of values in any lane.
#[derive(Default)]
pub(super) struct Register {
    values: Vec<u128>,
    /// The places whose values mean nothing, as an integer passed 64 bits on the way.
    pub overflowed: Overflowed,
}

impl Register {
    pub fn with_room(len: usize) -> Self {
        Self { values: vec![0; len], overflowed: None }
    }

    #[inline(always)]
    pub fn get<T: bytemuck::Pod>(&self, len: usize) -> &[T] {
        &bytemuck::cast_slice(&self.values)[..len]
    }

    #[inline(always)]
    pub fn get_mut<T: bytemuck::Pod>(&mut self, len: usize) -> &mut [T] {
        &mut bytemuck::cast_slice_mut(&mut self.values)[..len]
    }

    pub fn first(&self, kind: Kind) -> Number {
        with_lane!(kind, T => self.get::<T>(1)[0].number())
    }
}
