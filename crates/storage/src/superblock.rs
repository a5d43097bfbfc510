//! All that this crate knows of HDF5: where the superblock is, and how it starts.
//!
//! ```text
//! 0  8  signature
//! 8  1  version; its three high bits are our mark, set during a commit
//! 11 1  in version 3, the status flags; one value of them is our mark, set in SWMR mode
//! ```

use std::io;

use crate::Storage;
use crate::backend::read_padded;

pub(crate) const SIGNATURE: [u8; 8] = *b"\x89HDF\r\n\x1a\n";
pub(crate) const VERSION_OFFSET: usize = SIGNATURE.len();
pub(crate) const FLAGS_OFFSET: usize = 11;
/// libhdf5's two flags of a writer in SWMR mode, and one that it accepts but never sets.
pub(crate) const SWMR_FLAGS: u8 = 0b111;
const MARK_BITS: u8 = 0xE0;
/// More than any version of the superblock takes.
pub(crate) const MAX_SUPERBLOCK_SIZE: usize = 256;
const SMALLEST_USER_BLOCK: u64 = 512;

/// The offset of the first HDF5 signature among 0, 512, 1024, 2048 and so on.
pub fn find_superblock(storage: &dyn Storage) -> io::Result<Option<u64>> {
    let after_user_block = std::iter::successors(Some(SMALLEST_USER_BLOCK), |offset| offset.checked_mul(2));
    for offset in std::iter::once(0).chain(after_user_block) {
        let mut found = [0; SIGNATURE.len()];
        if storage.read_at(offset, &mut found)? < found.len() {
            break;
        }
        if found == SIGNATURE {
            return Ok(Some(offset));
        }
    }
    Ok(None)
}

/// Reads and changes a superblock's end-of-file address, as an offset in the storage. Each function takes
/// bytes that start with a superblock whose version is unmarked, and its offset.
#[derive(Clone, Copy)]
pub struct SuperblockCodec {
    pub end: fn(&[u8], u64) -> io::Result<u64>,
    /// The superblock with another end and without our status flags, unless its addresses are too narrow for that.
    pub with_end: fn(&[u8], u64, u64) -> Option<Vec<u8>>,
    /// The superblock in version 3 and with our status flags.
    pub for_swmr: fn(&[u8], u64) -> io::Result<Vec<u8>>,
}

/// Why other libraries must stay out of the file. They see a version that they do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub(crate) enum CommitMark {
    /// The file is a mix of two commits, and needs its journal.
    Applying = 0x80,
    /// Without a valid journal the file is one whole commit, and all that follows its end is left over.
    OwnTail = 0xC0,
    /// The same, but what follows its end may be another program's.
    AnyTail = 0xE0,
}

impl CommitMark {
    /// The mark for a file with this end-of-file address, of which `size` bytes must be kept.
    pub(crate) fn for_tail(end: u64, size: u64) -> Self {
        if end == size { Self::OwnTail } else { Self::AnyTail }
    }

    pub(crate) fn on(version: u8) -> Option<Self> {
        let is_on = |mark: &Self| version & *mark as u8 == *mark as u8;
        [Self::AnyTail, Self::OwnTail, Self::Applying].into_iter().find(is_on)
    }
}

/// A superblock's version byte. One byte cannot tear.
#[derive(Clone, Copy)]
pub(crate) struct VersionByte {
    pub(crate) offset: u64,
    pub(crate) unmarked: u8,
}

impl VersionByte {
    pub(crate) fn new(superblock_offset: u64, version: u8) -> Self {
        Self { offset: superblock_offset + VERSION_OFFSET as u64, unmarked: unmarked(version) }
    }

    pub(crate) fn with(self, mark: CommitMark) -> u8 {
        self.unmarked | mark as u8
    }

    pub(crate) fn mark(self, storage: &dyn Storage, mark: CommitMark) -> io::Result<()> {
        storage.write_at(self.offset, &[self.with(mark)])
    }

    pub(crate) fn unmark(self, storage: &dyn Storage) -> io::Result<()> {
        storage.write_at(self.offset, &[self.unmarked])
    }
}

pub(crate) fn unmarked(version: u8) -> u8 {
    if CommitMark::on(version).is_some() { version & !MARK_BITS } else { version }
}

/// The superblock, unmarked, and whatever follows it, padded with zeros.
pub(crate) struct Head {
    pub(crate) bytes: [u8; MAX_SUPERBLOCK_SIZE],
    /// The status flags count as [`CommitMark::OwnTail`].
    pub(crate) mark: Option<CommitMark>,
    pub(crate) is_swmr: bool,
    pub(crate) version: VersionByte,
}

impl Head {
    pub(crate) fn read(storage: &dyn Storage, superblock_offset: u64) -> io::Result<Self> {
        let mut bytes = read_padded(storage, superblock_offset)?;
        if !bytes.starts_with(&SIGNATURE) {
            let message = format!("there is no HDF5 signature at byte {superblock_offset}");
            return Err(io::Error::new(io::ErrorKind::InvalidData, message));
        }
        let found = bytes[VERSION_OFFSET];
        bytes[VERSION_OFFSET] = unmarked(found);
        let is_swmr = bytes[VERSION_OFFSET] == 3 && bytes[FLAGS_OFFSET] == SWMR_FLAGS;
        let mark = CommitMark::on(found).or(is_swmr.then_some(CommitMark::OwnTail));
        Ok(Self { bytes, mark, is_swmr, version: VersionByte::new(superblock_offset, found) })
    }
}
