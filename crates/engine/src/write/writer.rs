//! What a file that is open for writing keeps between edits.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, MutexGuard};

use foldhash::HashSet;
use hyperslab_format::message::Filter;
use hyperslab_format::{Address, Sink};
use hyperslab_storage::{NewFile, Storage, Transaction};

use super::heap::Heap;
use super::overlay::Borrowers;
use super::space::SpaceSearch;
use super::write_cache::ChangedChunks;
use crate::runtime::{Guarded, lock};
use crate::scales::Survey;
use crate::{Error, ErrorKind, Options, Result, Snapshot};

const PROVEN_PIPELINES: usize = 64;

/// The objects that need care at a commit or a rollback.
#[derive(Default)]
pub(super) struct Lifetimes {
    /// Made since the last commit.
    pub created: HashSet<Address>,
    /// Without a link, and kept only while a node names them.
    pub orphans: Vec<Address>,
    pub committed_orphans: Vec<Address>,
}

pub(crate) struct Writer {
    pub(crate) transaction: Transaction,
    /// The last commit.
    pub(crate) storage: Arc<dyn Storage>,
    pub(super) options: Options,
    /// The superblock as it was found, of which old versions keep most.
    pub(super) first_superblock: Option<Vec<u8>>,
    /// Whether this is a new file that has no commit yet.
    pub(super) blank: AtomicBool,
    /// What `structure_writes` was when a blank file last held nothing but its root group.
    pub(super) blank_writes: AtomicU64,
    /// Whether there has been a rollback, after which an untouched blank file replaces nothing.
    pub(super) rolled_back: AtomicBool,
    /// Set from the start of a transaction until a commit. Closing then undoes the changes.
    pub(super) provisional: AtomicBool,
    pub(super) draft: Mutex<Option<NewFile>>,
    /// Set if a change stopped halfway, which only a rollback mends.
    pub(super) torn: AtomicBool,
    pub(super) structure_writes: AtomicU64,
    pub(super) edits: AtomicU64,
    pub(super) renames: AtomicU64,
    pub(super) changed: ChangedChunks,
    pub(super) borrowers: Borrowers,
    /// The latest pipelines that are known to encode.
    pub(super) proven: Mutex<VecDeque<Vec<Filter>>>,
    pub(super) heap: Mutex<Heap>,
    /// The external raw files that have been written since the last commit.
    pub(super) raw_files: Mutex<HashSet<PathBuf>>,
    pub(super) search: SpaceSearch,
    pub(crate) scales: Mutex<Survey>,
    lifetimes: Guarded<Lifetimes>,
}

impl Writer {
    pub fn for_existing(
        transaction: Transaction,
        storage: Arc<dyn Storage>,
        superblock: Vec<u8>,
        options: &Options,
    ) -> Self {
        Self {
            first_superblock: Some(superblock),
            blank: AtomicBool::new(false),
            search: SpaceSearch::pending(),
            ..Self::for_new(transaction, storage, None, options)
        }
    }

    pub fn for_new(
        transaction: Transaction,
        storage: Arc<dyn Storage>,
        draft: Option<NewFile>,
        options: &Options,
    ) -> Self {
        Self {
            transaction,
            storage,
            options: *options,
            first_superblock: None,
            blank: AtomicBool::new(true),
            blank_writes: AtomicU64::new(0),
            rolled_back: AtomicBool::new(false),
            provisional: AtomicBool::new(false),
            draft: Mutex::new(draft),
            torn: AtomicBool::new(false),
            structure_writes: AtomicU64::new(0),
            edits: AtomicU64::new(0),
            renames: AtomicU64::new(0),
            changed: ChangedChunks::default(),
            borrowers: Borrowers::default(),
            proven: Mutex::default(),
            heap: Mutex::default(),
            raw_files: Mutex::default(),
            search: SpaceSearch::done(),
            scales: Mutex::default(),
            lifetimes: Guarded::new(),
        }
    }

    /// A count that rises with every change.
    pub fn edits(&self) -> u64 {
        self.edits.load(Relaxed)
    }

    /// A count that rises whenever a path may have stopped leading where it did.
    pub fn renames(&self) -> u64 {
        self.renames.load(Relaxed)
    }

    /// Whether the file's name still belongs to the file that this one is going to replace.
    pub fn is_unpublished(&self) -> bool {
        lock(&self.draft).is_some()
    }

