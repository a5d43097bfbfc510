//! Changes to a file that take effect all at once, or not at all.

mod buffer;
mod children;
mod commit;
mod disk;
mod failure;
mod guard;
mod open;
mod page;
mod space;
mod spill;

use std::io;
use std::ops::Range;
use std::sync::OnceLock;
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::{SuperblockCodec, process};
use buffer::Buffer;
use commit::LastCommit;
use disk::Disk;
pub use failure::EarlierFailure;
use page::{Piece, Transfers, whole_pages};
use space::Space;

/// Reads up to this size are kept in memory.
const SMALL_READ: usize = 8 << 10;
/// Writes of this size or more go straight to the storage where they may.
const LARGE_WRITE: usize = 32 << 10;
const ZEROS_STEP: u64 = 1 << 20;
/// How long a forked child waits for a lock whose holder may not have been forked with it.
const FORKED_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// Makes commits survive a power loss as well as a kill.
    pub sync: bool,
    /// The most bytes to buffer. A commit briefly needs as much again.
    pub memory_budget: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { sync: true, memory_budget: 32 << 20 }
    }
}

/// A file being changed. It lasts through any number of commits and rollbacks.
///
/// The storage underneath holds the last commit, unchanged, until [`commit`](Self::commit) is called.
/// Threads may use one transaction at once, but must not write or free the same bytes at once.
///
/// After a write has failed, and in a forked child, only reading is allowed. Dropping writes nothing.
pub struct Transaction {
    disk: Disk,
    /// Shared by large writes, which run outside `state`; taken first, and whole, to commit or roll back.
    in_flight: RwLock<()>,
    state: Mutex<State>,
    failure: OnceLock<EarlierFailure>,
    superblock_offset: u64,
    codec: SuperblockCodec,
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
}

impl State {
    fn write(&mut self, disk: &Disk, offset: u64, bytes: &[u8]) -> io::Result<()> {
        Piece::split(offset, bytes.len())
            .try_for_each(|piece| self.buffer.write(disk, &self.space, piece, bytes))
    }

    /// Buffers or spills the parts of a write that need it, and returns those that go straight to the storage.
    fn write_large(&mut self, disk: &Disk, range: Range<u64>, bytes: &[u8]) -> io::Result<Transfers> {
        let unprotected = !self.space.protects(&range);
        let bypasses = self.buffer.is_bypassed_by(bytes.len());
        let (mut direct, mut spilled) = (Transfers::default(), Transfers::default());
        for piece in Piece::split(range.start, bytes.len()) {
            let whole = piece.is_whole();
            let goes_direct = unprotected || (whole && !self.space.protects(&piece.in_file()));
            if goes_direct {
                direct.push(piece.in_file().start, piece.in_buffer.clone());
            } else if whole && bypasses {
                spilled.push(piece.page, piece.in_buffer);
                continue;
            }
            // A page shared with a neighbour is buffered even so. Otherwise the neighbour could load it
            // before our write lands, and write it back after.
            if !whole && (goes_direct || bypasses) {
                self.buffer.write_edge(disk, &self.space, piece, bytes)?;
            } else if !goes_direct {
                self.buffer.write(disk, &self.space, piece, bytes)?;
            }
        }
        for (offset, part) in spilled.0 {
            self.buffer.bypass(disk, &self.space, offset, &bytes[part])?;
        }
        direct.in_file().for_each(|range| self.buffer.discard(&range));
        Ok(direct)
    }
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
        let _state = self.state_to_write()?;
        self.latch(self.disk.start_syncing())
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

