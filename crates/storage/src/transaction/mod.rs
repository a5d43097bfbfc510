//! Changes to a file that take effect all at once, or not at all.

mod buffer;
mod commit;
mod disk;
mod failure;
mod fork_signals;
mod open;
mod page;
mod read;
mod space;
mod spill;
mod tail_guard;
mod writer;

use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::RwLock;

use crate::swmr::WriteOrder;
use crate::{Contents, SuperblockCodec, process};
use buffer::Buffer;
use commit::LastCommit;
use disk::Disk;
pub use failure::EarlierFailure;
use page::whole_pages;
use space::Space;
use writer::Writer;

/// Writes of this size or more go straight to the storage where they may.
const LARGE_WRITE: usize = 32 << 10;
const ZEROS_STEP: u64 = 1 << 20;

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Makes commits survive a power loss as well as a kill.
    pub sync: bool,
    /// The most bytes to buffer. A commit briefly needs as much again.
    pub memory_budget: usize,
    /// For a file whose space is divided into pages.
    pub page_size: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { sync: true, memory_budget: 32 << 20, page_size: None }
    }
}

/// A file being changed. It lasts through any number of commits and rollbacks.
///
/// The storage underneath holds the last commit, unchanged, until [`commit`](Self::commit) is called.
/// Threads may use one transaction at once, but none may write or free bytes that another is using. A read never
/// waits for another thread's I/O, not even for a commit.
///
/// After a write has failed, and in a forked child, only reading is allowed. Dropping writes nothing.
pub struct Transaction {
    disk: Disk,
    /// Shared by writes that let go of `state` for their I/O; taken first, and whole, to commit or roll back.
    in_flight: RwLock<()>,
    /// Never held for writing during I/O; see [`Writer`].
    state: RwLock<State>,
    failure: OnceLock<EarlierFailure>,
    superblock_offset: u64,
    codec: SuperblockCodec,
    /// Whether commits set our status flags.
    is_swmr: AtomicBool,
}

struct State {
    space: Space,
    buffer: Buffer,
    last_commit: LastCommit,
    dirty: bool,
    /// Whether zeros were written by leaving the disk untouched.
    has_holes: bool,
    /// Whether the last commit left zeros in place of its journal.
    is_padded: bool,
    commits: u64,
    /// Set once the file has those flags.
    write_order: Option<WriteOrder>,
}

impl Transaction {
    /// Fails, with the reason, if the file can no longer be changed through this transaction.
    pub fn check_writable(&self) -> io::Result<()> {
        if !self.disk.owner.is_current() {
            return Err(process::forked());
        }
        self.failure.get().map_or(Ok(()), |failure| Err(io::Error::other(failure.clone())))
    }

    /// Remembers a failure. What is on disk is then unknown, so nothing more may be built on it.
    pub fn latch<T>(&self, result: io::Result<T>) -> io::Result<T> {
        result.inspect_err(|error| {
            self.failure.get_or_init(|| EarlierFailure::new(error));
        })
    }

    /// Whether commits survive a power loss.
    pub fn syncs(&self) -> bool {
        self.disk.syncs()
    }

    /// Makes the last commit, and all later ones, survive a power loss.
    pub fn start_syncing(&self) -> io::Result<()> {
        let _writer = self.writer()?;
        self.latch(self.disk.start_syncing())
    }

    /// Puts the file in SWMR mode, from the next commit until it [settles](Self::settle). Its superblock must be of
    /// version 2 or 3. A rollback before that commit undoes this.
    pub fn start_swmr(&self) -> io::Result<()> {
        self.writer()?.note_change();
        self.is_swmr.store(true, Relaxed);
        Ok(())
    }

    #[inline]
    pub fn is_swmr(&self) -> bool {
        self.is_swmr.load(Relaxed)
    }

    /// In SWMR mode, has the commit change `range` in one write, after lower turns and after all that has no turn.
    pub fn set_turn(&self, range: Range<u64>, turn: u8) -> io::Result<()> {
        if self.is_swmr() {
            self.writer()?.update(|State { space, write_order, .. }| {
                // New space must be complete before anything points to it.
                if let Some(order) = write_order.as_mut().filter(|_| space.is_committed(&range)) {
                    order.add(turn, range);
                }
            });
        }
        Ok(())
    }

    /// Whether this is a forked child's copy.
    #[inline]
    pub fn is_inherited(&self) -> bool {
        !self.disk.owner.is_current()
    }

    /// Whether this is a child's copy, and the parent has committed, rolled back or ended since the fork. What was
    /// read through it since the last no may then be wrong.
    pub fn is_outdated(&self) -> bool {
        self.disk.is_outdated()
    }

