//! A table's row numbers in the order of a column: NaN last, and equal values by row.

use std::sync::Arc;

use hyperslab_condition::Column;
use hyperslab_engine::runtime::settings;
use hyperslab_engine::{Reader, Result};
use hyperslab_memory as memory;

use super::RowSet;
use super::catalog::catalog;
use super::column::{self, Keys};
use super::layout::{Key, Kind};
use super::sort::{Merge, Segments, Sort, in_lanes};
use crate::row_count;

/// Which places of the order are wanted: `count` of them, `step` apart, after the first `skip`.
#[derive(Clone, Copy)]
pub struct Positions {
    pub skip: u64,
    /// Not zero.
    pub step: u64,
    pub count: u64,
    pub from_end: bool,
}

/// The order as it was when this was made. A copy goes on from the same place.
#[derive(Clone)]
pub struct Order {
    merge: Arc<dyn Segments>,
    /// How many segments have been passed, or are in `rows`.
    passed: usize,
    rows: Arc<Vec<u64>>,
    /// What is still wanted, counting from the start of `rows`.
    wanted: Positions,
}

/// The column's sorted index, if it has one, and a sort of the rows which that does not describe.
fn merge<K: Key>(table: &Reader, column: K::Column) -> Result<Merge<K>> {
    let (indexes, mut sources, mut unsorted) = (catalog(table)?, Vec::new(), RowSet::from(0..u64::MAX));
    let found = indexes.iter().find_map(|listed| Some((listed, listed.of_column::<K>(column)?)));
    if let Some((listed, index)) = found.filter(|(_, index)| index.summary.kind == Kind::Sorted) {
        unsorted = listed.changed(table)?.clone();
        sources = index.sources(table, &unsorted)?;
    }
    let (keys, rows) = (Keys { table, column }, unsorted.below(row_count(&*table.dataset()?)?));
    sources.extend(Sort::new(&keys, &rows)?.run(|(), _, _| (), |(), _| Ok(()))?.0);
    Ok(Merge::new(sources))
}

impl Order {
    pub fn new(table: &Reader, column: &str, wanted: Positions) -> Result<Self> {
        let merge: Arc<dyn Segments> = match column::find(table, column)? {
            Column::Number(column) => Arc::new(merge::<u64>(table, column)?),
            Column::Text(column) => Arc::new(merge::<Vec<u8>>(table, column)?),
        };
        Ok(Self::of(merge, wanted))
    }

    pub(super) fn of(merge: Arc<dyn Segments>, wanted: Positions) -> Self {
        Self { merge, passed: 0, rows: Arc::default(), wanted }
    }

    /// The next `most` rows, or all that are left.
    pub fn take(&mut self, table: &Reader, most: u64) -> Result<Vec<u64>> {
        let most = most.min(self.wanted.count) as usize;
        let mut taken = memory::with_capacity(most)?;
        loop {
            let Positions { skip, step, .. } = self.wanted;
            let (rest, before) = (self.rows.get(skip as usize..).unwrap_or_default(), taken.len());
            taken.extend(rest.iter().step_by(step as usize).take(most - before));
            let count = (taken.len() - before) as u64;
            self.wanted.skip = skip.saturating_add(count.saturating_mul(step));
            self.wanted.count -= count;
            if taken.len() == most || self.passed == self.merge.segments() {
                return Ok(taken);
            }
            self.refill(table)?;
        }
    }

    fn refill(&mut self, table: &Reader) -> Result<()> {
        let (merge, from_end) = (&*self.merge, self.wanted.from_end);
        let segment = |passed| if from_end { merge.segments() - 1 - passed } else { passed };
        self.wanted.skip -= self.rows.len() as u64;
        while self.passed < merge.segments()
            && let Some(count) = merge.count(segment(self.passed)).filter(|&count| count <= self.wanted.skip)
        {
            (self.passed, self.wanted.skip) = (self.passed + 1, self.wanted.skip - count);
        }
        // The first rows come quickly, and the rest from all threads.
        let wave = if self.rows.is_empty() { 1 } else { (2 * settings::threads()).min(16) };
        let wave = wave.min(merge.segments() - self.passed);
        let mut parts =
            in_lanes(wave, merge.task_bytes(), |number| merge.rows(table, segment(self.passed + number)))?;
        if from_end {
            parts.iter_mut().for_each(|rows| rows.reverse());
        }
        (self.passed, self.rows) = (self.passed + wave, Arc::new(memory::concat(&parts)?));
        Ok(())
    }
}
