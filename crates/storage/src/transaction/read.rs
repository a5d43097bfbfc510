//! Reading through a transaction. A read holds no lock while it waits for the disk, and checks afterwards that
//! what it read has not moved.

use std::io;
use std::time::Duration;

use parking_lot::RwLockReadGuard as ReadGuard;

use super::page::{Piece, Transfers};
use super::writer::Writer;
use super::{State, Transaction};

/// Reads up to this size are kept in memory.
const SMALL_READ: usize = 8 << 10;
/// How long a forked child waits for a lock whose holder may not have been forked with it.
const FORKED_PATIENCE: Duration = Duration::from_secs(2);

impl Transaction {
    fn state_to_read(&self) -> io::Result<ReadGuard<'_, State>> {
        if self.disk.owner.is_current() {
            return Ok(self.state.read());
        }
        let state =
            self.state.try_read_for(FORKED_PATIENCE).filter(|_| !self.in_flight.is_locked_exclusive());
        state
            .ok_or_else(|| io::Error::other("another thread was using the file when this process was forked"))
    }

    /// The end of the space allocated so far.
    pub fn size(&self) -> io::Result<u64> {
        Ok(self.state_to_read()?.space.end())
    }

    /// Reads the file with this transaction's writes, and returns the count, which is short only at
    /// [`size`](Self::size).
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let state = &mut self.state_to_read()?;
        let count = state.space.end().saturating_sub(offset).min(buffer.len() as u64) as usize;
        if count <= SMALL_READ && state.buffer.is_full() {
            ReadGuard::unlocked(state, || self.make_room_if_idle());
        }
        if count > SMALL_READ || state.buffer.is_full() {
            return self.read_past_buffer(state, offset, &mut buffer[..count]).map(|()| count);
        }
        for piece in Piece::split(offset, count) {
            let part = &mut buffer[piece.in_buffer.clone()];
            match state.buffer.use_page(piece.page) {
                Some(page) => part.copy_from_slice(&page.bytes[piece.in_page]),
                None => self.read_and_keep(state, piece, part)?,
            }
        }
        Ok(count)
    }

    fn make_room_if_idle(&self) {
        if self.disk.owner.is_current()
            && let Some(_alone) = self.in_flight.try_write()
            && let Some(state) = self.state.try_upgradable_read()
            && state.buffer.is_full()
            && self.check_writable().is_ok()
        {
            // A failure is the next write's to report.
            drop(self.latch(Writer { transaction: self, state }.make_room()));
        }
    }

    /// Reads a piece of a page that is not in memory, and keeps the page unless that means waiting.
    fn read_and_keep(&self, state: &mut ReadGuard<State>, piece: Piece, part: &mut [u8]) -> io::Result<()> {
        let (source, evictions) = (state.buffer.locate(piece.page), state.buffer.evictions());
        let result = ReadGuard::unlocked(state, || {
            let bytes = self.disk.read_page(source)?;
            part.copy_from_slice(&bytes[piece.in_page.clone()]);
            if let Some(mut state) =
                self.state.try_write().filter(|state| state.buffer.evictions() == evictions)
            {
                state.buffer.keep(piece.page, bytes);
            }
            Ok(())
        });
        let may_have_moved = source != piece.page && state.buffer.evictions() != evictions;
        if may_have_moved { self.read_past_buffer(state, piece.in_file().start, part) } else { result }
    }

    /// Reads each page from where it is, and keeps none.
    fn read_past_buffer(
        &self,
        state: &mut ReadGuard<State>,
        offset: u64,
        buffer: &mut [u8],
    ) -> io::Result<()> {
        loop {
            let (mut on_disk, mut uses_spill) = (Transfers::default(), false);
            for piece in Piece::split(offset, buffer.len()) {
                if let Some(page) = state.buffer.page(piece.page) {
                    buffer[piece.in_buffer].copy_from_slice(&page.bytes[piece.in_page]);
                } else {
                    let source = state.buffer.locate(piece.page);
                    uses_spill |= source != piece.page;
                    on_disk.push(source + piece.in_page.start as u64, piece.in_buffer);
                }
            }
            let moves = state.buffer.spill_moves();
            let result = ReadGuard::unlocked(state, || {
                on_disk.0.into_iter().try_for_each(|(source, part)| self.disk.read(source, &mut buffer[part]))
            });
            if !uses_spill || state.buffer.spill_moves() == moves {
                return result;
            }
        }
    }
}
