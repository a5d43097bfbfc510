//! Pages in memory: recent reads, and writes that are not on disk yet.
//!
//! The truth about a page is here if it is here, else in the spill area if it is there, else in its place.

use std::io;
use std::ops::Range;

use foldhash::HashMap;

use super::disk::Disk;
use super::page::{PAGE_SIZE, Page, Piece, Transfers, whole_pages};
use super::space::Space;
use super::spill::Spill;
use crate::change_map::MAX_MAP_SIZE;
use crate::journal::JournalBuilder;
use crate::record::RECORD_SIZE;

const MIN_PAGES: usize = 4;
/// Overwrites of this fraction of the capacity, or more, bypass the buffer.
const BYPASS_SHARE: u64 = 64;
/// The edges of large writes take up at most this fraction of the capacity.
const EDGE_SHARE: usize = 16;
/// A small transaction takes up at most this fraction of the capacity.
const SMALL_SHARE: usize = 64;
const SMALL_UNSYNCED_SHARE: usize = 256;

pub(super) struct Buffer {
    pages: HashMap<u64, Page>,
    /// The offsets of the pages that may be dirty, so that a commit need not look at all.
    touched: Vec<u64>,
    spill: Spill,
    capacity: usize,
    clock: u64,
    /// Since the pages at edges last left.
    edge_writes: usize,
}

