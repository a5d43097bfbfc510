//! Ending a transaction. `docs/commits.md` says why the steps come in this order.

use std::io::{self, ErrorKind};
use std::sync::atomic::Ordering::Relaxed;

use super::page::page_ceiling;
use super::tail_guard::FileAtRest;
use super::{Transaction, Writer};
use crate::change_map::ChangeMap;
use crate::journal::{Journal, JournalBuilder};
use crate::record::{RECORD_SIZE, Record};
use crate::superblock::{CommitMark, Head, MAX_SUPERBLOCK_SIZE, SIGNATURE, VERSION_OFFSET, VersionByte};
use crate::swmr::{self, WriteOrder};
use crate::tail::MAX_PADDING;

/// From this commit of a handle on, more are likely to follow.
const REPEATED_COMMITS: u64 = 3;
const PADDING_STEP: u64 = 8 << 10;

/// What the next commit needs to know of the last.
pub(super) struct LastCommit {
    pub(super) record: Record,
    /// None if the file does not end in `record`.
    pub(super) record_offset: Option<u64>,
    pub(super) map: ChangeMap,
    /// Set until a new file's first commit.
    pub(super) predecessor: Option<Predecessor>,
}

impl LastCommit {
    /// Whether the next commit has a superblock to carry its mark, so that its journal can be found.
    fn leaves_a_superblock(&self) -> bool {
        matches!(self.predecessor, None | Some(Predecessor::SameSuperblock))
    }
}

