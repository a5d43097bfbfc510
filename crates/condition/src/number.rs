//! Numeric types, and NumPy's rules for mixing them.

use std::cmp::Ordering;

use hyperslab_convert::half;

use crate::range::Range;

/// A NumPy number type, with its size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Bool,
    Signed(u8),
    Unsigned(u8),
    Float(u8),
}

/// Any value of any [`Kind`], exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    Int(i128),
    Float(f64),
}

impl Kind {
    /// For integers that neither `int64` nor `uint64` holds all of.
    pub(crate) const WIDE: Self = Self::Signed(16);

    pub(crate) fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// The smallest float that holds the kind's values, or else the largest.
    pub(crate) fn float(self) -> Self {
        match self {
            Self::Bool => Self::Float(2),
            Self::Signed(size) | Self::Unsigned(size) => Self::Float((size * 2).min(8)),
            Self::Float(_) => self,
        }
    }

    /// `numpy.promote_types`.
    pub(crate) fn promote(self, other: Self) -> Self {
        use Kind::{Bool, Float, Signed, Unsigned};
        match (self, other) {
            (Bool, kind) | (kind, Bool) => kind,
            (Signed(a), Signed(b)) => Signed(a.max(b)),
            (Unsigned(a), Unsigned(b)) => Unsigned(a.max(b)),
            (Float(a), Float(b)) => Float(a.max(b)),
            (Signed(a), Unsigned(b @ ..8)) | (Unsigned(b @ ..8), Signed(a)) => Signed(a.max(b * 2)),
            _ => self.float().promote(other.float()),
        }
    }

    /// The type of an operation with a Python number. Where NumPy refuses an integer as too large for the
    /// type, this widens it.
    pub(crate) fn adopt(self, weak: Number) -> Self {
        match (self, weak) {
            (Self::Float(_), _) => self,
            (_, Number::Float(_)) => Self::Float(8),
            (Self::Signed(_) | Self::Unsigned(_), Number::Int(value)) if self.holds(value) => self,
            _ => self.promote(weak.kind()),
        }
    }

    fn holds(self, value: i128) -> bool {
        Range::of(self).holds(Range::point(value))
    }
}

impl Number {
    /// The type that NumPy gives the Python number.
    pub(crate) fn kind(self) -> Kind {
        match self {
            Self::Int(value) if Kind::Signed(8).holds(value) => Kind::Signed(8),
            Self::Int(value) if Kind::Unsigned(8).holds(value) => Kind::Unsigned(8),
            _ => Kind::Float(8),
        }
    }

    pub(crate) fn to_f64(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// The nearest value of a kind that is a float or holds this one.
    pub(crate) fn cast(self, kind: Kind) -> Self {
        match kind {
            Kind::Float(2) => Self::Float(round_to_half(self.to_f64()).into()),
            Kind::Float(4) => Self::Float(f64::from(self.to_f64() as f32)),
            Kind::Float(_) => Self::Float(self.to_f64()),
            _ => self,
        }
    }

    /// Exact. `None` if either is NaN.
    #[inline]
    pub(crate) fn compare(self, other: Self) -> Option<Ordering> {
        match (self, other) {
            (Self::Int(a), Self::Int(b)) => Some(a.cmp(&b)),
            // Rounding keeps the order, so only a tie needs a closer look.
            (Self::Int(a), Self::Float(b)) => {
                Some((a as f64).partial_cmp(&b)?.then_with(|| a.cmp(&(b as i128))))
            }
            (Self::Float(a), Self::Int(b)) => {
                Some(a.partial_cmp(&(b as f64))?.then_with(|| (a as i128).cmp(&b)))
            }
            (Self::Float(a), Self::Float(b)) => a.partial_cmp(&b),
        }
    }
}

/// The nearest 16-bit float.
#[inline]
pub(crate) fn round_to_half(value: f64) -> f32 {
    half::to_f32(half::from_f64(value))
}
