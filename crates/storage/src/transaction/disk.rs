//! The storage under a transaction.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use parking_lot::Mutex;

use super::fork_signals::ForkSignals;
use super::page::{blank_page, whole_pages};
use super::tail_guard::{FileAtRest, TailGuard};
use crate::backend::{barrier, read_exact};
use crate::ranges::RangeSet;
use crate::seal::{self, SEAL};
use crate::{Changed, Medium, Process, Storage};

/// The most that small writes are merged into.
const BATCH_SIZE: usize = 256 << 10;
/// The disk is set to work each time that this much has been written.
const WRITE_BACK_STEP: usize = 2 << 20;

/// Knows what has been written, and guards it.
pub(super) struct Disk {
    storage: Arc<dyn Storage>,
    /// Everything after this reads as zeros, but for writes in flight.
    size: AtomicU64,
    /// The end of the allocated space, all of which is likely to be written.
    expected: AtomicU64,
    bytes_written: AtomicU64,
    sync: AtomicBool,
    /// Whether the last commit's final writes may not be on the disk yet.
    unsettled: AtomicBool,
    writes: Mutex<Writes>,
    pub(super) owner: Process,
    /// None in memory, of which a child has its own copy.
    children: Option<ForkSignals>,
}

struct Writes {
    guard: TailGuard,
    /// Whether the transaction has written at all.
    any: bool,
    /// What a child would have to read from the disk.
    ranges: RangeSet,
    /// Whether the file as it was found is known to be on the disk.
    base_is_synced: bool,
}

impl Disk {
    /// Storage that holds `size` bytes.
    pub(super) fn new(
        storage: Arc<dyn Storage>,
        size: u64,
        guard: TailGuard,
        sync: bool,
    ) -> io::Result<Self> {
        let in_memory = storage.medium() == Medium::Memory;
        Ok(Self {
            storage,
            size: size.into(),
            expected: 0.into(),
            bytes_written: 0.into(),
            sync: (sync && !in_memory).into(),
            unsettled: false.into(),
            writes: Mutex::new(Writes {
                guard,
                any: false,
                ranges: RangeSet::default(),
                base_is_synced: size == 0,
            }),
            owner: Process::current(),
            children: (!in_memory).then(ForkSignals::new).transpose()?,
        })
    }

    pub(super) fn storage(&self) -> &dyn Storage {
        &*self.storage
    }

    pub(super) fn size(&self) -> u64 {
        self.size.load(SeqCst)
    }

    pub(super) fn syncs(&self) -> bool {
        self.sync.load(Relaxed)
    }

    pub(super) fn start_syncing(&self) -> io::Result<()> {
        if self.storage.medium() == Medium::Memory || self.sync.swap(true, Relaxed) {
            return Ok(());
        }
        self.storage.sync()
    }

    pub(super) fn barrier(&self) -> io::Result<()> {
        barrier(self.storage(), self.syncs())
    }

    /// Leaves nothing for a power loss to undo, not even the clearing of the mark.
    pub(super) fn settle(&self) -> io::Result<()> {
        if self.unsettled.swap(false, Relaxed) { self.barrier() } else { Ok(()) }
    }

    pub(super) fn expect(&self, end: u64) {
        self.expected.store(end, Relaxed);
    }

    pub(super) fn has_written(&self) -> bool {
        self.writes.lock().any
    }

