//! Operators on real numbers.

use super::complex::ZERO;
use super::{Binder, Bound, Real};
use crate::graph::{Binary, Op, Unary};
use crate::{Error, Kind, Number, Result};

impl Binder<'_> {
    pub(super) fn binary(&mut self, operator: Binary, a: &Bound, b: &Bound) -> Result<Bound> {
        match (a, b) {
            _ if a.is_duration().or(b.is_duration()).is_some() => self.time_binary(operator, a, b),
            (Bound::Decimal(..), _) | (_, Bound::Decimal(..)) => self.decimal_binary(operator, a, b),
            (Bound::Complex(_), _) | (_, Bound::Complex(_)) => {
                self.complex_binary(operator, self.parts(a)?, self.parts(b)?).map(Bound::Complex)
            }
            _ => self.arithmetic(operator, a.real()?, b.real()?).map(Bound::Real),
        }
    }

    pub(super) fn arithmetic(&mut self, operator: Binary, a: Real, b: Real) -> Result<Real> {
        let (Real::Weak(x), Real::Weak(y)) = (a, b) else { return self.typed_arithmetic(operator, a, b) };
        if let (Number::Int(x), Number::Int(y)) = (x, y) {
            if let Some(exact) = python_integers(operator, x, y) {
                return Ok(Real::Weak(Number::Int(exact)));
            }
            if y == 0 {
                return Err(Error::mistyped("division by zero"));
            }
        }
        let result = self.typed_arithmetic(operator, Real::Weak(Number::Float(x.to_f64())), b)?;
        Ok(self.constant(result).map_or(result, Real::Weak))
    }

    fn typed_arithmetic(&mut self, operator: Binary, a: Real, b: Real) -> Result<Real> {
        use Binary::*;
        let kind = match (operator, self.common_kind(a, b)) {
            (And | Or | Xor | ShiftLeft | ShiftRight, Kind::Float(_)) => {
                return Err(Error::mistyped(
                    "this needs booleans or integers; are brackets missing round a comparison?",
                ));
            }
            (Subtract, Kind::Bool) => return Err(Error::mistyped("booleans cannot be subtracted; use '^'")),
            (Divide, kind) if !kind.is_float() => Kind::Float(8),
            (NextAfter, _) if self.float_kind(a, b) == Kind::Float(2) => {
                return Err(Error::mistyped("nextafter needs floats of 32 or 64 bits"));
            }
            (NextAfter, _) => self.float_kind(a, b),
            (FloorDivide | Modulo | Remainder | Power | ShiftLeft | ShiftRight, Kind::Bool) => {
                Kind::Signed(1)
            }
            (_, kind) => kind,
        };
        let exponent = self.constant(b).filter(|_| operator == Power).map(Number::to_f64);
        if !kind.is_float() && exponent.is_some_and(|exponent| exponent < 0.0) {
            return Err(Error::mistyped(
                "an integer has no negative integer power; make one of them a float",
            ));
        }
        if operator.grows() && matches!(kind, Kind::Signed(_) | Kind::Unsigned(_)) {
            return Ok(if exponent == Some(2.0) {
                self.exact(Multiply, a, a)
            } else {
                self.exact(operator, a, b)
            });
        }
        let (a, b) = (self.node(a, kind), self.node(b, kind));
        // NumPy takes the same short cuts, which round differently from a general power.
        Ok(Real::Node(match (operator, kind, exponent) {
            (Add | Or, Kind::Bool, _) => self.emit(kind, Op::Any, &[a, b]),
            (Multiply | And, Kind::Bool, _) => self.emit(kind, Op::All, &[a, b]),
            (_, _, Some(2.0)) => self.emit(kind, Op::Binary(Multiply), &[a, a]),
            (_, _, Some(0.5)) => self.emit(kind, Op::Unary(Unary::SquareRoot), &[a]),
            (_, _, Some(-1.0)) => {
                let one = self.node(Real::Weak(Number::Int(1)), kind);
                self.emit(kind, Op::Binary(Divide), &[one, a])
            }
            _ => self.emit(kind, Op::Binary(operator), &[a, b]),
        }))
    }

    /// The type in which NumPy works out a function that exists only for floats.
    pub(super) fn float_kind(&self, a: Real, b: Real) -> Kind {
        match (a, b) {
            (Real::Node(_), Real::Node(_)) => self.kind(a).float().promote(self.kind(b).float()),
            _ => self.common_kind(a, b).float(),
        }
    }

    pub(super) fn negate(&mut self, bound: &Bound) -> Result<Bound> {
        match *bound {
            Bound::Decimal(digits, scale) => Ok(Bound::Decimal(self.negative(digits)?, scale)),
            Bound::Complex([re, im]) => Ok(Bound::Complex([self.negative(re)?, self.negative(im)?])),
            _ => self.negative(bound.real()?).map(Bound::Real),
        }
    }

    pub(super) fn negative(&mut self, real: Real) -> Result<Real> {
        match real {
            Real::Weak(Number::Int(value)) => Ok(Real::Weak(Number::Int(value.saturating_neg()))),
            Real::Weak(Number::Float(value)) => Ok(Real::Weak(Number::Float(-value))),
            _ if self.kind(real) == Kind::Bool => Err(Error::mistyped("a boolean has no sign; use '~'")),
            _ if self.is_integer(real) => Ok(self.exact(Binary::Subtract, ZERO, real)),
            _ => Ok(self.unary(Unary::Negate, real, self.kind(real))),
        }
    }

    pub(super) fn absolute(&mut self, real: Real) -> Result<Real> {
        match (real, self.kind(real)) {
            (Real::Weak(Number::Int(_)), _) | (_, Kind::Signed(_)) => {
                let negative = self.negative(real)?;
                self.arithmetic(Binary::Maximum, real, negative)
            }
            (_, kind) => Ok(self.unary(Unary::Absolute, real, kind)),
        }
    }

    pub(super) fn invert(&mut self, real: Real) -> Result<Real> {
        let ones = match (real, self.kind(real)) {
            (Real::Weak(Number::Int(_)), _) | (_, Kind::Signed(_)) => -1,
            // The result of arithmetic has no width of its own.
            (Real::Node(id), _) if self.ranges.contains_key(&id) => -1,
            (_, Kind::Unsigned(size)) => (1 << (8 * size)) - 1,
            (Real::Node(id), Kind::Bool) => return Ok(Real::Node(self.emit(Kind::Bool, Op::Not, &[id]))),
            _ => {
                return Err(Error::mistyped(
                    "'~' needs a boolean or an integer; are brackets missing after it?",
                ));
            }
        };
        self.arithmetic(Binary::Xor, real, Real::Weak(Number::Int(ones)))
    }

    pub(super) fn unary(&mut self, operator: Unary, real: Real, kind: Kind) -> Real {
        let operand = self.node(real, kind);
        Real::Node(self.emit(kind, Op::Unary(operator), &[operand]))
    }
}

/// Python's result, if that is an integer of 128 bits.
fn python_integers(operator: Binary, a: i128, b: i128) -> Option<i128> {
    let rounds_down = || a.checked_rem(b).map(|rest| rest != 0 && (rest < 0) != (b < 0));
    match operator {
        Binary::Add => a.checked_add(b),
        Binary::Subtract => a.checked_sub(b),
        Binary::Multiply => a.checked_mul(b),
        Binary::FloorDivide => rounds_down().map(|down| a / b - i128::from(down)),
        Binary::Modulo => rounds_down().map(|down| a % b + if down { b } else { 0 }),
        Binary::Remainder => a.checked_rem(b),
        Binary::Power => a.checked_pow(b.try_into().ok()?),
        Binary::And => Some(a & b),
        Binary::Or => Some(a | b),
        Binary::Xor => Some(a ^ b),
        Binary::ShiftLeft => a.checked_mul(2i128.checked_pow(b.try_into().ok()?)?),
        Binary::ShiftRight => (b >= 0).then(|| a >> b.min(127)),
        Binary::Minimum => Some(a.min(b)),
        Binary::Maximum => Some(a.max(b)),
        Binary::Divide | Binary::NextAfter => None,
    }
}
