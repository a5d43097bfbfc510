//! A query's progress through a table, in waves that all threads share.

use std::sync::Arc;

use hyperslab_condition::Condition;
use hyperslab_engine::runtime::{host, settings};
use hyperslab_engine::{Reader, Result};
use hyperslab_format::message::Layout;

use crate::candidates::Part;
use crate::columns::{self, Slots};
use crate::hits::Piece;
use crate::index::{self, Plan};
use crate::scan::Scan;
use crate::{Hits, Keep, RowRange, table_rows};

/// Waves start small, so that the first matches come quickly, and double up to a bound for each thread.
const FIRST_WAVE_BYTES: u64 = 256 << 10;
const LARGEST_WAVE_BYTES: u64 = 8 << 20;
/// What a row of a column table counts as.
const COLUMN_ROW_BYTES: u64 = 16;

/// A copy goes on from the same place, which lets a live reader try a step again.
#[derive(Clone)]
pub struct Search {
    pub condition: Arc<Condition>,
    /// For a column table, what the condition is bound to.
    slots: Option<Arc<Slots>>,
    /// The plan, and the generation of the file for which it holds.
    planned: Option<((u64, u64), Arc<Plan>)>,
    /// The rows not yet looked at.
    range: RowRange,
    /// How many more matches are wanted.
    limit: u64,
    wave_bytes: u64,
}

impl Search {
    /// Finds the first `limit` rows that are in `range` and pass the condition, which is
    /// bound to the table's stored type.
    pub fn new(condition: Arc<Condition>, range: RowRange, limit: Option<u64>) -> Self {
        let limit = limit.unwrap_or(u64::MAX);
        Self { condition, slots: None, planned: None, range, limit, wave_bytes: FIRST_WAVE_BYTES }
    }

    /// The same search of a column table, with a condition that is bound to its present state. It keeps no records.
    #[must_use]
    pub fn of_columns(self, condition: Arc<Condition>, slots: Arc<Slots>) -> Self {
        Self { condition, slots: Some(slots), planned: None, ..self }
    }

    /// Goes on after `row`, which is match number `count` from here, in a table that is being changed.
    #[must_use]
    pub fn after(&self, row: u64, count: u64) -> Self {
        // The next change may well come as soon, and waste the rest of the wave.
        let (range, limit) = (self.range.within(row + 1..u64::MAX), self.limit.saturating_sub(count));
        Self { range, limit, wave_bytes: FIRST_WAVE_BYTES / 64, ..self.clone() }
    }

    /// How many rows of the range are still to be looked at.
    pub fn rows_left(&self) -> u64 {
        self.range.len()
    }

    /// Which of the remaining rows have to be tested. A change to the file between two steps may add some.
    pub fn plan(&mut self, reader: &Reader) -> Result<Arc<Plan>> {
        let generation = reader.snapshot.generation();
        if let Some((_, plan)) = self.planned.as_ref().filter(|(planned, _)| *planned == generation) {
            return Ok(plan.clone());
        }
        let plan = Arc::new(index::plan(reader, self.condition.logic(), self.range, self.limit)?);
        Ok(self.planned.insert((generation, plan)).1.clone())
    }

    pub fn usable_indexes(&self, reader: &Reader) -> Result<Vec<String>> {
        index::usable_indexes(reader, self.condition.logic())
    }

    /// How many matches remain. Rows that an index decides are not read.
    pub fn count(mut self, reader: &Reader) -> Result<u64> {
        let mut known = 0;
        if let Some((count, rest)) = index::count(reader, self.condition.logic(), self.range, self.limit)? {
            known = count.min(self.limit);
            (self.limit, self.planned) =
                (self.limit - known, Some((reader.snapshot.generation(), Arc::new(rest))));
        }
        Ok(known + self.finish(reader, Keep::Count)?.count())
    }

    /// All the remaining matches.
    pub fn finish(&mut self, reader: &Reader, keep: Keep<'_>) -> Result<Hits> {
        self.advance(reader, keep, true)
    }

    /// Some of the next matches, in bounded memory. There are none only at the end.
    pub fn step(&mut self, reader: &Reader, keep: Keep<'_>) -> Result<Hits> {
        self.advance(reader, keep, false)
    }

    fn advance(&mut self, reader: &Reader, keep: Keep<'_>, to_end: bool) -> Result<Hits> {
        // The table may have shrunk since the last step.
        self.range = self.range.within(0..table_rows(reader)?);
        let (condition, limit) = (self.condition.clone(), self.limit);
        if let Some(slots) = self.slots.clone() {
            let scan = |parts: &[Part]| columns::find_rows(reader, &slots, &condition, parts, keep);
            let is_one_wave = to_end && limit >= self.range.len();
            return self.waves(reader, (COLUMN_ROW_BYTES, columns::CHUNK_ROWS), to_end, is_one_wave, &scan);
        }
        let dataset = reader.dataset()?;
        dataset.check_storage(reader.snapshot)?;
        let sizes =
            (dataset.datatype.size as u64, dataset.chunking().map_or(1, |chunking| chunking.shape[0]));
        let is_one_wave =
            to_end && limit >= self.range.len() && !matches!(dataset.layout, Layout::Virtual(_));
        let scan = Scan::new(reader, &dataset, &condition, keep);
        self.waves(reader, sizes, to_end, is_one_wave, &|parts| scan.run(parts))
    }

    fn waves(
        &mut self,
        reader: &Reader,
        (row_size, chunk_rows): (u64, u64),
        to_end: bool,
        is_one_wave: bool,
        scan: &dyn Fn(&[Part]) -> Result<Vec<Piece>>,
    ) -> Result<Hits> {
        let largest =
            LARGEST_WAVE_BYTES.max(chunk_rows * row_size).saturating_mul(settings::threads() as u64);
        let (plan, limit, mut hits) = (self.plan(reader)?, self.limit, Hits::default());
        while !self.range.is_empty() && self.limit > 0 && (to_end || hits.count() == 0) {
            host::check_interrupt()?;
            let budget = if is_one_wave { u64::MAX } else { self.wave_bytes.div_ceil(row_size) };
            let (parts, next) = plan.candidates.first(self.range, budget, chunk_rows);
            hits.extend(scan(&parts)?, limit);
            self.range = self.range.within(next..u64::MAX);
            self.limit = limit - hits.count();
            self.wave_bytes = (2 * self.wave_bytes).max(2 * chunk_rows * row_size).min(largest);
        }
        Ok(hits)
    }
}
