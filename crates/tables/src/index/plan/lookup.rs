//! Finding the rows whose key is in a set, in one index.

use std::cell::OnceCell;

use hyperslab_condition::Intervals;
use hyperslab_engine::{Reader, Result};
use hyperslab_memory as memory;

use super::costs::Size;
use crate::RowRange;
use crate::index::RowSet;
use crate::index::layout::{BLOCK_ROWS, Block, Key, Kind, PAGE_ENTRIES};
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
    /// Exactly how many of the rows in `range` match, of those that the index describes; and the other rows.
    /// `None` unless it is sorted, and that takes at most `most_pages`.
    fn count(
        &self,
        table: &Reader,
        changed: &RowSet,
        range: RowRange,
        most_pages: usize,
    ) -> Result<Option<(u64, RowSet)>>;
}

pub struct Probe<'a, K: Key> {
    index: &'a Index<K>,
    intervals: Vec<(&'a K, Option<&'a K>)>,
    located: OnceCell<Located<K>>,
}

struct Located<K> {
    runs: Vec<Source<K>>,
    /// The pages that may hold a key of the set.
    pages: Vec<Found>,
}

#[derive(Clone, Copy)]
struct Found {
    run: usize,
    page: usize,
    /// The page's entries, if it lies wholly within an interval.
    certain: Option<u64>,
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
        let mut pages = Vec::new();
        for (run, source) in runs.iter().enumerate() {
            let before = |key: &K| source.pages.partition_point(|page| page.first.0 < *key);
            let mut next = 0;
            for (start, end) in &self.intervals {
                let (inside, end) = (before(start), end.map_or(source.pages.len(), before));
                pages.extend((inside.saturating_sub(1).max(next)..end).map(|page| Found {
                    run,
                    page,
                    certain: (page >= inside && page + 1 < end).then(|| source.pages[page].count as u64),
                }));
                next = end;
            }
        }
        Ok(self.located.get_or_init(|| Located { runs, pages }))
    }

    /// A `T` for each task, which has seen its share of the matching rows of `pages`, each after its run.
    fn visit<T: Default + Send>(
        &self,
        table: &Reader,
        pages: &[Found],
        see: impl Fn(&mut T, usize, &[u64]) + Sync,
    ) -> Result<Vec<T>> {
        let (runs, intervals) = (&self.located(table)?.runs, &self.intervals);
        in_lanes(pages.len().div_ceil(TASK_PAGES), 0, |task| {
            let mut seen = T::default();
            for &Found { run, page, .. } in pages[task * TASK_PAGES..].iter().take(TASK_PAGES) {
                let (keys, rows) = runs[run].read(table, &runs[run].pages[page])?;
                let before = |key: &K| keys.partition_point(|other| other < key);
                for (start, end) in overlapping(intervals, &keys[0], &keys[keys.len() - 1]) {
                    let places = before(start)..end.map_or(keys.len(), before);
                    see(&mut seen, run, rows.get(places).unwrap_or_default());
                }
            }
            Ok(seen)
        })
    }
}

impl<K: Key> Lookup for Probe<'_, K> {
    fn blocks(&self) -> usize {
        self.index.summary.blocks.len()
    }

    fn size(&self, table: &Reader) -> Result<Option<Size>> {
        let size = |Located { pages, .. }: &Located<K>| Size {
            pages: pages.len() as u64,
            entries: pages.iter().filter_map(|found| found.certain).sum(),
        };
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
        let gather = |all: &mut Vec<u64>, _, rows: &[u64]| all.extend_from_slice(rows);
        let pages = &self.located(table)?.pages;
        // Each row is gathered in a list that may double, joined, and made a range.
        memory::ensure(pages.len().saturating_mul(PAGE_ENTRIES * 5 * size_of::<u64>()))?;
        let mut rows = self.visit(table, pages, gather)?.concat();
        rows.sort_unstable();
        Ok(rows.into_iter().map(|row| row..row.saturating_add(1)).collect())
    }

    fn count(
        &self,
        table: &Reader,
        changed: &RowSet,
        range: RowRange,
        most_pages: usize,
    ) -> Result<Option<(u64, RowSet)>> {
        if self.index.summary.kind != Kind::Sorted {
            return Ok(None);
        }
        let changed = self.index.with_tail(table, changed)?;
        let (stale, rows) = (self.index.stale_rows(&changed), self.index.summary.rows);
        let has_all = range.within(0..rows).len() == rows;
        let (mut count, mut unread) = (0, Vec::new());
        for found in &self.located(table)?.pages {
            match found.certain.filter(|_| has_all && stale[found.run].is_empty()) {
                Some(entries) => count += entries,
                None => unread.push(*found),
            }
        }
        if unread.len() > most_pages {
            return Ok(None);
        }
        let counts = self.visit(table, &unread, |count: &mut u64, run, rows| {
            *count +=
                rows.iter().filter(|&&row| range.contains(row) && !stale[run].contains(row)).count() as u64;
        })?;
        Ok(Some((count + counts.iter().sum::<u64>(), changed)))
    }
}
