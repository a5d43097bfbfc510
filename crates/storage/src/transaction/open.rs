//! Starting a transaction.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, RwLock};

use super::commit::{LastCommit, Predecessor};
use super::{Buffer, Disk, Options, Space, State, Transaction};
use crate::process::Process;
use crate::record::{RECORD_SIZE, Record};
use crate::recover::finish_commit;
use crate::superblock::{Head, VERSION_OFFSET};
use crate::tail::{self, Tail};
use crate::{Storage, find_superblock, is_sealed};

impl Transaction {
    /// Starts changing a file that has been through [`recover`](crate::recover). The caller holds the
    /// write lock.
    ///
    /// Bytes that another program left after `end_of_used_space` are kept: new space starts after them.
    pub fn open(
        storage: Arc<dyn Storage>,
        superblock_offset: u64,
        end_of_used_space: u64,
        options: Options,
    ) -> io::Result<Self> {
        if Head::read(&*storage, superblock_offset)?.is_marked() {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "the file has an unfinished commit to recover",
            ));
        }
        let mut size = storage.size()?;
        let tail = match Tail::classify(&*storage, end_of_used_space, size)? {
            Tail::Padding => end_of_used_space,
            Tail::Foreign => size,
            Tail::LeftOver => {
                size = end_of_used_space;
                tail::cut(&*storage, size).map(|()| size)?
            }
        };
        let record = Record::read(&*storage, superblock_offset, tail)?;
        let end = if record.is_some() { tail - RECORD_SIZE } else { tail };
        let last_commit = LastCommit {
            record: record.unwrap_or_else(Record::new_series),
            record_offset: record.map(|_| end),
            superblock: Vec::new(),
            predecessor: None,
        };
        let sealed = is_sealed(&*storage, superblock_offset, end_of_used_space)?;
        Self::new(Disk::new(storage, size, tail, sealed), superblock_offset, end, tail, last_commit, options)
    }

    /// Starts a new file in `storage`, whose contents, if it has any, stay until the first commit.
    ///
    /// The user block and the `superblock_size` bytes after it are allocated, and zero. The first commit
    /// is atomic if the storage is empty or holds an HDF5 file with the same size of user block. Over
    /// anything else, a kill inside that commit can leave something that is not HDF5.
    pub fn create(
        storage: Arc<dyn Storage>,
        superblock_offset: u64,
        superblock_size: u64,
        options: Options,
    ) -> io::Result<Self> {
        if superblock_offset != 0 && (superblock_offset < 512 || !superblock_offset.is_power_of_two()) {
            let message =
                format!("a user block is 512 bytes or a larger power of two, not {superblock_offset}");
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        let predecessor = match find_superblock(&*storage)? {
            None => Predecessor::NotHdf5,
            Some(offset) if is_sound(&*storage, offset)? && offset == superblock_offset => {
                Predecessor::SameSuperblock
            }
            Some(offset) => Predecessor::OtherSuperblock(offset),
        };
        let size = storage.size()?;
        let last_commit = LastCommit {
            record: if size == 0 { Record::ORIGIN } else { Record::new_series() },
            record_offset: None,
            superblock: Vec::new(),
            predecessor: Some(predecessor),
        };
        let end = superblock_offset.saturating_add(superblock_size);
        let new = Self::new(
            Disk::new(storage, size, size, false),
            superblock_offset,
            end,
            size,
            last_commit,
            options,
        )?;
        new.start_blank(&mut new.state.lock())?;
        Ok(new)
    }

    fn new(
        disk: Disk,
        superblock_offset: u64,
        end: u64,
        tail: u64,
        last_commit: LastCommit,
        options: Options,
    ) -> io::Result<Self> {
        let space = Space::new(superblock_offset + VERSION_OFFSET as u64 + 1, end, tail)?;
        // We reuse what the last commit freed, so that commit has to be safe from a power loss first.
        if options.sync {
            disk.storage().sync()?;
        }
        let state = State { space, buffer: Buffer::new(options.memory_budget), last_commit, dirty: false };
        Ok(Self {
            disk,
            in_flight: RwLock::new(()),
            state: Mutex::new(state),
            failure: OnceLock::new(),
            owner: Process::current(),
            superblock_offset,
            sync: options.sync.into(),
        })
    }

    /// Zeroes what [`create`](Self::create) allocates.
    pub(super) fn start_blank(&self, state: &mut State) -> io::Result<()> {
        let (zeros, end) = ([0; 4096], state.space.end());
        state.dirty = true;
        (0..end).step_by(zeros.len()).try_for_each(|offset| {
            state.write(&self.disk, offset, &zeros[..(end - offset).min(zeros.len() as u64) as usize])
        })
    }
}

/// Finishes an unfinished commit. False if that cannot be done, which is no reason not to replace the file.
fn is_sound(storage: &dyn Storage, superblock_offset: u64) -> io::Result<bool> {
    if !Head::read(storage, superblock_offset)?.is_marked() {
        return Ok(true);
    }
    match finish_commit(storage, superblock_offset) {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::Unsupported) => Ok(false),
        result => result.map(|()| true),
    }
}
