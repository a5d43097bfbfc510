//! NumPy's arithmetic on each lane. An integer division by zero gives zero. What wraps is caught by `overflow`.

use hyperslab_memory::Instructions;

use crate::graph::{Binary, Unary};

/// Binding gives an operator only the kinds that have it; the other arms are there to make the matches whole.
pub(super) trait Arithmetic: Sized {
    fn unary(simd: Instructions, operator: Unary, a: &[Self], out: &mut [Self]);
    fn binary(simd: Instructions, operator: Binary, a: &[Self], b: &[Self], out: &mut [Self]);
}

macro_rules! integer {
    ($T:ty) => {
        impl Arithmetic for $T {
            fn unary(simd: Instructions, operator: Unary, a: &[Self], out: &mut [Self]) {
                const ZERO: $T = 0;
                match operator {
                    Unary::Absolute => simd.map(a, out, |a| a.abs_diff(0) as Self),
                    Unary::Sign => simd.map(a, out, |a| a.cmp(&ZERO) as Self),
                    Unary::Negate | Unary::SquareRoot => {}
                }
            }

            fn binary(simd: Instructions, operator: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                let negative = |a: Self| a.cmp(&0).is_lt();
                let remainder = |a: Self, b: Self| a.checked_rem(b).unwrap_or(0);
                let rounds_down = |a, b| remainder(a, b) != 0 && negative(a) != negative(b);
                let shift = |b: Self| u32::try_from(b).ok().filter(|&b| b < Self::BITS);
                match operator {
                    Binary::Add => simd.zip(a, b, out, Self::wrapping_add),
                    Binary::Subtract => simd.zip(a, b, out, Self::wrapping_sub),
                    Binary::Multiply => simd.zip(a, b, out, Self::wrapping_mul),
                    Binary::FloorDivide => simd.zip(a, b, out, |a, b| {
                        if b == 0 { 0 } else { a.wrapping_div(b) - Self::from(rounds_down(a, b)) }
                    }),
                    Binary::Modulo => {
                        simd.zip(a, b, out, |a, b| remainder(a, b) + if rounds_down(a, b) { b } else { 0 })
                    }
                    Binary::Remainder => simd.zip(a, b, out, remainder),
                    Binary::Power => simd.zip(a, b, out, |mut base, exponent| {
                        // NumPy refuses a negative exponent. Here the result is cut towards zero.
                        if negative(exponent) && base.abs_diff(0) != 1 {
                            return 0;
                        }
                        let (mut result, mut bits): (Self, _) = (1, exponent.abs_diff(0));
                        while bits != 0 {
                            result = if bits & 1 == 1 { result.wrapping_mul(base) } else { result };
                            (base, bits) = (base.wrapping_mul(base), bits >> 1);
                        }
                        result
                    }),
                    Binary::And => simd.zip(a, b, out, |a, b| a & b),
                    Binary::Or => simd.zip(a, b, out, |a, b| a | b),
                    Binary::Xor => simd.zip(a, b, out, |a, b| a ^ b),
                    Binary::ShiftLeft => simd.zip(a, b, out, |a, b| shift(b).map_or(0, |b| a << b)),
                    Binary::ShiftRight => {
                        simd.zip(a, b, out, |a, b| shift(b).map_or(a >> (Self::BITS - 1) >> 1, |b| a >> b))
                    }
                    Binary::Minimum => simd.zip(a, b, out, Self::min),
                    Binary::Maximum => simd.zip(a, b, out, Self::max),
                    Binary::Divide | Binary::NextAfter => {}
                }
            }
        }
    };
}

macro_rules! float {
    ($T:ty) => {
        impl Arithmetic for $T {
            fn unary(simd: Instructions, operator: Unary, a: &[Self], out: &mut [Self]) {
                match operator {
                    Unary::Negate => simd.map(a, out, |a| -a),
                    Unary::Absolute => simd.map(a, out, Self::abs),
                    Unary::Sign => simd.map(a, out, |a| if a == 0.0 { 0.0 } else { a.signum() }),
                    Unary::SquareRoot => simd.map(a, out, Self::sqrt),
                }
            }

            fn binary(simd: Instructions, operator: Binary, a: &[Self], b: &[Self], out: &mut [Self]) {
                let rounds_down = |rest: Self, b: Self| rest != 0.0 && (rest < 0.0) != (b < 0.0);
                match operator {
                    Binary::Add => simd.zip(a, b, out, |a, b| a + b),
                    Binary::Subtract => simd.zip(a, b, out, |a, b| a - b),
                    Binary::Multiply => simd.zip(a, b, out, |a, b| a * b),
                    Binary::Divide => simd.zip(a, b, out, |a, b| a / b),
                    Binary::FloorDivide => simd.zip(a, b, out, |a, b| {
                        let rest = a % b;
                        let quotient = (a - rest) / b - if rounds_down(rest, b) { 1.0 } else { 0.0 };
                        match quotient {
                            _ if b == 0.0 => a / b,
                            0.0 => Self::copysign(0.0, a / b),
                            _ => quotient.floor() + if quotient - quotient.floor() > 0.5 { 1.0 } else { 0.0 },
                        }
                    }),
                    Binary::Modulo => simd.zip(a, b, out, |a, b| match a % b {
                        0.0 => Self::copysign(0.0, b),
                        rest => rest + if rounds_down(rest, b) { b } else { 0.0 },
                    }),
                    Binary::Remainder => simd.zip(a, b, out, |a, b| a % b),
                    Binary::Power => simd.zip(a, b, out, Self::powf),
                    Binary::Minimum => simd.zip(a, b, out, |a, b| if a < b || a.is_nan() { a } else { b }),
                    Binary::Maximum => simd.zip(a, b, out, |a, b| if a > b || a.is_nan() { a } else { b }),
                    Binary::NextAfter => simd.zip(a, b, out, |a, b| match a.partial_cmp(&b) {
                        Some(std::cmp::Ordering::Less) => a.next_up(),
                        Some(std::cmp::Ordering::Greater) => a.next_down(),
                        Some(std::cmp::Ordering::Equal) => b,
                        None => Self::NAN,
                    }),
                    Binary::And | Binary::Or | Binary::Xor | Binary::ShiftLeft | Binary::ShiftRight => {}
                }
            }
        }
    };
}

integer!(i32);
integer!(i64);
integer!(u64);
integer!(i128);
float!(f32);
float!(f64);
