//! Reading without a lock while another process commits.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use crate::Storage;
use crate::backend::read_padded;
use crate::journal::{JournalView, Trailer, TrailerBytes};
use crate::record::{Record, RecordBytes};
use crate::superblock::Head;

/// Covers the version byte and the end-of-file address of every kind of superblock.
const WATCHED_SIZE: usize = 80;
const MAX_ATTEMPTS: u32 = 1000;
/// A commit that ends under a reader's eyes can look like damage once, but hardly this often in a row.
const DAMAGE_SIGHTINGS: u32 = 3;

/// Equal tokens of one file mean the same commit.
#[derive(PartialEq)]
struct CommitToken {
    superblock: [u8; WATCHED_SIZE],
    record: RecordBytes,
}

impl CommitToken {
    /// The order matters: an unmarked superblock, then an unchanged record, means no commit has begun.
    fn read(storage: &dyn Storage, superblock_offset: u64, end: u64) -> io::Result<Self> {
        let superblock = read_padded(storage, superblock_offset)?;
        Ok(Self { superblock, record: Record::read_bytes(storage, end)? })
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

/// One commit of a file that may be written at any moment.
///
/// Read through [`storage`](Self::storage), then ask [`is_current`](Self::is_current). If it is, all that
/// was read came from this commit. If not, forget every result and error since the last yes, and take a
/// new snapshot.
pub struct Snapshot {
    file: Arc<dyn Storage>,
    view: Arc<dyn Storage>,
    superblock_offset: u64,
    end: u64,
    token: CommitToken,
    /// The trailer of the journal that `view` applies, if it does.
    journal: Option<Ending>,
}

impl Snapshot {
    /// Finds the last commit, without waiting for a writer that has stalled or died in mid-commit.
    ///
    /// `end_of_used_space` is as for [`recover`](crate::recover). Fails with [`ErrorKind::WouldBlock`]
    /// if commits follow each other too fast.
    pub fn take(
        file: Arc<dyn Storage>,
        superblock_offset: u64,
        end_of_used_space: impl Fn(&[u8]) -> io::Result<u64>,
    ) -> io::Result<Self> {
        let mut sightings = 0;
        for _ in 0..MAX_ATTEMPTS {
            match Self::attempt(&file, superblock_offset, &end_of_used_space) {
                Ok(Some(snapshot)) => return Ok(snapshot),
                Ok(None) => sightings = 0,
                Err(error) if sightings + 1 == DAMAGE_SIGHTINGS => return Err(error),
                Err(_) => sightings += 1,
            }
            std::thread::yield_now();
        }
        Err(io::Error::new(ErrorKind::WouldBlock, "the file is changing too fast to be read"))
    }

    /// Gives `None` if the writer got in the way.
    fn attempt(
        file: &Arc<dyn Storage>,
        superblock_offset: u64,
        end_of_used_space: &dyn Fn(&[u8]) -> io::Result<u64>,
    ) -> io::Result<Option<Self>> {
        let through = |view: Arc<dyn Storage>, head: &Head| {
            let end = end_of_used_space(&head.0)?;
            let superblock = std::array::from_fn(|at| head.0[at]);
            let token = CommitToken { superblock, record: Record::read_bytes(&*view, end)? };
            io::Result::Ok(Self { file: file.clone(), view, superblock_offset, end, token, journal: None })
        };

        let head = Head::read(&**file, superblock_offset)?;
        if !head.is_marked() {
            // The record may be that of a commit half applied, unless the file is unmarked afterwards.
            let snapshot = through(file.clone(), &head)?;
            return Ok(snapshot.is_current()?.then_some(snapshot));
        }

        // A mark seen between two sights of one journal is that journal's.
        let ending = Ending::read(&**file, file.size()?)?;
        if !Head::read(&**file, superblock_offset)?.is_marked() {
            return Ok(None);
        }
        let snapshot = JournalView::open(file.clone(), superblock_offset).and_then(|view| {
            let head = Head::read(&view, superblock_offset)?;
            through(Arc::new(view), &head)
        });
        if !ending.is_still_in(&**file)? {
            return Ok(None);
        }
        Ok(Some(Self { journal: Some(ending), ..snapshot? }))
    }

    /// The commit's bytes, for reading only.
    pub fn storage(&self) -> &Arc<dyn Storage> {
        &self.view
    }

    /// Whether everything read so far came from this commit. Costs at most two small reads.
    pub fn is_current(&self) -> io::Result<bool> {
        match &self.journal {
            // The next transaction starts only once the journal is cut off.
            Some(ending) => ending.is_still_in(&*self.file),
            None => Ok(CommitToken::read(&*self.file, self.superblock_offset, self.end)? == self.token),
        }
    }
}
