//! All of a table's records in the order of a column, without reading the table at random.
//!
//! Each stretch of the sort keeps its records in its own order. The merged order then only says from
//! which stretch the next record comes.

use std::sync::Arc;

use hyperslab_condition::Column;
use hyperslab_engine::{Axis, Reader, Result};
use hyperslab_memory as memory;

use super::RowSet;
use super::column::{self, Keys};
use super::layout::{Entry, Key};
use super::order::{Order, Positions};
use super::sort::{Held, Merge, Sort};
use crate::row_count;
use crate::stream::read_stored;

/// A copy goes on from the same place.
#[derive(Clone)]
pub struct SortedRecords {
    order: Order,
    row_size: usize,
    stretch_rows: u64,
    stretches: Arc<[Held]>,
    /// How many bytes each stretch has given.
    given: Vec<u64>,
}

impl SortedRecords {
    pub fn new(table: &Reader, column: &str, from_end: bool) -> Result<Self> {
        match column::find(table, column, true)?.0 {
            Column::Number(column) => Self::sort(&Keys::<u64> { table, column, slot: None }, from_end),
            Column::Text(column) => Self::sort(&Keys::<Vec<u8>> { table, column, slot: None }, from_end),
        }
    }

    fn sort<K: Key>(keys: &Keys<'_, K>, from_end: bool) -> Result<Self> {
        let dataset = keys.table.dataset()?;
        let (count, row_size) = (row_count(&dataset)?, dataset.datatype.size);
        let rows = RowSet::from(0..count);
        let sort = Sort::new(keys, &rows)?;
        let hold = |held: &mut Option<Held>, entries: &[Entry<K>]| {
            let first = entries[0].1 / sort.stretch_rows * sort.stretch_rows;
            let records =
                read_stored(keys.table, &dataset, Axis::range(first..first + entries.len() as u64))?;
            let mut sorted = memory::zeroed(records.len())?;
            for (place, record) in sorted.chunks_exact_mut(row_size).enumerate() {
                let (_, row) = entries[if from_end { entries.len() - 1 - place } else { place }];
                record.copy_from_slice(&records[(row - first) as usize * row_size..][..row_size]);
            }
            sort.spill.hold(sorted).map(|sorted| *held = Some(sorted))
        };
        let (sources, stretches) = sort.run(|_, _, _| (), hold)?;
        Ok(Self {
            order: Order::of(Arc::new(Merge::new(sources)), Positions { skip: 0, step: 1, count, from_end }),
            row_size,
            stretch_rows: sort.stretch_rows,
            given: vec![0; stretches.len()],
            stretches: stretches.into_iter().flatten().collect(),
        })
    }

    /// The next `most` records, or all that are left, as they are stored.
    pub fn take(&mut self, table: &Reader, most: u64) -> Result<Vec<u8>> {
        let (rows, size) = (self.order.take(table, most)?, self.row_size);
        let origins: Vec<usize> = rows.into_iter().map(|row| (row / self.stretch_rows) as usize).collect();
        let starts = self.given.clone();
        origins.iter().for_each(|&stretch| self.given[stretch] += size as u64);
        let wanted = self.stretches.iter().zip(starts).zip(&self.given);
        let parts = wanted.map(|((held, start), &end)| held.read(start..end)).collect::<Result<Vec<_>>>()?;
        let mut parts: Vec<_> = parts.iter().map(|part| part.chunks_exact(size)).collect();
        let mut records = memory::with_capacity(origins.len() * size)?;
        origins
            .into_iter()
            .filter_map(|stretch| parts[stretch].next())
            .for_each(|record| records.extend_from_slice(record));
        Ok(records)
    }
}
