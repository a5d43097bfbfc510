//! Keeps what a transaction writes from ever being the tail of a file that other libraries will open.
//!
//! A reservation does that for as long as the transaction takes, and lets them read. The mark does it for the
//! length of a commit.

use std::io::{self, ErrorKind};

use crate::backend::barrier;
use crate::pages::PageGrid;
use crate::reservation::Reservation;
use crate::superblock::{CommitMark, Head, SuperblockCodec, VersionByte};
use crate::{Medium, Storage};

/// A reservation has as much again to spare as the transaction has taken, within these bounds. On a disk the
/// spare room is a hole.
const LEAST_SPARE: u64 = 64 << 10;
const LEAST_SPARE_ON_DISK: u64 = 16 << 20;
const MOST_SPARE: u64 = 1 << 30;

/// A file at rest.
#[derive(Clone, Copy)]
pub(super) struct FileAtRest {
    /// The superblock that other libraries would find, and its version, if there is a sound one that lets them in.
    pub(super) superblock: Option<(u64, VersionByte)>,
    /// Its end-of-file address.
    pub(super) end: u64,
    /// Where the bytes stop that must be kept: at `end`, or after another program's tail.
    pub(super) size: u64,
    pub(super) sealed: bool,
}

pub(super) struct TailGuard {
    pub(super) rest: FileAtRest,
    codec: SuperblockCodec,
    grid: Option<PageGrid>,
    reservation: Option<Reservation>,
    marked: bool,
    /// Whether the mark stands in for a reservation, so that the tail holds the only copy of what was written.
    stays_marked: bool,
}

impl TailGuard {
    pub(super) fn new(rest: FileAtRest, codec: SuperblockCodec, grid: Option<PageGrid>) -> Self {
        Self { rest, codec, grid, reservation: None, marked: false, stays_marked: false }
    }

    pub(super) fn restart(&mut self, rest: FileAtRest) {
        *self = Self::new(rest, self.codec, self.grid);
    }

    fn stored_size(&self) -> u64 {
        self.reservation.map_or(self.rest.size, |reservation| reservation.end)
    }

    /// Makes it safe to write up to `limit`. If that takes a new reservation, it reaches `expected` too.
    pub(super) fn cover(
        &mut self,
        storage: &dyn Storage,
        limit: u64,
        expected: u64,
        sync: bool,
    ) -> io::Result<()> {
        let is_covered = self.marked
            || self.reservation.is_some_and(|reservation| limit <= reservation.limit())
            || storage.medium() == Medium::Memory;
        match self.rest.superblock {
            Some((offset, _)) if !is_covered => {
                let result = self.reserve(storage, offset, limit.max(expected), sync);
                result.inspect_err(|_| self.give_up(storage))
            }
            _ => Ok(()),
        }
    }

    fn reserve(&mut self, storage: &dyn Storage, offset: u64, limit: u64, sync: bool) -> io::Result<()> {
        let head = Head::read(storage, offset)?;
        let limit = limit.max(storage.size()?);
        let least = if storage.medium() == Medium::Disk { LEAST_SPARE_ON_DISK } else { LEAST_SPARE };
        let mut spare = (limit - self.rest.size.min(limit)).clamp(least, MOST_SPARE);
        self.mark(storage)?;
        let (end, superblock) = loop {
            let end = Reservation::end_for(limit + spare);
            let end = self.grid.map_or(end, |grid| grid.ceiling(end));
            match (self.codec.with_end)(&head.bytes, offset, end) {
                Some(superblock) => match storage.set_size(end) {
                    Ok(()) => break (end, superblock),
                    Err(error) if spare > 0 && is_lack_of_room(&error) => {}
                    Err(error) => return Err(error),
                },
                None if spare > 0 => {}
                // No address of this file reaches that far, so the mark stays until the transaction ends.
                None => {
                    self.stays_marked = true;
                    let erasure = self.reservation.as_ref().map(Reservation::erasure);
                    return erasure.map_or(Ok(()), |(place, zeros)| storage.write_at(place, &zeros));
                }
            }
            spare /= 4;
        };
        let reservation = Reservation { end, committed_end: self.rest.end, committed_size: self.rest.size };
        let journal = reservation.write_journal(storage, (offset, &head), &superblock, self.reservation)?;
        barrier(storage, sync)?;
        (self.reservation, self.marked) = (Some(reservation), false);
        journal.finish(storage, head.version, CommitMark::OwnTail, sync)
    }

    pub(super) fn mark(&mut self, storage: &dyn Storage) -> io::Result<()> {
        let Some((_, version)) = self.rest.superblock.filter(|_| !self.marked) else { return Ok(()) };
        let end = self.reservation.map_or(self.rest.end, |reservation| reservation.end);
        self.marked = true;
        version.mark(storage, CommitMark::for_tail(end, self.stored_size()))
    }

    /// Cuts off what was written under the mark, and clears it.
    fn unmark(&mut self, storage: &dyn Storage) -> io::Result<()> {
        match self.rest.superblock {
            Some((_, version)) if std::mem::take(&mut self.marked) => {
                storage.set_size(self.stored_size()).and_then(|()| version.unmark(storage))
            }
            _ => Ok(()),
        }
    }

    /// After a failure before the commit point, such as a full disk, lets other libraries read again if it can.
    pub(super) fn give_up(&mut self, storage: &dyn Storage) {
        if !self.stays_marked {
            let _ = self.unmark(storage);
        }
    }

    /// Brings the file back to its rest, but for the seal.
    pub(super) fn undo(&mut self, storage: &dyn Storage, sync: bool) -> io::Result<()> {
        self.unmark(storage)?;
        match self.reservation.take().zip(self.rest.superblock) {
            Some((reservation, (offset, _))) => reservation.release(storage, offset, self.codec, sync),
            None => storage.set_size(self.rest.size),
        }
    }
}

fn is_lack_of_room(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::FileTooLarge | ErrorKind::StorageFull | ErrorKind::QuotaExceeded)
}
