//! Merging sorted sources, in segments that do not depend on each other.

use std::sync::Arc;

use hyperslab_engine::{Node, Reader, Result};

use super::{Held, PAGES_PER_SOURCE, working_bytes};
use crate::index::RowSet;
use crate::index::layout::{Entry, Key, PAGE_ENTRIES, Page};
use crate::index::stored::read_bytes;

const LEAST_SEGMENT_PAGES: usize = 32;

pub enum Store {
    Held(Held),
    /// A run of an index. The node keeps it, even if the index goes.
    Stored(Node),
}

/// Entries in order.
pub struct Source<K> {
    pub pages: Arc<[Page<K>]>,
    pub store: Store,
    /// The rows whose entries do not count.
    pub stale: RowSet,
}

impl<K: Key> Source<K> {
    pub fn read(&self, table: &Reader, page: &Page<K>) -> Result<(Vec<K>, Vec<u64>)> {
        let range = page.extent.range();
        match &self.store {
            Store::Held(held) => page.decode(&held.read(range)?),
            Store::Stored(node) => {
                node.read_beside(table, |run| page.decode(&read_bytes(run, range.clone())?))
            }
        }
    }
}

pub struct Merge<K> {
    sources: Vec<Source<K>>,
    /// Where each segment starts.
    starts: Vec<Entry<K>>,
    segment_pages: usize,
}

impl<K: Key> Merge<K> {
    /// Sources that are not stored come in the order of their rows.
    pub fn new(sources: Vec<Source<K>>) -> Self {
        let segment_pages = LEAST_SEGMENT_PAGES.max(PAGES_PER_SOURCE * sources.len());
        let mut firsts: Vec<_> =
            sources.iter().flat_map(|source| source.pages.iter()).map(|page| &page.first).collect();
        firsts.sort();
        Self { starts: firsts.into_iter().step_by(segment_pages).cloned().collect(), sources, segment_pages }
    }

    pub fn segment(&self, table: &Reader, segment: usize) -> Result<Vec<Entry<K>>> {
        let (start, end) = (&self.starts[segment], self.starts.get(segment + 1));
        let is_before_end = |entry: &Entry<K>| end.is_none_or(|end| entry < end);
        let mut entries = Vec::new();
        for source in &self.sources {
            let first = source.pages.partition_point(|page| page.first <= *start).saturating_sub(1);
            for page in source.pages[first..].iter().take_while(|page| is_before_end(&page.first)) {
                let ((keys, rows), old) = (source.read(table, page)?, entries.len());
                let page = keys.into_iter().zip(rows);
                match source.stale.is_empty() {
                    true => entries.extend(page),
                    false => entries.extend(page.filter(|(_, row)| !source.stale.contains(*row))),
                }
                entries.truncate(old + entries[old..].partition_point(is_before_end));
                entries.drain(old..old + entries[old..].partition_point(|entry| entry < start));
            }
        }
        // The stable sort finds the sources' runs, and only merges them.
        match self.sources.iter().all(|source| matches!(source.store, Store::Held(_))) {
            true => entries.sort_by(|a, b| a.0.cmp(&b.0)),
            false => entries.sort(),
        }
        Ok(entries)
    }
}

/// A merge, whatever its keys are.
pub trait Segments: Send + Sync {
    fn segments(&self) -> usize;
    /// The memory that merging one segment takes.
    fn task_bytes(&self) -> usize;
    /// The number of entries in a segment, if that is known without reading it.
    fn count(&self, segment: usize) -> Option<u64>;
    fn rows(&self, table: &Reader, segment: usize) -> Result<Vec<u64>>;
}

impl<K: Key> Segments for Merge<K> {
    fn segments(&self) -> usize {
        self.starts.len()
    }

    fn task_bytes(&self) -> usize {
        working_bytes::<K>(self.segment_pages * PAGE_ENTRIES)
    }

    fn count(&self, segment: usize) -> Option<u64> {
        let [source] = &self.sources[..] else { return None };
        let pages = source.pages.iter().skip(segment * self.segment_pages).take(self.segment_pages);
        source.stale.is_empty().then(|| pages.map(|page| page.count as u64).sum())
    }

    fn rows(&self, table: &Reader, segment: usize) -> Result<Vec<u64>> {
        Ok(self.segment(table, segment)?.iter().map(|entry| entry.1).collect())
    }
}
