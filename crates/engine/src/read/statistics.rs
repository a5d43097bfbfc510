//! The minimum, the maximum and the sum of numbers.

use hyperslab_convert::{ieee_float, integer};
use hyperslab_format::message::{ByteOrder, Class, Datatype, Integer};

/// How many elements are converted and summed at a time.
pub(super) const BATCH: usize = 2048;
const LANES: usize = 16;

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

pub(super) type Summarize = fn(&[u8]) -> Statistics;

macro_rules! summarize_integers {
    ($type:ty, $sum:ty) => {
        |bytes| {
            let values = bytes.as_chunks().0.iter().map(|value| <$type>::from_le_bytes(*value));
            let start = (<$type>::MAX, <$type>::MIN, 0);
            let (low, high, sum) = values
                .clone()
                .fold(start, |(low, high, sum), x| (x.min(low), x.max(high), sum + <$sum>::from(x)));
            let (count, range) =
                (values.len() as u64, (Number::Integer(low.into()), Number::Integer(high.into())));
            Statistics { numbers: count, range: Some(range), sum: sum as f64, ..Statistics::default() }
        }
    };
}

macro_rules! summarize_floats {
    ($type:ty) => {
        |bytes| {
            // Separate lanes let the compiler use vectors, which it may not do for one running sum.
            let (mut low, mut high) = ([<$type>::INFINITY; LANES], [<$type>::NEG_INFINITY; LANES]);
            let (mut sum, mut numbers) = ([0.0_f64; LANES], [0_u32; LANES]);
            let mut add = |values: [$type; LANES]| {
                for (lane, x) in values.into_iter().enumerate() {
                    low[lane] = if x < low[lane] { x } else { low[lane] };
                    high[lane] = if x > high[lane] { x } else { high[lane] };
                    sum[lane] += f64::from(if x.is_nan() { 0.0 } else { x });
                    numbers[lane] += u32::from(!x.is_nan());
                }
            };
            let values = bytes.as_chunks().0;
            let (groups, rest) = values.as_chunks::<LANES>();
            groups.iter().for_each(|group| add(group.map(<$type>::from_le_bytes)));
            add(std::array::from_fn(|lane| {
                rest.get(lane).map_or(<$type>::NAN, |x| <$type>::from_le_bytes(*x))
            }));
            let numbers = numbers.iter().sum::<u32>().into();
            let ends = [low.into_iter().reduce(<$type>::min), high.into_iter().reduce(<$type>::max)];
            let [low, high] =
                ends.map(|end| end.filter(|_| numbers > 0).map(|end| Number::Float(end.into())));
            Statistics { numbers, range: low.zip(high), sum: sum.iter().sum(), ..Statistics::default() }
        }
    };
}

/// The little-endian type that holds every value of `stored`, and the kernel for it.
pub(super) fn kernel(stored: &Datatype) -> Option<(Datatype, Summarize)> {
    match &stored.class {
        Class::Enum { base, .. } => kernel(base),
        Class::Integer(Integer { signed, .. }) | Class::Bitfield(Integer { signed, .. })
            if stored.size <= 8 =>
        {
            let size = stored.size.next_power_of_two();
            let summarize: Summarize = match (size, signed) {
                (1, true) => summarize_integers!(i8, i32),
                (1, false) => summarize_integers!(u8, i32),
                (2, true) => summarize_integers!(i16, i32),
                (2, false) => summarize_integers!(u16, i32),
                (4, true) => summarize_integers!(i32, i64),
                (4, false) => summarize_integers!(u32, i64),
                (_, true) => summarize_integers!(i64, i128),
                (_, false) => summarize_integers!(u64, i128),
            };
            Some((integer(size as u8, *signed, ByteOrder::Little), summarize))
        }
        Class::Float(float) if float.exponent_size <= 8 && float.mantissa_size <= 23 && float.bias <= 127 => {
            Some((ieee_float(4, ByteOrder::Little)?, summarize_floats!(f32)))
        }
        Class::Float(_) => Some((ieee_float(8, ByteOrder::Little)?, summarize_floats!(f64))),
        _ => None,
    }
}
