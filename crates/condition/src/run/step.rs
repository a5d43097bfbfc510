//! One operation on a batch.

use hyperslab_memory::Instructions;

use super::arithmetic::Arithmetic;
use super::lane::{Lane, Register, with_lane};
use super::overflow::{self, Overflowed};
use super::rows::Batch;
use super::text::{self, Texts};
use crate::graph::{Binary, Comparison, Op};
use crate::number::round_to_half;
use crate::{Kind, Number};

pub(super) struct Step {
    pub op: Op,
    pub kind: Kind,
    /// Each operand's register and kind.
    pub operands: Vec<(usize, Kind)>,
    pub result: usize,
}

impl Step {
    /// About the time for a row, in tenths of a nanosecond.
    pub fn cost(&self) -> f32 {
        match &self.op {
            Op::Load(column) => 2.0 + column.size as f32 / 2.0,
            Op::Prefix(_) => 8.0,
            Op::Math(_) | Op::Binary(Binary::Power) | Op::Checked(Binary::Power) => 100.0,
            Op::Binary(Binary::FloorDivide | Binary::Modulo | Binary::Remainder)
            | Op::Checked(Binary::FloorDivide) => 40.0,
            Op::Checked(_) => 6.0,
            Op::Within(_) => 15.0,
            other => text::columns(other).iter().flatten().map(|column| column.cost()).sum::<f32>() + 1.0,
        }
    }

    pub fn run(&self, simd: Instructions, batch: &Batch<'_>, texts: Texts<'_>, registers: &mut [Register]) {
        let mut result = std::mem::take(&mut registers[self.result]);
        let (out, len) = (&mut result, batch.len());
        let input = |at: usize| &registers[self.operands[at].0];
        let input_kind = |at: usize| self.operands[at].1;
        match &self.op {
            Op::Constant(value) => with_lane!(self.kind, T => out.get_mut(len).fill(T::from_number(*value))),
            Op::Load(column) => column.load(simd, batch, out),
            Op::Prefix(column) => column.load_prefix(simd, batch, out.get_mut(len)),
            Op::Cast => with_lane!(input_kind(0), A => with_lane!(self.kind, T => {
                simd.map(input(0).get::<A>(len), out.get_mut(len), |a| T::from_number(a.number()));
            })),
            Op::Unary(operator) => {
                with_lane!(self.kind, T => T::unary(simd, *operator, input(0).get(len), out.get_mut(len)))
            }
            Op::Binary(operator) | Op::Checked(operator) => with_lane!(self.kind, T => {
                T::binary(simd, *operator, input(0).get(len), input(1).get(len), out.get_mut(len));
            }),
            Op::Math(function) => with_lane!(self.kind, T => {
                let apply = |a: T, b: T| T::from_number(Number::Float(function(a.number().to_f64(), b.number().to_f64())));
                Instructions::Portable.zip(input(0).get(len), input(1).get(len), out.get_mut(len), apply);
            }),
            Op::Choose => with_lane!(self.kind, T => {
                let choices = input(0).get::<i32>(len).iter().zip(input(1).get::<T>(len)).zip(input(2).get(len));
                for (out, ((&test, &a), &b)) in out.get_mut(len).iter_mut().zip(choices) {
                    *out = if test != 0 { a } else { b };
                }
            }),
            Op::Compare(comparison) if input_kind(0) == input_kind(1) => with_lane!(input_kind(0), T => {
                compare::<T>(simd, *comparison, input(0).get(len), input(1).get(len), out.get_mut(len));
            }),
            Op::Compare(comparison) => with_lane!(input_kind(0), A => with_lane!(input_kind(1), B => {
                let holds = |a: A, b: B| i32::from(comparison.holds(a.number().compare(b.number())));
                Instructions::Portable.zip(input(0).get(len), input(1).get(len), out.get_mut(len), holds);
            })),
            Op::Within(set) => with_lane!(input_kind(0), T => {
                Instructions::Portable.map(input(0).get::<T>(len), out.get_mut(len), |a| i32::from(set.contains(&a.key())));
            }),
            Op::TextWithin(..) | Op::TextCompare(..) | Op::TextContains(_) => {
                text::test(&self.op, batch, texts, out.get_mut(len));
            }
            Op::Not => simd.map(input(0).get::<i32>(len), out.get_mut(len), |a| a ^ 1),
            Op::All | Op::Any => {
                let all = matches!(self.op, Op::All);
                let out = out.get_mut::<i32>(len);
                out.fill(all.into());
                for at in 0..self.operands.len() {
                    for (out, &a) in out.iter_mut().zip(input(at).get::<i32>(len)) {
                        *out = if all { *out & a } else { *out | a };
                    }
                }
            }
        }
        if self.kind == Kind::Float(2) && matches!(self.op, Op::Unary(_) | Op::Binary(_) | Op::Math(_)) {
            out.get_mut::<f32>(len).iter_mut().for_each(|value| *value = round_to_half((*value).into()));
        }
        result.overflowed = self.overflowed(simd, registers, len);
        registers[self.result] = result;
    }

    fn overflowed(&self, simd: Instructions, registers: &[Register], len: usize) -> Overflowed {
        let operands = || self.operands.iter().map(|&(register, _)| &registers[register]);
        let inherited = match operands().any(|operand| operand.overflowed.is_some()) {
            true => overflow::inherited(&self.op, &operands().collect::<Vec<_>>(), len),
            false => None,
        };
        let Op::Checked(operator) = self.op else { return inherited };
        let pair = [0, 1].map(|at| &registers[self.operands[at].0]);
        overflow::union(inherited, overflow::find(simd, operator, self.kind, pair, len))
    }
}

fn compare<T: Lane>(simd: Instructions, comparison: Comparison, a: &[T], b: &[T], out: &mut [i32]) {
    match comparison {
        Comparison::Less => simd.zip(a, b, out, |a, b| (a < b).into()),
        Comparison::AtMost => simd.zip(a, b, out, |a, b| (a <= b).into()),
        Comparison::Equal => simd.zip(a, b, out, |a, b| (a == b).into()),
        Comparison::Unequal => simd.zip(a, b, out, |a, b| (a != b).into()),
        Comparison::AtLeast | Comparison::Greater => compare(simd, comparison.mirrored(), b, a, out),
    }
}