    /// Whether this is a new file with no commit and nothing in it.
    pub(super) fn is_untouched(&self) -> bool {
        self.blank.load(Relaxed) && self.structure_writes.load(Relaxed) == self.blank_writes.load(Relaxed)
    }

    pub(super) fn is_proven(&self, filters: &[Filter]) -> bool {
        filters.is_empty() || lock(&self.proven).iter().any(|known| known == filters)
    }

    pub(super) fn note_proven(&self, filters: &[Filter]) {
        if !self.is_proven(filters) {
            let mut proven = lock(&self.proven);
            proven.truncate(PROVEN_PIPELINES - 1);
            proven.push_front(filters.to_vec());
        }
    }

    pub(super) fn lifetimes(&self) -> MutexGuard<'_, Lifetimes> {
        self.lifetimes.lock()
    }

    /// Whether a header at this address cannot be one that another library has deleted.
    pub(crate) fn vouches_for(&self, address: Address) -> bool {
        let lifetimes = self.lifetimes();
        self.first_superblock.is_none()
            || lifetimes.created.contains(&address)
            || lifetimes.orphans.contains(&address)
    }

    pub(super) fn check_whole(&self) -> Result<()> {
        if self.torn.load(Relaxed) {
            let message =
                "an earlier change failed halfway; roll back or reopen the file, which keeps its last commit";
            return Err(Error::io(std::io::ErrorKind::Other, message));
        }
        Ok(())
    }

    /// Counts a change that a later failure within [`indivisibly`](Self::indivisibly) would leave half done.
    pub(super) fn note_step(&self) {
        self.structure_writes.fetch_add(1, Relaxed);
    }

    /// Runs steps that only make sense together. If they stop after one has written, nothing more is committed.
    pub(crate) fn indivisibly<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        let (writes, was_torn) = (self.structure_writes.load(Relaxed), self.torn.swap(true, Relaxed));
        let result = crate::runtime::host::uninterrupted(steps);
        if result.is_ok() || self.structure_writes.load(Relaxed) == writes {
            self.torn.store(was_torn, Relaxed);
        }
        result
    }
}

impl Snapshot {
    pub(crate) fn changing(&self) -> Result<&Writer> {
        self.writer().ok_or_else(|| Error::new(ErrorKind::ReadOnly, "the file is read-only"))
    }

    /// Reserves space for raw data or a structure.
    pub(super) fn reserve(&self, size: u64) -> Result<Address> {
        let writer = self.changing()?;
        let offset = writer.transaction.allocate(size)?;
        let address = Address(offset - self.base());
        let (end, width) = (address.plus(size), self.widths().offset.min(self.widths().length));
        // The margin is for what a commit adds.
        if width < 8 && end.plus(self.base() + 64).0 >> (8 * width) != 0 {
            writer.transaction.free(offset, size)?;
            return Err(Error::io(
                std::io::ErrorKind::FileTooLarge,
                format!("its {width}-byte addresses are used up"),
            ));
        }
        writer.search.count(size);
        self.extend_to(end);
        Ok(address)
    }

    pub(crate) fn write_raw(&self, address: Address, bytes: &[u8]) -> Result<()> {
        Ok(self.changing()?.transaction.write_at(address.plus(self.base()).0, bytes)?)
    }

    pub(super) fn write_zeros(&self, address: Address, size: u64) -> Result<()> {
        Ok(self.changing()?.transaction.write_zeros(address.plus(self.base()).0, size)?)
    }

    pub(super) fn release(&self, address: Address, size: u64) -> Result<()> {
        if size > 0 {
            self.changing()?.transaction.free(address.plus(self.base()).0, size)?;
        }
        Ok(())
    }
}

impl Sink for Snapshot {
    fn allocate(&self, size: u64) -> hyperslab_format::Result<Address> {
        Ok(self.reserve(size)?)
    }

    fn write(&self, address: Address, bytes: &[u8]) -> hyperslab_format::Result<()> {
        self.changing()?.note_step();
        Ok(self.write_raw(address, bytes)?)
    }

    fn free(&self, address: Address, size: u64) -> hyperslab_format::Result<()> {
        self.changing()?.note_step();
        self.forget_structure(address);
        Ok(self.release(address, size)?)
    }
}
