//! Reading one column of a table as keys, a block at a time.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use hyperslab_condition::{Column, Rows};
use hyperslab_engine::runtime::lock;
use hyperslab_engine::{Dataset, Error, ErrorKind, Reader, Result};
use hyperslab_format::message::Datatype;
use hyperslab_memory as memory;

use super::RowSet;
use super::layout::{BLOCK_ROWS, Key};
use super::sort::in_lanes;
use crate::candidates::Part;
use crate::columns::{Slot, Slots, is_column_table};
use crate::stream::{self, Sink};
use crate::{RowRange, has_nuls_inside, table_rows, with_whole_strings};

/// The rows of one task, in a pass that keeps no keys.
const TASK_ROWS: u64 = 64 * BLOCK_ROWS;
/// A damaged shape must not size the list of tasks.
const MOST_ROWS: u64 = 1 << 38;

/// A column, and where its values are if the table is a column table.
pub(super) type Found = (Column, Option<Slot>);

pub(super) fn find(table: &Reader, path: &str, for_order: bool) -> Result<Found> {
    if is_column_table(table) {
        let (column, slot) = Slots::new(table, &[path.into()], false)?.key(path, for_order)?;
        return Ok((column, Some(slot)));
    }
    let stored = &table.dataset()?.datatype;
    let column = if has_nuls_inside(table)? {
        find_in(&with_whole_strings(stored), path)
    } else {
        find_in(stored, path)
    };
    Ok((column?, None))
}

pub(super) fn find_in(row: &Datatype, path: &str) -> Result<Column> {
    Column::find(row, path).map_err(|error| {
        let is_absent = matches!(error.kind, hyperslab_condition::ErrorKind::Name);
        Error::new(if is_absent { ErrorKind::NotFound } else { ErrorKind::WrongType }, error.to_string())
    })
}

/// Called with the first row of a block, and the block's keys.
pub(super) type Visit<'a, K> = &'a mut dyn FnMut(u64, &[K]);

pub(super) struct Keys<'a, K: Key> {
    pub table: &'a Reader<'a>,
    pub column: K::Column,
    pub slot: Option<&'a Slot>,
}

impl<K: Key> Keys<'_, K> {
    /// The one that tells what reading the keys costs.
    pub fn dataset(&self) -> Result<Arc<Dataset>> {
        self.slot.map_or_else(|| self.table.dataset(), |slot| Ok(slot.datasets(self.table)?.swap_remove(0)))
    }

    /// About the bytes that are read for each key.
    pub fn row_size(&self) -> Result<u64> {
        let Some(slot) = self.slot else { return Ok(self.table.dataset()?.datatype.size as u64) };
        let bytes =
            slot.datasets(self.table)?.iter().fold(0, |sum: u64, it| sum.saturating_add(it.decoded_bytes()));
        Ok(8 + bytes / table_rows(self.table)?.max(1))
    }

    /// Visits, in order, those of `blocks` that the table has.
    pub fn visit(&self, blocks: &RowSet, visit: Visit<'_, K>) -> Result<()> {
        let length = table_rows(self.table)?;
        for blocks in blocks.ranges() {
            let rows = blocks.start * BLOCK_ROWS..(blocks.end * BLOCK_ROWS).min(length);
            let keys = self.read(rows.clone())?;
            rows.step_by(BLOCK_ROWS as usize)
                .zip(keys.chunks(BLOCK_ROWS as usize))
                .for_each(|(first, keys)| visit(first, keys));
        }
        Ok(())
    }

    /// What `make` gives for each block that holds any of `rows`, which the table has. Uses all threads.
    pub fn map_blocks<T: Send>(&self, rows: &RowSet, make: impl Fn(u64, &[K]) -> T + Sync) -> Result<Vec<T>> {
        let tasks = tasks(rows, TASK_ROWS)?;
        let made = in_lanes(tasks.len(), 0, |task| {
            let mut made = Vec::new();
            self.visit(&tasks[task], &mut |first, keys| made.push(make(first, keys))).map(|()| made)
        })?;
        Ok(made.into_iter().flatten().collect())
    }

    fn read(&self, rows: Range<u64>) -> Result<Vec<K>> {
        if let Some(slot) = self.slot {
            let rows = RowSet::from(rows);
            let loaded = slot.load(self.table, &rows)?;
            return K::load(
                self.column,
                self.table,
                &Rows::columns(&[loaded.cells()], rows.count() as usize),
            );
        }
        let range = RowRange { start: rows.start, stop: rows.end, step: 1 };
        let keys = memory::collect(std::iter::repeat_n(K::default(), range.len() as usize))?;
        let collector = Collector { source: self, keys: Mutex::new(keys) };
        stream::read(self.table, &*self.table.dataset()?, &Part::Range(range), &collector)?;
        Ok(std::mem::take(&mut lock(&collector.keys)))
    }
}

/// The numbers of the blocks that hold any of `rows`, in sets of about `size` rows.
pub(super) fn tasks(rows: &RowSet, size: u64) -> Result<Vec<RowSet>> {
    if rows.count() > MOST_ROWS {
        let count = rows.count();
        return Err(Error::unsupported(format!(
            "{count} rows cannot be sorted or indexed; the limit is {MOST_ROWS}"
        )));
    }
    let (blocks, each) = (rows.stretches(BLOCK_ROWS), size.div_ceil(BLOCK_ROWS) as usize);
    let mut blocks = blocks.rows().map(|block| block..block + 1);
    let tasks = std::iter::repeat_with(|| blocks.by_ref().take(each).collect::<RowSet>());
    // The ranges of a task have joined, and the copy leaves their room behind.
    Ok(tasks.take_while(|task| !task.is_empty()).map(|task| task.below(u64::MAX)).collect())
}

struct Collector<'a, K: Key> {
    source: &'a Keys<'a, K>,
    keys: Mutex<Vec<K>>,
}

impl<K: Key> Sink for Collector<'_, K> {
    fn take(&self, rows: &Rows<'_>, _: Option<&[u8]>, first: usize) -> Result<()> {
        let mut keys = K::load(self.source.column, self.source.table, rows)?;
        lock(&self.keys)[first..first + rows.len()].swap_with_slice(&mut keys);
        Ok(())
    }

    fn repeat(&self, row: &Rows<'_>, places: Range<usize>) -> Result<()> {
        let key = K::load(self.source.column, self.source.table, row)?.remove(0);
        lock(&self.keys)[places].fill(key);
        Ok(())
    }
}
