//! Journaled pages that no longer fit in memory.
//!
//! They wait beyond the end of the used space, where they become the journal's data without being
//! copied, and leave no hole when it is cut off. If the used space grows that far, they move on.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use super::disk::Disk;
use super::page::{PAGE_SIZE, page_ceiling};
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

    /// Where to keep the page at `page`. The area must be clear of the used space.
    pub(super) fn place(&mut self, page: u64) -> u64 {
        self.find(page).unwrap_or_else(|| self.append(page, PAGE_SIZE))
    }

    /// Makes room at the end for `length` bytes of pages that are not here yet, and says where.
    fn append(&mut self, page: u64, length: u64) -> u64 {
        let position = self.length;
        self.length += length;
        match self.runs.range_mut(..page).next_back() {
            Some((first, run)) if first + run.length == page && run.position + run.length == position => {
                run.length += length;
            }
            _ => drop(self.runs.insert(page, Run { length, position })),
        }
        self.start + position
    }

    /// Stores whole pages, the first of which is `page`. A page counts as here only once it is written.
    pub(super) fn write(&mut self, disk: &Disk, mut page: u64, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            // Up to the end of this page's run, or else to the start of the next.
            let (position, room) = match self.run_of(page) {
                Some(run) => (run.position, run.length),
                None => {
                    (self.length, self.runs.range(page..).next().map_or(u64::MAX, |(next, _)| next - page))
                }
            };
            let (part, rest) = bytes.split_at(room.min(bytes.len() as u64) as usize);
            disk.write(self.start + position, part)?;
            if position == self.length {
                self.append(page, part.len() as u64);
            }
            (page, bytes) = (page + part.len() as u64, rest);
        }
        Ok(())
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

    /// Makes sure that the area starts after `end`.
    ///
    /// A move leaves a gap as large as what it copied, so copying never outweighs the writes that cause it.
    pub(super) fn keep_clear_of(&mut self, end: u64, min_gap: u64, disk: &Disk) -> io::Result<()> {
        if self.is_empty() {
            self.length = 0;
        } else if end <= self.start {
            return Ok(());
        }
        let start = page_ceiling((end + self.length.max(min_gap)).max(disk.size()));
        let mut piece = Vec::new();
        for done in (0..self.length).step_by(MOVE_STEP as usize) {
            piece.resize((self.length - done).min(MOVE_STEP) as usize, 0);
            disk.read(self.start + done, &mut piece)?;
            disk.write(start + done, &piece)?;
        }
        self.start = start;
        Ok(())
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = Entry> {
        self.runs.iter().map(|(&target, run)| Entry {
            target,
            length: run.length,
            source: self.start + run.position,
        })
    }
}
