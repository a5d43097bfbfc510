//! The seal, which shows that nobody else has written since our commit. It has two parts.
//!
//! Zeros follow the end-of-file address. libhdf5 ignores them when it reads, and cuts them off whenever it flushes.
//! They are zeros because it can show what follows that address as the unwritten part of a new dataset.
//!
//! The last seven digits of the file's modification time, in nanoseconds, are a hash of the commit record and of
//! the other digits. A writer that dies before it flushes has changed that time.

use std::io;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use twox_hash::XxHash64;

use crate::Storage;
use crate::backend::read_padded;
use crate::record::{RECORD_SIZE, Record, RecordBytes};

/// Odd, so that no padding to a block looks like it. Another size would be another version.
pub(crate) const SEAL: [u8; 37] = [0; 37];
/// The time is moved by less than this.
const TICK_NANOSECONDS: u32 = 10_000_000;

/// The time that a file which ends in `record` has if it is sealed, within the same tick as `time`.
fn sealed_time(record: &RecordBytes, time: SystemTime) -> SystemTime {
    let time = time.duration_since(UNIX_EPOCH).unwrap_or_default();
    let tick = time - Duration::from_nanos((time.subsec_nanos() % TICK_NANOSECONDS).into());
    let hash = XxHash64::oneshot(tick.as_nanos() as u64, record);
    // Odd, so that no time from a coarse clock matches.
    UNIX_EPOCH + tick + Duration::from_nanos((hash % u64::from(TICK_NANOSECONDS)) | 1)
}

/// Completes the seal, after the last write to a file whose used space stops at `end`.
pub(crate) fn set_time(storage: &dyn Storage, end: u64) -> io::Result<()> {
    storage.set_modified(sealed_time(&Record::read_bytes(storage, end)?, SystemTime::now()));
    Ok(())
}

/// Whether a file of `size` bytes, whose used space stops at `end`, closes with one of our commits and the seal.
pub fn is_sealed(storage: &dyn Storage, superblock_offset: u64, end: u64, size: u64) -> io::Result<bool> {
    if size.checked_sub(end) != Some(SEAL.len() as u64) {
        return Ok(false);
    }
    let bytes: [u8; RECORD_SIZE as usize + SEAL.len()] =
        read_padded(storage, end.saturating_sub(RECORD_SIZE))?;
    let Some((record, zeros)) = bytes.split_first_chunk() else { return Ok(false) };
    Ok(zeros == SEAL
        && Record::decode(record, superblock_offset, end).is_some()
        && storage.modified().is_some_and(|time| sealed_time(record, time) == time))
}
