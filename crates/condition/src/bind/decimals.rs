//! Decimals. They are compared, added and multiplied exactly, as integers. Anything else takes them as floats.

use super::{Binder, Bound, Real};
use crate::graph::{Binary, Comparison, NodeId};
use crate::{Number, Result};

/// An integer, and how many of its digits are after the point.
type Decimal = (Real, i32);

fn power(digits: i32) -> Option<i128> {
    10i128.checked_pow(digits.try_into().ok()?)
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
                let unit = power(y.1 - x.1)?;
                let floor = Number::Int(bound.div_euclid(unit));
                let (comparison, bound) = match comparison {
                    _ if bound % unit == 0 => (comparison, floor),
                    Comparison::Less | Comparison::AtMost => (Comparison::AtMost, floor),
                    Comparison::Greater | Comparison::AtLeast => (Comparison::Greater, floor),
                    Comparison::Equal | Comparison::Unequal => (comparison, Number::Float(0.5)),
                };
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
