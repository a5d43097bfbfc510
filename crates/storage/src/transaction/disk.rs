//! The storage under a transaction.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use parking_lot::Mutex;

use crate::backend::read_exact;
use crate::seal::SEAL;
use crate::{Storage, tail};

/// The most that small writes are merged into.
const BATCH_SIZE: usize = 256 << 10;

/// Knows how much has been written, and puts the tail marker down before the first write.
pub(super) struct Disk {
    storage: Arc<dyn Storage>,
    /// Everything after this is zero, but for writes in flight.
    size: AtomicU64,
    tail: Mutex<TailClaim>,
}

struct TailClaim {
    offset: u64,
    marked: bool,
    /// Whether the last commit has the seal, whose place the marker takes.
    sealed: bool,
}

impl Disk {
    /// Storage of `size` bytes, of which those from `tail` on may be written over.
    pub(super) fn new(storage: Arc<dyn Storage>, size: u64, tail: u64, sealed: bool) -> Self {
        Self {
            storage,
            size: size.into(),
            tail: Mutex::new(TailClaim { offset: tail, marked: false, sealed }),
        }
    }

    pub(super) fn storage(&self) -> &dyn Storage {
        &*self.storage
    }

    pub(super) fn size(&self) -> u64 {
        self.size.load(SeqCst)
    }

    /// Fills `buffer`, with zeros for what has not been written yet.
    pub(super) fn read(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let stored = self.size().saturating_sub(offset).min(buffer.len() as u64) as usize;
        buffer[stored..].fill(0);
        if stored == 0 { Ok(()) } else { read_exact(self.storage(), offset, &mut buffer[..stored]) }
    }

    pub(super) fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.claim_tail()?;
        self.write_through(offset, bytes)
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

    fn write_through(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.storage.write_at(offset, bytes)?;
        self.size.fetch_max(offset + bytes.len() as u64, SeqCst);
        Ok(())
    }

    pub(super) fn claim_tail(&self) -> io::Result<()> {
        let mut tail = self.tail.lock();
        if !tail.marked {
            self.write_through(tail.offset, &tail::marker(tail.offset))?;
            tail.marked = true;
        }
        Ok(())
    }

    /// Cuts the file to `size`, where the next transaction's tail starts.
    pub(super) fn cut(&self, size: u64, sealed: bool) -> io::Result<()> {
        *self.tail.lock() = TailClaim { offset: size, marked: false, sealed };
        self.size.store(size, SeqCst);
        self.storage.set_size(size)?;
        if sealed { self.write_through(size, &SEAL) } else { Ok(()) }
    }

    /// Cuts off what this transaction added.
    pub(super) fn cut_tail(&self) -> io::Result<()> {
        let TailClaim { offset, marked, sealed } = *self.tail.lock();
        if marked { self.cut(offset, sealed) } else { Ok(()) }
    }
}
