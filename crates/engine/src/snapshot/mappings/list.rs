//! Finding the mappings that a selection touches.

use std::ops::Range;

use super::Mapping;
use crate::Selection;
use crate::select::overlap;

/// The most mappings that are compared with one another, each with each.
const MOST_COMPARED: usize = 64;

pub(crate) struct MappingList {
    pub all: Vec<Mapping>,
    /// Whether the mappings are boxes apart from one another in C order, so that they can be searched.
    pub is_ordered: bool,
}

impl MappingList {
    pub fn new(all: Vec<Mapping>, rank: usize) -> Self {
        let precedes = |a: &Mapping, b: &Mapping| {
            let mut bounds = (0..rank).map(|axis| (a.target.bounds(axis), b.target.bounds(axis)));
            bounds.find(|(a, b)| a != b).is_some_and(|(a, b)| a.end <= b.start)
        };
        Self { is_ordered: rank > 0 && all.is_sorted_by(precedes), all }
    }

    /// The mappings whose bounds hold some of `selection`, in order.
    pub fn touching<'a>(&'a self, selection: &'a Selection) -> impl Iterator<Item = &'a Mapping> {
        let mut candidates = &self.all[..];
        if let (true, None, Some(axis)) = (self.is_ordered, &selection.points, selection.axes.first()) {
            let (first, last) = (axis.coordinates.get(0), axis.coordinates.get(axis.len - 1));
            candidates =
                &candidates[candidates.partition_point(|mapping| mapping.target.bounds(0).end <= first)..];
            candidates =
                &candidates[..candidates.partition_point(|mapping| mapping.target.bounds(0).start <= last)];
        }
        candidates.iter().filter(|mapping| overlap(selection, &mapping.target).is_some())
    }

    /// Whether every selected element is certainly mapped.
    pub fn cover(&self, selection: &Selection) -> bool {
        let mapped = |mapping: &Mapping| {
            let lines = mapping.target.lines();
            let solid = lines.len() == selection.axes.len()
                && lines.iter().all(|line| line.unbroken_start().is_some());
            let indexes = overlap(selection, &mapping.target).filter(|_| solid && selection.points.is_none());
            indexes.map_or(0, |indexes| indexes.iter().map(ExactSizeIterator::len).product())
        };
        let counts = self.touching(selection).map(mapped);
        selection.count() == if self.is_ordered { counts.sum() } else { counts.max().unwrap_or(0) }
    }

    /// The numbers of the groups, from `first` on, that certainly share no element. There is at least one.
    pub fn disjoint_from(&self, groups: &[&[&Mapping]], first: usize) -> Range<usize> {
        if self.is_ordered {
            return first..groups.len();
        }
        let mut count = groups[first].len();
        let joins = |&number: &usize| {
            count += groups[number].len();
            let mut earlier = groups[first..number].iter().copied().flatten();
            count <= MOST_COMPARED
                && earlier.all(|it| groups[number].iter().all(|later| it.target.is_apart_from(&later.target)))
        };
        first..first + 1 + (first + 1..groups.len()).take_while(joins).count()
    }
}