    /// Fills `buffer`, with zeros for what has not been written yet.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let size = self.size();
        let stored = size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        buffer[stored..].fill(0);
        let result =
            if stored == 0 { Ok(()) } else { read_exact(self.storage(), offset, &mut buffer[..stored]) };
        match &self.children {
            Some(children) if !self.owner.is_current() && children.parent_has_rewritten() => {
                let range = offset..offset + stored as u64;
                if self.writes.try_lock().is_some_and(|writes| !writes.ranges.overlaps(&range)) {
                    return result;
                }
                Err(Changed("the parent process has changed this since the fork, and not committed yet")
                    .into())
            }
            // A commit on another thread has cut off its tail.
            _ if result.is_err() && self.size() < size => self.read(offset, buffer),
            _ => result,
        }
    }

    pub(super) fn read_page(&self, offset: u64) -> io::Result<Box<[u8]>> {
        let mut bytes = blank_page();
        self.read(offset, &mut bytes).map(|()| bytes)
    }

    /// Whether this is a child's copy of a transaction that its parent has ended.
    pub(super) fn is_outdated(&self) -> bool {
        let ended = |children: &ForkSignals| children.parent_has_ended(self.owner);
        let outdated = self.children.as_ref().filter(|children| !self.owner.is_current() && ended(children));
        outdated.inspect(|children| children.wait_for_first_ending(self.owner)).is_some()
    }

    /// Runs `work` on the guard, once the last commit is safe: we reuse what it freed.
    fn guarded(&self, work: impl FnOnce(&mut Writes) -> io::Result<()>) -> io::Result<()> {
        let mut writes = self.writes.lock();
        if !writes.base_is_synced {
            self.barrier()?;
        }
        (writes.base_is_synced, writes.any) = (true, true);
        work(&mut writes)
    }

    /// Makes it safe to write up to `limit`.
    pub(super) fn cover(&self, limit: u64) -> io::Result<()> {
        self.guarded(|writes| writes.guard.cover(self.storage(), limit, limit, self.syncs()))
    }

    pub(super) fn mark(&self) -> io::Result<()> {
        self.guarded(|writes| writes.guard.mark(self.storage()))
    }

    pub(super) fn give_up(&self) {
        self.writes.lock().guard.give_up(self.storage());
        self.size.fetch_min(self.storage.size().unwrap_or(u64::MAX), SeqCst);
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_noting(offset, bytes, false)
    }

    /// Writes bytes of which the buffer also has the partial pages at either end.
    pub(super) fn write_past_buffer(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.write_noting(offset, bytes, true)
    }

    fn write_noting(&self, offset: u64, bytes: &[u8], has_buffered_ends: bool) -> io::Result<()> {
        let range = offset..offset + bytes.len() as u64;
        self.guarded(|writes| {
            if let Some(children) = &self.children {
                if writes.ranges.overlaps(&range) {
                    children.tell_of_rewrite();
                }
                writes.ranges.insert(if has_buffered_ends { whole_pages(&range) } else { range.clone() });
            }
            writes.guard.cover(self.storage(), range.end, self.expected.load(Relaxed), self.syncs())
        })?;
        let step = if self.syncs() { WRITE_BACK_STEP } else { usize::MAX };
        for (part, start) in bytes.chunks(step).zip((offset..).step_by(step)) {
            self.storage.write_at(start, part)?;
            let before = self.bytes_written.fetch_add(part.len() as u64, Relaxed);
            if before % step as u64 + part.len() as u64 >= step as u64 {
                self.storage.start_write_back();
            }
        }
        self.size.fetch_max(range.end, SeqCst);
        Ok(())
    }

    /// Writes pieces in order, those that adjoin in one call.
    pub(super) fn write_batch<'a>(&self, pieces: impl Iterator<Item = (u64, &'a [u8])>) -> io::Result<()> {
        let (mut start, mut batch) = (0, Vec::new());
        for (offset, bytes) in pieces {
            if !batch.is_empty() && (offset != start + batch.len() as u64 || batch.len() >= BATCH_SIZE) {
                self.write(start, &batch)?;
                batch.clear();
            }
            start = offset - batch.len() as u64;
            batch.extend_from_slice(bytes);
        }
        if batch.is_empty() { Ok(()) } else { self.write(start, &batch) }
    }

    fn telling_children<T>(&self, end: impl FnOnce() -> T) -> T {
        match &self.children {
            Some(children) => children.tell_of_ending(end),
            None => end(),
        }
    }

    /// Ends the transaction and leaves the file at `rest`. After `apply` its tail is no longer needed. `tidy`
    /// cuts that off, and returns whether it ends in a sync.
    pub(super) fn end(
        &self,
        rest: FileAtRest,
        apply: impl FnOnce() -> io::Result<()>,
        tidy: impl FnOnce() -> io::Result<bool>,
    ) -> io::Result<()> {
        let is_settled = self.telling_children(|| {
            apply()?;
            self.size.store(rest.size, SeqCst);
            tidy()
        })?;
        self.unsettled.store(!is_settled, Relaxed);
        self.expect(0);
        let mut writes = self.writes.lock();
        writes.guard.restart(rest);
        (writes.any, writes.ranges) = (false, RangeSet::default());
        drop(writes);
        self.complete_seal()
    }

    /// Comes after the last write to a file at rest.
    pub(super) fn complete_seal(&self) -> io::Result<()> {
        let rest = self.writes.lock().guard.rest;
        if rest.sealed { seal::set_time(self.storage(), rest.size) } else { Ok(()) }
    }

    /// Cuts off what this transaction added.
    pub(super) fn undo(&self) -> io::Result<()> {
        if !self.has_written() {
            return self.telling_children(|| Ok(()));
        }
        let rest = self.writes.lock().guard.rest;
        self.end(
            rest,
            || Ok(()),
            || {
                self.writes.lock().guard.undo(self.storage(), self.syncs())?;
                if rest.sealed {
                    self.storage.write_at(rest.size, &SEAL)?;
                }
                Ok(false)
            },
        )
    }
}

impl Drop for Disk {
    /// Any writer may come next.
    fn drop(&mut self) {
        if self.owner.is_current() {
            self.telling_children(|| ());
        }
    }
}
