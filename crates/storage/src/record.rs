//! The commit record: the last bytes before the end-of-file address, different after every commit.
//! Nothing in the file points at it, so libhdf5 ignores it.
//!
//! A stamp with the magic `HSLABCR` and these fields:
//!
//! ```text
//! 0   its own offset from the superblock, which tells it from a copy stored as data
//! 8   counter
//! 16  series
//! ```

use std::io;

use crate::Storage;
use crate::backend::read_padded;
use crate::stamp::{Stamp, unique_number};

const STAMP: Stamp<3> = Stamp(*b"HSLABCR");
pub(crate) const RECORD_SIZE: u64 = STAMP.size() as u64;

pub(crate) type RecordBytes = [u8; STAMP.size()];

#[derive(Clone, Copy, Debug)]
pub(crate) struct Record {
    pub(crate) counter: u64,
    pub(crate) series: u64,
}

impl Record {
    /// What precedes the first commit to empty storage. Not random, so equal writes give equal files.
    pub(crate) const ORIGIN: Self = Self { counter: 0, series: 0 };

    /// Starts counting in a file whose last record, which a reader may remember, is lost.
    pub(crate) fn new_series() -> Self {
        Self { counter: 0, series: unique_number() }
    }

    pub(crate) fn next(self) -> Self {
        Self { counter: self.counter.wrapping_add(1), ..self }
    }

    pub(crate) fn encode(self, superblock_offset: u64, offset: u64) -> Vec<u8> {
        STAMP.encode([offset - superblock_offset, self.counter, self.series])
    }

    /// The bytes where a record would be, in a file whose used space stops at `end`.
    pub(crate) fn read_bytes(storage: &dyn Storage, end: u64) -> io::Result<RecordBytes> {
        read_padded(storage, end.saturating_sub(RECORD_SIZE))
    }

    /// The record in the bytes that [`read_bytes`](Self::read_bytes) gave.
    pub(crate) fn decode(bytes: &RecordBytes, superblock_offset: u64, end: u64) -> Option<Self> {
        let [offset, counter, series] = STAMP.decode(bytes)?;
        (Some(offset) == end.checked_sub(superblock_offset + RECORD_SIZE)).then_some(Self { counter, series })
    }

    pub(crate) fn read(storage: &dyn Storage, superblock_offset: u64, end: u64) -> io::Result<Option<Self>> {
        Ok(Self::decode(&Self::read_bytes(storage, end)?, superblock_offset, end))
    }
}
