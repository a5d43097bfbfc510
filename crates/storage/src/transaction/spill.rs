//! Journaled pages that no longer fit in memory.
//!
//! They wait beyond the end of the used space, where they become the journal's data without being
//! copied, and leave no hole when it is cut off. If the used space grows that far, they move on.

use std::io;
use std::ops::Range;

use rangemap::RangeMap;

use super::disk::Disk;
use super::page::page_ceiling;
use crate::journal::Entry;

const MOVE_STEP: u64 = 1 << 20;

#[derive(Default)]
pub(super) struct Spill {
    start: u64,
    length: u64,
    /// What to add to a page's offset, wrapping, for its position in the area. So consecutive pages that are
    /// stored consecutively make one run.
    runs: RangeMap<u64, u64>,
}

impl Spill {
    pub(super) fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// Where the page at `page` is kept, if it is here.
    pub(super) fn find(&self, page: u64) -> Option<u64> {
        self.runs.get(&page).map(|&shift| self.start + page.wrapping_add(shift))
    }

    /// Where to write the pages from `page` on, and how many bytes of them can follow each other there.
    pub(super) fn room_for(&self, page: u64) -> (u64, u64) {
        match self.runs.overlapping(page..u64::MAX).next() {
            Some((run, &shift)) if run.start <= page => {
                (self.start + page.wrapping_add(shift), run.end - page)
            }
            next => (self.start + self.length, next.map_or(u64::MAX, |(run, _)| run.start - page)),
        }
    }

    /// Takes `length` bytes of the [room for](Self::room_for) `page`. The area must be clear of the used space.
    pub(super) fn add(&mut self, page: u64, length: u64) {
        if !self.runs.contains_key(&page) {
            self.runs.insert(page..page + length, self.length.wrapping_sub(page));
            self.length += length;
        }
    }

    pub(super) fn forget(&mut self, pages: &Range<u64>) {
        self.runs.remove(pages.clone());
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
        self.runs.iter().map(|(run, &shift)| Entry {
            target: run.start,
            length: run.end - run.start,
            source: self.start + run.start.wrapping_add(shift),
        })
    }
}
