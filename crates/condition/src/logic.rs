//! A condition as ANDs and ORs of tests, with negations pushed into the tests.

use std::collections::HashMap;

use crate::graph::{Graph, NodeId, Op};
use crate::key::signed_key;
use crate::{Intervals, Number, NumberColumn, TextColumn};

/// What is known of the matching rows from single columns. Taking `Unknown` as true gives a superset of them,
/// and without any `Unknown` the form is exact. Among the terms of one `All` or `Any` a column occurs once.
#[derive(Clone, Debug, PartialEq)]
pub enum Logic {
    /// With no terms, every row.
    All(Vec<Logic>),
    /// With no terms, no row.
    Any(Vec<Logic>),
    /// The rows whose [key](NumberColumn::keys) is in the set. NaN matches if it has [`crate::NAN_KEY`].
    Numbers(NumberColumn, Intervals<u64>),
    /// The rows whose [string](TextColumn::read) is in the set, in the order of bytes.
    Texts(TextColumn, Intervals<Vec<u8>>),
    Unknown,
}

pub(crate) enum Term {
    /// All of the terms if `all`, else any.
    Group {
        all: bool,
        terms: Vec<Term>,
    },
    Numbers(NodeId, Intervals<u64>),
    Texts(TextColumn, Intervals<Vec<u8>>),
}

impl Term {
    pub fn new(graph: &Graph, root: NodeId) -> Self {
        Self::of(graph, root, true)
    }

    /// The rows for which a boolean node is `wanted`.
    fn of(graph: &Graph, id: NodeId, wanted: bool) -> Self {
        let node = &graph[id];
        match &node.op {
            Op::Constant(value) => Self::always((*value != Number::Int(0)) == wanted),
            Op::Not => Self::of(graph, node.operands[0], !wanted),
            Op::All | Op::Any => {
                let terms = node.operands.iter().map(|&operand| Self::of(graph, operand, wanted));
                Self::group(matches!(node.op, Op::All) == wanted, terms.collect())
            }
            Op::Within(set) => Self::Numbers(node.operands[0], keep_if(wanted, set.clone())),
            Op::TextWithin(column, set) => Self::Texts(*column, keep_if(wanted, set.clone())),
            _ => Self::Numbers(id, keep_if(wanted, Intervals::between(signed_key(1), None))),
        }
    }

    fn always(truth: bool) -> Self {
        Self::Group { all: truth, terms: Vec::new() }
    }

    /// Flattens groups of the same sort, and merges the tests of one value.
    fn group(all: bool, mut pending: Vec<Self>) -> Self {
        let (mut terms, mut numbers, mut texts) = (Vec::new(), Sets::default(), Sets::default());
        pending.reverse();
        while let Some(term) = pending.pop() {
            match term {
                Self::Group { all: inner, terms } if inner == all => pending.extend(terms.into_iter().rev()),
                Self::Group { ref terms, .. } if terms.is_empty() => return term,
                Self::Group { .. } => terms.push(term),
                Self::Numbers(id, set) => numbers.add(id, set),
                Self::Texts(column, set) => texts.add(column, set),
            }
        }
        terms.extend(numbers.merge(all).map(|(id, set)| Self::Numbers(id, set)));
        terms.extend(texts.merge(all).map(|(column, set)| Self::Texts(column, set)));
        if terms.len() == 1 { terms.remove(0) } else { Self::Group { all, terms } }
    }

    pub fn logic(&self, graph: &Graph) -> Logic {
        match self {
            Self::Group { all, terms } => {
                let terms = terms.iter().map(|term| term.logic(graph)).collect();
                if *all { Logic::All(terms) } else { Logic::Any(terms) }
            }
            Self::Numbers(id, set) => match graph[*id].op {
                Op::Load(column) => Logic::Numbers(column, set.clone()),
                _ => Logic::Unknown,
            },
            Self::Texts(column, set) => Logic::Texts(*column, set.clone()),
        }
    }
}

fn keep_if<K: Ord + Clone + Default>(wanted: bool, set: Intervals<K>) -> Intervals<K> {
    if wanted { set } else { set.complement() }
}

/// The sets that each subject is tested against, in the order of first mention.
struct Sets<S, K> {
    places: HashMap<S, usize>,
    sets: Vec<(S, Vec<Intervals<K>>)>,
}

impl<S, K> Default for Sets<S, K> {
    fn default() -> Self {
        Self { places: HashMap::new(), sets: Vec::new() }
    }
}

impl<S: Copy + Eq + std::hash::Hash, K: Ord + Clone + Default> Sets<S, K> {
    fn add(&mut self, subject: S, set: Intervals<K>) {
        let place = *self.places.entry(subject).or_insert_with(|| {
            self.sets.push((subject, Vec::new()));
            self.sets.len() - 1
        });
        self.sets[place].1.push(set);
    }

    fn merge(self, all: bool) -> impl Iterator<Item = (S, Intervals<K>)> {
        let merge = if all { Intervals::intersection } else { Intervals::union };
        self.sets.into_iter().map(move |(subject, sets)| (subject, merge(sets)))
    }
}
