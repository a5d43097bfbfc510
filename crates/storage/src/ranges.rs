//! Sets of byte ranges.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Disjoint ranges, with neighbours merged. Every write asks it, and the set of `rangemap` takes a third longer.
#[derive(Clone, Debug, Default)]
pub(crate) struct RangeSet {
    ends: BTreeMap<u64, u64>,
}

impl RangeSet {
    /// The members that share a byte with `range`, from the last to the first.
    pub(crate) fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let before = self.ends.range(..range.end).rev().map(|(&start, &end)| start..end);
        before.take_while(move |member| member.end > range.start && !range.is_empty())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub(crate) fn overlaps(&self, range: &Range<u64>) -> bool {
        self.overlapping(range.clone()).next().is_some()
    }

    pub(crate) fn member_at(&self, offset: u64) -> Option<Range<u64>> {
        self.overlapping(offset..offset + 1).next()
    }

    pub(crate) fn covers(&self, range: &Range<u64>) -> bool {
        self.member_at(range.start).is_some_and(|member| member.end >= range.end)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Range<u64>> {
        self.ends.iter().map(|(&start, &end)| start..end)
    }

    fn take_overlapping(&mut self, range: Range<u64>) -> Option<Range<u64>> {
        let member = self.overlapping(range).next()?;
        self.ends.remove(&member.start);
        Some(member)
    }

    pub(crate) fn insert(&mut self, mut range: Range<u64>) {
        if range.is_empty() {
            return;
        }
        while let Some(member) = self.take_overlapping(with_neighbours(&range)) {
            range = range.start.min(member.start)..range.end.max(member.end);
        }
        self.ends.insert(range.start, range.end);
    }

    pub(crate) fn remove(&mut self, range: Range<u64>) {
        while let Some(member) = self.take_overlapping(range.clone()) {
            for rest in [member.start..range.start, range.end..member.end] {
                if !rest.is_empty() {
                    self.ends.insert(rest.start, rest.end);
                }
            }
        }
    }
}

fn with_neighbours(range: &Range<u64>) -> Range<u64> {
    range.start.saturating_sub(1)..range.end.saturating_add(1)
}

/// A range set that also finds its members by size.
#[derive(Debug, Default)]
pub(crate) struct FreeList {
    ranges: RangeSet,
    by_size: BTreeSet<(u64, u64)>,
}

impl FreeList {
    pub(crate) fn ranges(&self) -> &RangeSet {
        &self.ranges
    }

    /// The members that hold `size` bytes, from the smallest to the largest.
    pub(crate) fn at_least(&self, size: u64) -> impl DoubleEndedIterator<Item = Range<u64>> {
        self.by_size.range((size, 0)..).map(|&(size, start)| start..start + size)
    }

    pub(crate) fn insert(&mut self, range: Range<u64>) {
        self.edit(range, RangeSet::insert);
    }

    pub(crate) fn remove(&mut self, range: Range<u64>) {
        self.edit(range, RangeSet::remove);
    }

    fn edit(&mut self, range: Range<u64>, change: fn(&mut RangeSet, Range<u64>)) {
        if range.is_empty() {
            return;
        }
        let key = |member: Range<u64>| (member.end - member.start, member.start);
        let affected = with_neighbours(&range);
        for member in self.ranges.overlapping(affected.clone()) {
            self.by_size.remove(&key(member));
        }
        change(&mut self.ranges, range);
        self.by_size.extend(self.ranges.overlapping(affected).map(key));
    }
}