/// What a new file takes the place of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Predecessor {
    /// Nobody sees the file before its first commit is over.
    Nothing,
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
        let writer = &mut self.writer()?;
        let used_end = writer.space.end_after_commit();
        let superblock = superblock(used_end + RECORD_SIZE);
        let sound = superblock.starts_with(&SIGNATURE)
            && superblock.get(VERSION_OFFSET).is_some_and(|version| CommitMark::on(*version).is_none())
            && superblock.len() <= MAX_SUPERBLOCK_SIZE
            && writer.space.used_range(self.superblock_offset, superblock.len() as u64).is_ok();
        if !sound {
            return Err(io::Error::new(
                ErrorKind::InvalidInput,
                "a commit needs a superblock that fits its place",
            ));
        }
        self.latch(self.write_commit(writer, superblock, used_end, seal))
    }

    fn write_commit(
        &self,
        writer: &mut Writer,
        mut superblock: Vec<u8>,
        used_end: u64,
        seal: bool,
    ) -> io::Result<()> {
        let (disk, offset) = (&self.disk, self.superblock_offset);
        let record = writer.last_commit.record.next();
        let changes = writer.buffer.journaled_ranges().chain(writer.space.released());
        let changes = changes.chain(Some(offset..offset + superblock.len() as u64)).collect();
        let map =
            writer.last_commit.map.after(record.counter, changes, used_end.min(writer.space.committed_end()));
        let (mut list, grid) = (writer.space.to_store(used_end), writer.space.grid());
        // libhdf5 takes the end of a paged file for the start of a page. The room before the ending is free.
        list.free.extend(grid.map(|_| used_end..used_end));
        let length = list.size() + map.size() + RECORD_SIZE;
        let mut new_size = grid.map_or(used_end + length, |grid| grid.ceiling(used_end + length));
        list.free
            .last_mut()
            .filter(|_| grid.is_some())
            .into_iter()
            .for_each(|room| room.end = new_size - length);
        let longer = (self.codec.with_end)(&superblock, offset, new_size);
        // A file whose addresses are nearly used up does without the list and the map.
        if longer.is_none() {
            new_size = used_end + RECORD_SIZE;
        }
        let record_offset = new_size - RECORD_SIZE;
        let mut ending = record.encode(offset, record_offset);
        if let Some(longer) = longer {
            ending = [list.encode((record_offset, &ending)), map.encode(record.counter), ending].concat();
            superblock = longer;
        }
        let ending_start = new_size - ending.len() as u64;
        let (was_swmr, is_swmr) = (writer.write_order.is_some(), self.is_swmr());
        if is_swmr {
            superblock = (self.codec.for_swmr)(&superblock, offset)?;
        }
        writer.update(|state| {
            state.buffer.discard(&(new_size..page_ceiling(state.space.end())));
            state.commits += 1;
        });
        writer.write(ending_start, &ending)?;
        writer.write(offset, &superblock)?;

        // The journal is found from the end, so ask where that is rather than trust our own count.
        let size = disk.storage().size()?;
        if size < disk.size() {
            return Err(io::Error::new(ErrorKind::UnexpectedEof, "another program has cut the file short"));
        }
        // A file system takes longer to free and find the journal's blocks than to write them. So a run of durable
        // commits keeps them, as zeros.
        let may_pad = disk.syncs() && !seal && writer.commits >= REPEATED_COMMITS;
        let step = if may_pad { PADDING_STEP } else { 1 };
        let journal = self
            .write_journal(writer, superblock.len(), size, new_size, step)
            .inspect_err(|_| disk.give_up())?;
        let version = VersionByte::new(offset, superblock[VERSION_OFFSET]);
        // The status flags keep other writers out, so that a tail needs no guard.
        let guarded = (!is_swmr).then_some((offset, version));
        let rest = FileAtRest { superblock: guarded, end: new_size, size: new_size, sealed: seal };
        let (storage, predecessor) = (disk.storage(), writer.last_commit.predecessor);
        let is_recoverable = writer.last_commit.leaves_a_superblock();
        let apply = || {
            if let Some(order) = &writer.write_order {
                // These two tell our own readers that a commit has begun.
                let first = [offset..offset + superblock.len() as u64, record_offset..new_size];
                order.apply(&journal, storage, first).and_then(|()| disk.barrier())?;
            } else if is_recoverable {
                journal.apply_marked(storage, version, CommitMark::OwnTail, disk.syncs())?;
            } else {
                // With no superblock to carry the mark, the file is not HDF5 until the signature's first byte comes.
                if let Some(Predecessor::OtherSuperblock(old_offset)) = predecessor {
                    storage.write_at(old_offset, &[0]).and_then(|()| disk.barrier())?;
                }
                journal.apply(storage, offset, 0)?;
            }
            writer.update(|state| {
                state.buffer.commit();
                state.space.commit(ending_start..new_size);
                state.last_commit =
                    LastCommit { record, record_offset: Some(record_offset), map, predecessor: None };
                state.has_holes = false;
                (state.write_order, state.space.retires) = (is_swmr.then(WriteOrder::default), is_swmr);
            });
            Ok(())
        };
        let is_padded = may_pad && journal.end() - new_size <= MAX_PADDING;
        let tidy = || {
            if is_padded { journal.erase(storage) } else { journal.cut_off(storage, seal) }?;
            if was_swmr {
                return Ok(false);
            }
            if is_recoverable {
                return version.unmark(storage).map(|()| false);
            }
            if predecessor != Some(Predecessor::Nothing) {
                disk.barrier()?;
            }
            storage.write_at(offset, &SIGNATURE[..1]).and_then(|()| disk.barrier()).map(|()| true)
        };
        disk.end(rest, apply, tidy)?;
        writer.update(|state| (state.dirty, state.is_padded) = (false, is_padded));
        Ok(())
    }

    /// Takes the file to its commit point, at which the journal is whole. The file grows by whole `step`s.
    fn write_journal(
        &self,
        writer: &mut Writer,
        superblock_size: usize,
        mut size: u64,
        new_size: u64,
        step: u64,
    ) -> io::Result<Journal> {
        let (disk, offset) = (&self.disk, self.superblock_offset);
        let has_written = disk.has_written();
        let is_recoverable = writer.last_commit.leaves_a_superblock();
        // A valid journal must prove that the new data is on the disk. A little of it is repeated there, to save a sync.
        let repeats = disk.syncs() && !has_written && !writer.has_holes && writer.buffer.is_small(0, true);
        if !has_written {
            disk.mark()?;
        }
        writer.write_out()?;
        if has_written {
            disk.cover(new_size)?;
            size = disk.storage().size()?;
        }
        if is_recoverable && !repeats {
            disk.barrier()?;
        }
        let needed = if writer.is_padded && !has_written { disk.size() } else { size.max(disk.size()) };
        let mut journal = JournalBuilder::new(needed.max(new_size), new_size);
        if is_recoverable {
            journal.add_witness(offset, &Head::read(disk.storage(), offset)?.bytes[..superblock_size]);
        }
        if let Some(place) = writer.last_commit.record_offset {
            journal.add_witness(place, &writer.last_commit.record.encode(offset, place));
        }
        writer.buffer.add_changes(&mut journal, repeats);
        disk.mark()?;
        let journal = journal.write(disk.storage(), offset, |end| end.next_multiple_of(step).max(size))?;
        if is_recoverable {
            disk.barrier()?;
        }
        Ok(journal)
    }

    /// To be called before closing, to cut off any padding and to end SWMR mode. With `sync`, other libraries can
    /// then open the file even after a power loss.
    pub fn settle(&self) -> io::Result<()> {
        let mut writer = self.writer()?;
        if writer.update(|state| std::mem::take(&mut state.is_padded)) && !self.disk.has_written() {
            self.latch(self.disk.storage().set_size(self.disk.size()))?;
        }
        if writer.write_order.is_some() {
            let ended = swmr::end(self.disk.storage(), self.superblock_offset, self.codec, self.syncs());
            return self.latch(ended.and_then(|()| self.disk.complete_seal()));
        }
        self.latch(self.disk.settle())
    }

    /// Undoes everything since the last commit, or since [`create`](Self::create) if there was none.
    pub fn rollback(&self) -> io::Result<()> {
        self.check_writable()?;
        let _alone = self.in_flight.write();
        let writer = &mut self.writer()?;
        writer.update(|state| {
            state.buffer.rollback();
            state.space.rollback();
            (state.dirty, state.has_holes) = (false, false);
            self.is_swmr.store(state.write_order.is_some(), Relaxed);
        });
        self.latch(self.disk.undo())?;
        if writer.last_commit.predecessor.is_some() { self.latch(writer.start_blank()) } else { Ok(()) }
    }
}
