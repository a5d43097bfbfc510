//! Writing a journal, and applying it.

use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use super::{Entry, Journal, STAMP, Trailer, byte_at};
use crate::Storage;
use crate::backend::barrier;
use crate::seal::SEAL;
use crate::stamp::unique_number;
use crate::superblock::{CommitMark, VersionByte};

static COMMITS: AtomicU64 = AtomicU64::new(0);

/// Rises before and after any journal is applied.
pub(crate) fn commits_in_this_process() -> u64 {
    COMMITS.load(SeqCst)
}

pub(crate) struct JournalBuilder(Journal);

impl JournalBuilder {
    /// Starts a journal at `offset`, which must not be before `new_size` or any byte that is still needed.
    pub(crate) fn new(offset: u64, new_size: u64) -> Self {
        Self(Journal::empty(new_size, offset))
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

    /// `end` is told where the journal would end, and says where the file is to. The gap is filled with zeros.
    pub(crate) fn write(
        self,
        storage: &dyn Storage,
        superblock_offset: u64,
        end: impl FnOnce(u64) -> u64,
    ) -> io::Result<Journal> {
        let mut journal = self.0;
        let index = journal.index();
        let least_end = journal.held_offset + (journal.held.len() + index.len() + STAMP.size()) as u64;
        journal.held.resize(journal.held.len() + (end(least_end) - least_end) as usize, 0);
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
    /// Takes a marked file from its commit point to its rest. Safe to stop anywhere and run again.
    ///
    /// With `sync`, the journal must be on the disk. The mark `tail` may still be there afterwards.
    pub(crate) fn finish(
        &self,
        storage: &dyn Storage,
        version: VersionByte,
        tail: CommitMark,
        sync: bool,
    ) -> io::Result<()> {
        self.apply_marked(storage, version, tail, sync)?;
        self.cut_off(storage, false)?;
        version.unmark(storage)
    }

    /// The part of [`finish`](Self::finish) after which the journal is no longer needed.
    pub(crate) fn apply_marked(
        &self,
        storage: &dyn Storage,
        version: VersionByte,
        tail: CommitMark,
        sync: bool,
    ) -> io::Result<()> {
        version.mark(storage, CommitMark::Applying)?;
        self.apply(storage, version.offset, version.with(CommitMark::Applying))?;
        // Before the sync, so that the disk never has `Applying` without the journal.
        version.mark(storage, tail)?;
        barrier(storage, sync)
    }

    /// Writes the changes, but leaves `byte` at `position`, to keep other programs out meanwhile.
    pub(crate) fn apply(&self, storage: &dyn Storage, position: u64, byte: u8) -> io::Result<()> {
        self.write_changes(storage, &self.changes, |target, piece| {
            byte_at(piece, target, position).into_iter().for_each(|place| *place = byte);
        })
    }

    /// Writes the changes in each of `ranges` in turn.
    pub(crate) fn apply_ranges(
        &self,
        storage: &dyn Storage,
        ranges: impl Iterator<Item = Range<u64>>,
    ) -> io::Result<()> {
        let parts = ranges.flat_map(|range| {
            self.changes_in(range.clone()).map(move |change| {
                let (target, end) = (change.target.max(range.start), change.target_end().min(range.end));
                Entry { target, length: end - target, source: change.source + (target - change.target) }
            })
        });
        self.write_changes(storage, &parts.collect::<Vec<_>>(), |_, _| ())
    }

    fn write_changes(
        &self,
        storage: &dyn Storage,
        changes: &[Entry],
        adjust: impl Fn(u64, &mut [u8]),
    ) -> io::Result<()> {
        COMMITS.fetch_add(1, SeqCst);
        let result = self.for_each_piece(storage, changes.iter(), |target, piece| {
            adjust(target, piece);
            storage.write_at(target, piece)
        });
        COMMITS.fetch_add(1, SeqCst);
        result
    }

    /// Where the file ends while it has this journal, which this process wrote.
    pub(crate) fn end(&self) -> u64 {
        self.held_offset + self.held.len() as u64
    }

    /// Turns all that [`cut_off`](Self::cut_off) would remove into zeros.
    pub(crate) fn erase(&self, storage: &dyn Storage) -> io::Result<()> {
        let zeros = vec![0; (self.end() - self.new_size) as usize];
        // The trailer goes first: while it is there, a live reader trusts the rest.
        let (rest, trailer) = zeros.split_at(zeros.len() - STAMP.size());
        storage.write_at(self.new_size + rest.len() as u64, trailer)?;
        storage.write_at(self.new_size, rest)
    }

    pub(crate) fn cut_off(&self, storage: &dyn Storage, seal: bool) -> io::Result<()> {
        storage.set_size(self.new_size)?;
        if seal { storage.write_at(self.new_size, &SEAL) } else { Ok(()) }
    }
}
