//! Opening a file whose writer may have stopped anywhere.

use std::io;
use std::sync::Arc;

use crate::journal::{Journal, JournalView};
use crate::reservation::Reservation;
use crate::superblock::{CommitMark, Head, SuperblockCodec};
use crate::tail::Tail;
use crate::{Storage, swmr};

/// What [`recover`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    NothingToDo,
    /// The writer had stopped inside a commit, and the file is now one whole commit.
    FinishedCommit,
    /// Cut off what a writer left after the end of the last commit.
    CutTail {
        bytes: u64,
    },
    /// Changed nothing: the bytes after the end of the HDF5 data are not known to be ours.
    KeptForeignTail {
        bytes: u64,
    },
}

/// Makes the file exactly its last commit. The caller holds the write lock.
///
/// It may be killed anywhere and run again, and it writes nothing to a damaged file. It always syncs what it
/// changes, because the commit may have been promised to survive a power loss.
pub fn recover(
    storage: &dyn Storage,
    superblock_offset: u64,
    codec: SuperblockCodec,
) -> io::Result<Recovery> {
    let mut head = Head::read(storage, superblock_offset)?;
    let (old_size, mut finished) = (storage.size()?, false);
    if let Some(mark) = head.mark
        && let Some((journal, version)) = Journal::find(storage, superblock_offset, mark)?
    {
        storage.sync()?;
        journal.finish(storage, version, CommitMark::AnyTail, true)?;
        (head, finished) = (Head::read(storage, superblock_offset)?, true);
    }
    let (end, size) = ((codec.end)(&head.bytes, superblock_offset)?, storage.size()?);
    let tail = match Tail::classify(storage, end, size)? {
        _ if head.mark == Some(CommitMark::OwnTail) => Tail::LeftOver,
        tail => tail,
    };
    if tail == Tail::LeftOver {
        // The tail may be a journal whose changes have reached only the system's cache.
        storage.sync()?;
        storage.set_size(end)?;
    }
    if head.mark.is_some() {
        head.version.unmark(storage)?;
        swmr::end(storage, superblock_offset, codec, true)?;
    }
    let reservation = if tail == Tail::Foreign { None } else { Reservation::read(storage, end)? };
    if let Some(reservation) = reservation {
        reservation.release(storage, superblock_offset, codec, true)?;
    }
    let recovery = match tail {
        _ if reservation.is_some() => Recovery::CutTail { bytes: old_size.saturating_sub(storage.size()?) },
        _ if finished => Recovery::FinishedCommit,
        Tail::LeftOver if size > end => Recovery::CutTail { bytes: size - end },
        _ if head.mark.is_some() => Recovery::FinishedCommit,
        Tail::Foreign => return Ok(Recovery::KeptForeignTail { bytes: size - end }),
        _ => return Ok(Recovery::NothingToDo),
    };
    storage.sync().map(|()| recovery)
}

/// The last commit, for reading: `storage` itself, or if that is marked, a view of it as it is to be.
///
/// Writes nothing. The file must not change meanwhile; if it may, see [`CommitReader`](crate::CommitReader).
pub fn last_commit(storage: Arc<dyn Storage>, superblock_offset: u64) -> io::Result<Arc<dyn Storage>> {
    let head = Head::read(&*storage, superblock_offset)?;
    let Some(mark) = head.mark else { return Ok(storage) };
    Ok(Arc::new(match Journal::find(&*storage, superblock_offset, mark)? {
        Some((journal, _)) => JournalView::new(storage, journal),
        None => JournalView::unmarking(storage, head.version)?,
    }))
}
