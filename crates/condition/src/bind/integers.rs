//! Exact integer arithmetic, in the narrowest lane that its operands and results can need.

use super::{Binder, Real};
use crate::graph::{Binary, Op};
use crate::range::Range;
use crate::{Kind, Number};

const LANES: [Kind; 3] = [Kind::Signed(4), Kind::Signed(8), Kind::Unsigned(8)];

impl Binder<'_> {
    /// For an operator that [grows](Binary::grows). Only a result that may pass 64 bits is checked.
    pub(super) fn exact(&mut self, operator: Binary, a: Real, b: Real) -> Real {
        let (x, y) = (self.range(a), self.range(b));
        let result = Range::apply(operator, x, y);
        let holds = |kind, ranges: &[Range]| ranges.iter().all(|&range| Range::of(kind).holds(range));
        let (kind, op) = match LANES.into_iter().find(|&kind| holds(kind, &[x, y, result])) {
            Some(kind) => (kind, Op::Binary(operator)),
            None if result.low >= 0 && holds(Kind::Unsigned(8), &[x, y]) => {
                (Kind::Unsigned(8), Op::Checked(operator))
            }
            None if holds(Kind::Signed(8), &[x, y]) => (Kind::Signed(8), Op::Checked(operator)),
            None => (Kind::WIDE, Op::Checked(operator)),
        };
        let operands = [a, b].map(|real| self.node(real, kind));
        let id = self.emit(kind, op, &operands);
        self.ranges.insert(id, result.clamp(Range::allowed(kind)));
        Real::Node(id)
    }

    fn range(&self, real: Real) -> Range {
        match (self.constant(real), real) {
            (Some(Number::Int(value)), _) => Range::point(value),
            (_, Real::Node(id)) if self.ranges.contains_key(&id) => self.ranges[&id],
            _ => Range::of(self.kind(real)),
        }
    }

    pub(super) fn is_integer(&self, real: Real) -> bool {
        matches!(real, Real::Weak(Number::Int(_))) || !self.kind(real).is_float()
    }
}
