//! The one door to the disk.

use std::io;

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
}
