//! The journal: the bytes that a commit puts over those of the last one. It ends the file.
//!
//! ```text
//! data     the bytes that entries point at, anywhere from the new size to the index
//! index    witnesses, then changes by rising target; each is target, length, source, 8 bytes apiece
//! trailer  a stamp with the magic `HSLABJN` and the fields of `Trailer`, in order
//! ```
//!
//! A change says what the target is to hold. A witness says what it held in the last commit, and so
//! ties the journal to that commit.

mod read;
mod view;
mod write;

use std::hash::Hasher;
use std::io;
use std::ops::Range;

use twox_hash::XxHash64;

use crate::Storage;
use crate::backend::{read_exact, read_padded};
use crate::stamp::Stamp;

pub(crate) use view::JournalView;
pub(crate) use write::{JournalBuilder, commits_in_this_process};

const STAMP: Stamp<7> = Stamp(*b"HSLABJN");
const ENTRY_SIZE: usize = 24;
/// The most that is copied or hashed at a time, which stays in the processor's cache between the read and its use.
const PIECE_SIZE: u64 = 256 << 10;

pub(crate) type TrailerBytes = [u8; STAMP.size()];

pub(crate) struct Trailer {
    superblock_offset: u64,
    /// The size of the file after the commit.
    pub(crate) new_size: u64,
    index_offset: u64,
    witness_count: u64,
    change_count: u64,
    /// XXH64 of the index and then of each entry's data.
    checksum: u64,
    /// Lets a live reader tell this journal from every other.
    nonce: u64,
}

impl Trailer {
    /// The bytes where a trailer would be in a file of `size` bytes.
    pub(crate) fn read_bytes(storage: &dyn Storage, size: u64) -> io::Result<TrailerBytes> {
        read_padded(storage, size.saturating_sub(STAMP.size() as u64))
    }

    pub(crate) fn decode(bytes: &TrailerBytes) -> Option<Self> {
        let [superblock_offset, new_size, index_offset, witness_count, change_count, checksum, nonce] =
            STAMP.decode(bytes)?;
        Some(Self { superblock_offset, new_size, index_offset, witness_count, change_count, checksum, nonce })
    }

    fn encode(&self) -> Vec<u8> {
        let Self { superblock_offset, new_size, index_offset, witness_count, change_count, checksum, nonce } =
            *self;
        STAMP.encode([
            superblock_offset,
            new_size,
            index_offset,
            witness_count,
            change_count,
            checksum,
            nonce,
        ])
    }
}

/// `length` bytes that are stored at `source` and belong at `target`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) target: u64,
    pub(crate) length: u64,
    pub(crate) source: u64,
}

impl Entry {
    fn target_end(&self) -> u64 {
        self.target + self.length
    }
}

pub(crate) struct Journal {
    new_size: u64,
    witnesses: Vec<Entry>,
    changes: Vec<Entry>,
    /// The data from `held_offset` on, which the writer need not read back.
    held: Vec<u8>,
    held_offset: u64,
}

impl Journal {
    fn empty(new_size: u64, held_offset: u64) -> Self {
        Self { new_size, witnesses: Vec::new(), changes: Vec::new(), held: Vec::new(), held_offset }
    }

    fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.witnesses.iter().chain(&self.changes)
    }

    fn read_data(&self, storage: &dyn Storage, source: u64, buffer: &mut [u8]) -> io::Result<()> {
        let start = source.checked_sub(self.held_offset).and_then(|start| usize::try_from(start).ok());
        match start.and_then(|start| self.held.get(start..)?.get(..buffer.len())) {
            Some(held) => buffer.copy_from_slice(held),
            None => read_exact(storage, source, buffer)?,
        }
        Ok(())
    }

    /// Hands the data of `entries` to `visit`, with its target, in pieces of bounded size.
    fn for_each_piece<'a>(
        &self,
        storage: &dyn Storage,
        entries: impl Iterator<Item = &'a Entry>,
        mut visit: impl FnMut(u64, &mut [u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut piece = Vec::new();
        for entry in entries {
            for done in (0..entry.length).step_by(PIECE_SIZE as usize) {
                piece.resize((entry.length - done).min(PIECE_SIZE) as usize, 0);
                self.read_data(storage, entry.source + done, &mut piece)?;
                visit(entry.target + done, &mut piece)?;
            }
        }
        Ok(())
    }

    fn index(&self) -> Vec<u8> {
        let fields = self.entries().flat_map(|entry| [entry.target, entry.length, entry.source]);
        fields.flat_map(u64::to_le_bytes).collect()
    }

    fn checksum(&self, storage: &dyn Storage, index: &[u8]) -> io::Result<u64> {
        let mut hasher = XxHash64::with_seed(0);
        hasher.write(index);
        self.for_each_piece(storage, self.entries(), |_, piece| {
            hasher.write(piece);
            Ok(())
        })?;
        Ok(hasher.finish())
    }

    /// The changes that touch `range`.
    fn changes_in(&self, range: Range<u64>) -> impl Iterator<Item = &Entry> {
        let first = self.changes.partition_point(|change| change.target_end() <= range.start);
        self.changes[first..].iter().take_while(move |change| change.target < range.end)
    }

    /// Puts the changes over `buffer`, which stands for the bytes at `offset`.
    fn overlay(&self, storage: &dyn Storage, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        let end = offset + buffer.len() as u64;
        for change in self.changes_in(offset..end) {
            let (from, to) = (change.target.max(offset), change.target_end().min(end));
            let part = &mut buffer[(from - offset) as usize..(to - offset) as usize];
            self.read_data(storage, change.source + (from - change.target), part)?;
        }
        Ok(())
    }
}

/// The byte at `position` of the file, if `buffer`, which stands for the bytes at `offset`, has it.
pub(crate) fn byte_at(buffer: &mut [u8], offset: u64, position: u64) -> Option<&mut u8> {
    buffer.get_mut(usize::try_from(position.checked_sub(offset)?).ok()?)
}
