//! Comparisons and `in`. One with a constant becomes a set of intervals.

use super::{Binder, Bound, Real};
use crate::column::Clock;
use crate::graph::{Comparison, NodeId, Op, Text};
use crate::key::{Domain, float_key};
use crate::syntax::{Expr, Form, Relation};
use crate::{Error, Intervals, Kind, NAN_KEY, Number, Result, TextColumn, Time};

/// A [`Kind::WIDE`] integer has the key of the nearest `int64`, which orders it rightly against bounds below this.
const KEYED_BOUNDS: f64 = i64::MAX as f64;

impl Binder<'_> {
    /// `written` is the source of `b`.
    pub(super) fn relate(
        &mut self,
        relation: Relation,
        a: &Bound,
        b: &Bound,
        written: &Expr,
    ) -> Result<NodeId> {
        match relation {
            Relation::Compare(comparison) => self.compare(comparison, a, b),
            Relation::In => self.member(a, b, written),
            Relation::NotIn => {
                self.member(a, b, written).map(|member| self.emit(Kind::Bool, Op::Not, &[member]))
            }
        }
    }

    fn member(&mut self, item: &Bound, whole: &Bound, written: &Expr) -> Result<NodeId> {
        let items = match (item, whole) {
            (_, Bound::List(items)) => &items[..],
            (Bound::Text(part), Bound::Text(whole @ Text::Column(_))) => {
                return Ok(self.contains(whole, part));
            }
            _ if written.bracketed => std::slice::from_ref(whole),
            (Bound::Times(_, Clock { is_duration: false, .. }), Bound::Text(Text::Constant(text))) => {
                return self.during(item, text);
            }
            // A variable that was set to `('A')` was meant as a list.
            (Bound::Text(Text::Column(_)), Bound::Text(_)) if matches!(written.form, Form::Name(_)) => {
                return Err(Error::mistyped(
                    "this variable is one string, not a list; use '==', or contains(whole, part) for a substring",
                ));
            }
            (Bound::Text(part), Bound::Text(whole)) => return Ok(self.contains(whole, part)),
            _ => {
                return Err(Error::mistyped(format!("'in' needs a list after it, not {}", whole.describe())));
            }
        };
        if items.is_empty() {
            return Ok(self.truth(false));
        }
        let tests = items.iter().map(|other| self.compare(Comparison::Equal, item, other));
        let tests = tests.collect::<Result<Vec<_>>>()?;
        // As one set, a long list costs a search for each row, also where the result is used as a number.
        let texts = tests.iter().map(|&test| match &self.graph[test].op {
            Op::TextWithin(_, set) => Some(set.clone()),
            _ => None,
        });
        if let (Bound::Text(Text::Column(column)) | Bound::LongDecimal(column, _), Some(sets)) =
            (item, texts.collect::<Option<Vec<_>>>())
        {
            return Ok(self.emit(Kind::Bool, Op::TextWithin(*column, Intervals::union(sets)), &[]));
        }
        let subject = self.graph[tests[0]].operands.clone();
        let sets = tests.iter().map(|&test| match &self.graph[test].op {
            Op::Within(set) if self.graph[test].operands == subject => Some(set.clone()),
            _ => None,
        });
        Ok(match sets.collect::<Option<Vec<_>>>() {
            Some(sets) => self.emit(Kind::Bool, Op::Within(Intervals::union(sets)), &subject),
            None => self.emit(Kind::Bool, Op::Any, &tests),
        })
    }

    pub(super) fn contains(&mut self, whole: &Text, part: &Text) -> NodeId {
        self.emit(Kind::Bool, Op::TextContains([whole.clone(), part.clone()]), &[])
    }

    pub(super) fn compare(&mut self, comparison: Comparison, a: &Bound, b: &Bound) -> Result<NodeId> {
        if let Some(test) = self.by_rank(comparison, a, b)? {
            return Ok(test);
        }
        let unlike = || Error::mistyped(format!("cannot compare {} with {}", a.describe(), b.describe()));
        Ok(match (a, b) {
            (Bound::Real(a), Bound::Real(b)) => self.compare_reals(comparison, *a, *b),
            (Bound::Real(_) | Bound::Complex(_), Bound::Real(_) | Bound::Complex(_)) => {
                let join = match comparison {
                    Comparison::Equal => Op::All,
                    Comparison::Unequal => Op::Any,
                    _ => return Err(Error::mistyped("complex numbers have no order")),
                };
                let (a, b) = (self.parts(a)?, self.parts(b)?);
                let parts = [0, 1].map(|part| self.compare_reals(comparison, a[part], b[part]));
                self.emit(Kind::Bool, join, &parts)
            }
            (Bound::Text(Text::Constant(a)), Bound::Text(Text::Constant(b))) => {
                self.truth(comparison.holds(a.partial_cmp(b)))
            }
            (Bound::Text(Text::Column(a)), Bound::Text(Text::Column(b))) => {
                self.emit(Kind::Bool, Op::TextCompare(comparison, [*a, *b]), &[])
            }
            (Bound::Text(Text::Column(column)), Bound::Text(Text::Constant(text))) => {
                self.emit(Kind::Bool, Op::TextWithin(*column, text_set(comparison, column, text)), &[])
            }
            (Bound::Text(Text::Constant(_)), Bound::Text(_) | Bound::Times(..) | Bound::Time(_)) => {
                self.compare(comparison.mirrored(), b, a)?
            }
            (Bound::Times(..) | Bound::Time(_), _) => {
                self.compare_times(comparison, a, b)?.ok_or_else(unlike)?
            }
            (Bound::LongDecimal(column, scale), _) => self.compare_long(comparison, *column, *scale, b)?,
            (_, Bound::LongDecimal(..)) => self.compare(comparison.mirrored(), b, a)?,
            (Bound::Decimal(..), _) | (_, Bound::Decimal(..)) => {
                match self.compare_decimals(comparison, a, b) {
                    Some(exact) => exact,
                    None => {
                        let (a, b) = (self.inexact(a)?, self.inexact(b)?);
                        self.compare(comparison, &a, &b)?
                    }
                }
            }
            _ => return Err(unlike()),
        })
    }

    pub(super) fn starts_with(&mut self, whole: &Text, start: &[u8]) -> NodeId {
        match whole {
            Text::Constant(whole) => self.truth(whole.starts_with(start)),
            Text::Column(column) => {
                let last = start.iter().rposition(|&byte| byte < u8::MAX);
                let end = last.map(|last| [&start[..last], &[start[last] + 1]].concat());
                self.emit(Kind::Bool, Op::TextWithin(*column, Intervals::between(start.to_vec(), end)), &[])
            }
        }
    }

    pub(super) fn compare_reals(&mut self, comparison: Comparison, a: Real, b: Real) -> NodeId {
        // As in NumPy, a Python float is first rounded to the precision of the floats that it meets.
        let rounded = |binder: &Self, real, other| match (real, binder.kind(other)) {
            (Real::Weak(value @ Number::Float(_)), kind) => Some(value.cast(kind)),
            _ => binder.constant(real),
        };
        match (rounded(self, a, b), rounded(self, b, a)) {
            (Some(a), Some(b)) => self.truth(comparison.holds(a.compare(b))),
            (Some(_), None) => self.compare_reals(comparison.mirrored(), b, a),
            (None, Some(bound)) if self.kind(a) == Kind::WIDE && bound.to_f64().abs() >= KEYED_BOUNDS => {
                let kind = if matches!(bound, Number::Int(_)) { Kind::WIDE } else { Kind::Float(8) };
                let operands = [self.node(a, Kind::WIDE), self.node(b, kind)];
                self.emit(Kind::Bool, Op::Compare(comparison), &operands)
            }
            (None, Some(bound)) => {
                let kind = self.kind(a);
                let subject = self.node(a, kind);
                self.emit(Kind::Bool, Op::Within(number_set(comparison, Domain::of(kind), bound)), &[subject])
            }
            (None, None) => {
                let common = self.common_kind(a, b);
                let operands = [a, b].map(|real| match self.kind(real) {
                    exact @ (Kind::Signed(8..) | Kind::Unsigned(8)) => self.node(real, exact),
                    _ => self.node(real, common),
                });
                self.emit(Kind::Bool, Op::Compare(comparison), &operands)
            }
        }
    }
}

