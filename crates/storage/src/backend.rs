//! The one door to the disk.

use std::any::Any;
use std::io;
use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use crate::Revision;

/// Keeps prefetched bytes at hand until it is dropped.
pub type Prefetched = Box<dyn Send>;

/// What holds a storage's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    /// A file that other processes can open.
    Disk,
    /// This process's memory, which does not outlive it and which a forked child has a copy of.
    Memory,
    Unknown,
}

/// An array of bytes that many threads may use at once. It refuses writes unless it implements them.
pub trait Storage: Send + Sync {
    /// The number of bytes stored.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `offset` and returns the count read, which is short only at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Writes all of `bytes`. A gap between the old end and `offset` reads as zeros.
    fn write_at(&self, _offset: u64, _bytes: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    /// Cuts the storage, or extends it with zeros.
    fn set_size(&self, _size: u64) -> io::Result<()> {
        Err(read_only())
    }

    /// Returns once everything written so far would survive a power loss.
    fn sync(&self) -> io::Result<()> {
        Err(read_only())
    }

    /// Starts on what the next [`sync`](Self::sync) will wait for. It changes no result.
    fn start_write_back(&self) {}

    /// Turns a writer's lock into a reader's, which still keeps other writers out.
    fn share_lock(&self) -> io::Result<()> {
        Ok(())
    }

    fn medium(&self) -> Medium {
        Medium::Unknown
    }

    /// When the bytes last changed, if the storage keeps that.
    fn modified(&self) -> Option<SystemTime> {
        None
    }

    /// Sets what [`modified`](Self::modified) gives, where that is allowed.
    fn set_modified(&self, _time: SystemTime) {}

    /// What tells the present bytes from all others, if the storage has that.
    fn revision(&self) -> Option<Revision> {
        None
    }

    /// Whether each read waits so long for its answer that reads should be [prefetched](Self::prefetch).
    fn is_remote(&self) -> bool {
        false
    }

    /// Says that these ranges are about to be read, roughly in this order. It changes no result.
    fn prefetch(&self, _ranges: &[Range<u64>]) -> io::Result<Prefetched> {
        Ok(Box::new(()))
    }

    /// Says that the byte at `offset` is about to be read, and that the rest of its `page` is worth keeping.
    fn prefetch_page(&self, _offset: u64, _page: Range<u64>) -> io::Result<()> {
        Ok(())
    }

    /// Of remote storage: the file that it calls `name`, and that file's name for messages.
    fn neighbour(&self, _name: &[u8]) -> io::Result<(Arc<dyn Storage>, String)> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Lets the program that made the storage find its own object in it.
    fn as_any(&self) -> Option<&dyn Any> {
        None
    }
}

/// Fills `buffer` with bytes that the storage is known to hold.
pub(crate) fn read_exact(storage: &dyn Storage, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
    if storage.read_at(offset, buffer)? < buffer.len() {
        let message = format!("the file was cut short: {} bytes at {offset} are missing", buffer.len());
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, message));
    }
    Ok(())
}

/// Waits for the disk if `sync`, so that later writes cannot overtake earlier ones.
pub(crate) fn barrier(storage: &dyn Storage, sync: bool) -> io::Result<()> {
    if sync { storage.sync() } else { Ok(()) }
}

/// Reads `N` bytes, with zeros for those past the end.
pub(crate) fn read_padded<const N: usize>(storage: &dyn Storage, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let count = storage.read_at(offset, &mut bytes)?;
    bytes[count..].fill(0);
    Ok(bytes)
}

fn read_only() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "the file is open for reading only")
}
