//! Floats of any layout. As in libhdf5, all follow IEEE 754's rules for subnormals, infinities and NaNs.

use hyperslab_format::message::{Float, Normalization};

use super::bits::{self, mask};
use super::value::{Magnitude, Value};

pub(super) fn is_supported(float: &Float) -> bool {
    (1..=126).contains(&float.mantissa_size) && (1..=32).contains(&float.exponent_size)
}

/// The number of mantissa bits after the binary point.
fn fraction_size(float: &Float) -> u32 {
    u32::from(float.mantissa_size) - u32::from(float.normalization != Normalization::Implied)
}

/// The stored exponent of infinities and NaNs.
fn special_exponent(float: &Float) -> i64 {
    (1 << float.exponent_size) - 1
}

/// The largest finite number.
pub(super) fn largest(float: &Float) -> Value {
    let fraction_size = fraction_size(float);
    let exponent = special_exponent(float) - 1 - i64::from(float.bias) - i64::from(fraction_size);
    Value { negative: false, magnitude: Magnitude::Finite { digits: mask(fraction_size + 1), exponent } }
}

pub(super) fn load(float: &Float, element: &[u8]) -> Value {
    let get = |position: u8, size: u8| bits::get(element, float.order, position.into(), size.into());
    let stored = get(float.exponent_position, float.exponent_size) as i64;
    let mantissa = get(float.mantissa_position, float.mantissa_size);
    let fraction_size = fraction_size(float);
    let magnitude = if stored < special_exponent(float) {
        let leading = u128::from(float.normalization == Normalization::Implied && stored != 0);
        let exponent = stored.max(1) - i64::from(float.bias) - i64::from(fraction_size);
        Magnitude::Finite { digits: leading << fraction_size | mantissa, exponent }
    } else if mantissa & mask(fraction_size) == 0 {
        Magnitude::Infinite
    } else {
        Magnitude::Nan
    };
    Value { negative: get(float.sign_position, 1) == 1, magnitude }
}

/// The stored exponent and the digits of the nearest float, ties to even, or `None` if that is infinite.
pub(super) fn round(float: &Float, digits: u128, exponent: i64) -> Option<(i64, u128)> {
    let Some(top) = digits.checked_ilog2() else { return Some((0, 0)) };
    let (fraction_size, bias) = (fraction_size(float), i64::from(float.bias));
    let stored = (exponent + i64::from(top) + bias).max(1);
    let dropped = stored - bias - i64::from(fraction_size) - exponent;
    let kept = match dropped {
        ..=0 => digits << -dropped,
        1..=128 => {
            let (kept, rest) = (digits >> (dropped - 1) >> 1, digits & mask(dropped as u32));
            kept + u128::from(rest > (1 << (dropped - 1)) - (kept & 1))
        }
        _ => 0,
    };
    let (stored, kept) = match kept >> fraction_size {
        0 => (0, kept),
        1 => (stored, kept),
        _ => (stored + 1, kept >> 1),
    };
    (stored < special_exponent(float)).then_some((stored, kept))
}

/// Writes into an element of zeros.
pub(super) fn store(float: &Float, value: Value, element: &mut [u8]) {
    let one = 1 << fraction_size(float);
    let infinity = (special_exponent(float), one);
    let (stored, digits) = match value.magnitude {
        Magnitude::Finite { digits, exponent } => round(float, digits, exponent).unwrap_or(infinity),
        Magnitude::Infinite => infinity,
        Magnitude::Nan => (special_exponent(float), one | one >> 1),
    };
    let mut put =
        |position: u8, size: u8, bits| bits::put(element, float.order, position.into(), size.into(), bits);
    put(float.sign_position, 1, value.negative.into());
    put(float.exponent_position, float.exponent_size, stored as u128);
    put(float.mantissa_position, float.mantissa_size, digits);
}
