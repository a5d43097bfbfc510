//! The functions, which are numexpr's without its reductions.

use super::complex::ZERO;
use super::{Binder, Bound, Real};
use crate::graph::{Binary, Comparison, NodeId, Op, Text, Unary};
use crate::{Error, Intervals, Kind, NAN_KEY, Number, Result};

#[derive(Clone, Copy)]
enum Function {
    Math(fn(f64, f64) -> f64),
    Math2(fn(f64, f64) -> f64),
    /// Leaves integers as they are.
    Rounding(fn(f64, f64) -> f64),
    Binary(Binary),
    Abs,
    Complex,
    Conj,
    Contains,
    Copy,
    Imag,
    IsFinite,
    IsInf,
    IsNan,
    OnesLike,
    RealPart,
    Sign,
    SignBit,
    Sqrt,
    StartsWith,
    Where,
}

const FUNCTIONS: &[(&str, Function)] = &[
    ("abs", Function::Abs),
    ("arccos", Function::Math(|x, _| x.acos())),
    ("arccosh", Function::Math(|x, _| arccosh(x))),
    ("arcsin", Function::Math(|x, _| x.asin())),
    ("arcsinh", Function::Math(|x, _| arcsinh(x))),
    ("arctan", Function::Math(|x, _| x.atan())),
    ("arctan2", Function::Math2(f64::atan2)),
    ("arctanh", Function::Math(|x, _| x.abs().atanh().copysign(x))),
    ("ceil", Function::Rounding(|x, _| x.ceil())),
    ("complex", Function::Complex),
    ("conj", Function::Conj),
    ("contains", Function::Contains),
    ("copy", Function::Copy),
    ("copysign", Function::Math2(f64::copysign)),
    ("cos", Function::Math(|x, _| x.cos())),
    ("cosh", Function::Math(|x, _| x.cosh())),
    ("exp", Function::Math(|x, _| x.exp())),
    ("expm1", Function::Math(|x, _| x.exp_m1())),
    ("floor", Function::Rounding(|x, _| x.floor())),
    ("fmod", Function::Binary(Binary::Remainder)),
    ("hypot", Function::Math2(f64::hypot)),
    ("imag", Function::Imag),
    ("isfinite", Function::IsFinite),
    ("isinf", Function::IsInf),
    ("isnan", Function::IsNan),
    ("log", Function::Math(|x, _| x.ln())),
    ("log10", Function::Math(|x, _| x.log10())),
    ("log1p", Function::Math(|x, _| x.ln_1p())),
    ("log2", Function::Math(|x, _| x.log2())),
    ("maximum", Function::Binary(Binary::Maximum)),
    ("minimum", Function::Binary(Binary::Minimum)),
    ("nextafter", Function::Binary(Binary::NextAfter)),
    ("ones_like", Function::OnesLike),
    ("real", Function::RealPart),
    ("round", Function::Rounding(|x, _| x.round_ties_even())),
    ("sign", Function::Sign),
    ("signbit", Function::SignBit),
    ("sin", Function::Math(|x, _| x.sin())),
    ("sinh", Function::Math(|x, _| x.sinh())),
    ("sqrt", Function::Sqrt),
    ("startswith", Function::StartsWith),
    ("tan", Function::Math(|x, _| x.tan())),
    ("tanh", Function::Math(|x, _| x.tanh())),
    ("trunc", Function::Rounding(|x, _| x.trunc())),
    ("where", Function::Where),
];

/// Above this, the standard library's inverse hyperbolic functions may overflow on the way.
const HUGE: f64 = 1e100;

fn arccosh(x: f64) -> f64 {
    if x > HUGE { x.ln() + std::f64::consts::LN_2 } else { x.acosh() }
}

fn arcsinh(x: f64) -> f64 {
    if x.abs() > HUGE { arccosh(x.abs()).copysign(x) } else { x.asinh() }
}

impl Function {
    fn arity(self) -> usize {
        match self {
            Self::Where => 3,
            Self::Math2(_) | Self::Binary(_) | Self::Complex | Self::Contains | Self::StartsWith => 2,
            _ => 1,
        }
    }
}

