//! A table's row numbers in the order of a column: NaN and then nulls last, and equal values by row.

use std::sync::Arc;

use hyperslab_condition::Column;
use hyperslab_engine::runtime::settings;
use hyperslab_engine::{Error, Reader, Result};
use hyperslab_memory as memory;

use super::RowSet;
use super::catalog::catalog;
use super::column::{self, Keys};
use super::layout::{Key, Kind};
use super::sort::{Merge, Segments, Sort, in_lanes};
use crate::columns::Slots;
use crate::{Keep, RowRange, Search, table_rows};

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
fn merge<K: Key>(keys: &Keys<K>, nulls: &RowSet) -> Result<Merge<K>> {
    let (table, column) = (keys.table, keys.column);
    let (indexes, mut sources, mut unsorted) = (catalog(table)?, Vec::new(), RowSet::from(0..u64::MAX));
    let found = indexes.iter().find_map(|listed| Some((listed, listed.of_column::<K>(column)?)));
    if let Some((listed, index)) = found.filter(|(_, index)| index.summary.kind == Kind::Sorted) {
        unsorted = listed.changed(table)?.clone();
        sources = index.sources(table, &unsorted.union(nulls))?;
    }
    let rows = unsorted.below(table_rows(table)?).intersection(&nulls.complement());
    sources.extend(Sort::new(keys, &rows)?.run(|(), _, _| (), |(), _| Ok(()))?.0);
    Ok(Merge::new(sources))
}

/// What a null is stored as has no place in the order, so its rows are a last segment of their own.
struct NullsLast(Box<dyn Segments>, RowSet);

impl Segments for NullsLast {
    fn segments(&self) -> usize {
        self.0.segments() + usize::from(!self.1.is_empty())
    }

    fn task_bytes(&self) -> usize {
        self.0.task_bytes()
    }

    fn count(&self, segment: usize) -> Option<u64> {
        if segment < self.0.segments() { self.0.count(segment) } else { Some(self.1.count()) }
    }

    fn rows(&self, table: &Reader, segment: usize) -> Result<Vec<u64>> {
        if segment < self.0.segments() {
            return self.0.rows(table, segment);
        }
        let mut rows = memory::with_capacity(self.1.count() as usize)?;
        rows.extend(self.1.rows());
        Ok(rows)
    }
}

fn null_rows(table: &Reader, path: &str) -> Result<RowSet> {
    let slots = Arc::new(Slots::new(table, &[path.into()], false)?);
    let condition = slots.bind(&format!("`{}` is null", path.replace('`', "``")), &Default::default(), None);
    let condition = Arc::new(condition.map_err(|error| Error::wrong_type(error.to_string()))?);
    let search = Search::new(condition.clone(), RowRange { start: 0, stop: u64::MAX, step: 1 }, None);
    RowSet::of_rows(&search.of_columns(condition, slots).finish(table, Keep::Numbers)?.numbers()?)
}

impl Order {
    pub fn new(table: &Reader, path: &str, wanted: Positions) -> Result<Self> {
        let (column, slot) = column::find(table, path, true)?;
        let (nulls, slot) =
            (if slot.is_some() { null_rows(table, path)? } else { RowSet::default() }, slot.as_ref());
        let merge: Box<dyn Segments> = match column {
            Column::Number(column) => Box::new(merge::<u64>(&Keys { table, column, slot }, &nulls)?),
            Column::Text(column) => Box::new(merge::<Vec<u8>>(&Keys { table, column, slot }, &nulls)?),
        };
        Ok(Self::of(Arc::new(NullsLast(merge, nulls)), wanted))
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
