//! A query's progress through a table, in waves that all threads share.

use std::sync::Arc;

use hyperslab_condition::Condition;
use hyperslab_engine::runtime::{host, settings};
use hyperslab_engine::{Reader, Result};
use hyperslab_format::message::Layout;

use crate::scan::Scan;
use crate::{Candidates, Hits, Keep, RowRange, row_count};

/// Waves start small, so that the first matches come quickly, and double up to a bound for each thread.
const FIRST_WAVE_BYTES: u64 = 256 << 10;
const LARGEST_WAVE_BYTES: u64 = 8 << 20;

/// A copy goes on from the same place, which lets a live reader try a step again.
#[derive(Clone)]
pub struct Search {
    condition: Arc<Condition>,
    candidates: Candidates,
    /// The rows not yet looked at.
    range: RowRange,
    /// How many more matches are wanted.
    limit: u64,
    wave_bytes: u64,
}

impl Search {
    /// Finds the first `limit` rows that are in `range`, are candidates, and pass the condition, which is
    /// bound to the table's stored type.
    pub fn new(
        condition: Arc<Condition>,
        candidates: Candidates,
        range: RowRange,
        limit: Option<u64>,
    ) -> Self {
        Self { condition, candidates, range, limit: limit.unwrap_or(u64::MAX), wave_bytes: FIRST_WAVE_BYTES }
    }

    pub fn is_done(&self) -> bool {
        self.range.is_empty() || self.limit == 0
    }

    /// How many rows of the range are still to be looked at.
    pub fn rows_left(&self) -> u64 {
        self.range.len()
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
        let dataset = reader.dataset()?;
        // The table may have shrunk since the last step.
        self.range = self.range.within(0..row_count(&dataset)?);
        dataset.check_storage(reader.view)?;
        let row_size = dataset.datatype.size as u64;
        let chunk_rows = dataset.chunking().map_or(1, |chunking| chunking.shape[0]);
        let largest =
            LARGEST_WAVE_BYTES.max(chunk_rows * row_size).saturating_mul(settings::threads() as u64);
        let is_one_wave =
            to_end && self.limit >= self.range.len() && !matches!(dataset.layout, Layout::Virtual(_));

        let (condition, limit) = (self.condition.clone(), self.limit);
        let (scan, mut hits) = (Scan::new(reader, &dataset, &condition, keep), Hits::default());
        while !self.is_done() && (to_end || hits.count() == 0) {
            host::check_interrupt()?;
            let budget = if is_one_wave { u64::MAX } else { self.wave_bytes.div_ceil(row_size) };
            let (parts, next) = self.candidates.first(self.range, budget, chunk_rows);
            hits.extend(scan.run(&parts)?, limit);
            self.range = self.range.within(next..u64::MAX);
            self.limit = limit - hits.count();
            self.wave_bytes = (2 * self.wave_bytes).max(2 * chunk_rows * row_size).min(largest);
        }
        Ok(hits)
    }
}