impl Binder<'_> {
    pub(super) fn call(&mut self, name: &str, arguments: &[Bound]) -> Result<Bound> {
        let Some(&(_, function)) = FUNCTIONS.iter().find(|(known, _)| *known == name) else {
            return Err(Error::unknown(
                "function",
                name,
                FUNCTIONS.iter().map(|(known, _)| known.to_string()),
            ));
        };
        if arguments.len() != function.arity() {
            let (wanted, given) = (function.arity(), arguments.len());
            let plural = if wanted == 1 { "" } else { "s" };
            return Err(Error::mistyped(format!("{name} takes {wanted} argument{plural}, not {given}")));
        }
        Ok(match (function, arguments) {
            (Function::Copy, [any]) => any.clone(),
            (Function::Contains, [Bound::Text(whole), Bound::Text(part)]) => {
                self.contains(whole, part).into()
            }
            (Function::StartsWith, [Bound::Text(whole), Bound::Text(Text::Constant(start))]) => {
                self.starts_with(whole, start).into()
            }
            (Function::StartsWith, _) => {
                return Err(Error::mistyped("startswith takes a string and a constant one"));
            }
            (Function::IsNan, [Bound::Times(id, _)]) => {
                self.emit(Kind::Bool, Op::Within(Intervals::between(NAN_KEY, None)), &[*id]).into()
            }
            (Function::Where, [test, a, b]) => {
                let test = self.boolean(test)?;
                match (a, b) {
                    (Bound::Real(a), Bound::Real(b)) => Bound::Real(self.choose(test, *a, *b)),
                    _ => {
                        let (a, b) = (self.parts(a)?, self.parts(b)?);
                        let real = self.choose(test, a[0], b[0]);
                        let kind = self.kind(real);
                        let [a, b] = [a[1], b[1]].map(|part| Real::Node(self.node(part, kind)));
                        Bound::Complex([real, self.choose(test, a, b)])
                    }
                }
            }
            (_, [Bound::Complex(parts)]) => self.call_complex(function, *parts)?,
            _ => self.call_real(function, arguments[0].real()?, arguments[arguments.len() - 1].real()?)?,
        })
    }

    fn call_complex(&mut self, function: Function, [real, imaginary]: [Real; 2]) -> Result<Bound> {
        Ok(match function {
            Function::RealPart => Bound::Real(real),
            Function::Imag => Bound::Real(imaginary),
            Function::Conj => Bound::Complex([real, self.negative(imaginary)?]),
            Function::Abs => self.call_real(Function::Math2(f64::hypot), real, imaginary)?,
            Function::IsNan | Function::IsInf | Function::IsFinite => {
                let parts = [real, imaginary].map(|part| self.classify(function, part));
                let join = if matches!(function, Function::IsFinite) { Op::All } else { Op::Any };
                self.emit(Kind::Bool, join, &parts).into()
            }
            _ => return Err(Error::mistyped("this function takes no complex number")),
        })
    }

    /// `y` repeats `x` if there is one argument.
    fn call_real(&mut self, function: Function, x: Real, y: Real) -> Result<Bound> {
        let kind = self.kind(x);
        Ok(Bound::Real(match function {
            Function::Rounding(_) if !kind.is_float() => x,
            Function::Math(f) | Function::Math2(f) | Function::Rounding(f) => self.math(f, x, y),
            Function::Binary(operator) => self.arithmetic(operator, x, y)?,
            Function::Abs => self.absolute(x)?,
            Function::Sign => self.unary(Unary::Sign, x, kind),
            Function::Sqrt => self.unary(Unary::SquareRoot, x, kind.float()),
            Function::Imag => Real::Node(self.node(ZERO, kind)),
            Function::OnesLike => Real::Node(self.node(Real::Weak(Number::Int(1)), kind)),
            Function::IsNan | Function::IsInf | Function::IsFinite => Real::Node(self.classify(function, x)),
            Function::SignBit => {
                let sign = self.math(|x, _| 1f64.copysign(x), x, x);
                Real::Node(self.compare_reals(Comparison::Less, sign, ZERO))
            }
            Function::Complex => {
                return Ok(Bound::Complex([x, y].map(|part| Real::Node(self.node(part, Kind::Float(8))))));
            }
            Function::Contains | Function::StartsWith => {
                return Err(Error::mistyped("contains takes two strings"));
            }
            Function::Conj | Function::Copy | Function::RealPart | Function::Where => x,
        }))
    }

    fn math(&mut self, function: fn(f64, f64) -> f64, x: Real, y: Real) -> Real {
        let kind = self.float_kind(x, y);
        let operands = [x, y].map(|real| self.node(real, kind));
        Real::Node(self.emit(kind, Op::Math(function), &operands))
    }

    /// Through comparisons, which an index can answer.
    fn classify(&mut self, function: Function, x: Real) -> NodeId {
        let (below, above, join) = match function {
            Function::IsFinite => (Comparison::Greater, Comparison::Less, Op::All),
            Function::IsInf => (Comparison::Equal, Comparison::Equal, Op::Any),
            _ => (Comparison::AtLeast, Comparison::AtMost, Op::All),
        };
        let tests = [(below, f64::NEG_INFINITY), (above, f64::INFINITY)]
            .map(|(comparison, bound)| self.compare_reals(comparison, x, Real::Weak(Number::Float(bound))));
        let joined = self.emit(Kind::Bool, join, &tests);
        if matches!(function, Function::IsNan) { self.emit(Kind::Bool, Op::Not, &[joined]) } else { joined }
    }

    pub(super) fn choose(&mut self, test: NodeId, a: Real, b: Real) -> Real {
        let kind = self.common_kind(a, b);
        let operands = [self.surely(test, true), self.node(a, kind), self.node(b, kind)];
        Real::Node(self.emit(kind, Op::Choose, &operands))
    }
}