impl Buffer {
    pub(super) fn new(memory_budget: usize) -> Self {
        let capacity = (memory_budget / PAGE_SIZE as usize).max(MIN_PAGES);
        let (pages, touched, spill) = Default::default();
        Self { pages, touched, spill, capacity, clock: 0, edge_writes: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.pages.len() >= self.capacity
    }

    /// The page at `offset`, brought in if need be. Its old bytes are not read if they are `replaced`.
    fn page(&mut self, disk: &Disk, offset: u64, replaced: bool) -> io::Result<&mut Page> {
        use std::collections::hash_map::Entry;
        let page = match self.pages.entry(offset) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let spilled = self.spill.find(offset);
                let mut bytes = vec![0; PAGE_SIZE as usize].into_boxed_slice();
                if !replaced {
                    disk.read(spilled.unwrap_or(offset), &mut bytes)?;
                }
                entry.insert(Page { bytes, dirty: 0..0, journaled: false, at_edge: false, last_use: 0 })
            }
        };
        self.clock += 1;
        (page.at_edge, page.last_use) = (false, self.clock);
        Ok(page)
    }

    /// Reads through memory, keeping the pages.
    pub(super) fn read(&mut self, disk: &Disk, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        for piece in Piece::split(offset, buffer.len()) {
            buffer[piece.in_buffer]
                .copy_from_slice(&self.page(disk, piece.page, false)?.bytes[piece.in_page]);
        }
        Ok(())
    }

    /// Reads only what is in memory or spilled, and returns the parts that are in their place on disk.
    pub(super) fn read_displaced(
        &self,
        disk: &Disk,
        offset: u64,
        buffer: &mut [u8],
    ) -> io::Result<Transfers> {
        let (mut spilled, mut in_place) = (Transfers::default(), Transfers::default());
        for piece in Piece::split(offset, buffer.len()) {
            if let Some(page) = self.pages.get(&piece.page) {
                buffer[piece.in_buffer].copy_from_slice(&page.bytes[piece.in_page]);
            } else if let Some(source) = self.spill.find(piece.page) {
                spilled.push(source + piece.in_page.start as u64, piece.in_buffer);
            } else {
                in_place.push(piece.in_file().start, piece.in_buffer);
            }
        }
        spilled.0.into_iter().try_for_each(|(source, part)| disk.read(source, &mut buffer[part]))?;
        Ok(in_place)
    }

    /// Writes `piece` of `bytes` to memory.
    pub(super) fn write(&mut self, disk: &Disk, space: &Space, piece: Piece, bytes: &[u8]) -> io::Result<()> {
        if self.is_full() {
            self.make_room(disk, space)?;
        }
        let journaled = space.protects(&piece.in_file()) || self.spill.find(piece.page).is_some();
        let page = self.page(disk, piece.page, piece.is_whole())?;
        let was_dirty = page.is_dirty();
        page.write(piece.in_page, &bytes[piece.in_buffer], journaled);
        if !was_dirty {
            self.touched.push(piece.page);
        }
        Ok(())
    }

    /// The same for the first or last piece of a large write. Only the next such write is likely to want that page,
    /// so it leaves early, and streaming a large array does not fill the buffer.
    pub(super) fn write_edge(
        &mut self,
        disk: &Disk,
        space: &Space,
        piece: Piece,
        bytes: &[u8],
    ) -> io::Result<()> {
        if self.edge_writes > self.capacity / EDGE_SHARE {
            self.let_go(disk, space, |page| page.at_edge)?;
            self.edge_writes = 0;
        }
        let (offset, at_edge) = (piece.page, self.pages.get(&piece.page).is_none_or(|page| page.at_edge));
        self.write(disk, space, piece, bytes)?;
        self.pages.entry(offset).and_modify(|page| page.at_edge = at_edge);
        self.edge_writes += 1;
        Ok(())
    }

    /// Forgets all about the pages that lie wholly in `range`.
    pub(super) fn discard(&mut self, range: &Range<u64>) {
        let pages = whole_pages(range);
        if pages.is_empty() {
            return;
        }
        self.spill.forget(&pages);
        self.evict(pages);
    }

    /// Whether an overwrite of `size` bytes is better spilled at once than copied here first.
    pub(super) fn is_bypassed_by(&self, size: usize) -> bool {
        size as u64 / PAGE_SIZE >= self.capacity as u64 / BYPASS_SHARE
    }

    /// Writes whole pages straight to the spill area.
    pub(super) fn bypass(&mut self, disk: &Disk, space: &Space, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let gap = (self.capacity as u64 * PAGE_SIZE).min(bytes.len() as u64);
        self.spill.keep_clear_of(self.spill_floor(space), gap, disk)?;
        self.spill.write(disk, offset, bytes)?;
        self.evict(offset..offset + bytes.len() as u64);
        Ok(())
    }

    /// Drops whole pages from memory, written or not.
    fn evict(&mut self, pages: Range<u64>) {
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
    fn tidy_touched(&mut self) {
        self.touched.retain(|offset| self.pages.get(offset).is_some_and(Page::is_dirty));
        self.touched.sort_unstable();
        self.touched.dedup();
    }

    /// Evicts the half of the pages that was used longest ago.
    pub(super) fn make_room(&mut self, disk: &Disk, space: &Space) -> io::Result<()> {
        let mut uses: Vec<u64> = self.pages.values().map(|page| page.last_use).collect();
        let median = *uses.select_nth_unstable(self.pages.len() / 2).1;
        self.let_go(disk, space, |page| page.last_use < median)
    }

    /// Writes the chosen pages out and evicts them. After a failure, all of them are still here.
    fn let_go(&mut self, disk: &Disk, space: &Space, chosen: impl Fn(&Page) -> bool) -> io::Result<()> {
        self.tidy_touched();
        self.write_in_place(disk, &chosen)?;
        self.write_to_spill(disk, space, &chosen)?;
        self.pages.retain(|_, page| !chosen(page));
        Ok(())
    }

    fn write_in_place(&self, disk: &Disk, chosen: impl Fn(&Page) -> bool) -> io::Result<()> {
        disk.write_batch(spans(&dirty_pages(&self.pages, &self.touched, |page| {
            !page.journaled && chosen(page)
        })))
    }

    fn write_to_spill(
        &mut self,
        disk: &Disk,
        space: &Space,
        chosen: impl Fn(&Page) -> bool,
    ) -> io::Result<()> {
        let end = self.spill_floor(space);
        let pages = dirty_pages(&self.pages, &self.touched, |page| page.journaled && chosen(page));
        self.spill.keep_clear_of(end, self.capacity as u64 * PAGE_SIZE, disk)?;
        disk.write_batch(pages.iter().map(|&(offset, page)| (self.spill.place(offset), &*page.bytes)))
    }

    fn spill_floor(&self, space: &Space) -> u64 {
        (space.end() + MAX_MAP_SIZE + RECORD_SIZE).max(space.protected_end())
    }

    /// To be called when the used space has grown.
    pub(super) fn make_way(&mut self, disk: &Disk, space: &Space) -> io::Result<()> {
        if self.spill.is_empty() {
            return Ok(());
        }
        self.spill.keep_clear_of(self.spill_floor(space), self.capacity as u64 * PAGE_SIZE, disk)
    }

    /// Writes all that may be written before the commit point. If some journaled pages are spilled, all are.
    pub(super) fn write_out(&mut self, disk: &Disk, space: &Space) -> io::Result<()> {
        self.tidy_touched();
        self.write_in_place(disk, |_| true)?;
        if self.spill.is_empty() { Ok(()) } else { self.write_to_spill(disk, space, |_| true) }
    }

    /// Whether the dirty pages and `more` bytes are cheaper to copy than a reservation and its syncs are to make.
    pub(super) fn is_small(&self, more: usize, sync: bool) -> bool {
        let share = if sync { SMALL_SHARE } else { SMALL_UNSYNCED_SHARE };
        self.touched.len() + more / PAGE_SIZE as usize <= (self.capacity / share).max(MIN_PAGES)
    }

    /// What the journal is going to change, in no order.
    pub(super) fn journaled_ranges(&self) -> impl Iterator<Item = Range<u64>> {
        let pages = dirty_pages(&self.pages, &self.touched, |page| page.journaled).into_iter();
        let in_memory =
            pages.map(|(offset, page)| offset + page.dirty.start as u64..offset + page.dirty.end as u64);
        in_memory.chain(self.spill.entries().map(|entry| entry.target..entry.target + entry.length))
    }

    /// Adds the journaled pages to `journal`, or `all` dirty ones, after [`write_out`](Self::write_out).
    pub(super) fn add_changes(&self, journal: &mut JournalBuilder, all: bool) {
        if self.spill.is_empty() {
            let pages = dirty_pages(&self.pages, &self.touched, |page| all || page.journaled);
            spans(&pages).for_each(|(offset, bytes)| journal.add_change(offset, bytes));
        } else {
            self.spill.entries().for_each(|entry| journal.add_stored_change(entry));
        }
    }

    /// Notes that every page is now in its place.
    pub(super) fn commit(&mut self) {
        self.spill = Spill::default();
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

fn dirty_pages<'a>(
    pages: &'a HashMap<u64, Page>,
    touched: &[u64],
    chosen: impl Fn(&Page) -> bool,
) -> Vec<(u64, &'a Page)> {
    touched
        .iter()
        .filter_map(|&offset| Some((offset, pages.get(&offset).filter(|page| chosen(page))?)))
        .collect()
}

/// The dirty bytes of sorted pages, widened so that neighbouring pages make one write.
fn spans<'a>(pages: &[(u64, &'a Page)]) -> impl Iterator<Item = (u64, &'a [u8])> {
    pages.iter().enumerate().map(move |(at, &(offset, page))| {
        let follows = at > 0 && pages[at - 1].0 + PAGE_SIZE == offset;
        let precedes = pages.get(at + 1).is_some_and(|next| next.0 == offset + PAGE_SIZE);
        let start = if follows { 0 } else { page.dirty.start };
        let end = if precedes { page.bytes.len() } else { page.dirty.end };
        (offset + start as u64, &page.bytes[start..end])
    })
}
