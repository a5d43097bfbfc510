//! The seal: zeros after the end-of-file address, which show that nobody else has written since our commit.
//!
//! libhdf5 ignores them when it reads, and cuts them off whenever it flushes. They are zeros because it
//! can show what follows that address as the unwritten part of a new dataset.

use std::io;

use crate::Storage;
use crate::backend::read_padded;
use crate::record::Record;

/// Odd, so that no padding to a block looks like it. Another size would be another version.
pub(crate) const SEAL: [u8; 37] = [0; 37];

/// Whether a file whose used space stops at `end` closes with one of our commits and then the seal.
pub fn is_sealed(storage: &dyn Storage, superblock_offset: u64, end: u64) -> io::Result<bool> {
    Ok(storage.size()?.checked_sub(end) == Some(SEAL.len() as u64)
        && read_padded(storage, end)? == SEAL
        && Record::read(storage, superblock_offset, end)?.is_some())
}
