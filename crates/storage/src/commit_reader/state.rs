//! Finding the last commit of a file that another process may be writing at that moment.

use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use super::Changed;
use crate::Storage;
use crate::backend::read_padded;
use crate::change_map::ChangeMap;
use crate::journal::{Journal, JournalView, Trailer, TrailerBytes, byte_at};
use crate::record::{RECORD_SIZE, Record};
use crate::reservation::{Reservation, ReservationBytes};
use crate::superblock::{CommitMark, Head, SuperblockCodec, VersionByte};

/// Covers the version byte and the end-of-file address of every kind of superblock.
const WATCHED_SIZE: usize = 80;
const MAX_ATTEMPTS: u32 = 10_000;
/// A commit that ends under a reader's eyes can look like damage once, but hardly this often in a row.
const DAMAGE_SIGHTINGS: u32 = 3;

/// Gives the file's modification time.
type Modified<'a> = &'a dyn Fn() -> Option<SystemTime>;

/// A file, and how to find its commits.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) file: Arc<dyn Storage>,
    pub(super) superblock_offset: u64,
    pub(super) codec: SuperblockCodec,
    /// Whether a new modification time counts as a change, as it must if libhdf5 may be the writer.
    pub(super) minds_time: bool,
}

/// The superblock and the bytes before the end-of-file address. Equal tokens of one file mean the same commit.
#[derive(PartialEq)]
struct Token {
    superblock: [u8; WATCHED_SIZE],
    /// They end in the commit record, or are the stamp of a reservation.
    last_bytes: ReservationBytes,
}

impl Token {
    fn read(storage: &dyn Storage, head: &Head, end: u64) -> io::Result<Self> {
        let superblock = std::array::from_fn(|at| head.bytes[at]);
        Ok(Self { superblock, last_bytes: Reservation::read_bytes(storage, end)? })
    }
}

/// The size of a file and the bytes that it ends in.
#[derive(PartialEq)]
struct Ending(u64, TrailerBytes);

impl Ending {
    fn read(storage: &dyn Storage, size: u64) -> io::Result<Self> {
        Ok(Self(size, Trailer::read_bytes(storage, size)?))
    }

    fn is_still_in(&self, storage: &dyn Storage) -> io::Result<bool> {
        Ok(Self::read(storage, self.0)? == *self)
    }
}

/// A file as it was at one moment.
pub(super) struct State {
    /// The journal through which it is read, if it is.
    journal: Option<(JournalView, Ending)>,
    version: VersionByte,
    pub(super) is_swmr: bool,
    /// The end-of-file address and the token, with a reservation if there is one.
    stored: (u64, Token),
    /// The same without it, and with the whole superblock and no more.
    committed: (u64, Vec<u8>, ReservationBytes),
    record: Option<Record>,
    /// Known only while no transaction of ours was writing.
    modified: Option<SystemTime>,
}

impl State {
    /// Does not wait for a writer that has stalled or died in mid-commit. `extra` reads more from the same commit.
    pub(super) fn take<T>(source: &Source, extra: impl Fn(&Self) -> io::Result<T>) -> io::Result<(Self, T)> {
        let mut sightings = 0;
        for _ in 0..MAX_ATTEMPTS {
            let attempt = || {
                let Some(state) = Self::glimpse(source, &|| source.file.modified())? else { return Ok(None) };
                let found = extra(&state);
                state.is_current(source)?.then(|| Ok((state, found?))).transpose()
            };
            match attempt() {
                Ok(Some(found)) => return Ok(found),
                Ok(None) => sightings = 0,
                Err(error) if sightings + 1 == DAMAGE_SIGHTINGS => return Err(error),
                Err(_) => sightings += 1,
            }
            std::thread::yield_now();
        }
        Err(Changed("the file is changing too fast to be read").into())
    }

    /// What the file seems to be. That is true if it [`is_current`](Self::is_current) afterwards.
    pub(super) fn glimpse(source: &Source, modified: Modified) -> io::Result<Option<Self>> {
        let (file, offset) = (&*source.file, source.superblock_offset);
        let head = Head::read(file, offset)?;
        if head.mark.is_none() {
            return Self::as_it_stands(source, &head, modified);
        }
        // A mark seen between two sights of one journal is that journal's.
        let ending = Ending::read(file, file.size()?)?;
        let head = Head::read(file, offset)?;
        let Some(mark) = head.mark else { return Ok(None) };
        let state = Journal::find(file, offset, mark).and_then(|found| {
            let Some((journal, _)) = found else { return Ok(None) };
            let view = JournalView::new(source.file.clone(), journal);
            Ok(Some((Self::through(source, &view, &Head::read(&view, offset)?, &|| None)?, view)))
        });
        if !ending.is_still_in(file)? {
            return Ok(None);
        }
        // Only a trailer's nonce shows that nothing came and went between the two sights.
        let has_trailer = Trailer::decode(&ending.1).is_some();
        if !has_trailer
            && (matches!(state, Ok(Some(_))) || state.is_err() && Head::read(file, offset)?.mark != head.mark)
        {
            return Ok(None);
        }
        match state? {
            Some((state, view)) => Ok(Some(Self { journal: Some((view, ending)), ..state })),
            None => {
                let state = Self::as_it_stands(source, &head, modified);
                // In SWMR mode only its journal shows that the commit which was seen is still being applied.
                if head.is_swmr && Ending::read(file, file.size()?)? != ending { Ok(None) } else { state }
            }
        }
    }

