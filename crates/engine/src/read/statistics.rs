//! The minimum, the maximum and the sum of numbers.

use hyperslab_convert::{NATIVE, ieee_float, integer};
use hyperslab_format::message::{Class, Datatype, Integer};
use hyperslab_reduce::{Extreme, Fold, Rejected, Running, Scalar, ScalarType, Sum, values, with_scalar};

/// How many elements are converted and summed at a time.
pub(super) const BATCH: usize = 2048;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// What is known of the elements so far. NaN, fill values and elements that are not numbers are only counted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub elements: u64,
    /// How many of them took no decoding, because they were never written.
    pub unwritten: u64,
    /// How many numbers were left out as fill values.
    pub fills: u64,
    pub(super) numbers: u64,
    /// The minimum and the maximum.
    pub range: Option<(Number, Number)>,
    pub(super) sum: f64,
    /// What rounding has taken from `sum`, so that the order of arrival hardly matters.
    pub(super) correction: f64,
}

impl Statistics {
    pub fn mean(&self) -> Option<f64> {
        let sum = if self.sum.is_finite() { self.sum + self.correction } else { self.sum };
        (self.numbers > 0).then(|| sum / self.numbers as f64)
    }

    pub(super) fn merge(&mut self, other: &Self, times: u64) {
        self.elements = self.elements.saturating_add(other.elements.saturating_mul(times));
        self.unwritten = self.unwritten.saturating_add(other.unwritten.saturating_mul(times));
        self.fills = self.fills.saturating_add(other.fills.saturating_mul(times));
        let (Some((low, high)), 1..) = (other.range, times) else { return };
        self.numbers = self.numbers.saturating_add(other.numbers.saturating_mul(times));
        let (own_low, own_high) = self.range.unwrap_or((low, high));
        self.range =
            Some((if low < own_low { low } else { own_low }, if high > own_high { high } else { own_high }));
        let (before, added) = (self.sum, other.sum * times as f64);
        self.sum += added;
        let (large, small) = if before.abs() >= added.abs() { (before, added) } else { (added, before) };
        self.correction += large - self.sum + small + other.correction * times as f64;
    }
}

/// Summarizes up to [`BATCH`] numbers, leaving out NaN and any that equals one of the fill values that follow.
pub(super) type Summarize = fn(&[u8], &[u8]) -> Statistics;

fn summarize<T: Scalar>(bytes: &[u8], fills: &[u8]) -> Statistics
where
    Sum: Running<T>,
{
    let range = |rejected| {
        [Fold::<T, Extreme<false>>::of(bytes, rejected), Fold::<T, Extreme<true>>::of(bytes, rejected)]
    };
    let ([mut low, mut high], mut rejected) = (range(Rejected::None), Rejected::None);
    let mut found = Statistics { numbers: (bytes.len() / size_of::<T>()) as u64, ..Statistics::default() };
    let mut flags;
    if low.is_nan() || values::<T>(fills).any(|fill| low <= fill && fill <= high) {
        flags = [0; BATCH];
        let flags = &mut flags[..found.numbers as usize];
        let count = |flags: &[u8]| flags.iter().map(|&flag| u64::from(flag)).sum::<u64>();
        flags.iter_mut().zip(values::<T>(bytes)).for_each(|(flag, value)| *flag = value.is_nan().into());
        let other_nans = if values::<T>(fills).any(T::is_nan) { 0 } else { count(flags) };
        for fill in values::<T>(fills) {
            flags
                .iter_mut()
                .zip(values::<T>(bytes))
                .for_each(|(flag, value)| *flag |= u8::from(value == fill));
        }
        (found.numbers, found.fills) = (found.numbers - count(flags), count(flags) - other_nans);
        rejected = Rejected::Flagged(flags);
        [low, high] = range(rejected);
    }
    let number = |value: T| match T::IS_INTEGER {
        true => Number::Integer(value.to_i128()),
        false => Number::Float(value.to_f64()),
    };
    found.range = (found.numbers > 0).then(|| (number(low), number(high)));
    found.sum = Sum::to_f64::<T>(Fold::<T, Sum>::of(bytes, rejected));
    found
}

/// The machine's type that holds every value of `stored`, and the kernel for it.
pub(super) fn kernel(stored: &Datatype) -> Option<(Datatype, Summarize)> {
    let wide = match &stored.class {
        Class::Enum { base, .. } => return kernel(base),
        Class::Integer(Integer { signed, .. }) | Class::Bitfield(Integer { signed, .. })
            if stored.size <= 8 =>
        {
            integer(stored.size.next_power_of_two() as u8, *signed, NATIVE)
        }
        Class::Float(float) if float.exponent_size <= 8 && float.mantissa_size <= 23 && float.bias <= 127 => {
            ieee_float(4, NATIVE)?
        }
        Class::Float(_) => ieee_float(8, NATIVE)?,
        _ => return None,
    };
    let summarize = with_scalar!(ScalarType::of(&wide)?, T => summarize::<T> as Summarize);
    Some((wide, summarize))
}
