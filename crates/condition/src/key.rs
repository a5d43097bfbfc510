//! Numbers as keys: unsigned integers in the order of the values, and equal where the values are.

use crate::{Kind, Number};

/// The key of every NaN in a column of floats, and of NaT in one of times. They sort last, as in NumPy.
pub const NAN_KEY: u64 = u64::MAX;

const TOP: u64 = 1 << 63;

/// How a column's values map to keys.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Domain {
    /// The value plus 2^63. For booleans and all integers but `uint64`.
    Signed,
    /// The value itself.
    Unsigned,
    /// 2^63, plus or minus the bits of the magnitude as a `float64`. Both zeros have one key.
    Float,
}

impl Domain {
    pub(crate) fn of(kind: Kind) -> Self {
        match kind {
            Kind::Unsigned(8) => Self::Unsigned,
            Kind::Float(_) => Self::Float,
            _ => Self::Signed,
        }
    }

    /// The first key whose value is at least `bound`, and the first whose value is more. `bound` is not NaN.
    pub(crate) fn locate(self, bound: Number) -> [u128; 2] {
        let least = match self {
            Self::Signed => i128::from(i64::MIN),
            Self::Unsigned => 0,
            Self::Float => {
                let nearest = bound.to_f64();
                let (key, order) = (u128::from(float_key(nearest)), Number::Float(nearest).compare(bound));
                let past = |test: fn(_) -> bool| key + u128::from(order.is_some_and(test));
                return [past(std::cmp::Ordering::is_lt), past(std::cmp::Ordering::is_le)];
            }
        };
        let (ceiling, floor) = match bound {
            Number::Int(value) => (value, value),
            Number::Float(value) => (value.ceil() as i128, value.floor() as i128),
        };
        [ceiling, floor.saturating_add(1)].map(|value| value.saturating_sub(least).clamp(0, 1 << 64) as u128)
    }
}

#[inline(always)]
pub(crate) fn signed_key(value: i64) -> u64 {
    value.cast_unsigned() ^ TOP
}

pub(crate) fn signed_value(key: u64) -> i64 {
    (key ^ TOP).cast_signed()
}

#[inline(always)]
pub(crate) fn float_key(value: f64) -> u64 {
    let magnitude = value.abs().to_bits();
    match value {
        _ if value.is_nan() => NAN_KEY,
        ..0.0 => TOP - magnitude,
        _ => TOP + magnitude,
    }
}

/// `key` lies between those of the infinities.
pub(crate) fn float_value(key: u64) -> f64 {
    if key < TOP { -f64::from_bits(TOP - key) } else { f64::from_bits(key - TOP) }
}
