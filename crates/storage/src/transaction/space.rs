//! Which bytes are free, which are new in this transaction, and which the last commit still needs.

use std::cmp::Reverse;
use std::io::{self, ErrorKind};
use std::ops::Range;

use super::page::{page_ceiling, page_floor};
use crate::free_list::{MOST_RANGES, StoredFreeList};
use crate::pages::{Contents, PageGrid, Pages};
use crate::ranges::{FreeList, RangeSet};

/// Leaves room for the journal below the largest offset that a system takes.
const MAX_END: u64 = 1 << 61;

pub(super) struct Space {
    /// Nothing before this is ever free.
    floor: u64,
    /// Where the last commit's space stops, not counting its free list, change map and record.
    committed_end: u64,
    /// Where the pages stop that hold the last commit, its record or a tail that must be kept.
    protected_end: u64,
    end: u64,
    /// May be handed out now.
    free: FreeList,
    /// Handed out in this transaction from before `committed_end`.
    reused: RangeSet,
    /// Freed in this transaction, but used by the last commit.
    released: RangeSet,
    /// Whether that is never handed out again, because readers may be using it.
    pub(super) retires: bool,
    pages: Option<Pages>,
}

impl Space {
    /// Space in which new bytes start at `end`, in a file of which `size` bytes must be kept.
    pub(super) fn new(floor: u64, end: u64, size: u64, grid: Option<PageGrid>) -> io::Result<Self> {
        if end < floor || end > MAX_END {
            return Err(io::Error::new(ErrorKind::InvalidData, format!("a file cannot end at byte {end}")));
        }
        let (free, reused, released) = Default::default();
        let protected_end = page_ceiling(end.max(size));
        let pages = grid.map(Pages::new);
        Ok(Self {
            floor,
            committed_end: end,
            protected_end,
            end,
            free,
            reused,
            released,
            retires: false,
            pages,
        })
    }

    /// Takes in what the last commit stored.
    pub(super) fn restore(&mut self, list: StoredFreeList) {
        list.free.into_iter().for_each(|range| self.add_unused(range));
        for (shared, stored) in self.pages.iter_mut().flat_map(|it| &mut it.shared).zip(list.shared_pages) {
            *shared = RangeSet::default();
            stored.into_iter().for_each(|range| shared.insert(range.start..range.end.min(MAX_END)));
        }
    }

    /// What a commit should store, after which the used space stops at `used_end`.
    pub(super) fn to_store(&self, used_end: u64) -> StoredFreeList {
        let released = self.released.iter().filter(|_| !self.retires);
        let all = self.free.at_least(0).rev().take(MOST_RANGES).chain(released);
        let mut free: Vec<_> = all.filter(|range| range.end <= used_end).collect();
        free.sort_unstable_by_key(|range| (Reverse(range.end - range.start), range.start));
        // The last is for the rest of the last page.
        free.truncate(MOST_RANGES - 1);
        let latest = |shared: &RangeSet| shared.overlapping(0..used_end).take(MOST_RANGES).collect();
        let shared_pages = self.pages.as_ref().map(|it| it.shared.each_ref().map(latest)).unwrap_or_default();
        StoredFreeList { free, shared_pages }
    }

    pub(super) fn grid(&self) -> Option<PageGrid> {
        self.pages.as_ref().map(|pages| pages.grid)
    }

    pub(super) fn end(&self) -> u64 {
        self.end
    }

    pub(super) fn committed_end(&self) -> u64 {
        self.committed_end
    }

    pub(super) fn released(&self) -> impl Iterator<Item = Range<u64>> {
        self.released.iter()
    }

    pub(super) fn protected_end(&self) -> u64 {
        self.protected_end
    }

    /// Whether a write to `range` has to go through the journal.
    pub(super) fn protects(&self, range: &Range<u64>) -> bool {
        range.start < self.protected_end
            && (range.end > page_floor(self.committed_end) || !self.reused.covers(range))
    }

