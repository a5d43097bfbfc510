//! Pages in memory: recent reads, and writes that are not on disk yet.
//!
//! The truth about a page is here if it is here, else in the spill area if it is there, else in its place.
//! Nothing in this module does I/O.

use std::ops::Range;
use std::sync::atomic::AtomicU64;

use foldhash::HashMap;

use super::page::{PAGE_SIZE, Page, Piece, whole_pages};
use super::spill::Spill;
use crate::journal::JournalBuilder;

const MIN_PAGES: usize = 4;
/// Overwrites of this fraction of the capacity, or more, bypass the buffer.
const BYPASS_SHARE: u64 = 64;
/// The edges of large writes take up at most this fraction of the capacity.
const EDGE_SHARE: usize = 16;
/// A small transaction takes up at most this fraction of the capacity.
const SMALL_SHARE: usize = 64;
const SMALL_UNSYNCED_SHARE: usize = 256;

#[derive(Default)]
pub(super) struct Buffer {
    pages: HashMap<u64, Page>,
    /// The offsets of the pages that may be dirty, so that a commit need not look at all.
    touched: Vec<u64>,
    pub(super) spill: Spill,
    capacity: usize,
    clock: AtomicU64,
    /// Since the pages at edges last left.
    pub(super) edge_writes: usize,
    evictions: u64,
    spill_moves: u64,
}

impl Buffer {
    pub(super) fn new(memory_budget: usize) -> Self {
        Self { capacity: (memory_budget / PAGE_SIZE as usize).max(MIN_PAGES), ..Self::default() }
    }

    /// In pages.
    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn is_full(&self) -> bool {
        self.pages.len() >= self.capacity
    }

    pub(super) fn has_many_edges(&self) -> bool {
        self.edge_writes > self.capacity / EDGE_SHARE
    }

    /// Rises whenever a page that is not in memory may have changed or moved, so that a copy from the disk is stale.
    pub(super) fn evictions(&self) -> u64 {
        self.evictions + self.spill_moves
    }

    /// Rises before the place of the spill area is used for anything else.
    pub(super) fn spill_moves(&self) -> u64 {
        self.spill_moves
    }

    pub(super) fn move_spill(&mut self, start: u64) {
        self.spill.move_to(start);
        self.spill_moves += 1;
    }

    /// Where the disk has the page at `offset`.
    pub(super) fn locate(&self, offset: u64) -> u64 {
        self.spill.find(offset).unwrap_or(offset)
    }

    pub(super) fn page(&self, offset: u64) -> Option<&Page> {
        self.pages.get(&offset)
    }

    /// Like [`page`](Self::page), and puts off its eviction.
    pub(super) fn use_page(&self, offset: u64) -> Option<&Page> {
        self.page(offset).inspect(|page| page.note_use(&self.clock, false))
    }

    /// Takes in a page from the disk, unless another thread has been quicker.
    pub(super) fn keep(&mut self, offset: u64, bytes: Box<[u8]>) {
        self.pages.entry(offset).or_insert_with(|| Page::new(bytes)).note_use(&self.clock, false);
    }

    /// Writes `piece` of `bytes` to its page, which starts as `old_bytes` if it is not here.
    pub(super) fn write(
        &mut self,
        piece: Piece,
        bytes: &[u8],
        old_bytes: impl FnOnce() -> Box<[u8]>,
        journaled: bool,
        at_edge: bool,
    ) {
        let page = self.pages.entry(piece.page).or_insert_with(|| Page::new(old_bytes()));
        if !page.is_dirty() {
            self.touched.push(piece.page);
        }
        page.write(piece.in_page, &bytes[piece.in_buffer], journaled);
        page.note_use(&self.clock, at_edge);
    }

    /// Forgets all about the pages that lie wholly in `range`.
    pub(super) fn discard(&mut self, range: &Range<u64>) {
        let pages = whole_pages(range);
        if pages.is_empty() {
            return;
        }
        self.spill.forget(&pages);
        self.remove(pages);
    }

    /// Whether an overwrite of `size` bytes is better spilled at once than copied here first.
    pub(super) fn is_bypassed_by(&self, size: usize) -> bool {
        size as u64 / PAGE_SIZE >= self.capacity as u64 / BYPASS_SHARE
    }

