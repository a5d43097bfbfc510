//! Loading and storing one number of any layout.

use hyperslab_format::message::{ByteOrder, Class, Datatype, Float, Integer};

use super::bits::{self, mask};
use super::float;
use super::value::{Magnitude, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub size: usize,
    pub layout: Layout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    Integer(Integer),
    /// Any number but zero is stored as 1.
    Boolean(Integer),
    Float(Float),
    /// PyTables' 64 bits of signed seconds above signed microseconds.
    Timeval(ByteOrder),
}

impl Number {
    /// `None` for other classes, and for numbers too wide to hold exactly.
    pub fn of(datatype: &Datatype) -> Option<Self> {
        let size = datatype.size;
        let layout = match datatype.class {
            Class::Integer(int) | Class::Bitfield(int) if (1..=128).contains(&int.precision) => {
                Layout::Integer(int)
            }
            Class::Float(float) if float.order == ByteOrder::Vax && size % 2 == 1 => return None,
            Class::Float(float) if float::is_supported(&float) => Layout::Float(float),
            Class::Time(order) if size == 4 => {
                Layout::Integer(Integer { order, signed: true, offset: 0, precision: 32 })
            }
            Class::Time(order) if size == 8 => Layout::Timeval(order),
            Class::Enum { ref base, .. } => return Self::of(base),
            _ => return None,
        };
        Some(Self { size, layout })
    }

    pub fn order(mut self) -> ByteOrder {
        *self.order_mut()
    }

    pub fn with_order(mut self, order: ByteOrder) -> Self {
        *self.order_mut() = order;
        self
    }

    fn order_mut(&mut self) -> &mut ByteOrder {
        match &mut self.layout {
            Layout::Integer(Integer { order, .. })
            | Layout::Boolean(Integer { order, .. })
            | Layout::Float(Float { order, .. })
            | Layout::Timeval(order) => order,
        }
    }

    /// Values such that a type that holds them holds all.
    pub fn extremes(&self) -> Vec<Value> {
        match &self.layout {
            Layout::Integer(int) | Layout::Boolean(int) => {
                [true, false].map(|negative| Value::whole(negative, limit(int, negative))).into()
            }
            Layout::Float(float) => vec![float::largest(float), Value::from_f64(f64::NAN)],
            Layout::Timeval(_) => vec![Value::from_f64(-2.2e9), Value::from_f64(2.2e9)],
        }
    }

    pub fn load(&self, element: &[u8]) -> Value {
        match &self.layout {
            Layout::Integer(int) | Layout::Boolean(int) => {
                let precision = int.precision.into();
                let bits = bits::get(element, int.order, int.offset.into(), precision);
                let negative = int.signed && bits >> (precision - 1) == 1;
                Value::whole(negative, if negative { bits.wrapping_neg() & mask(precision) } else { bits })
            }
            Layout::Float(float) => float::load(float, element),
            Layout::Timeval(order) => {
                let half = |position| f64::from(bits::get(element, *order, position, 32) as i32);
                Value::from_f64(1e-6 * half(0) + half(32))
            }
        }
    }

    pub fn store(&self, value: Value, element: &mut [u8]) {
        element.fill(0);
        let mut put = |int: &Integer, bits| {
            bits::put(element, int.order, int.offset.into(), int.precision.into(), bits)
        };
        match &self.layout {
            Layout::Integer(_) if matches!(value.magnitude, Magnitude::Nan) => {}
            Layout::Integer(int) => {
                let magnitude = value.truncated().unwrap_or(u128::MAX).min(limit(int, value.negative));
                put(int, if value.negative { magnitude.wrapping_neg() } else { magnitude });
            }
            Layout::Boolean(int) => put(int, (!value.is_zero()).into()),
            Layout::Float(float) => float::store(float, value, element),
            Layout::Timeval(order) => {
                let time = value.to_f64();
                bits::put(element, *order, 32, 32, time as i32 as u128);
                bits::put(element, *order, 0, 32, (time.fract() * 1e6).round() as i32 as u128);
            }
        }
    }

    /// Whether storing `value` would do no more than round it, or drop its fraction.
    pub fn holds(&self, value: Value) -> bool {
        match (&self.layout, value.magnitude) {
            (Layout::Integer(int), _) => {
                value.truncated().is_some_and(|whole| whole <= limit(int, value.negative))
            }
            (Layout::Boolean(_), _) => value.is_zero() || value.to_f64() == 1.0,
            (Layout::Float(float), Magnitude::Finite { digits, exponent }) => {
                float::round(float, digits, exponent).is_some()
            }
            (Layout::Float(_), _) => true,
            (Layout::Timeval(_), _) => value.to_i128().is_some_and(|seconds| i32::try_from(seconds).is_ok()),
        }
    }
}

/// The largest magnitude of the given sign.
fn limit(int: &Integer, negative: bool) -> u128 {
    let positive = mask(u32::from(int.precision) - u32::from(int.signed));
    match (negative, int.signed) {
        (false, _) => positive,
        (true, true) => positive + 1,
        (true, false) => 0,
    }
}
