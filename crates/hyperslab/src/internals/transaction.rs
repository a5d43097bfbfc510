//! Decides when a file commits, so that nothing commits part of a transaction.
//!
//! Handles on one file share their changes, so a transaction belongs to the file, whichever handle began it.
//! It covers the writes of all threads, but only the thread that began it may commit, undo or close meanwhile.

use std::sync::{Arc, Weak};

use hyperslab_engine::runtime::{Guarded, host};
use hyperslab_engine::{Error, ErrorKind, File, LockGuard, Result};

use super::reentrant_lock::ReentrantLock;

/// The files that are in a transaction or a commit. A forked child has no part in its parent's.
static BUSY: Guarded<Vec<(u128, Weak<Commits>)>> = Guarded::new();

#[derive(Default)]
struct Commits {
    /// Held throughout a transaction, and during a commit so that none begins in the middle of it.
    lock: ReentrantLock,
    nesting: Guarded<Nesting>,
}

#[derive(Default)]
struct Nesting {
    depth: usize,
    /// An inner block cannot be undone alone: the outer block's changes went too, and it must not carry on.
    is_spoiled: bool,
    /// The handles to close at the end.
    closing: Vec<Arc<File>>,
    /// Held by a transaction that runs none of the user's code. To other threads, that is one call like any other.
    exclusive: Option<LockGuard>,
}

impl Commits {
    fn of(file: &File) -> Arc<Self> {
        let mut busy = BUSY.lock();
        busy.retain(|(_, commits)| commits.strong_count() > 0);
        let known = busy.iter().find(|(identity, _)| *identity == file.identity());
        known.and_then(|(_, commits)| commits.upgrade()).unwrap_or_else(|| {
            let commits = Arc::<Self>::default();
            busy.push((file.identity(), Arc::downgrade(&commits)));
            commits
        })
    }

    fn is_in_transaction(&self) -> bool {
        self.nesting.lock().depth > 0
    }

    fn is_in_users_transaction(&self) -> bool {
        let nesting = self.nesting.lock();
        nesting.depth > 0 && nesting.exclusive.is_none()
    }

    /// Runs `work` outside any transaction or inside this thread's, and refuses to `verb` in another's.
    fn locked(file: &File, verb: &str, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        if !(file.is_writable() && file.is_open()) {
            return work(&Self::default());
        }
        file.check_unlocked()?;
        let commits = Self::of(file);
        if !commits.lock.acquire(|| Ok(!commits.is_in_users_transaction()))? {
            let message = format!("cannot {verb} the file while another thread's transaction is open");
            return Err(Error::new(ErrorKind::Conflict, message).at(&file.name(), None));
        }
        let result = work(&commits);
        commits.lock.release();
        result
    }

    fn leave(&self, file: &File, has_succeeded: bool) -> Result<()> {
        let mut nesting = self.nesting.lock();
        nesting.depth = nesting.depth.saturating_sub(1);
        let (is_outermost, is_kept) = (nesting.depth == 0, has_succeeded && !nesting.is_spoiled);
        nesting.is_spoiled |= !is_kept && file.is_writable();
        let Nesting { closing, exclusive, .. } =
            if is_outermost { std::mem::take(&mut *nesting) } else { Nesting::default() };
        drop(nesting);

        let commit = || if is_outermost { file.commit() } else { Ok(()) };
        // The commit only ends the transaction.
        let undo = || file.rollback().and_then(|()| commit());
        let mut result = match is_kept {
            // A block that fails must not turn up in a later commit.
            true => commit()
                .or_else(|error| if error.is_out_of_memory() { undo().and(Err(error)) } else { Err(error) }),
            false if file.is_open() && file.is_writable() => undo(),
            false => Ok(()),
        };
        if has_succeeded && !is_kept {
            let message = "The transaction was rolled back, because one nested in it was";
            result = match result {
                Err(error) if matches!(error.kind(), ErrorKind::Host(_) | ErrorKind::OutOfMemory) => {
                    Err(error)
                }
                _ => Err(Error::new(ErrorKind::Conflict, message)),
            };
        }
        drop(exclusive);
        for file in closing {
            result = result.and(file.close());
        }
        self.lock.release();
        result
    }
}

/// Commits, unless this thread is in a transaction.
pub fn flush(file: &File) -> Result<()> {
    Commits::locked(file, "flush", |commits| if commits.is_in_transaction() { Ok(()) } else { file.commit() })
}

/// Commits, and starts SWMR mode.
pub fn start_swmr(file: &File) -> Result<()> {
    Commits::locked(file, "flush", |commits| {
        if !commits.is_in_transaction() {
            return file.start_swmr();
        }
        Err(Error::new(ErrorKind::Conflict, "SWMR mode cannot start inside a transaction")
            .at(&file.name(), None))
    })
}

pub fn rollback(file: &File) -> Result<()> {
    Commits::locked(file, "roll back", |commits| {
        let mut nesting = commits.nesting.lock();
        nesting.is_spoiled |= nesting.depth > 1;
        drop(nesting);
        file.rollback()
    })
}

/// Commits and closes: at the end of this thread's transaction, if it is in one.
pub fn close(file: &Arc<File>) -> Result<()> {
    Commits::locked(file, "close", |commits| {
        if !commits.is_in_transaction() {
            return file.prepare_commit().and_then(|()| file.close());
        }
        commits.nesting.lock().closing.push(file.clone());
        Ok(())
    })
}

/// One block of a transaction, which is undone if it is dropped.
pub struct Transaction {
    file: Arc<File>,
    /// `None` once it has ended.
    commits: Option<Arc<Commits>>,
}

impl Transaction {
    /// Waits for another thread's transaction. With `is_exclusive`, other threads cannot use the file until the end.
    pub fn begin(file: &Arc<File>, is_exclusive: bool) -> Result<Self> {
        if file.is_writable() {
            file.check_unlocked()?;
        }
        let commits = Commits::of(file);
        commits.lock.acquire(|| host::check_interrupt().map(|()| true))?;
        let begin = || {
            if commits.is_in_transaction() || !file.is_writable() {
                return file.read(|_| Ok(None));
            }
            let exclusive = is_exclusive.then(|| file.lock_exclusive()).transpose()?;
            file.begin().map(|()| exclusive)
        };
        let exclusive = begin().inspect_err(|_| commits.lock.release())?;
        let mut nesting = commits.nesting.lock();
        nesting.exclusive = nesting.exclusive.take().or(exclusive);
        nesting.depth += 1;
        drop(nesting);
        Ok(Self { file: file.clone(), commits: Some(commits) })
    }

    /// Keeps the block's changes. The outermost block commits them.
    pub fn commit(mut self) -> Result<()> {
        self.leave(true)
    }

    /// Undoes the whole transaction, so that the blocks around this one fail too.
    pub fn abort(mut self) -> Result<()> {
        self.leave(false)
    }

    fn leave(&mut self, has_succeeded: bool) -> Result<()> {
        self.commits.take().map_or(Ok(()), |commits| commits.leave(&self.file, has_succeeded))
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        // A file that cannot be rolled back refuses further changes, which tells the user.
        drop(self.leave(false));
    }
}
