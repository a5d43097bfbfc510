//! A condition as ANDs and ORs of tests, with negations pushed into the tests.

use hashlink::LinkedHashMap;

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
        let (mut terms, mut numbers, mut texts) = (Vec::new(), Sets::new(), Sets::new());
        pending.reverse();
        while let Some(term) = pending.pop() {
            match term {
                Self::Group { all: inner, terms } if inner == all => pending.extend(terms.into_iter().rev()),
                Self::Group { ref terms, .. } if terms.is_empty() => return term,
                Self::Group { .. } => terms.push(term),
                Self::Numbers(id, set) => add(&mut numbers, id, set),
                Self::Texts(column, set) => add(&mut texts, column, set),
            }
        }
        terms.extend(merge(numbers, all).map(|(id, set)| Self::Numbers(id, set)));
        terms.extend(merge(texts, all).map(|(column, set)| Self::Texts(column, set)));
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
type Sets<S, K> = LinkedHashMap<S, Vec<Intervals<K>>>;

fn add<S: Eq + std::hash::Hash, K>(sets: &mut Sets<S, K>, subject: S, set: Intervals<K>) {
    // The map's own `or_insert` would move the subject to the end.
    match sets.get_mut(&subject) {
        Some(known) => known.push(set),
        None => drop(sets.insert(subject, vec![set])),
    }
}

fn merge<S, K: Ord + Clone + Default>(
    sets: Sets<S, K>,
    all: bool,
) -> impl Iterator<Item = (S, Intervals<K>)> {
    let merge = if all { Intervals::intersection } else { Intervals::union };
    sets.into_iter().map(move |(subject, sets)| (subject, merge(sets)))
}
