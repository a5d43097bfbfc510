//! Finding the rows whose key is in a set, in one index.

use std::cell::OnceCell;

use hyperslab_condition::Intervals;
use hyperslab_engine::watch::RowSet;
use hyperslab_engine::{Reader, Result};

use super::costs::Size;
use crate::index::layout::{BLOCK_ROWS, Block, Key, Kind};
use crate::index::sort::{Source, in_lanes};
use crate::index::stored::Index;

/// Fewer pages than this are not worth another thread.
const TASK_PAGES: usize = 8;

pub trait Lookup {
    fn blocks(&self) -> usize;
    /// `None` unless the index is sorted.
    fn size(&self, table: &Reader) -> Result<Option<Size>>;
    fn by_bounds(&self) -> RowSet;
    /// Stale entries are among them, and fail the test of their rows.
    fn by_entries(&self, table: &Reader) -> Result<RowSet>;
}

pub struct Probe<'a, K: Key> {
    index: &'a Index<K>,
    intervals: Vec<(&'a K, Option<&'a K>)>,
    located: OnceCell<Located<K>>,
}

struct Located<K> {
    runs: Vec<Source<K>>,
    /// The pages that may hold a key of the set, each after the number of its run.
    pages: Vec<(usize, usize)>,
    entries: u64,
}

/// Those of the intervals that reach into `least..=greatest`.
fn overlapping<'a, 'k, K: Ord>(
    intervals: &'a [(&'k K, Option<&'k K>)],
    least: &K,
    greatest: &'a K,
) -> impl Iterator<Item = &'a (&'k K, Option<&'k K>)> + use<'a, 'k, K> {
    let first = intervals.partition_point(|(_, end)| end.is_some_and(|end| end <= least));
    intervals[first..].iter().take_while(move |(start, _)| *start <= greatest)
}

impl<'a, K: Key> Probe<'a, K> {
    pub fn new(index: &'a Index<K>, set: &'a Intervals<K>) -> Self {
        Self { index, intervals: set.iter().collect(), located: OnceCell::new() }
    }

    fn located(&self, table: &Reader) -> Result<&Located<K>> {
        if let Some(located) = self.located.get() {
            return Ok(located);
        }
        let runs = (0..self.index.summary.runs.len())
            .map(|run| self.index.source(table, run))
            .collect::<Result<Vec<_>>>()?;
        let (mut pages, mut entries) = (Vec::new(), 0);
        for (run, source) in runs.iter().enumerate() {
            let before = |key: &K| source.pages.partition_point(|page| page.first.0 < *key);
            let mut next = 0;
            for (start, end) in &self.intervals {
                let (inside, end) = (before(start), end.map_or(source.pages.len(), before));
                let whole = source.pages.get(inside..end.saturating_sub(1)).unwrap_or_default();
                entries += whole.iter().map(|page| page.count as u64).sum::<u64>();
                pages.extend((inside.saturating_sub(1).max(next)..end).map(|page| (run, page)));
                next = end;
            }
        }
        Ok(self.located.get_or_init(|| Located { runs, pages, entries }))
    }
}

impl<K: Key> Lookup for Probe<'_, K> {
    fn blocks(&self) -> usize {
        self.index.summary.blocks.len()
    }

    fn size(&self, table: &Reader) -> Result<Option<Size>> {
        let size =
            |located: &Located<K>| Size { pages: located.pages.len() as u64, entries: located.entries };
        (self.index.summary.kind == Kind::Sorted).then(|| self.located(table).map(size)).transpose()
    }

    fn by_bounds(&self) -> RowSet {
        let reaches =
            |least: &K, greatest: &K| overlapping(&self.intervals, least, greatest).next().is_some();
        let wants_missing = K::MISSING.is_some_and(|missing| reaches(&missing, &missing));
        let may_match =
            |block: &Block<K>| (block.has_missing && wants_missing) || reaches(&block.least, &block.greatest);
        let blocks = self.index.summary.blocks.iter().zip((0..).step_by(BLOCK_ROWS as usize));
        let rows: RowSet = blocks
            .filter(|(block, _)| may_match(block))
            .map(|(_, first)| first..first + BLOCK_ROWS)
            .collect();
        rows.below(self.index.summary.rows)
    }

    fn by_entries(&self, table: &Reader) -> Result<RowSet> {
        let (Located { runs, pages, .. }, intervals) = (self.located(table)?, &self.intervals);
        let found = in_lanes(pages.len().div_ceil(TASK_PAGES), 0, |task| {
            let mut found = Vec::new();
            for &(run, page) in pages[task * TASK_PAGES..].iter().take(TASK_PAGES) {
                let (keys, rows) = runs[run].read(table, &runs[run].pages[page])?;
                let before = |key: &K| keys.partition_point(|other| other < key);
                for (start, end) in overlapping(intervals, &keys[0], &keys[keys.len() - 1]) {
                    found.extend_from_slice(
                        rows.get(before(start)..end.map_or(keys.len(), before)).unwrap_or_default(),
                    );
                }
            }
            Ok(found)
        })?;
        let mut rows = found.concat();
        rows.sort_unstable();
        Ok(rows.into_iter().map(|row| row..row.saturating_add(1)).collect())
    }
}
