//! The rows that a search has to test.

use std::ops::Range;
use std::sync::Arc;

use hyperslab_engine::{Axis, Result};
use hyperslab_memory as memory;

use crate::index::RowSet;

/// Every `step`th row from `start` up to, but without, `stop`. The step is not zero.
#[derive(Clone, Copy, Debug)]
pub struct RowRange {
    pub start: u64,
    pub stop: u64,
    pub step: u64,
}

impl RowRange {
    pub fn len(&self) -> u64 {
        self.stop.saturating_sub(self.start).div_ceil(self.step)
    }

    pub fn is_empty(&self) -> bool {
        self.start >= self.stop
    }

    pub fn contains(&self, row: u64) -> bool {
        (self.start..self.stop).contains(&row) && (row - self.start).is_multiple_of(self.step)
    }

    pub fn to_set(self) -> Result<RowSet> {
        match self.step {
            1 => Ok((self.start..self.stop).into()),
            step => RowSet::of_rows(&memory::collect(
                (0..self.len() as usize).map(|at| self.start + at as u64 * step),
            )?),
        }
    }

    /// Those of its rows that lie in `window`.
    pub fn within(&self, window: Range<u64>) -> Self {
        let skipped = window.start.saturating_sub(self.start).div_ceil(self.step);
        let start = self.start.saturating_add(skipped.saturating_mul(self.step));
        Self { start, stop: self.stop.min(window.end), step: self.step }
    }
}

/// A superset of the matching rows. Both forms ascend strictly.
#[derive(Clone, Debug)]
pub enum Candidates {
    Ranges(Arc<[Range<u64>]>),
    Rows(Arc<[u64]>),
}

/// Rows for one read of the table.
pub(crate) enum Part {
    Range(RowRange),
    Rows(Vec<u64>),
}

impl Part {
    pub fn axis(&self) -> Result<Axis> {
        match self {
            Self::Range(range) => {
                Ok(Axis::stepped(range.start, range.step.cast_signed(), range.len() as usize))
            }
            Self::Rows(rows) => Axis::listed(rows),
        }
    }

    /// Ranges that hold its rows, and those between the steps.
    pub fn spans(&self) -> Vec<Range<u64>> {
        match self {
            Self::Range(range) => std::iter::once(range.start..range.stop).collect(),
            Self::Rows(rows) => rows.iter().map(|&row| row..row + 1).collect(),
        }
    }

    pub fn row(&self, place: usize) -> u64 {
        match self {
            Self::Range(range) => range.start + place as u64 * range.step,
            Self::Rows(rows) => rows[place],
        }
    }
}

impl Candidates {
    pub fn every_row() -> Self {
        Self::Ranges(std::iter::once(0..u64::MAX).collect())
    }

    /// About `budget` of the first candidates within `range`, and the row at which to go on. A long range is
    /// cut at a multiple of `chunk_rows`, so that no chunk is decoded twice.
    pub(crate) fn first(&self, range: RowRange, mut budget: u64, chunk_rows: u64) -> (Vec<Part>, u64) {
        match self {
            Self::Rows(rows) => {
                let rest = &rows[rows.partition_point(|&row| row < range.start)
                    ..rows.partition_point(|&row| row < range.stop)];
                let (now, later) = rest.split_at(budget.min(rest.len() as u64) as usize);
                let now = now.iter().copied().filter(|&row| range.contains(row)).collect();
                (vec![Part::Rows(now)], later.first().copied().unwrap_or(range.stop))
            }
            Self::Ranges(ranges) => {
                let mut parts = Vec::new();
                let rest = &ranges[ranges.partition_point(|window| window.end <= range.start)..];
                for window in rest.iter().take_while(|window| window.start < range.stop) {
                    let whole = range.within(window.clone());
                    let cut = whole.start.saturating_add(budget.saturating_mul(range.step));
                    let part = whole.within(0..cut.checked_next_multiple_of(chunk_rows).unwrap_or(u64::MAX));
                    parts.extend((!part.is_empty()).then_some(Part::Range(part)));
                    budget = budget.saturating_sub(part.len());
                    if budget == 0 {
                        return (parts, part.stop);
                    }
                }
                (parts, range.stop)
            }
        }
    }
}