    fn writer(&self) -> io::Result<Writer<'_>> {
        // The lock's holder may not have been forked with a child.
        if self.is_inherited() {
            return Err(process::forked());
        }
        let state = self.state.upgradable_read();
        self.check_writable().map(|()| Writer { transaction: self, state })
    }

    /// Whether there is anything to commit. Never so in a forked child, whose changes are its parent's.
    pub fn is_dirty(&self) -> bool {
        self.disk.owner.is_current() && self.state.read().dirty
    }

    /// How much a piece of `size` bytes keeps from others: a large one has whole pages.
    pub fn footprint(&self, size: u64) -> io::Result<u64> {
        let grid = self.writer()?.space.grid().filter(|grid| size > grid.size);
        Ok(grid.map_or(size, |grid| size.next_multiple_of(grid.size)))
    }

    /// Finds room for `size` bytes: the smallest free range that holds them, or else at the end.
    ///
    /// **The bytes are not zero.** Until written they hold anything, and not always the same.
    pub fn allocate(&self, size: u64, contents: Contents) -> io::Result<u64> {
        let mut writer = self.writer()?;
        let offset =
            writer.update(|state| state.space.allocate(size, contents).inspect(|_| state.dirty = true))?;
        self.disk.expect(writer.space.end());
        if !writer.buffer.spill.is_empty() {
            self.latch(writer.clear_spill_of_used_space(u64::MAX))?;
        }
        Ok(offset)
    }

    /// Where the used space stops.
    pub fn end(&self) -> u64 {
        self.state.read().space.end()
    }

    /// Whether the last commit uses the byte at `offset`, so that a change to it is written twice.
    pub fn is_committed(&self, offset: u64) -> bool {
        self.state.read().space.is_committed(&(offset..offset + 1))
    }

    /// Writes to space that is in use, whether by the last commit or newly allocated.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.check_writable()?;
        let _in_flight = (bytes.len() >= LARGE_WRITE).then(|| self.in_flight.read());
        let mut writer = self.writer()?;
        let range = writer.space.used_range(offset, bytes.len() as u64)?;
        writer.note_change();
        // If nothing reaches the disk before the commit, that needs no reservation and fewer syncs.
        let is_held_back = || writer.buffer.is_small(bytes.len(), self.syncs()) && !self.disk.has_written();
        if bytes.len() < LARGE_WRITE || is_held_back() {
            return self.latch(writer.write(offset, bytes));
        }
        let direct = self.latch(writer.write_large(range, bytes))?;
        drop(writer);
        for (target, part) in &direct.0 {
            self.latch(self.disk.write_past_buffer(*target, &bytes[part.clone()]))?;
        }
        // A read during the write may have kept a page from before it.
        Writer { transaction: self, state: self.state.upgradable_read() }.discard(&direct);
        Ok(())
    }

    /// Writes `size` zeros. Where the file has never reached, that takes no time and no disk space.
    pub fn write_zeros(&self, offset: u64, size: u64) -> io::Result<()> {
        let mut writer = self.writer()?;
        let range = writer.space.used_range(offset, size)?;
        let untouched =
            whole_pages(&(offset.max(self.disk.size()).max(writer.space.protected_end())..range.end));
        writer.update(|state| {
            state.buffer.discard(&untouched);
            state.has_holes |= !untouched.is_empty();
            state.dirty = true;
        });
        drop(writer);
        for part in [offset..untouched.start.min(range.end), untouched.end..range.end] {
            let zeros = vec![0; part.end.saturating_sub(part.start).min(ZEROS_STEP) as usize];
            for start in part.clone().step_by(ZEROS_STEP as usize) {
                self.write_at(start, &zeros[..(part.end - start).min(ZEROS_STEP) as usize])?;
            }
        }
        Ok(())
    }

    /// Frees space, for reuse at once if this transaction allocated it, and else after the next commit.
    ///
    /// If any of it is free already, this is an error and changes nothing.
    pub fn free(&self, offset: u64, size: u64) -> io::Result<()> {
        self.writer()?.update(|state| {
            let range = state.space.used_range(offset, size)?;
            state.space.free(range.clone())?;
            state.buffer.discard(&range);
            state.dirty = true;
            Ok(())
        })
    }

    /// Offers ranges that the last commit does not use, whatever this transaction has done since.
    ///
    /// They come from a walk of the storage underneath, with no commit between the walk and this call.
    pub fn add_free_space(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> io::Result<()> {
        self.writer()?.update(|state| ranges.into_iter().for_each(|range| state.space.add_unused(range)));
        Ok(())
    }
}
