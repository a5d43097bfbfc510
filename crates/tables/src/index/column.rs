//! Reading one column of a table as keys, a block at a time.

use std::ops::Range;
use std::sync::Mutex;

use hyperslab_condition::{Column, Rows};
use hyperslab_convert::Conversion;
use hyperslab_engine::runtime::buffer::{Scratch, zeroed};
use hyperslab_engine::watch::RowSet;
use hyperslab_engine::{Axis, Consumer, Dataset, Error, ErrorKind, Reader, Result, Runs, Selection};
use hyperslab_format::message::Layout;

use super::layout::{BLOCK_ROWS, Key};
use super::sort::in_lanes;
use crate::scan::lock;

/// The rows of one task, in a pass that keeps no keys.
const TASK_ROWS: u64 = 64 * BLOCK_ROWS;

pub(super) fn find(table: &Dataset, path: &str) -> Result<Column> {
    Column::find(&table.datatype, path).map_err(|error| {
        let is_absent = matches!(error.kind, hyperslab_condition::ErrorKind::Name);
        Error::new(if is_absent { ErrorKind::NotFound } else { ErrorKind::WrongType }, error.to_string())
    })
}

/// Called with the first row of a block, and the block's keys.
pub(super) type Visit<'a, K> = &'a mut dyn FnMut(u64, &[K]);

pub(super) struct Keys<'a, K: Key> {
    pub table: &'a Reader<'a>,
    pub column: K::Column,
}

impl<K: Key> Keys<'_, K> {
    /// Visits, in order, those of `blocks` that the table has.
    pub fn visit(&self, blocks: &RowSet, visit: Visit<'_, K>) -> Result<()> {
        let dataset = self.table.dataset()?;
        for blocks in blocks.ranges() {
            let rows = blocks.start * BLOCK_ROWS..(blocks.end * BLOCK_ROWS).min(dataset.shape()[0]);
            let keys = self.read(&dataset, rows.clone())?;
            rows.step_by(BLOCK_ROWS as usize)
                .zip(keys.chunks(BLOCK_ROWS as usize))
                .for_each(|(first, keys)| visit(first, keys));
        }
        Ok(())
    }

    /// What `make` gives for each block that holds any of `rows`, which the table has. Uses all threads.
    pub fn map_blocks<T: Send>(&self, rows: &RowSet, make: impl Fn(u64, &[K]) -> T + Sync) -> Result<Vec<T>> {
        let tasks = tasks(rows, TASK_ROWS);
        let made = in_lanes(tasks.len(), 0, |task| {
            let mut made = Vec::new();
            self.visit(&tasks[task], &mut |first, keys| made.push(make(first, keys))).map(|()| made)
        })?;
        Ok(made.into_iter().flatten().collect())
    }

    fn read(&self, dataset: &Dataset, rows: Range<u64>) -> Result<Vec<K>> {
        let (selection, row_size) = (Selection::new([Axis::range(rows)])?, dataset.datatype.size);
        if matches!(dataset.layout, Layout::Virtual(_)) {
            // A virtual row may arrive more than once, and only the last arrival counts.
            let mut records = Scratch::new(selection.count().saturating_mul(row_size))?;
            dataset.read_into(self.table, &selection, &Conversion::identity(row_size), &mut records)?;
            return K::load(self.column, self.table, &Rows::records(&records, row_size));
        }
        let collector =
            Collector { source: self, row_size, keys: Mutex::new(vec![K::default(); selection.count()]) };
        dataset.read(self.table, &selection, &collector)?;
        Ok(std::mem::take(&mut lock(&collector.keys)))
    }
}

/// The numbers of the blocks that hold any of `rows`, in sets of about `size` rows.
pub(super) fn tasks(rows: &RowSet, size: u64) -> Vec<RowSet> {
    let (blocks, each) = (rows.stretches(BLOCK_ROWS), size.div_ceil(BLOCK_ROWS) as usize);
    let mut blocks = blocks.rows().map(|block| block..block + 1);
    std::iter::repeat_with(|| blocks.by_ref().take(each).collect::<RowSet>())
        .take_while(|task| !task.is_empty())
        .collect()
}

struct Collector<'a, K: Key> {
    source: &'a Keys<'a, K>,
    row_size: usize,
    keys: Mutex<Vec<K>>,
}

impl<K: Key> Collector<'_, K> {
    fn load(&self, rows: Rows<'_>) -> Result<Vec<K>> {
        K::load(self.source.column, self.source.table, &rows)
    }

    fn take_rows(&self, rows: Rows<'_>, runs: &Runs) -> Result<()> {
        let mut all = Vec::new();
        runs.for_each(|run| all.push(run));
        // The selection is one range, so each run is contiguous.
        all.into_iter().try_for_each(|run| {
            let mut keys = self.load(rows.slice(run.stored..run.stored + run.count))?;
            lock(&self.keys)[run.place..run.place + run.count].swap_with_slice(&mut keys);
            Ok(())
        })
    }
}

impl<K: Key> Consumer for Collector<'_, K> {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        self.take_rows(Rows::records(stored, self.row_size), runs)
    }

    fn wants_planes(&self, _: &Runs) -> bool {
        true
    }

    fn take_planes(&self, planes: &[u8], runs: &Runs) -> Result<()> {
        self.take_rows(Rows::planes(planes, self.row_size), runs)
    }

    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()> {
        let zeros = zeroed(self.row_size)?;
        let key = self.load(Rows::records(value.unwrap_or(&zeros), self.row_size))?.remove(0);
        runs.for_each(|run| lock(&self.keys)[run.place..run.place + run.count].fill(key.clone()));
        Ok(())
    }
}