    /// Whether `range` starts in space that the last commit has, and not this transaction.
    pub(super) fn is_committed(&self, range: &Range<u64>) -> bool {
        range.start < self.committed_end && self.reused.member_at(range.start).is_none()
    }

    /// The range, if all of it is in use.
    pub(super) fn used_range(&self, offset: u64, size: u64) -> io::Result<Range<u64>> {
        let range = offset..offset.saturating_add(size);
        if range.end > self.end || self.free.ranges().overlaps(&range) || self.released.overlaps(&range) {
            let message = format!("the {size} bytes at {offset} are not all in use");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(range)
    }

    pub(super) fn allocate(&mut self, size: u64, contents: Contents) -> io::Result<u64> {
        let at_end = || self.free.ranges().member_at(self.end - 1).map_or(self.end, |last| last.start);
        let start = match &mut self.pages {
            Some(pages) if size <= MAX_END => pages.place(&self.free, at_end(), size, contents),
            _ => self.free.at_least(size).next().map_or_else(at_end, |best| best.start),
        };
        if size > MAX_END.saturating_sub(start) {
            return Err(io::Error::new(
                ErrorKind::FileTooLarge,
                format!("no file has room for {size} more bytes"),
            ));
        }
        let range = start..start + size;
        if range.start < self.end {
            self.free.remove(range.clone());
            self.reused.insert(range.start..range.end.min(self.committed_end));
        }
        self.free.insert(self.end..range.start);
        self.end = self.end.max(range.end);
        Ok(start)
    }

    /// Frees a range that is in use.
    pub(super) fn free(&mut self, range: Range<u64>) -> io::Result<()> {
        if range.start < self.floor {
            return Err(io::Error::new(ErrorKind::InvalidInput, "the superblock cannot be freed"));
        }
        let old = range.start..range.end.min(self.committed_end);
        self.released.insert(old.clone());
        for member in self.reused.overlapping(old.clone()) {
            let part = member.start.max(old.start)..member.end.min(old.end);
            self.released.remove(part.clone());
            self.free.insert(part);
        }
        self.reused.remove(old);
        self.free.insert(range.start.max(self.committed_end)..range.end);
        Ok(())
    }

    /// Takes in a range that the last commit does not use, less what this transaction has dealt with.
    pub(super) fn add_unused(&mut self, range: Range<u64>) {
        let range = range.start.max(self.floor)..range.end.min(self.committed_end);
        self.free.insert(range.clone());
        for member in self.reused.overlapping(range.clone()).chain(self.released.overlapping(range)) {
            self.free.remove(member);
        }
    }

    /// Where the used space will stop once this transaction's frees take effect.
    pub(super) fn end_after_commit(&self) -> u64 {
        let (mut end, released) = (self.end, |at| self.released.member_at(at).filter(|_| !self.retires));
        while let Some(last) = self.free.ranges().member_at(end - 1).or_else(|| released(end - 1)) {
            end = last.start;
        }
        end
    }

    /// Starts the next transaction, in a file whose `ending` must be kept.
    pub(super) fn commit(&mut self, ending: Range<u64>) {
        self.free.insert(self.end..ending.start);
        self.committed_end = ending.start;
        self.protected_end = page_ceiling(ending.end);
        self.reused = RangeSet::default();
        let released = std::mem::take(&mut self.released);
        self.restart(&if self.retires { RangeSet::default() } else { released });
    }

    pub(super) fn rollback(&mut self) {
        self.released = RangeSet::default();
        let reused = std::mem::take(&mut self.reused);
        self.restart(&reused);
    }

    fn restart(&mut self, now_free: &RangeSet) {
        now_free.iter().for_each(|range| self.free.insert(range));
        self.free.remove(self.committed_end..self.end);
        self.end = self.committed_end;
        self.pages.iter_mut().for_each(|pages| pages.forget(pages.grid.ceiling(self.end)..u64::MAX));
    }
}
