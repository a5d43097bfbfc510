//! Reading a file's bytes by HDF5 address, whatever holds them.

use std::ops::Range;
use std::sync::Arc;

use hyperslab_format::Address;
use hyperslab_storage::{CommitReader, Prefetched, Storage};

use super::{IoStats, Pending};
use crate::runtime::{Counter, host, pool};
use crate::{Error, Result};

/// Larger reads are split among the threads: one alone cannot use the memory's bandwidth.
const PARALLEL_READ: usize = 1 << 20;

pub(crate) enum Backing {
    /// One commit, which no other follows unless the file has no lock or this is a forked child.
    Fixed(Arc<dyn Storage>),
    /// One commit of a file that another process writes.
    Live(Arc<dyn Storage>, Box<CommitReader>),
    Changing(Box<Pending>),
}

pub(crate) struct Disk {
    pub backing: Backing,
    /// The superblock's offset, from which addresses count.
    pub base: u64,
    /// Whether reading runs the host's code, which is slow and must not happen in the background.
    pub hosted: bool,
    pub stats: Arc<IoStats>,
    /// How many reads have failed because a writer had changed their bytes.
    pub stale_reads: Counter,
}

impl Disk {
    pub fn new(backing: Backing, base: u64, hosted: bool, stats: Arc<IoStats>) -> Self {
        Self { backing, base, hosted, stats, stale_reads: Counter::default() }
    }

    pub(super) fn note_failure(&self, error: &Error) {
        if error.is_change() {
            self.stale_reads.add(1);
        }
    }

    /// Whether reads should be [prefetched](Self::prefetch).
    #[inline]
    pub fn is_remote(&self) -> bool {
        self.hosted && matches!(&self.backing, Backing::Fixed(storage) if storage.is_remote())
    }

    /// Tells the storage that these ranges of addresses are about to be read.
    pub fn prefetch(&self, mut ranges: Vec<Range<u64>>) -> Result<Prefetched> {
        let Backing::Fixed(storage) = &self.backing else { return Ok(Box::new(())) };
        for range in &mut ranges {
            *range = range.start.saturating_add(self.base)..range.end.saturating_add(self.base);
        }
        Ok(storage.prefetch(&ranges)?)
    }

    /// Tells the storage that the page of `size` bytes around `address` is likely to be read.
    pub(super) fn prefetch_page(&self, address: Address, size: u64) -> Result<()> {
        let Backing::Fixed(storage) = &self.backing else { return Ok(()) };
        let start = (address.0 / size * size).saturating_add(self.base);
        Ok(storage.prefetch_page(address.plus(self.base).0, start..start.saturating_add(size))?)
    }

    /// Fills as much of `buffer` as the file has, and returns how much that is.
    pub(super) fn read_some(&self, address: Address, buffer: &mut [u8]) -> Result<usize> {
        let offset = address.plus(self.base).0;
        let mut read = || match &self.backing {
            Backing::Fixed(storage) => storage.read_at(offset, buffer),
            Backing::Live(_, commit) => commit.read_at(offset, buffer),
            Backing::Changing(pending) => pending.transaction.read_at(offset, buffer),
        };
        // A thread that waits for the host inside the storage's lock must find the host free.
        let count = if self.hosted { host::detached(read) } else { read() }?;
        self.stats.reads.add(1);
        self.stats.bytes_read.add(count);
        Ok(count)
    }

    pub fn read_exact(&self, address: Address, buffer: &mut [u8]) -> Result<()> {
        let count = self.read_some(address, buffer).inspect_err(|error| self.note_failure(error))?;
        if count < buffer.len() {
            return Err(cut_short(address.plus(count as u64)));
        }
        Ok(())
    }

    /// Like [`read_exact`](Self::read_exact), with the help of any idle threads.
    pub fn read_large(&self, address: Address, buffer: &mut [u8]) -> Result<()> {
        if buffer.len() < 2 * PARALLEL_READ || self.hosted {
            return self.read_exact(address, buffer);
        }
        let size = buffer.len().div_ceil(buffer.len() / PARALLEL_READ / 2 * 2);
        pool::for_each_part(buffer, size, |number, part| {
            self.read_exact(address.plus((number * size) as u64), part)
        })
    }
}

pub(super) fn cut_short(at: Address) -> Error {
    Error::damaged(format!("the file has been cut short at {at}"))
}