    /// Drops whole pages from memory, written or not.
    pub(super) fn remove(&mut self, pages: Range<u64>) {
        self.evictions += 1;
        if (pages.end - pages.start) / PAGE_SIZE > self.pages.capacity() as u64 {
            self.pages.retain(|offset, _| !pages.contains(offset));
        } else {
            pages.step_by(PAGE_SIZE as usize).for_each(|offset| drop(self.pages.remove(&offset)));
        }
        if self.touched.len() > 2 * self.capacity {
            self.tidy_touched();
        }
    }

    /// Leaves exactly the dirty pages in `touched`, in order.
    pub(super) fn tidy_touched(&mut self) {
        self.touched.retain(|offset| self.pages.get(offset).is_some_and(Page::is_dirty));
        self.touched.sort_unstable();
        self.touched.dedup();
    }

    pub(super) fn median_use(&self) -> u64 {
        let mut uses: Vec<u64> = self.pages.values().map(Page::last_use).collect();
        *uses.select_nth_unstable(self.pages.len() / 2).1
    }

    pub(super) fn choose_leaving(&mut self, chosen: impl Fn(&Page) -> bool) {
        self.tidy_touched();
        self.pages.values_mut().for_each(|page| page.leaving = chosen(page));
    }

    pub(super) fn remove_leaving(&mut self) {
        self.pages.retain(|_, page| !page.leaving);
        self.evictions += 1;
    }

    /// The chosen ones of the pages in `touched`.
    pub(super) fn dirty_pages(&self, chosen: impl Fn(&Page) -> bool) -> Vec<(u64, &Page)> {
        let find = |&offset| Some((offset, self.page(offset).filter(|page| chosen(page))?));
        self.touched.iter().filter_map(find).collect()
    }

    /// Whether the dirty pages and `more` bytes are cheaper to copy than a reservation and its syncs are to make.
    pub(super) fn is_small(&self, more: usize, sync: bool) -> bool {
        let share = if sync { SMALL_SHARE } else { SMALL_UNSYNCED_SHARE };
        self.touched.len() + more / PAGE_SIZE as usize <= (self.capacity / share).max(MIN_PAGES)
    }

    /// What the journal is going to change, in no order.
    pub(super) fn journaled_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let pages = self.dirty_pages(|page| page.journaled).into_iter();
        let in_memory =
            pages.map(|(offset, page)| offset + page.dirty.start as u64..offset + page.dirty.end as u64);
        in_memory.chain(self.spill.entries().map(|entry| entry.target..entry.target + entry.length))
    }

    /// Adds the journaled pages to `journal`, or `all` dirty ones, once the buffer is written out.
    pub(super) fn add_changes(&self, journal: &mut JournalBuilder, all: bool) {
        if self.spill.is_empty() {
            let pages = self.dirty_pages(|page| all || page.journaled);
            spans(&pages).for_each(|(offset, bytes)| journal.add_change(offset, bytes));
        } else {
            self.spill.entries().for_each(|entry| journal.add_stored_change(entry));
        }
    }

    /// Notes that every page is now in its place.
    pub(super) fn commit(&mut self) {
        self.spill = Spill::default();
        self.spill_moves += 1;
        for offset in self.touched.drain(..) {
            if let Some(page) = self.pages.get_mut(&offset) {
                (page.dirty, page.journaled) = (0..0, false);
            }
        }
    }

    pub(super) fn rollback(&mut self) {
        self.pages.clear();
        self.commit();
    }
}

/// The dirty bytes of sorted pages, widened so that neighbouring pages make one write.
pub(super) fn spans<'a>(pages: &[(u64, &'a Page)]) -> impl Iterator<Item = (u64, &'a [u8])> {
    pages.iter().enumerate().map(move |(at, &(offset, page))| {
        let follows = at > 0 && pages[at - 1].0 + PAGE_SIZE == offset;
        let precedes = pages.get(at + 1).is_some_and(|next| next.0 == offset + PAGE_SIZE);
        let start = if follows { 0 } else { page.dirty.start };
        let end = if precedes { page.bytes.len() } else { page.dirty.end };
        (offset + start as u64, &page.bytes[start..end])
    })
}
