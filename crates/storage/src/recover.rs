//! Opening a file whose writer may have stopped anywhere.

use std::io;
use std::sync::Arc;

use crate::Storage;
use crate::journal::{Journal, JournalView};
use crate::superblock::Head;
use crate::tail::{self, Tail};

/// What [`recover`] did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Recovery {
    NothingToDo,
    /// The writer had passed the commit point, and its commit is now complete.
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
/// It may be killed anywhere and run again, and it writes nothing to a damaged file.
/// `end_of_used_space` reads the end-of-file address, as an offset in the storage, out of bytes that
/// start with an unmarked superblock.
pub fn recover(
    storage: &dyn Storage,
    superblock_offset: u64,
    end_of_used_space: impl FnOnce(&[u8]) -> io::Result<u64>,
) -> io::Result<Recovery> {
    let head = Head::read(storage, superblock_offset)?;
    if head.is_marked() {
        finish_commit(storage, superblock_offset)?;
        return Ok(Recovery::FinishedCommit);
    }
    let (end, size) = (end_of_used_space(&head.0)?, storage.size()?);
    match Tail::classify(storage, end, size)? {
        Tail::Padding => Ok(Recovery::NothingToDo),
        Tail::LeftOver => tail::cut(storage, end).map(|()| Recovery::CutTail { bytes: size - end }),
        Tail::Foreign => Ok(Recovery::KeptForeignTail { bytes: size - end }),
    }
}

/// Always syncs, because the commit may have been promised to survive a power loss.
pub(crate) fn finish_commit(storage: &dyn Storage, superblock_offset: u64) -> io::Result<()> {
    let (journal, gate) = Journal::load(storage, superblock_offset)?;
    journal.apply(storage, gate, true)?;
    storage.set_size(journal.new_size())
}

/// The last commit, for reading: `storage` itself, or if that is marked, a view with the journal applied.
///
/// Writes nothing. The caller holds a lock; without one, see [`Snapshot`](crate::Snapshot).
pub fn last_commit(storage: Arc<dyn Storage>, superblock_offset: u64) -> io::Result<Arc<dyn Storage>> {
    if Head::read(&*storage, superblock_offset)?.is_marked() {
        return Ok(Arc::new(JournalView::open(storage, superblock_offset)?));
    }
    Ok(storage)
}
