//! Sets of row numbers.

use std::ops::Range;

use hyperslab_engine::{Axis, Result};
use hyperslab_memory as memory;

/// Ranges that ascend, are not empty and do not touch.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowSet(Vec<Range<u64>>);

impl From<Range<u64>> for RowSet {
    fn from(range: Range<u64>) -> Self {
        std::iter::once(range).collect()
    }
}

/// From any ranges, in any order.
impl FromIterator<Range<u64>> for RowSet {
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut ranges: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        ranges.sort_by_key(|range| range.start);
        Self(ranges).bridged(0)
    }
}

impl RowSet {
    /// From numbers in any order.
    pub fn of_rows(rows: &[u64]) -> Result<Self> {
        let mut ranges = Vec::new();
        for run in rows.chunk_by(|a, b| a.checked_add(1) == Some(*b)) {
            memory::push(&mut ranges, run[0]..run[0].saturating_add(run.len() as u64))?;
        }
        ranges.sort_unstable_by_key(|range| range.start);
        Ok(Self(ranges).bridged(0))
    }

    pub fn axis(&self) -> Result<Axis> {
        match self.ranges() {
            [range] => Ok(Axis::range(range.clone())),
            _ => Axis::listed(&self.rows().collect::<Vec<_>>()),
        }
    }

    #[must_use]
    pub fn complement(&self) -> Self {
        let starts = std::iter::once(0).chain(self.0.iter().map(|range| range.end));
        starts
            .zip(self.0.iter().map(|range| range.start).chain([u64::MAX]))
            .map(|(start, end)| start..end)
            .collect()
    }

    pub fn ranges(&self) -> &[Range<u64>] {
        &self.0
    }

    pub fn rows(&self) -> impl Iterator<Item = u64> {
        self.0.iter().cloned().flatten()
    }

    pub fn count(&self) -> u64 {
        self.0.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, row: u64) -> bool {
        self.0.get(self.0.partition_point(|range| range.end <= row)).is_some_and(|range| range.start <= row)
    }

    /// The parts of the set that lie in `window`.
    pub fn within(&self, window: Range<u64>) -> impl Iterator<Item = Range<u64>> {
        let rest = self.0[self.0.partition_point(|range| range.end <= window.start)..].iter();
        rest.map(move |range| range.start.max(window.start)..range.end.min(window.end))
            .take_while(|range| !range.is_empty())
    }

    #[must_use]
    pub fn below(&self, end: u64) -> Self {
        Self(self.within(0..end).collect())
    }

    #[must_use]
    pub fn union(&self, other: &Self) -> Self {
        self.0.iter().chain(&other.0).cloned().collect()
    }

    #[must_use]
    pub fn intersection(&self, other: &Self) -> Self {
        let (few, many) = if self.0.len() < other.0.len() { (self, other) } else { (other, self) };
        Self(few.0.iter().flat_map(|range| many.within(range.clone())).collect())
    }

    /// With the gaps of up to `gap` rows filled.
    #[must_use]
    pub fn bridged(mut self, gap: u64) -> Self {
        self.0.dedup_by(|next, last| {
            let joins = next.start <= last.end.saturating_add(gap);
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        self
    }

    /// The numbers of the stretches of `size` rows that hold any of these.
    #[must_use]
    pub fn stretches(&self, size: u64) -> Self {
        Self(self.0.iter().map(|range| range.start / size..range.end.div_ceil(size)).collect()).bridged(0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    /// One set for each pattern of eight rows.
    fn sets() -> impl Iterator<Item = (RowSet, BTreeSet<u64>)> {
        (0..256).map(|bits| {
            let rows: BTreeSet<u64> = (0..8).filter(|row| bits >> row & 1 == 1).collect();
            (rows.iter().rev().map(|&row| row..row + 1).collect(), rows)
        })
    }

    #[test]
    fn agrees_with_a_plain_set() {
        for (set, rows) in sets() {
            assert_eq!(set.count(), rows.len() as u64);
            assert!((0..9).all(|row| set.contains(row) == rows.contains(&row)));
            assert!(set.within(2..5).flatten().eq(rows.range(2..5).copied()));
            assert!(set.stretches(3).rows().eq(rows.iter().map(|row| row / 3).collect::<BTreeSet<_>>()));
            for (other, others) in sets() {
                assert!(set.union(&other).rows().eq(&rows | &others));
                assert!(set.intersection(&other).rows().eq(&rows & &others));
            }
        }
    }
}
