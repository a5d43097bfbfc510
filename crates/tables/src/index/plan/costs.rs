//! Rough times in nanoseconds. Only their ratios matter.

use hyperslab_codecs::{block, id};
use hyperslab_engine::Dataset;
use hyperslab_engine::runtime::settings;

use crate::Candidates;
use crate::index::RowSet;

/// To take one entry from an index to its place in a list of rows.
const ENTRY: f64 = 45.0;
/// For a page at the edge of an interval. It takes longer, but yields few rows and so is repaid.
const PAGE: f64 = 3000.0;
/// To decode a page and count in it.
const COUNTED_PAGE: f64 = 10_000.0;
/// The two edges of an interval, in two runs.
const LEAST_COUNTED_PAGES: usize = 4;
const BOUNDS: f64 = 4.0;
const LISTED_ROW: f64 = 10.0;
/// To start a read at another place.
const SEEK: f64 = 1500.0;
/// For each byte of a scan: as stored, through a codec with blocks, and through any other.
const BYTE: [f64; 3] = [0.18, 0.35, 1.5];
/// The share of a scan's time that may go into indexes.
const SHARE: f64 = 0.1;
/// Below this nobody notices a loss. Above the other, the list of rows would take too much memory.
const LEAST_BUDGET: f64 = 250_000.0;
const MOST_BUDGET: f64 = 4e6 * ENTRY;
/// The gap in a table without filters that is quicker to read than to skip, between two ranges.
const GAP_BYTES: u64 = 32 << 10;

/// How much of a sorted index a test takes.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub pages: u64,
    /// In the pages that lie wholly within an interval.
    pub entries: u64,
}

impl Size {
    pub fn cost(self) -> f64 {
        self.pages as f64 * PAGE + self.entries as f64 * ENTRY
    }
}

pub fn of_bounds(blocks: usize) -> f64 {
    blocks as f64 * BOUNDS
}

/// What reading one table takes, on all threads.
#[derive(Clone, Copy)]
pub struct Costs {
    row: f64,
    seek: f64,
    /// Ranges this close are read as one.
    gap: u64,
    is_filtered: bool,
}

impl Costs {
    pub fn new(table: &Dataset) -> Self {
        let (size, threads) = (table.datatype.size as u64, settings::threads() as f64);
        let mut ids = table.filters.iter().map(|filter| filter.id);
        let codec = ids.find(|id| ![id::SHUFFLE, id::FLETCHER32].contains(id));
        let byte = BYTE[codec.map_or(0, |id| if block::handles(id) { 1 } else { 2 })];
        let (gap, decoded) = match table.chunking() {
            Ok(chunking) if !table.filters.is_empty() => (chunking.shape[0], chunking.chunk_bytes()),
            _ => (GAP_BYTES / size, 0),
        };
        let (row, seek) = (size as f64 * byte / threads, (SEEK + decoded as f64 * byte) / threads);
        Self { row, seek, gap, is_filtered: decoded > 0 }
    }

    pub fn fetch(&self, rows: &RowSet) -> f64 {
        rows.count() as f64 * self.row + rows.ranges().len() as f64 * self.seek
    }

    /// Whether it is better to test all of `span` than `rows` of it.
    pub fn prefers_scan(&self, rows: &RowSet, span: &RowSet) -> bool {
        let scan = span.count() as f64 * self.row;
        // With filters, decoding outweighs the many small reads that scattered rows take.
        let is_scattered = !self.is_filtered && scan > LEAST_BUDGET && self.fetch(rows) > scan;
        is_scattered || rows.count() > span.count() - span.count() / 8
    }

    pub fn budget(&self, span: &RowSet, limit: u64) -> f64 {
        let scan = span.count() as f64 * self.row;
        // The more entries match, the sooner a scan reaches the limit. At this cost the two are level.
        let level = (limit as f64 * scan * ENTRY).sqrt();
        (SHARE * scan).min(4.0 * level).clamp(LEAST_BUDGET, MOST_BUDGET)
    }

    /// How many pages a count may decode: as many as take half the time of a scan.
    pub fn pages_to_count(&self, span: &RowSet, limit: u64) -> usize {
        let scan = (span.count() as f64 * self.row).min(self.budget(span, limit) / SHARE);
        LEAST_COUNTED_PAGES.max((scan / 2.0 / COUNTED_PAGE) as usize * settings::threads())
    }

    /// The form in which `rows`, or a few more, are quickest to read.
    pub fn candidates(&self, rows: RowSet, budget: f64) -> Candidates {
        match rows.count() as f64 * LISTED_ROW <= budget.min(rows.ranges().len() as f64 * SEEK) {
            true => Candidates::Rows(rows.rows().collect::<Vec<_>>().into()),
            false => Candidates::Ranges(rows.bridged(self.gap).ranges().into()),
        }
    }
}
