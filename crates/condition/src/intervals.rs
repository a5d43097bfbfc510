//! Sets of keys or of strings, as intervals.

use std::borrow::Borrow;

/// A set of values of a type whose default is its least value.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Intervals<K> {
    /// Strictly ascending. A value belongs if an odd number of edges are at or below it.
    edges: Vec<K>,
}

impl<K: Ord + Clone + Default> Intervals<K> {
    /// From `start` up to, but without, `end`.
    pub(crate) fn between(start: K, end: Option<K>) -> Self {
        match end {
            Some(end) if end <= start => Self::default(),
            _ => Self { edges: [start].into_iter().chain(end).collect() },
        }
    }

    /// Ascending and apart: each start, and the end that is left out, if there is one.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&K, Option<&K>)> {
        self.edges.chunks(2).map(|pair| (&pair[0], pair.get(1)))
    }

    #[inline]
    pub fn contains<Q: Ord + ?Sized>(&self, value: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.edges.partition_point(|edge| edge.borrow() <= value) % 2 == 1
    }

    pub(crate) fn complement(mut self) -> Self {
        if self.edges.first() == Some(&K::default()) {
            self.edges.remove(0);
        } else {
            self.edges.insert(0, K::default());
        }
        self
    }

    pub(crate) fn union(sets: impl IntoIterator<Item = Self>) -> Self {
        let mut steps: Vec<(K, bool)> = Vec::new();
        for set in sets {
            steps.extend(set.edges.into_iter().zip([false, true].into_iter().cycle()));
        }
        // Starts sort before ends, so that intervals which touch are joined.
        steps.sort_unstable();
        let mut open = 0usize;
        steps.retain(|&(_, ends)| {
            open = if ends { open - 1 } else { open + 1 };
            open == usize::from(!ends)
        });
        Self { edges: steps.into_iter().map(|(edge, _)| edge).collect() }
    }

    pub(crate) fn intersection(sets: impl IntoIterator<Item = Self>) -> Self {
        Self::union(sets.into_iter().map(Self::complement)).complement()
    }
}
