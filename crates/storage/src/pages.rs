//! Allocation in a file whose space is divided into pages, which readers fetch whole.
//!
//! libhdf5's page buffer relies on two rules. Metadata smaller than a page lies within one page. Anything larger
//! starts a page and shares none. Beyond those, metadata and raw data keep to pages of their own.

use std::ops::Range;

use crate::ranges::{FreeList, RangeSet};

/// How many free ranges are tried before a new page is taken.
const MOST_TRIES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    Metadata,
    Raw,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PageGrid {
    /// Where the first page starts.
    pub(crate) base: u64,
    pub(crate) size: u64,
}

impl PageGrid {
    /// The first boundary from `offset` on.
    pub(crate) fn ceiling(self, offset: u64) -> u64 {
        self.base + offset.saturating_sub(self.base).next_multiple_of(self.size)
    }
}

pub(crate) struct Pages {
    pub(crate) grid: PageGrid,
    /// By [`Contents`]: the pages that take small pieces.
    pub(crate) shared: [RangeSet; 2],
    /// And where the last such piece ended.
    latest: [u64; 2],
}

impl Pages {
    pub(crate) fn new(grid: PageGrid) -> Self {
        let mut shared: [RangeSet; 2] = Default::default();
        shared[Contents::Metadata as usize].insert(grid.base..grid.base + grid.size);
        Self { grid, shared, latest: [0; 2] }
    }

    /// Where `size` bytes go: in `free`, or in the endless room from `tail` on.
    pub(crate) fn place(&mut self, free: &FreeList, tail: u64, size: u64, contents: Contents) -> u64 {
        let (grid, tail, is_small) = (self.grid, tail..u64::MAX, size < self.grid.size);
        let holes = |least| free.at_least(least).take(MOST_TRIES);
        let latest = free.ranges().member_at(self.latest[contents as usize]);
        let mut rooms = latest.into_iter().chain([tail.clone()]).chain(holes(size));
        let shared = is_small.then(|| rooms.find_map(|room| self.fit(room, size, contents))).flatten();
        let start = shared.unwrap_or_else(|| {
            let length = size.max(1).next_multiple_of(grid.size);
            let room =
                holes(length).find(|room| grid.ceiling(room.start) + length <= room.end).unwrap_or(tail);
            let start = grid.ceiling(room.start);
            self.forget(start..start + length);
            if is_small {
                self.shared[contents as usize].insert(start..start + length);
            }
            self.fit(room.start..start + length, size, contents).filter(|_| is_small).unwrap_or(start)
        });
        if is_small {
            self.latest[contents as usize] = start + size;
        }
        start
    }

    /// A place in `room` for a small piece.
    fn fit(&self, room: Range<u64>, size: u64, contents: Contents) -> Option<u64> {
        self.shared[contents as usize].overlapping(room.clone()).find_map(|pages| {
            let (start, end) = (pages.start.max(room.start), pages.end.min(room.end));
            let boundary = self.grid.ceiling(start);
            let start =
                if contents == Contents::Metadata && start + size > boundary { boundary } else { start };
            (start + size <= end).then_some(start)
        })
    }

    pub(crate) fn forget(&mut self, pages: Range<u64>) {
        self.shared.iter_mut().for_each(|shared| shared.remove(pages.clone()));
    }
}
