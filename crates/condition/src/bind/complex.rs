//! Complex arithmetic, as operations on the parts.

use super::{Binder, Bound, Real};
use crate::graph::Binary::{self, Add, Divide, Multiply, Power, Subtract};
use crate::graph::{Comparison, Unary};
use crate::{Error, Kind, Number, Result};

pub(super) const ZERO: Real = Real::Weak(Number::Int(0));

impl Binder<'_> {
    /// The real and imaginary parts of any number.
    pub(super) fn parts(&self, bound: &Bound) -> Result<[Real; 2]> {
        match bound {
            Bound::Complex(parts) => Ok(*parts),
            _ => Ok([bound.real()?, ZERO]),
        }
    }

    pub(super) fn complex_binary(
        &mut self,
        operator: Binary,
        x: [Real; 2],
        y: [Real; 2],
    ) -> Result<[Real; 2]> {
        let [a, b, c, d] = match (x[0], y[0]) {
            (Real::Weak(_), Real::Weak(_)) => [x[0], x[1], y[0], y[1]],
            _ => {
                let kind = self.common_kind(x[0], y[0]).promote(Kind::Float(4));
                [x[0], x[1], y[0], y[1]].map(|part| Real::Node(self.node(part, kind)))
            }
        };
        let is = |binder: &Self, part, value| binder.constant(part).map(Number::to_f64) == Some(value);
        match operator {
            Add | Subtract => Ok([self.arithmetic(operator, a, c)?, self.arithmetic(operator, b, d)?]),
            Multiply => {
                let (ac, bc) = (self.arithmetic(Multiply, a, c)?, self.arithmetic(Multiply, b, c)?);
                Ok([self.with_product(Subtract, ac, b, d)?, self.with_product(Add, bc, a, d)?])
            }
            Divide => {
                let [size_c, size_d] = [c, d].map(|part| self.unary(Unary::Absolute, part, self.kind(part)));
                let wide = self.compare_reals(Comparison::AtLeast, size_c, size_d);
                let (minus_a, minus_c) = (self.negative(a)?, self.negative(c)?);
                let (first, second) = (self.smith([a, b], [c, d])?, self.smith([b, minus_a], [d, minus_c])?);
                Ok([0, 1].map(|part| self.choose(wide, first[part], second[part])))
            }
            Power if is(self, c, 2.0) && is(self, d, 0.0) => self.complex_binary(Multiply, x, x),
            _ => Err(Error::mistyped("complex numbers allow only +, -, *, / and ** 2")),
        }
    }

    /// Smith's division, which does not overflow on the way if `|c| >= |d|`.
    fn smith(&mut self, [a, b]: [Real; 2], [c, d]: [Real; 2]) -> Result<[Real; 2]> {
        let ratio = self.arithmetic(Divide, d, c)?;
        let divisor = self.with_product(Add, c, d, ratio)?;
        let scale = self.arithmetic(Divide, Real::Weak(Number::Float(1.0)), divisor)?;
        let (real, imaginary) =
            (self.with_product(Add, a, b, ratio)?, self.with_product(Subtract, b, a, ratio)?);
        Ok([self.arithmetic(Multiply, real, scale)?, self.arithmetic(Multiply, imaginary, scale)?])
    }

    /// `first`, plus or minus `a * b`.
    fn with_product(&mut self, operator: Binary, first: Real, a: Real, b: Real) -> Result<Real> {
        let product = self.arithmetic(Multiply, a, b)?;
        self.arithmetic(operator, first, product)
    }
}