    fn as_it_stands(source: &Source, head: &Head, modified: Modified) -> io::Result<Option<Self>> {
        match Self::through(source, &*source.file, head, modified) {
            // A read that meets a write can see half of it.
            Err(_) if Head::read(&*source.file, source.superblock_offset)?.bytes != head.bytes => Ok(None),
            result => result.map(Some),
        }
    }

    fn through(source: &Source, view: &dyn Storage, head: &Head, modified: Modified) -> io::Result<Self> {
        let Source { superblock_offset: offset, codec, .. } = *source;
        let end = (codec.end)(&head.bytes, offset)?;
        let stored = (end, Token::read(view, head, end)?);
        let (committed_end, last_bytes) = match Reservation::decode(&stored.1.last_bytes, end) {
            Some(found) => (found.committed_end, Reservation::read_bytes(view, found.committed_end)?),
            None => (end, stored.1.last_bytes),
        };
        // What follows the superblock may be free space, which changes without a commit.
        let superblock =
            (codec.with_end)(&head.bytes, offset, committed_end).unwrap_or_else(|| head.bytes.into());
        let committed = (committed_end, superblock, last_bytes);
        let is_at_rest = head.mark.is_none() && committed.0 == end;
        Ok(Self {
            journal: None,
            version: head.version,
            is_swmr: head.is_swmr,
            record: last_bytes.last_chunk().and_then(|bytes| Record::decode(bytes, offset, committed_end)),
            modified: (is_at_rest && source.minds_time).then(modified).flatten(),
            stored,
            committed,
        })
    }

    /// Whether all that has been read through this state is right.
    pub(super) fn is_current(&self, source: &Source) -> io::Result<bool> {
        let file = &*source.file;
        if let Some((_, ending)) = &self.journal {
            // The next transaction starts only once the journal is cut off.
            return ending.is_still_in(file);
        }
        // The order matters: a commit is `Applying` before it changes a used byte, and until its record has changed.
        // In SWMR mode it changes the superblock and the record first.
        let mut superblock: [u8; WATCHED_SIZE] = read_padded(file, source.superblock_offset)?;
        let version = byte_at(&mut superblock, source.superblock_offset, self.version.offset);
        let is_marked = version.is_some_and(|version| {
            let is_marked = [CommitMark::OwnTail, CommitMark::AnyTail]
                .map(|mark| self.version.with(mark))
                .contains(version);
            *version = if is_marked { self.version.unmarked } else { *version };
            is_marked
        });
        Ok(Token { superblock, last_bytes: Reservation::read_bytes(file, self.stored.0)? } == self.stored.1
            && (is_marked || self.modified.is_none() || file.modified() == self.modified))
    }

    pub(super) fn read_at(&self, source: &Source, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.view(source).read_at(offset, buffer)?;
        if let Some(version) = byte_at(&mut buffer[..count], offset, self.version.offset) {
            *version = self.version.unmarked;
        }
        Ok(count)
    }

    /// Whether a read of `range` involves more than the bytes in their place.
    pub(super) fn redirects(&self, range: Range<u64>) -> bool {
        self.journal.as_ref().is_some_and(|(view, _)| view.redirects(range))
    }

    pub(super) fn view<'a>(&'a self, source: &'a Source) -> &'a dyn Storage {
        self.journal.as_ref().map_or(&*source.file, |(view, _)| view)
    }

    /// Where the commit's used space stops.
    pub(super) fn end(&self) -> u64 {
        self.committed.0
    }

    pub(super) fn superblock(&self) -> &[u8] {
        &self.committed.1
    }

    pub(super) fn counter(&self) -> Option<u64> {
        self.record.map(|record| record.counter)
    }

    pub(super) fn change_map(&self, source: &Source) -> io::Result<Option<ChangeMap>> {
        let read = |counter| ChangeMap::read(self.view(source), self.end() - RECORD_SIZE, counter);
        self.counter().map_or(Ok(None), read)
    }

    pub(super) fn is_same_commit(&self, other: &Self) -> bool {
        self.committed == other.committed
            && self.modified.zip(other.modified).is_none_or(|(ours, theirs)| ours == theirs)
    }

    /// The counter of this commit, if `later` follows from it by our commits alone.
    pub(super) fn counter_before(&self, later: &Self) -> Option<u64> {
        let (ours, theirs) = self.record.zip(later.record)?;
        (ours.series == theirs.series && ours.counter < theirs.counter).then_some(ours.counter)
    }
}
