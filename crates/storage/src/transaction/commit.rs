//! Ending a transaction. `docs/commits.md` says why the steps come in this order.

use std::io::{self, ErrorKind};

use super::page::page_ceiling;
use super::{State, Transaction};
use crate::journal::{Gate, Journal, JournalBuilder};
use crate::record::{RECORD_SIZE, Record};
use crate::superblock::{MARK, MAX_SUPERBLOCK_SIZE, SIGNATURE, VERSION_OFFSET};

/// What the next commit needs to know of the last.
pub(super) struct LastCommit {
    pub(super) record: Record,
    /// None if the file does not end in `record`.
    pub(super) record_offset: Option<u64>,
    /// Empty until it has been needed.
    pub(super) superblock: Vec<u8>,
    /// Set until a new file's first commit.
    pub(super) predecessor: Option<Predecessor>,
}

/// What a new file takes the place of.
#[derive(Clone, Copy)]
pub(super) enum Predecessor {
    NotHdf5,
    SameSuperblock,
    /// An HDF5 file with its superblock here, which is elsewhere than ours or damaged.
    OtherSuperblock(u64),
}

impl Transaction {
    /// Makes the changes permanent, and starts the next transaction.
    ///
    /// `superblock` is given the file's new end and returns the superblock that says so. It must not use
    /// the transaction. After an error the file holds the last commit or this one, and may need
    /// [`recover`](crate::recover).
    pub fn commit(&self, superblock: impl FnOnce(u64) -> Vec<u8>) -> io::Result<()> {
        self.commit_and_seal(false, superblock)
    }

    /// Like [`commit`](Self::commit). If `seal`, the file then [`is_sealed`](crate::is_sealed).
    pub fn commit_and_seal(&self, seal: bool, superblock: impl FnOnce(u64) -> Vec<u8>) -> io::Result<()> {
        self.check_writable()?;
        let _alone = self.in_flight.write();
        let state = &mut *self.state_to_write()?;
        let record_offset = state.space.end_after_commit();
        let superblock = superblock(record_offset + RECORD_SIZE);
        let sound = superblock.starts_with(&SIGNATURE)
            && superblock.get(VERSION_OFFSET).is_some_and(|version| version & MARK == 0)
            && superblock.len() <= MAX_SUPERBLOCK_SIZE
            && state.space.used_range(self.superblock_offset, superblock.len() as u64).is_ok();
        if !sound {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "a commit needs a superblock that fits its place",
            ));
        }
        self.latch(self.write_commit(state, superblock, record_offset, seal))
    }

    fn write_commit(
        &self,
        state: &mut State,
        superblock: Vec<u8>,
        record_offset: u64,
        seal: bool,
    ) -> io::Result<()> {
        let (storage, offset) = (self.disk.storage(), self.superblock_offset);
        let new_size = record_offset + RECORD_SIZE;
        let record = state.last_commit.record.next();
        // The journal is found from the end, so ask where that is rather than trust our own count.
        let size = storage.size()?;
        if size < self.disk.size() {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "another program has cut the file short"));
        }
        self.disk.claim_tail()?;
        if state.last_commit.superblock.len() != superblock.len() {
            state.last_commit.superblock = vec![0; superblock.len()];
            self.disk.read(offset, &mut state.last_commit.superblock)?;
        }
        state.buffer.discard(&(new_size..page_ceiling(state.space.end())));
        state.write(&self.disk, record_offset, &record.encode(offset, record_offset))?;
        state.write(&self.disk, offset, &superblock)?;

        let journal = self.write_journal(state, size, new_size)?;
        if self.syncs() {
            storage.sync()?;
        }
        let gate = match state.last_commit.predecessor {
            None | Some(Predecessor::SameSuperblock) => {
                // The commit point.
                Gate::mark(offset, state.last_commit.superblock[VERSION_OFFSET]).close(storage)?;
                Gate::mark(offset, superblock[VERSION_OFFSET])
            }
            Some(Predecessor::OtherSuperblock(old_offset)) => {
                Gate::signature(old_offset).close(storage)?;
                Gate::signature(offset)
            }
            Some(Predecessor::NotHdf5) => Gate::signature(offset),
        };
        journal.apply(storage, gate, self.syncs())?;

        state.buffer.commit();
        state.space.commit(new_size);
        state.last_commit =
            LastCommit { record, record_offset: Some(record_offset), superblock, predecessor: None };
        state.dirty = false;
        self.disk.cut(new_size, seal)
    }

    fn write_journal(&self, state: &mut State, old_size: u64, new_size: u64) -> io::Result<Journal> {
        state.buffer.write_out(&self.disk, &state.space)?;
        let mut journal = JournalBuilder::new(old_size.max(self.disk.size()).max(new_size), new_size);
        let last = &state.last_commit;
        journal.add_witness(self.superblock_offset, &last.superblock);
        if let Some(offset) = last.record_offset {
            journal.add_witness(offset, &last.record.encode(self.superblock_offset, offset));
        }
        state.buffer.add_changes(&mut journal);
        journal.write(self.disk.storage(), self.superblock_offset)
    }

    /// Undoes everything since the last commit, or since [`create`](Self::create) if there was none.
    pub fn rollback(&self) -> io::Result<()> {
        self.check_writable()?;
        let _alone = self.in_flight.write();
        let state = &mut *self.state_to_write()?;
        state.buffer.rollback();
        state.space.rollback();
        state.dirty = false;
        self.latch(self.disk.cut_tail())?;
        if state.last_commit.predecessor.is_some() { self.latch(self.start_blank(state)) } else { Ok(()) }
    }
}
