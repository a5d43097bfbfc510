//! A parallel sort in bounded memory.
//!
//! Stretches of rows are sorted on their own into [`Source`]s, which go to a temporary file once they
//! outgrow memory. A [`Merge`] cuts the order into segments at the first entries of their pages, and each
//! segment is merged on its own. Stretches and segments both grow as the square root of the rows.

mod merge;
mod spill;

use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_engine::Result;
use hyperslab_engine::runtime::{host, lock, pool, settings};
use hyperslab_memory as memory;

pub(super) use merge::{Merge, Segments, Source, Store};
pub(super) use spill::{Held, Spill};

use super::column::{Keys, tasks};
use super::layout::{BLOCK_ROWS, Entry, Key, PAGE_ENTRIES, Pages};
use crate::index::RowSet;

/// What all threads together may hold, unless one task alone needs more.
const WORKING_BYTES: usize = 384 << 20;
/// A segment has this many pages for each source, as it may decode one of each in vain.
const PAGES_PER_SOURCE: usize = 4;
/// The most bytes of a table's rows in one stretch, since keys can be as wide as rows.
const STRETCH_BYTES: u64 = 96 << 20;

/// What `task` gives for each number below `count`, on as many threads as have room for `task_bytes`.
pub(super) fn in_lanes<T: Send>(
    count: usize,
    task_bytes: usize,
    task: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let lanes = (WORKING_BYTES / task_bytes.max(1)).clamp(1, settings::threads()).min(count);
    memory::ensure(lanes.saturating_mul(task_bytes))?;
    let (next, done) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(count)));
    let lane = |_| {
        while let number = next.fetch_add(1, Relaxed)
            && number < count
        {
            let made = host::check_interrupt().and_then(|()| task(number));
            lock(&done).push((number, made.inspect_err(|_| next.store(count, Relaxed))?));
        }
        Ok(())
    };
    host::detached(|| pool::for_each(lanes, lane))?;
    let mut done = std::mem::take(&mut *lock(&done));
    done.sort_unstable_by_key(|(number, _)| *number);
    Ok(done.into_iter().map(|(_, made)| made).collect())
}

/// The memory in which `count` entries are sorted.
fn working_bytes<K>(count: usize) -> usize {
    count.saturating_mul(3 * size_of::<Entry<K>>())
}

/// Sorts a column's `rows`, which the table has.
pub(super) struct Sort<'a, K: Key> {
    keys: &'a Keys<'a, K>,
    rows: &'a RowSet,
    /// A whole number of blocks.
    pub stretch_rows: u64,
    task_bytes: usize,
    pub spill: Spill,
}

impl<'a, K: Key> Sort<'a, K> {
    pub fn new(keys: &'a Keys<'a, K>, rows: &'a RowSet) -> Result<Self> {
        let row_size = keys.row_size()?;
        let read = rows.stretches(BLOCK_ROWS).count().saturating_mul(BLOCK_ROWS);
        let balanced = read.saturating_mul((PAGES_PER_SOURCE * PAGE_ENTRIES) as u64).isqrt();
        let stretch_rows = balanced.min(STRETCH_BYTES / row_size).max(1).next_multiple_of(BLOCK_ROWS);
        let task_bytes = working_bytes::<K>(stretch_rows as usize) + (stretch_rows * row_size) as usize;
        Ok(Self { keys, rows, stretch_rows, task_bytes, spill: Spill::new() })
    }

    /// A source for each stretch, in the order of their rows, with a `T` that has seen each block that was
    /// read and then the sorted entries.
    pub fn run<T: Default + Send>(
        &self,
        see_block: impl Fn(&mut T, u64, &[K]) + Sync,
        see_entries: impl Fn(&mut T, &[Entry<K>]) -> Result<()> + Sync,
    ) -> Result<(Vec<Source<K>>, Vec<T>)> {
        let tasks = tasks(self.rows, self.stretch_rows)?;
        let sorted = in_lanes(tasks.len(), self.task_bytes, |task| {
            let mut seen = T::default();
            let mut entries = memory::with_capacity(self.stretch_rows.min(self.rows.count()) as usize)?;
            self.keys.visit(&tasks[task], &mut |first, keys| {
                see_block(&mut seen, first, keys);
                for rows in self.rows.within(first..first + keys.len() as u64) {
                    let keys = &keys[(rows.start - first) as usize..(rows.end - first) as usize];
                    entries.extend(keys.iter().cloned().zip(rows));
                }
            })?;
            // The rows ascend, so a stable sort need not look at them.
            memory::ensure(size_of_val(&entries[..]))?;
            entries.sort_by(|a, b| a.0.cmp(&b.0));
            see_entries(&mut seen, &entries)?;
            let Pages { directory, bytes } = Pages::encode(&entries);
            let store = Store::Held(self.spill.hold(bytes)?);
            Ok((Source { pages: directory.into(), store, stale: RowSet::default() }, seen))
        })?;
        Ok(sorted.into_iter().unzip())
    }
}
