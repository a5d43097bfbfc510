//! Finding the space that earlier writers left unused.
//!
//! That takes a walk of all metadata, which a small edit of a large file must not pay for. So each try
//! may read only in proportion to what has been allocated since opening, and gives up past that.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::message::Filter;
use hyperslab_format::{Address, Bytes, Source, Superblock, unused_space};

use crate::runtime::lock;
use crate::snapshot::{Backing, Disk};
use crate::{Result, Snapshot};

const FIRST_TRY_BYTES: u64 = 2 << 10;
/// How many bytes a walk may read for each byte allocated, and at least.
const READ_PER_BYTE: u64 = 4;
const LEAST_READ: u64 = 64 << 10;

pub(super) struct SpaceSearch {
    allocated: AtomicU64,
    /// The count of allocated bytes at which to try next.
    next_try: AtomicU64,
}

impl SpaceSearch {
    pub fn pending() -> Self {
        Self { allocated: AtomicU64::new(0), next_try: AtomicU64::new(FIRST_TRY_BYTES) }
    }

    pub fn done() -> Self {
        Self { allocated: AtomicU64::new(0), next_try: AtomicU64::new(u64::MAX) }
    }

    pub fn count(&self, bytes: u64) {
        self.allocated.fetch_add(bytes, Relaxed);
    }
}

/// The last commit, up to a number of bytes.
struct Rationed {
    snapshot: Snapshot,
    left: Cell<Option<u64>>,
}

impl Source for Rationed {
    fn superblock(&self) -> &Superblock {
        self.snapshot.superblock()
    }

    fn end(&self) -> Address {
        self.snapshot.end()
    }

    fn fetch(&self, address: Address, size: usize) -> hyperslab_format::Result<Bytes> {
        self.left.set(self.left.get().and_then(|left| left.checked_sub(size as u64 + 32)));
        self.left.get().ok_or_else(|| std::io::Error::other("the walk is over its ration"))?;
        self.snapshot.fetch(address, size)
    }

    fn check_once(
        &self,
        at: Address,
        size: u64,
        check: &dyn Fn() -> hyperslab_format::Result<()>,
    ) -> hyperslab_format::Result<()> {
        self.snapshot.check_once(at, size, check)
    }

    fn unfilter(
        &self,
        filters: &[Filter],
        mask: u32,
        stored: &[u8],
        size: usize,
    ) -> hyperslab_format::Result<Bytes> {
        self.snapshot.unfilter(filters, mask, stored, size)
    }
}

impl Snapshot {
    /// Offers the transaction any unused space, if that is worth looking for before `coming` more bytes.
    pub(crate) fn find_space(&self, coming: u64) -> Result<()> {
        let writer = self.changing()?;
        let wanted = writer.search.allocated.load(Relaxed).saturating_add(coming).min(u64::MAX / 8);
        // The walk would take a committed object that has no link for unused space.
        if wanted < writer.search.next_try.load(Relaxed) || !writer.lifetimes().committed_orphans.is_empty() {
            return Ok(());
        }
        let mut head = vec![0; Superblock::MAX_SIZE];
        hyperslab_storage::last_commit(writer.storage.clone(), self.base())?
            .read_at(self.base(), &mut head)?;
        let superblock = Superblock { end: Superblock::parse(&head)?.end, ..self.superblock.clone() };
        let backing = Backing::Fixed(writer.storage.clone());
        let disk = Disk::new(backing, self.base(), self.disk.hosted, Arc::default());
        let snapshot = Snapshot::new(disk, superblock.clone(), superblock.end, &writer.options);
        let committed = Rationed { snapshot, left: Cell::new(Some(LEAST_READ + wanted * READ_PER_BYTE)) };
        let gaps = unused_space(&committed);
        if committed.left.get().is_none() {
            writer.search.next_try.store(wanted * 4, Relaxed);
            return Ok(());
        }
        writer.search.next_try.store(u64::MAX, Relaxed);
        // Nothing committed may point to a heap that this transaction has put values in.
        let heap = lock(&writer.heap);
        let gaps =
            gaps?.into_iter().filter(|&(start, size)| !heap.has_collection_in(start..start.plus(size)));
        let offsets = gaps.map(|(start, size)| start.plus(self.base()).0..start.plus(self.base() + size).0);
        Ok(writer.transaction.add_free_space(offsets)?)
    }
}
