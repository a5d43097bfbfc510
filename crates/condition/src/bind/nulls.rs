//! SQL's logic of three values, in terms of two: a null holds some value, and a second node says that it is unknown.

use super::{Binder, Bound, Real};
use crate::graph::{NodeId, Op};
use crate::key::signed_key;
use crate::{Error, Intervals, Kind, NAN_KEY, NullMark, Result, run};

impl Binder<'_> {
    /// Where none of the marks applies, unless that is everywhere.
    pub(super) fn unmarked(&mut self, marks: &[NullMark]) -> Option<NodeId> {
        let mut each = |mark: &NullMark| {
            let others = Intervals::between(mark.key, mark.key.checked_add(1)).complement();
            let subject = self.graph.load(mark.column);
            let mut tests = vec![self.emit(Kind::Bool, Op::Within(others), &[subject])];
            tests.extend(mark.unless.map(|column| self.graph.load(column)));
            self.emit(Kind::Bool, Op::Any, &tests)
        };
        let tests: Vec<_> = marks.iter().map(&mut each).collect();
        self.all_of(&tests)
    }

    fn all_of(&mut self, tests: &[NodeId]) -> Option<NodeId> {
        (!tests.is_empty()).then(|| self.emit(Kind::Bool, Op::All, tests))
    }

    /// The negation of a node that says where something is known. It is never unknown itself.
    pub(super) fn lacking(&mut self, known: NodeId) -> NodeId {
        let id = self.emit(Kind::Bool, Op::Not, &[known]);
        self.known.insert(id, None);
        id
    }

    /// Makes a constant null wherever `other` is.
    pub(super) fn null_with(&mut self, constant: NodeId, other: NodeId) -> NodeId {
        let known = self.where_known(other);
        self.known.insert(constant, known);
        constant
    }

    /// In a column that has no nulls, NaN and NaT stand for them.
    pub(super) fn is_null(&mut self, bound: &Bound) -> Result<NodeId> {
        let (Bound::Real(Real::Node(id)) | Bound::Times(id, _) | Bound::Decimal(Real::Node(id), _)) = *bound
        else {
            return Err(Error::mistyped(format!("{} that is no column cannot be null", bound.describe())));
        };
        Ok(match self.where_known(id) {
            Some(known) => self.lacking(known),
            None if self.graph[id].kind.is_float() || matches!(bound, Bound::Times(..)) => {
                self.emit(Kind::Bool, Op::Within(Intervals::between(NAN_KEY, None)), &[id])
            }
            None => self.truth(false),
        })
    }

    /// Where a boolean node is known to be `wanted`.
    pub(super) fn surely(&mut self, id: NodeId, wanted: bool) -> NodeId {
        if let Some(&sure) = self.sure.get(&(id, wanted)) {
            return sure;
        }
        let (known, operands) = (self.where_known(id), self.graph[id].operands.clone());
        let sure = match (known, &self.graph[id].op) {
            (Some(_), Op::Not) => self.surely(operands[0], !wanted),
            (Some(_), Op::All | Op::Any) => self.surely_joined(id, wanted),
            _ => {
                let test = self.by_codes(id).unwrap_or(id);
                let test = if wanted { test } else { self.emit(Kind::Bool, Op::Not, &[test]) };
                known.map_or(test, |known| self.emit(Kind::Bool, Op::All, &[known, test]))
            }
        };
        self.known.insert(sure, None);
        self.sure.insert((id, wanted), sure);
        sure
    }

    fn surely_joined(&mut self, id: NodeId, wanted: bool) -> NodeId {
        let join = if matches!(self.graph[id].op, Op::All) == wanted { Op::All } else { Op::Any };
        let operands = self.graph[id].operands.clone();
        let terms: Vec<_> = operands.into_iter().map(|operand| self.surely(operand, wanted)).collect();
        self.emit(Kind::Bool, join, &terms)
    }

    /// Where a node has a value, unless that is everywhere.
    fn where_known(&mut self, id: NodeId) -> Option<NodeId> {
        if self.meanings.columns.is_empty() {
            return None;
        }
        // Operands first, and without recursion: a long sum is as deep as it is long.
        let mut pending = vec![id];
        while let Some(&next) = pending.last() {
            let before = pending.len();
            if !self.known.contains_key(&next) {
                pending.extend(self.graph[next].operands.iter().filter(|it| !self.known.contains_key(it)));
                if pending.len() > before {
                    continue;
                }
                let known = self.known_from_operands(next);
                self.known.insert(next, known);
            }
            pending.pop();
        }
        self.known[&id]
    }

    fn known_from_operands(&mut self, id: NodeId) -> Option<NodeId> {
        let (op, operands) = (&self.graph[id].op, self.graph[id].operands.clone());
        let texts = run::text_columns(op).into_iter().flatten();
        let mut parts: Vec<_> = texts.filter_map(|column| self.known_texts.get(column).copied()).collect();
        parts.extend(operands.iter().filter_map(|operand| self.known[operand]));
        parts.dedup();
        match op {
            _ if parts.is_empty() => None,
            Op::All | Op::Any => {
                let either = [true, false].map(|wanted| self.surely_joined(id, wanted));
                let either = self.emit(Kind::Bool, Op::Any, &either);
                // As one test, or the logic would double with each level of nesting.
                Some(self.emit(Kind::Bool, Op::Within(Intervals::between(signed_key(1), None)), &[either]))
            }
            Op::Choose => {
                let [a, b] = [1, 2].map(|at| self.known[&operands[at]].unwrap_or_else(|| self.truth(true)));
                Some(self.emit(Kind::Bool, Op::Choose, &[operands[0], a, b]))
            }
            _ => self.all_of(&parts),
        }
    }
}
