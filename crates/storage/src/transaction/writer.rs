//! Writing through the buffer, and writing it out.
//!
//! One thread at a time is the [`Writer`]. It shares the state with readers while it waits for the disk, and shuts
//! them out only in [`update`](Writer::update), which does no I/O.

use std::io;
use std::ops::{Deref, Range};

use parking_lot::RwLockUpgradableReadGuard as UpgradableGuard;

use super::buffer::spans;
use super::page::{PAGE_SIZE, Page, Piece, Transfers, blank_page};
use super::{State, Transaction};
use crate::change_map::MAX_MAP_SIZE;
use crate::free_list::MAX_LIST_SIZE;
use crate::record::RECORD_SIZE;

pub(super) struct Writer<'a> {
    pub(super) transaction: &'a Transaction,
    pub(super) state: UpgradableGuard<'a, State>,
}

impl Deref for Writer<'_> {
    type Target = State;

    fn deref(&self) -> &State {
        &self.state
    }
}

impl Writer<'_> {
    pub(super) fn update<T>(&mut self, change: impl FnOnce(&mut State) -> T) -> T {
        self.state.with_upgraded(change)
    }

    pub(super) fn note_change(&mut self) {
        if !self.dirty {
            self.update(|state| state.dirty = true);
        }
    }

    /// Forgets the pages that a write past the buffer replaces.
    pub(super) fn discard(&mut self, direct: &Transfers) {
        direct.in_file().for_each(|range| self.update(|state| state.buffer.discard(&range)));
    }

    pub(super) fn write(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        Piece::split(offset, bytes.len()).try_for_each(|piece| self.write_piece(piece, bytes, false))
    }

    /// Buffers or spills the parts of a write that need it, and returns those that go straight to the storage.
    pub(super) fn write_large(&mut self, range: Range<u64>, bytes: &[u8]) -> io::Result<Transfers> {
        let unprotected = !self.space.protects(&range);
        let bypasses = self.buffer.is_bypassed_by(bytes.len());
        let (mut direct, mut spilled) = (Transfers::default(), Transfers::default());
        for piece in Piece::split(range.start, bytes.len()) {
            let whole = piece.is_whole();
            let goes_direct = unprotected || (whole && !self.space.protects(&piece.in_file()));
            if goes_direct {
                direct.push(piece.in_file().start, piece.in_buffer.clone());
            } else if whole && bypasses {
                spilled.push(piece.page, piece.in_buffer);
                continue;
            }
            // A page shared with a neighbour is buffered even so. Otherwise the neighbour could load it
            // before our write lands, and write it back after.
            if !(whole && goes_direct) {
                self.write_piece(piece, bytes, goes_direct || bypasses)?;
            }
        }
        for (offset, part) in spilled.0 {
            self.write_to_spill(offset, &bytes[part])?;
        }
        self.discard(&direct);
        Ok(direct)
    }

    /// Writes `piece` of `bytes` to memory.
    ///
    /// An edge is the first or last piece of a large write. Only the next such write is likely to want that page, so it
    /// leaves early, and streaming a large array does not fill the buffer.
    fn write_piece(&mut self, piece: Piece, bytes: &[u8], is_edge: bool) -> io::Result<()> {
        if is_edge && self.buffer.has_many_edges() {
            self.evict(Page::is_at_edge)?;
            self.update(|state| state.buffer.edge_writes = 0);
        }
        let at_edge = is_edge && self.buffer.page(piece.page).is_none_or(Page::is_at_edge);
        if self.buffer.is_full() {
            self.make_room()?;
        }
        let needs_old_bytes = !piece.is_whole() && self.buffer.page(piece.page).is_none();
        let old_bytes = needs_old_bytes.then(|| self.load(piece.page)).transpose()?;
        self.update(|State { space, buffer, .. }| {
            let journaled = space.protects(&piece.in_file()) || buffer.spill.find(piece.page).is_some();
            buffer.write(piece, bytes, || old_bytes.unwrap_or_else(blank_page), journaled, at_edge);
            buffer.edge_writes += usize::from(is_edge);
        });
        Ok(())
    }

    /// Reads a page from the disk. Other writers go on meanwhile, but no commit may cut this write in two.
    fn load(&mut self, page: u64) -> io::Result<Box<[u8]>> {
        let disk = &self.transaction.disk;
        if let Some(_in_flight) = self.transaction.in_flight.try_read() {
            let (source, evictions) = (self.buffer.locate(page), self.buffer.evictions());
            let bytes = UpgradableGuard::unlocked(&mut self.state, || disk.read_page(source));
            if self.buffer.evictions() == evictions {
                return bytes;
            }
        }
        disk.read_page(self.buffer.locate(page))
    }

    /// Writes whole pages straight to the spill area. A page counts as there only once it is written.
    fn write_to_spill(&mut self, offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        self.clear_spill_of_used_space(bytes.len() as u64)?;
        let mut page = offset;
        while !bytes.is_empty() {
            let (target, room) = self.buffer.spill.room_for(page);
            let (part, rest) = bytes.split_at(room.min(bytes.len() as u64) as usize);
            self.transaction.disk.write(target, part)?;
            self.update(|state| state.buffer.spill.add(page, part.len() as u64));
            (page, bytes) = (page + part.len() as u64, rest);
        }
        self.update(|state| state.buffer.remove(offset..page));
        Ok(())
    }

    /// Makes sure that the spill area starts after the used space. If it moves, it leaves a gap of at least `gap`
    /// bytes or the buffer's size.
    pub(super) fn clear_spill_of_used_space(&mut self, gap: u64) -> io::Result<()> {
        let end = self.space.end() + MAX_LIST_SIZE + MAX_MAP_SIZE + RECORD_SIZE;
        let floor = self.space.grid().map_or(end, |grid| grid.ceiling(end)).max(self.space.protected_end());
        let gap = gap.min(self.buffer.capacity() as u64 * PAGE_SIZE);
        if let Some(start) = self.buffer.spill.copy_clear_of(floor, gap, &self.transaction.disk)? {
            self.update(|state| state.buffer.move_spill(start));
        }
        Ok(())
    }

    /// Evicts the half of the pages that was used longest ago.
    pub(super) fn make_room(&mut self) -> io::Result<()> {
        let median = self.buffer.median_use();
        self.evict(|page| page.last_use() < median)
    }

    /// Writes the chosen pages out and drops them. After a failure, all of them are still here.
    fn evict(&mut self, chosen: impl Fn(&Page) -> bool) -> io::Result<()> {
        // Readers go on using pages, so the choice is made once.
        self.update(|state| state.buffer.choose_leaving(chosen));
        self.write_in_place(|page| page.leaving)?;
        self.spill(|page| page.leaving)?;
        self.update(|state| state.buffer.remove_leaving());
        Ok(())
    }

    /// Writes all that may be written before the commit point. If some journaled pages are spilled, all are.
    pub(super) fn write_out(&mut self) -> io::Result<()> {
        self.update(|state| state.buffer.tidy_touched());
        self.write_in_place(|_| true)?;
        if self.buffer.spill.is_empty() { Ok(()) } else { self.spill(|_| true) }
    }

    fn write_in_place(&self, chosen: impl Fn(&Page) -> bool) -> io::Result<()> {
        let pages = self.buffer.dirty_pages(|page| !page.journaled && chosen(page));
        self.transaction.disk.write_batch(spans(&pages))
    }

    fn spill(&mut self, chosen: impl Fn(&Page) -> bool) -> io::Result<()> {
        let chosen = |page: &Page| page.journaled && chosen(page);
        self.clear_spill_of_used_space(u64::MAX)?;
        let offsets: Vec<u64> = self.buffer.dirty_pages(chosen).iter().map(|&(offset, _)| offset).collect();
        self.update(|state| offsets.into_iter().for_each(|offset| state.buffer.spill.add(offset, PAGE_SIZE)));
        let pages = self.buffer.dirty_pages(chosen).into_iter();
        self.transaction
            .disk
            .write_batch(pages.map(|(offset, page)| (self.buffer.locate(offset), &*page.bytes)))
    }
}
