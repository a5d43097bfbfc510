//! Writing a journal, and applying it.

use std::io;

use super::{Entry, Journal, Trailer, byte_at};
use crate::Storage;
use crate::stamp::unique_number;
use crate::superblock::{MARK, SIGNATURE, VERSION_OFFSET};

/// One byte that keeps other programs out of a file while it is neither the old commit nor the new.
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    offset: u64,
    closed: u8,
    open: u8,
}

impl Gate {
    /// The mark on a superblock of this version.
    pub(crate) fn mark(superblock_offset: u64, version: u8) -> Self {
        Self { offset: superblock_offset + VERSION_OFFSET as u64, closed: version | MARK, open: version }
    }

    /// A spoilt signature, for where no superblock stays in place to carry the mark.
    pub(crate) fn signature(superblock_offset: u64) -> Self {
        Self { offset: superblock_offset, closed: 0, open: SIGNATURE[0] }
    }

    pub(crate) fn close(self, storage: &dyn Storage) -> io::Result<()> {
        storage.write_at(self.offset, &[self.closed])
    }
}

pub(crate) struct JournalBuilder(Journal);

impl JournalBuilder {
    /// Starts a journal at `offset`, which must not be before the end of the file or `new_size`.
    pub(crate) fn new(offset: u64, new_size: u64) -> Self {
        Self(Journal {
            new_size,
            witnesses: Vec::new(),
            changes: Vec::new(),
            held: Vec::new(),
            held_offset: offset,
        })
    }

    fn hold(&mut self, target: u64, bytes: &[u8]) -> Entry {
        let source = self.0.held_offset + self.0.held.len() as u64;
        self.0.held.extend_from_slice(bytes);
        Entry { target, length: bytes.len() as u64, source }
    }

    pub(crate) fn add_witness(&mut self, target: u64, old_bytes: &[u8]) {
        let entry = self.hold(target, old_bytes);
        self.0.witnesses.push(entry);
    }

    /// Adds a change, after all those with lower targets.
    pub(crate) fn add_change(&mut self, target: u64, bytes: &[u8]) {
        let entry = self.hold(target, bytes);
        self.add_stored_change(entry);
    }

    /// The same for a change whose data is in the file already.
    pub(crate) fn add_stored_change(&mut self, mut entry: Entry) {
        entry.length = entry.length.min(self.0.new_size.saturating_sub(entry.target));
        match self.0.changes.last_mut() {
            _ if entry.length == 0 => {}
            Some(last) if last.target_end() == entry.target && last.source + last.length == entry.source => {
                last.length += entry.length;
            }
            _ => self.0.changes.push(entry),
        }
    }

    pub(crate) fn write(self, storage: &dyn Storage, superblock_offset: u64) -> io::Result<Journal> {
        let mut journal = self.0;
        let index = journal.index();
        let trailer = Trailer {
            superblock_offset,
            new_size: journal.new_size,
            index_offset: journal.held_offset + journal.held.len() as u64,
            witness_count: journal.witnesses.len() as u64,
            change_count: journal.changes.len() as u64,
            checksum: journal.checksum(storage, &index)?,
            nonce: unique_number(),
        };
        journal.held.extend(index);
        journal.held.extend(trailer.encode());
        storage.write_at(journal.held_offset, &journal.held)?;
        Ok(journal)
    }
}

impl Journal {
    pub(crate) fn new_size(&self) -> u64 {
        self.new_size
    }

    /// Applies the changes behind a closed gate, then opens it. Safe to stop anywhere and run again.
    /// The caller cuts the journal off.
    pub(crate) fn apply(&self, storage: &dyn Storage, gate: Gate, sync: bool) -> io::Result<()> {
        let barrier = || if sync { storage.sync() } else { Ok(()) };
        barrier()?;
        self.for_each_piece(storage, self.changes.iter(), |target, piece| {
            if let Some(byte) = byte_at(piece, target, gate.offset) {
                *byte = gate.closed;
            }
            storage.write_at(target, piece)
        })?;
        barrier()?;
        storage.write_at(gate.offset, &[gate.open])?;
        barrier()
    }
}