fn number_set(comparison: Comparison, domain: Domain, bound: Number) -> Intervals<u64> {
    let ordered = match domain {
        Domain::Float => [float_key(f64::NEG_INFINITY), float_key(f64::INFINITY) + 1].map(u128::from),
        Domain::Signed | Domain::Unsigned => [0, 1 << 64],
    };
    key_set(comparison, ordered, (!bound.to_f64().is_nan()).then(|| domain.locate(bound)))
}

pub(super) fn time_set(comparison: Comparison, clock: Clock, time: Time) -> Intervals<u64> {
    let tick = i128::from(clock.tick_nanoseconds);
    let located = time.nanoseconds.map(|nanoseconds| {
        let (ticks, exact) = (nanoseconds.div_euclid(tick), nanoseconds % tick == 0);
        let [at, above] = Domain::Signed.locate(Number::Int(ticks.saturating_sub(1)));
        [if exact { at } else { above }, above]
    });
    key_set(comparison, [0, NAN_KEY.into()], located)
}

/// `located` has the first key that is at least the bound and the first above it, unless the bound is NaN.
fn key_set(comparison: Comparison, [least, end]: [u128; 2], located: Option<[u128; 2]>) -> Intervals<u64> {
    let (start, stop) = match (comparison, located) {
        (Comparison::Unequal, _) => return key_set(Comparison::Equal, [least, end], located).complement(),
        (_, None) => return Intervals::default(),
        (Comparison::Less, Some([at, _])) => (least, at),
        (Comparison::AtMost, Some([_, above])) => (least, above),
        (Comparison::Equal, Some([at, above])) => (at, above),
        (Comparison::AtLeast, Some([at, _])) => (at, end),
        (Comparison::Greater, Some([_, above])) => (above, end),
    };
    u64::try_from(start).map_or_else(
        |_| Intervals::default(),
        |start| Intervals::between(start, stop.min(end).try_into().ok()),
    )
}

pub(super) fn text_set(comparison: Comparison, column: &TextColumn, mut text: &[u8]) -> Intervals<Vec<u8>> {
    // NumPy ignores trailing NULs in strings of fixed length.
    while let (Some(_), [rest @ .., 0]) = (column.padding, text) {
        text = rest;
    }
    let (at, above) = (text.to_vec(), [text, &[0]].concat());
    match comparison {
        Comparison::Less => Intervals::between(Vec::new(), Some(at)),
        Comparison::AtMost => Intervals::between(Vec::new(), Some(above)),
        Comparison::Equal => Intervals::between(at, Some(above)),
        Comparison::Unequal => Intervals::between(at, Some(above)).complement(),
        Comparison::AtLeast => Intervals::between(at, None),
        Comparison::Greater => Intervals::between(above, None),
    }
}