    fn state_to_read(&self) -> io::Result<MutexGuard<'_, State>> {
        if self.disk.owner.is_current() {
            return Ok(self.state.lock());
        }
        let busy = || io::Error::other("another thread was using the file when this process was forked");
        self.state.try_lock_for(FORKED_PATIENCE).ok_or_else(busy)
    }

    fn state_to_write(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.state_to_read()?;
        self.check_writable().map(|()| state)
    }

    /// The end of the space allocated so far.
    pub fn size(&self) -> io::Result<u64> {
        Ok(self.state_to_read()?.space.end())
    }

    /// Whether there is anything to commit. Never so in a forked child, whose changes are its parent's.
    pub fn is_dirty(&self) -> bool {
        self.disk.owner.is_current() && self.state.lock().dirty
    }

    /// Reads the file with this transaction's writes, and returns the count, which is short only at
    /// [`size`](Self::size).
    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut guard = self.state_to_read()?;
        let state = &mut *guard;
        let count = state.space.end().saturating_sub(offset).min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..count];
        // A failure to make room is the next write's to report.
        let mut make_room = || {
            !state.buffer.is_full()
                || self
                    .check_writable()
                    .and_then(|()| self.latch(state.buffer.make_room(&self.disk, &state.space)))
                    .is_ok()
        };
        if count <= SMALL_READ && make_room() {
            state.buffer.read(&self.disk, offset, buffer)?;
        } else {
            let in_place = state.buffer.read_displaced(&self.disk, offset, buffer)?;
            drop(guard);
            in_place
                .0
                .into_iter()
                .try_for_each(|(source, part)| self.disk.read(source, &mut buffer[part]))?;
        }
        Ok(count)
    }

    /// Finds room for `size` bytes: the smallest free range that holds them, or else at the end.
    ///
    /// **The bytes are not zero.** Until written they hold anything, and not always the same.
    pub fn allocate(&self, size: u64) -> io::Result<u64> {
        let state = &mut *self.state_to_write()?;
        let offset = state.space.allocate(size)?;
        state.dirty = true;
        self.disk.expect(state.space.end());
        self.latch(state.buffer.make_way(&self.disk, &state.space)).map(|()| offset)
    }

    /// Writes to space that is in use, whether by the last commit or newly allocated.
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.check_writable()?;
        let _in_flight = (bytes.len() >= LARGE_WRITE).then(|| self.in_flight.read());
        let mut state = self.state_to_write()?;
        let range = state.space.used_range(offset, bytes.len() as u64)?;
        state.dirty = true;
        // If nothing reaches the disk before the commit, that needs no reservation and fewer syncs.
        let is_held_back = || state.buffer.is_small(bytes.len(), self.syncs()) && !self.disk.has_written();
        if bytes.len() < LARGE_WRITE || is_held_back() {
            return self.latch(state.write(&self.disk, offset, bytes));
        }
        let direct = self.latch(state.write_large(&self.disk, range, bytes))?;
        drop(state);
        for (target, part) in &direct.0 {
            self.latch(self.disk.write_past_buffer(*target, &bytes[part.clone()]))?;
        }
        // A read during the write may have kept a page from before it.
        direct.in_file().for_each(|range| self.state.lock().buffer.discard(&range));
        Ok(())
    }

    /// Writes `size` zeros. Where the file has never reached, that takes no time and no disk space.
    pub fn write_zeros(&self, offset: u64, size: u64) -> io::Result<()> {
        let mut state = self.state_to_write()?;
        let range = state.space.used_range(offset, size)?;
        state.dirty = true;
        let untouched =
            whole_pages(&(offset.max(self.disk.size()).max(state.space.protected_end())..range.end));
        state.buffer.discard(&untouched);
        state.has_holes |= !untouched.is_empty();
        drop(state);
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
        let mut state = self.state_to_write()?;
        let range = state.space.used_range(offset, size)?;
        state.space.free(range.clone())?;
        state.buffer.discard(&range);
        state.dirty = true;
        Ok(())
    }

    /// Offers ranges that the last commit does not use, whatever this transaction has done since.
    ///
    /// They come from a walk of the storage underneath, with no commit between the walk and this call.
    pub fn add_free_space(&self, ranges: impl IntoIterator<Item = Range<u64>>) -> io::Result<()> {
        let mut state = self.state_to_write()?;
        ranges.into_iter().for_each(|range| state.space.add_unused(range));
        Ok(())
    }
}
