//! The one door to the disk.

use std::io;
use std::ops::Range;

/// Keeps announced bytes at hand until it is dropped.
pub type Announcement = Box<dyn Send>;

/// An array of bytes that many threads may use at once.
pub trait Storage: Send + Sync {
    /// The number of bytes stored.
    fn size(&self) -> io::Result<u64>;

    /// Fills `buffer` from `offset` and returns the count read, which is short only at the end.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;

    /// Writes all of `bytes`. A gap between the old end and `offset` reads as zeros.
    fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;

    /// Cuts the storage, or extends it with zeros.
    fn set_size(&self, size: u64) -> io::Result<()>;

    /// Returns once everything written so far would survive a power loss.
    fn sync(&self) -> io::Result<()>;

    /// Whether each read waits so long for its answer that reads should be [announced](Self::announce).
    fn is_distant(&self) -> bool {
        false
    }

    /// Says that these ranges are about to be read, roughly in this order. It changes no result.
    fn announce(&self, _ranges: &[Range<u64>]) -> io::Result<Announcement> {
        Ok(Box::new(()))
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

/// Reads `N` bytes, with zeros for those past the end.
pub(crate) fn read_padded<const N: usize>(storage: &dyn Storage, offset: u64) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    let count = storage.read_at(offset, &mut bytes)?;
    bytes[count..].fill(0);
    Ok(bytes)
}

/// The answer to a write through a view of a commit.
pub(crate) fn read_only() -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, "the file is open for reading only")
}
