//! The least and the greatest value of an integer operation, which tell how wide a type it needs.

use crate::Kind;
use crate::graph::Binary;

/// Both ends belong to it. An end beyond 128 bits saturates.
#[derive(Clone, Copy)]
pub(crate) struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn point(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// The values of a kind that is no float.
    pub fn of(kind: Kind) -> Self {
        match kind {
            Kind::Signed(size) => {
                let high = i128::MAX >> (128 - 8 * size);
                Self { low: !high, high }
            }
            Kind::Unsigned(size) => Self { low: 0, high: (1 << (8 * size)) - 1 },
            Kind::Bool | Kind::Float(_) => Self { low: 0, high: 1 },
        }
    }

    /// The results that a checked operation in this kind may have: those of 64 bits.
    pub fn allowed(kind: Kind) -> Self {
        Self::of(kind).clamp(Self { low: i64::MIN.into(), high: u64::MAX.into() })
    }

    pub fn holds(self, other: Self) -> bool {
        self.low <= other.low && other.high <= self.high
    }

    pub fn clamp(self, limits: Self) -> Self {
        let [low, high] = [self.low, self.high].map(|end| end.clamp(limits.low, limits.high));
        Self { low, high }
    }

    /// Holds every result of an operator that [grows](Binary::grows).
    pub fn apply(operator: Binary, a: Self, b: Self) -> Self {
        let size = a.low.saturating_abs().max(a.high.saturating_abs());
        match operator {
            Binary::FloorDivide if b.low >= 0 => Self { low: a.low.min(0), high: a.high.max(0) },
            Binary::FloorDivide => Self { low: -size, high: size },
            Binary::Power => {
                let high = saturating(operator, size, b.high).max(1);
                Self { low: if a.low < 0 { -high } else { 0 }, high }
            }
            _ => {
                let corners = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
                let corners = corners.map(|(a, b)| saturating(operator, a, b));
                corners.into_iter().fold(Self::point(corners[0]), |range, value| Self {
                    low: range.low.min(value),
                    high: range.high.max(value),
                })
            }
        }
    }
}

/// The result of an operator that [grows](Binary::grows), as far as its size matters.
pub(crate) fn saturating(operator: Binary, a: i128, b: i128) -> i128 {
    // A larger exponent saturates too, so only its parity counts.
    let power = |base: i128| base.saturating_pow(b.min(128 + b % 2) as u32);
    match operator {
        Binary::Add => a.saturating_add(b),
        Binary::Subtract => a.saturating_sub(b),
        Binary::Multiply => a.saturating_mul(b),
        Binary::FloorDivide if b != 0 => {
            let rounds_down = a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
            a.saturating_div(b) - i128::from(rounds_down)
        }
        Binary::Power if b >= 0 => power(a),
        Binary::ShiftLeft if b >= 0 => a.saturating_mul(power(2)),
        _ => 0,
    }
}
