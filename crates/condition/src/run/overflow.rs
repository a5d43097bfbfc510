//! Finds the rows in which integer arithmetic passes 64 bits, and follows them through later steps.

use hyperslab_memory::Instructions;

use super::lane::Register;
use super::mask::Mask;
use crate::Kind;
use crate::graph::{Binary, Op};
use crate::range::{Range, saturating};

/// Boxed, as there nearly never are any.
pub(super) type Overflowed = Option<Box<Mask>>;

#[inline(always)]
pub(super) fn union(a: Overflowed, b: Overflowed) -> Overflowed {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.or(&b).into()),
        (one, None) | (None, one) => one,
    }
}

/// The rows of a batch whose result is not [allowed](Range::allowed), if there are any.
pub(super) fn find(
    simd: Instructions,
    operator: Binary,
    kind: Kind,
    pair: [&Register; 2],
    len: usize,
) -> Overflowed {
    let allowed = Range::allowed(kind);
    match kind {
        Kind::Signed(8) => find_in::<i64>(simd, operator, allowed, pair.map(|values| values.get(len))),
        Kind::Unsigned(8) => find_in::<u64>(simd, operator, allowed, pair.map(|values| values.get(len))),
        _ => find_in::<i128>(simd, operator, allowed, pair.map(|values| values.get(len))),
    }
}

fn find_in<T>(simd: Instructions, operator: Binary, allowed: Range, [a, b]: [&[T]; 2]) -> Overflowed
where
    T: Copy + Ord + Into<i128>,
{
    // The operands' extremes clear nearly every batch, at a fraction of the cost of checking each row.
    if allowed.holds(Range::apply(operator, extremes(simd, a)?, extremes(simd, b)?)) {
        return None;
    }
    Mask::of(a.len(), |row| !allowed.holds(Range::point(saturating(operator, a[row].into(), b[row].into()))))
}

fn extremes<T: Copy + Ord + Into<i128>>(simd: Instructions, values: &[T]) -> Option<Range> {
    let first = *values.first()?;
    let (low, high) = simd.run(
        #[inline(always)]
        || values.iter().fold((first, first), |(low, high), &value| (low.min(value), high.max(value))),
    );
    Some(Range { low: low.into(), high: high.into() })
}

/// The rows in which a step depends on an operand that overflowed.
pub(super) fn inherited(op: &Op, operands: &[&Register], len: usize) -> Overflowed {
    let is_true = |at: usize, row: usize| operands[at].get::<i32>(len)[row] != 0;
    let overflowed = |at: usize, row| operands[at].overflowed.as_ref().is_some_and(|rows| rows.has(row));
    let any = |row| (0..operands.len()).any(|at| overflowed(at, row));
    let is_settled_by =
        |truth, row| (0..operands.len()).any(|at| !overflowed(at, row) && is_true(at, row) == truth);
    Mask::of(len, |row| match op {
        Op::Choose => overflowed(0, row) || overflowed(if is_true(0, row) { 1 } else { 2 }, row),
        Op::All => any(row) && !is_settled_by(false, row),
        Op::Any => any(row) && !is_settled_by(true, row),
        _ => any(row),
    })
}
