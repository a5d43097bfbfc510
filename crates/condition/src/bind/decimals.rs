//! Decimals. They are compared, added and multiplied exactly, as integers. Anything else takes them as floats.

use super::compare::text_set;
use super::{Binder, Bound, Real};
use crate::graph::{Binary, Comparison, NodeId, Op};
use crate::{Error, Intervals, Kind, Number, Result, TextColumn};

/// An integer, and how many of its digits are after the point.
type Decimal = (Real, i32);

fn power(digits: i32) -> Option<i128> {
    10i128.checked_pow(digits.try_into().ok()?)
}

pub(super) fn too_long() -> Error {
    Error::mistyped(
        "decimals of more than 18 digits can only be compared, with a finite constant or a column of their type",
    )
}

/// The same test against a constant with fewer digits. `None` for `==` and `!=` if it needs them all.
fn cut(comparison: Comparison, bound: i128, digits: i32) -> Option<(Comparison, i128)> {
    let (floor, is_exact) = match power(digits) {
        Some(unit) => (bound.div_euclid(unit), bound % unit == 0),
        None => (-i128::from(bound < 0), bound == 0),
    };
    match comparison {
        _ if is_exact => Some((comparison, floor)),
        Comparison::Less | Comparison::AtMost => Some((Comparison::AtMost, floor)),
        Comparison::Greater | Comparison::AtLeast => Some((Comparison::Greater, floor)),
        Comparison::Equal | Comparison::Unequal => None,
    }
}

/// `digits` and then so many zeros, as a long decimal of `size` bytes. `None` if that is too few.
fn long_key(digits: i128, zeros: i32, size: usize) -> Option<Vec<u8>> {
    let sign = if digits < 0 { u8::MAX } else { 0 };
    let mut key = digits.to_le_bytes().to_vec();
    // The byte to spare shows an overflow.
    key.resize(size + 1, sign);
    for _ in 0..zeros {
        key.iter_mut().fold(0, |carry, byte| {
            let product = u16::from(*byte) * 10 + carry;
            *byte = product as u8;
            product >> 8
        });
        if key[size] != sign || (key[size - 1] ^ sign) >= 0x80 {
            return None;
        }
    }
    key.truncate(size);
    key.reverse();
    key[0] ^= 0x80;
    Some(key)
}

impl Binder<'_> {
    /// A decimal as a float, and anything else as it is.
    pub(super) fn inexact(&mut self, bound: &Bound) -> Result<Bound> {
        let Bound::Decimal(digits, scale) = *bound else { return Ok(bound.clone()) };
        let operator = if scale < 0 { Binary::Multiply } else { Binary::Divide };
        let unit = power(scale.abs()).map_or_else(|| 10f64.powi(scale.abs()), |unit| unit as f64);
        self.arithmetic(operator, digits, Real::Weak(Number::Float(unit))).map(Bound::Real)
    }

    /// A constant float stands for the shortest decimal that gives it, which is what was typed.
    fn decimal(&self, bound: &Bound) -> Option<Decimal> {
        match *bound {
            Bound::Decimal(digits, scale) => Some((digits, scale)),
            Bound::Real(real) if self.is_integer(real) => Some((real, 0)),
            Bound::Real(real) => {
                let text = format!("{:e}", self.constant(real)?.to_f64());
                let (digits, exponent) = text.split_once('e')?;
                let scale = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
                let digits = Real::Weak(Number::Int(digits.replace('.', "").parse().ok()?));
                Some((digits, scale - exponent.parse::<i32>().ok()?))
            }
            _ => None,
        }
    }

    fn rescaled(&mut self, (digits, from): Decimal, to: i32) -> Option<Real> {
        let factor = Real::Weak(Number::Int(power(to - from)?));
        let scaled =
            if to == from { digits } else { self.arithmetic(Binary::Multiply, digits, factor).ok()? };
        self.is_integer(scaled).then_some(scaled)
    }

    pub(super) fn decimal_binary(&mut self, operator: Binary, a: &Bound, b: &Bound) -> Result<Bound> {
        let exact = self.decimal(a).zip(self.decimal(b)).and_then(|(a, b)| match operator {
            Binary::Multiply => Some((a.0, b.0, a.1.checked_add(b.1)?)),
            Binary::Add | Binary::Subtract | Binary::Modulo => {
                let scale = a.1.max(b.1);
                Some((self.rescaled(a, scale)?, self.rescaled(b, scale)?, scale))
            }
            _ => None,
        });
        if let Some((a, b, scale)) = exact {
            return Ok(Bound::Decimal(self.arithmetic(operator, a, b)?, scale));
        }
        let (a, b) = (self.inexact(a)?, self.inexact(b)?);
        self.binary(operator, &a, &b)
    }

    pub(super) fn compare_long(
        &mut self,
        comparison: Comparison,
        column: TextColumn,
        scale: i32,
        other: &Bound,
    ) -> Result<NodeId> {
        if let Bound::LongDecimal(other, other_scale) = *other
            && (other.size, other_scale) == (column.size, scale)
        {
            return Ok(self.emit(Kind::Bool, Op::TextCompare(comparison, [column, other]), &[]));
        }
        let constant = self.decimal(other).and_then(|(digits, scale)| Some((self.constant(digits)?, scale)));
        let Some((Number::Int(bound), own)) = constant else { return Err(too_long()) };
        let always = |holds| if holds { Intervals::between(Vec::new(), None) } else { Intervals::default() };
        let set = match cut(comparison, bound, (own - scale).max(0)) {
            None => always(comparison == Comparison::Unequal),
            Some((comparison, bound)) => match long_key(bound, scale - own, column.size) {
                Some(key) => text_set(comparison, &column, &key),
                None => always(comparison.holds(Some(0.cmp(&bound)))),
            },
        };
        Ok(self.emit(Kind::Bool, Op::TextWithin(column, set), &[]))
    }

    /// `None` unless both sides can be decimals.
    pub(super) fn compare_decimals(
        &mut self,
        comparison: Comparison,
        a: &Bound,
        b: &Bound,
    ) -> Option<NodeId> {
        let (x, y) = self.decimal(a).zip(self.decimal(b))?;
        match (self.constant(x.0), self.constant(y.0)) {
            (Some(_), None) => self.compare_decimals(comparison.mirrored(), b, a),
            // The constant is cut to the column's digits, so that an index can answer.
            (None, Some(Number::Int(bound))) if y.1 > x.1 => {
                let (comparison, bound) = cut(comparison, bound, y.1 - x.1)
                    .map_or((comparison, Number::Float(0.5)), |(test, floor)| (test, Number::Int(floor)));
                Some(self.compare_reals(comparison, x.0, Real::Weak(bound)))
            }
            _ => {
                let scale = x.1.max(y.1);
                let (x, y) = (self.rescaled(x, scale)?, self.rescaled(y, scale)?);
                Some(self.compare_reals(comparison, x, y))
            }
        }
    }
}
