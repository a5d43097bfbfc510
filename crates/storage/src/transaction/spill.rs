//! Journaled pages that no longer fit in memory.
//!
//! They wait beyond the end of the used space, where they become the journal's data without being
//! copied, and leave no hole when it is cut off. If the used space grows that far, they move on.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::disk::Disk;
use super::page::page_ceiling;
use crate::journal::Entry;

const MOVE_STEP: u64 = 1 << 20;

/// Consecutive pages, stored consecutively.
#[derive(Clone, Copy)]
struct Run {
    length: u64,
    /// Counted from the start of the spill area.
    position: u64,
}

#[derive(Default)]
pub(super) struct Spill {
    start: u64,
    length: u64,
    runs: BTreeMap<u64, Run>,
}

impl Spill {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The run that holds the page at `page`, from there on.
    fn run_of(&self, page: u64) -> Option<Run> {
        let (&first, run) = self.runs.range(..=page).next_back()?;
        let skipped = page - first;
        (skipped < run.length).then(|| Run { length: run.length - skipped, position: run.position + skipped })
    }

    /// Where the page at `page` is kept, if it is here.
    pub(super) fn find(&self, page: u64) -> Option<u64> {
        self.run_of(page).map(|run| self.start + run.position)
    }

    /// Where to write the pages from `page` on, and how many bytes of them can follow each other there.
    pub(super) fn room_for(&self, page: u64) -> (u64, u64) {
        let up_to_next_run = || self.runs.range(page..).next().map_or(u64::MAX, |(next, _)| next - page);
        let run =
            self.run_of(page).unwrap_or_else(|| Run { length: up_to_next_run(), position: self.length });
        (self.start + run.position, run.length)
    }

    /// Takes `length` bytes of the [room for](Self::room_for) `page`. The area must be clear of the used space.
    pub(super) fn add(&mut self, page: u64, length: u64) {
        if self.run_of(page).is_some() {
            return;
        }
        let position = self.length;
        self.length += length;
        match self.runs.range_mut(..page).next_back() {
            Some((first, run)) if first + run.length == page && run.position + run.length == position => {
                run.length += length;
            }
            _ => drop(self.runs.insert(page, Run { length, position })),
        }
    }

    pub(super) fn forget(&mut self, pages: &Range<u64>) {
        while let Some((&first, &run)) = self.runs.range(..pages.end).next_back()
            && first + run.length > pages.start
        {
            self.runs.remove(&first);
            if first < pages.start {
                self.runs.insert(first, Run { length: pages.start - first, ..run });
            }
            let skipped = pages.end - first;
            if skipped < run.length {
                self.runs.insert(
                    pages.end,
                    Run { length: run.length - skipped, position: run.position + skipped },
                );
            }
        }
    }

    /// Copies the area to a new start after `end` and returns that, unless it is in use and starts there already.
    ///
    /// A move leaves a gap as large as what it copied, so copying never outweighs the writes that cause it.
    pub(super) fn copy_clear_of(&self, end: u64, min_gap: u64, disk: &Disk) -> io::Result<Option<u64>> {
        if !self.is_empty() && end <= self.start {
            return Ok(None);
        }
        let length = if self.is_empty() { 0 } else { self.length };
        let start = page_ceiling((end + length.max(min_gap)).max(disk.size()));
        let mut piece = Vec::new();
        for done in (0..length).step_by(MOVE_STEP as usize) {
            piece.resize((length - done).min(MOVE_STEP) as usize, 0);
            disk.read(self.start + done, &mut piece)?;
            disk.write(start + done, &piece)?;
        }
        Ok(Some(start))
    }

    pub(super) fn move_to(&mut self, start: u64) {
        self.start = start;
        if self.is_empty() {
            self.length = 0;
        }
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.runs.iter().map(|(&target, run)| Entry {
            target,
            length: run.length,
            source: self.start + run.position,
        })
    }
}
