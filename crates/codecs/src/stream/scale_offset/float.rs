//! Codes for floats, which keep a number of decimal digits.
//!
//! The arithmetic is libhdf5's, step for step and in the element's own precision, so that both get the same
//! bits.

use std::hint::black_box;
use std::ops::{Add, Div, Mul, Sub};

use super::{Header, Params, code_bits, pack, unpack};
use crate::stream::word;

pub(super) trait Float:
    Copy
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
{
    fn from_word(word: u64) -> Self;
    fn to_word(self) -> u64;
    fn from_code(code: u64) -> Self;
    fn power_of_ten(exponent: i32) -> Self;
}

macro_rules! impl_float {
    ($float:ty) => {
        impl Float for $float {
            fn from_word(word: u64) -> Self {
                Self::from_bits(word as _)
            }

            fn to_word(self) -> u64 {
                self.to_bits().into()
            }

            fn from_code(code: u64) -> Self {
                code.cast_signed() as Self
            }

            fn power_of_ten(exponent: i32) -> Self {
                // Seeing the base, the compiler would call `exp10`, which may round differently from `pow`.
                black_box::<Self>(10.0).powf(exponent as Self)
            }
        }
    };
}
impl_float!(f32);
impl_float!(f64);

#[derive(Clone, Copy)]
struct Scale<F> {
    factor: F,
    minimum: F,
}

impl<F: Float> Scale<F> {
    fn value(self, code: u64) -> F {
        F::from_code(code) / self.factor + self.minimum
    }

    /// Never falls as `value` rises, so the chunk's maximum has the largest code.
    fn code(self, value: F) -> u64 {
        let steps: f64 = (value * self.factor - self.minimum * self.factor).into();
        // Rounds halves up, without the call that `round` costs on older processors.
        let whole = steps as i64;
        whole.cast_unsigned().wrapping_add((steps - whole as f64 >= 0.5).into())
    }
}

pub(super) fn decode<F: Float, const N: usize>(
    params: &Params,
    digits: i32,
    header: Header,
    body: &[u8],
    out: &mut [u8],
) {
    let scale = Scale { factor: F::power_of_ten(digits), minimum: F::from_word(header.minimum) };
    unpack::<N>(params, header, body, out, |code| scale.value(code).to_word());
}

/// Packs a chunk so that each value comes back within a unit of its last digit. False if codes cannot do
/// that, as with a NaN or an infinity other than the fill value, or if they would be no narrower than the
/// elements.
pub(super) fn encode<F: Float, const N: usize>(
    params: &Params,
    digits: i32,
    data: &[u8],
    out: &mut Vec<u8>,
) -> bool {
    let step: f64 = F::power_of_ten(digits.saturating_neg()).into();
    let near = |left: F, right: F| (left - right).into().abs() < step;
    let is_fill =
        |value: F| params.fill.is_some_and(|fill| value.to_word() == fill || near(value, F::from_word(fill)));
    let values =
        data.as_chunks::<N>().0.iter().map(|element| F::from_word(word::load(element, params.big_endian)));

    let mut others = values.clone().filter(|&value| !is_fill(value));
    let first = others.next().unwrap_or(F::from_word(0));
    let (minimum, maximum) = others.fold((first, first), |(low, high), value| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    });
    let scale = Scale { factor: F::power_of_ten(digits), minimum };
    let largest = scale.code(maximum);
    let Some(bits) = code_bits(params, largest) else { return false };

    let mut faithful = true;
    let codes = values.map(|value| {
        if is_fill(value) {
            return word::low_bits(bits);
        }
        let code = scale.code(value).min(largest);
        faithful &= near(scale.value(code), value);
        code
    });
    pack(Header { bits, minimum: minimum.to_word() }, codes, out);
    faithful
}
