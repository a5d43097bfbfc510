//! Tests of categories, as tests of their codes.

use super::{Binder, Bound, Real};
use crate::graph::{Comparison, NodeId, Op, Text};
use crate::key::signed_key;
use crate::{Categories, Error, Intervals, Kind, Number, Result, Value, run};

impl<'a> Binder<'a> {
    /// The same test of a column's strings, made once for each category.
    pub(super) fn by_codes(&mut self, id: NodeId) -> Option<NodeId> {
        let op = &self.graph[id].op;
        let [Some(column), None] = run::text_columns(op) else { return None };
        let categories = *self.categories.get(&column.offset)?;
        let passes = |label: &Value| match (op, label) {
            (Op::TextWithin(_, set), Value::Text(label)) => set.contains(label),
            (Op::TextContains([_, Text::Constant(part)]), Value::Text(label)) => run::contains(label, part),
            _ => false,
        };
        let codes = (0..).zip(&categories.labels).filter(|(_, label)| passes(label));
        let set = Intervals::union(
            codes.map(|(code, _)| Intervals::between(signed_key(code), Some(signed_key(code + 1)))),
        );
        let subject = self.graph.load(categories.codes);
        Some(self.emit(Kind::Bool, Op::Within(set), &[subject]))
    }

    /// A comparison by the order of categories, if either side has one.
    pub(super) fn by_rank(&mut self, comparison: Comparison, a: &Bound, b: &Bound) -> Result<Option<NodeId>> {
        let is_order = !matches!(comparison, Comparison::Equal | Comparison::Unequal);
        let Some(order) = self.order_of(a).or(self.order_of(b)).filter(|_| is_order) else { return Ok(None) };
        let (a, b) = (self.rank(a, order)?, self.rank(b, order)?);
        Ok(Some(self.compare_reals(comparison, a, b)))
    }

    fn order_of(&self, bound: &Bound) -> Option<&'a Categories> {
        let offset = match bound {
            Bound::Text(Text::Column(column)) => column.offset,
            Bound::Real(Real::Node(id)) | Bound::Times(id, _) | Bound::Decimal(Real::Node(id), _) => {
                let Op::Load(column) = self.graph[*id].op else { return None };
                column.offset
            }
            _ => return None,
        };
        self.categories.get(&offset).copied().filter(|categories| categories.ordered)
    }

    fn rank(&mut self, bound: &Bound, order: &Categories) -> Result<Real> {
        if let Some(own) = self.order_of(bound) {
            return match own.labels == order.labels {
                true => Ok(Real::Node(self.graph.load(own.codes))),
                false => Err(Error::mistyped("these columns have different ordered categories")),
            };
        }
        for (code, label) in (0..).zip(&order.labels) {
            let label = self.value(label)?;
            let equal = self.compare(Comparison::Equal, &label, bound)?;
            if self.graph.constant(equal) == Some(Number::Int(1)) {
                return Ok(Real::Weak(Number::Int(code)));
            }
        }
        Err(Error::mistyped("ordered categories can only be put in order with one of the categories"))
    }
}
