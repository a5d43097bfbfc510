//! The number types that kernels take, and which values do not count.

use bytemuck::Pod;
use hyperslab_convert::{NATIVE, ieee_float, integer};
use hyperslab_format::message::Datatype;

/// A number type in this machine's byte order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScalarType {
    U8,
    U16,
    U32,
    U64,
    I8,
    I16,
    I32,
    I64,
    F32,
    F64,
}

/// Evaluates `$body` with `$T` as the Rust type of a [`ScalarType`].
#[macro_export]
macro_rules! with_scalar {
    ($kind:expr, $T:ident => $body:expr) => {
        $crate::with_scalar!(@ $kind, $T, $body, U8 u8, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64, F32 f32, F64 f64)
    };
    (@ $kind:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $kind {
            $($crate::ScalarType::$variant => {
                type $T = $type;
                $body
            })*
        }
    };
}

impl ScalarType {
    /// The type of stored elements that need no conversion.
    pub fn of(datatype: &Datatype) -> Option<Self> {
        let is_integer = |kind: &Self, signed| *datatype == integer(kind.size() as u8, signed, NATIVE);
        let is_float = |kind: &Self| ieee_float(kind.size(), NATIVE).is_some_and(|float| float == *datatype);
        let unsigned =
            [Self::U8, Self::U16, Self::U32, Self::U64].into_iter().find(|kind| is_integer(kind, false));
        let signed =
            || [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|kind| is_integer(kind, true));
        unsigned.or_else(signed).or_else(|| [Self::F32, Self::F64].into_iter().find(is_float))
    }

    #[inline]
    pub fn size(self) -> usize {
        with_scalar!(self, T => size_of::<T>())
    }
}

pub trait Scalar: Pod + PartialOrd + Send + Sync {
    const LEAST: Self;
    const GREATEST: Self;
    const IS_INTEGER: bool;

    fn to_f32(self) -> f32;
    fn to_f64(self) -> f64;
    fn to_i128(self) -> i128;
    fn is_finite(self) -> bool;
    fn is_nan(self) -> bool;
}

macro_rules! scalars {
    ($($type:ty),*: $least:ident, $greatest:ident, $integer:literal, $finite:expr, $nan:expr) => {$(
        impl Scalar for $type {
            const LEAST: Self = Self::$least;
            const GREATEST: Self = Self::$greatest;
            const IS_INTEGER: bool = $integer;

            #[inline(always)]
            fn to_f32(self) -> f32 {
                self as f32
            }

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            fn to_i128(self) -> i128 {
                self as i128
            }

            #[inline(always)]
            fn is_finite(self) -> bool {
                $finite(self)
            }

            #[inline(always)]
            fn is_nan(self) -> bool {
                $nan(self)
            }
        }
    )*};
}
scalars!(u8, u16, u32, u64, i8, i16, i32, i64: MIN, MAX, true, |_| true, |_| false);
scalars!(f32, f64: NEG_INFINITY, INFINITY, false, Self::is_finite, Self::is_nan);

/// The numbers in bytes of any alignment.
#[inline(always)]
pub fn values<T: Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned)
}

/// Values to leave out: those from `low` to `high`, and any that is not finite. Each bound is a number of
/// their type, at the start of its array.
#[derive(Clone, Copy, Debug)]
pub struct Invalid {
    pub low: [u8; 8],
    pub high: [u8; 8],
}

impl Invalid {
    /// The test that a value is to be kept.
    #[inline(always)]
    pub fn keeps<T: Scalar>(self) -> impl Fn(T) -> bool + Copy {
        let [low, high]: [T; 2] =
            [self.low, self.high].map(|bound| bytemuck::pod_read_unaligned(&bound[..size_of::<T>()]));
        move |value| value.is_finite() & ((value < low) | (value > high))
    }
}
