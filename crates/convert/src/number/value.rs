//! A number held exactly, whatever its layout was.

use std::fmt;

use hyperslab_format::message::{ByteOrder, Float, Normalization};

use super::float;
use crate::types::packed_float;

const DOUBLE: Float = packed_float(11, 52, Normalization::Implied, ByteOrder::Little);

#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub negative: bool,
    pub magnitude: Magnitude,
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Magnitude {
    /// `digits * 2^exponent`.
    Finite {
        digits: u128,
        exponent: i64,
    },
    Infinite,
    Nan,
}

impl Value {
    pub fn whole(negative: bool, digits: u128) -> Self {
        Self { negative, magnitude: Magnitude::Finite { digits, exponent: 0 } }
    }

    pub fn from_f64(number: f64) -> Self {
        float::load(&DOUBLE, &number.to_le_bytes())
    }

    pub fn to_f64(self) -> f64 {
        let mut bytes = [0; 8];
        float::store(&DOUBLE, self, &mut bytes);
        f64::from_le_bytes(bytes)
    }

    pub fn is_zero(self) -> bool {
        matches!(self.magnitude, Magnitude::Finite { digits: 0, .. })
    }

    pub fn has_fraction(self) -> bool {
        matches!(self.magnitude, Magnitude::Finite { digits: digits @ 1.., exponent } if exponent + i64::from(digits.trailing_zeros()) < 0)
    }

    /// The magnitude without its fraction, if that fits.
    pub fn truncated(self) -> Option<u128> {
        match self.magnitude {
            Magnitude::Finite { digits: 0, .. } | Magnitude::Finite { exponent: ..=-128, .. } => Some(0),
            Magnitude::Finite { digits, exponent: exponent @ ..0 } => Some(digits >> -exponent),
            Magnitude::Finite { digits, exponent } => {
                (exponent <= digits.leading_zeros().into()).then(|| digits << exponent)
            }
            Magnitude::Infinite | Magnitude::Nan => None,
        }
    }

    pub fn to_i128(self) -> Option<i128> {
        let magnitude = self.truncated()?;
        if self.negative { 0_i128.checked_sub_unsigned(magnitude) } else { magnitude.try_into().ok() }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.negative { "-" } else { "" };
        match self.magnitude {
            Magnitude::Finite { digits, exponent: 0 } => write!(f, "{sign}{digits}"),
            Magnitude::Finite { digits, exponent } if self.to_f64().is_infinite() => {
                write!(f, "{sign}{digits} * 2^{exponent}")
            }
            _ => write!(f, "{:?}", self.to_f64()),
        }
    }
}
