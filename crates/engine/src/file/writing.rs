//! The way in to change a file, and committing and closing it.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use parking_lot::{ArcMutexGuard, RawMutex};

use super::handle::{Shared, closed};
use super::{File, registry};
use crate::runtime::passes::Access;
use crate::runtime::{changes, host};
use crate::snapshot::ChunkKey;
use crate::transaction::check_closable;
use crate::{Error, ErrorKind, Result, WriteTxn};

/// A file's transaction, in the hands of the thread that has its lock for writing.
pub(crate) type TxnGuard = ArcMutexGuard<RawMutex, WriteTxn>;

type EndingStep = fn(&mut WriteTxn, &dyn Fn()) -> Result<()>;

/// Gives a flag a value until it is dropped, and then the other one.
fn set_for_now(flag: &AtomicBool, value: bool) -> impl Drop {
    flag.store(value, SeqCst);
    scopeguard::guard(flag, move |flag| flag.store(!value, SeqCst))
}

fn read_only() -> Error {
    Error::new(ErrorKind::ReadOnly, "the file is read-only")
}

impl Shared {
    /// Runs `work` for the thread that has the lock for writing.
    fn change<T>(&self, work: impl FnOnce(&mut TxnGuard) -> Result<T>) -> Result<T> {
        let snapshot = self.snapshot.load();
        let pending = snapshot.as_deref().ok_or_else(closed)?.pending().ok_or_else(read_only)?;
        pending.transaction.check_writable()?;
        let _changing = set_for_now(&self.changing, true);
        let mut txn = self.txn.load().as_ref().ok_or_else(closed)?.lock_arc();
        changes::note();
        work(&mut txn)
    }

    /// Runs a step that ends the transaction, and gives it the means to let readers in.
    fn end_with(&self, txn: &mut WriteTxn, step: EndingStep) -> Result<()> {
        // A file object is slow to use from two threads at once.
        let is_hosted = txn.snapshot().disk.hosted;
        let admit_readers = || {
            if !is_hosted {
                self.lock.get().admit_readers();
            }
        };
        host::detached(|| step(txn, &admit_readers))
    }

    /// Commits if the file is writable, and closes it whatever comes of that.
    pub(super) fn close(&self) -> Result<()> {
        let _pass = self.lock.get().write(Access::Commit)?;
        let (Some(snapshot), txn) = (self.snapshot.swap(None), self.txn.swap(None)) else { return Ok(()) };
        self.related.close();
        if self.changing.load(SeqCst) {
            // The thread that was changing it stayed in the parent process.
            std::mem::forget(txn);
            return Ok(());
        }
        let Some(txn) = txn else { return Ok(()) };
        let result = host::detached(move || match snapshot.pending().map(check_closable).transpose()? {
            Some(true) => txn.lock().finish(),
            _ => Ok(()),
        });
        registry::forget(self);
        result
    }
}

impl File {
    /// Runs `work` while no other thread uses the file, if this handle may change it.
    pub(crate) fn change<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut TxnGuard) -> Result<T>,
    ) -> Result<T> {
        if !self.writable && self.is_open() {
            return Err(read_only());
        }
        self.exclusively(access, work)
    }

    /// Like [`change`](Self::change), through any handle on a file that is open for writing.
    pub(crate) fn exclusively<T>(
        &self,
        access: Access,
        work: impl FnOnce(&mut TxnGuard) -> Result<T>,
    ) -> Result<T> {
        let _pass = self.shared.lock.get().write(access)?;
        if !self.open.load(Relaxed) {
            return Err(closed());
        }
        self.shared.change(work)
    }

    /// Lets other threads read and edit the file while `work` fills new space. Commits and rollbacks wait.
    ///
    /// What was read of the file before may be out of date afterwards.
    pub(crate) fn unlocked<T: Send>(
        &self,
        txn: &mut TxnGuard,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> Result<T> {
        let lock = self.shared.lock.get();
        // A file object is slow to use from two threads at once.
        if txn.snapshot().disk.hosted || !lock.is_all_that_is_held() {
            return work();
        }
        let result = host::detached(|| {
            TxnGuard::unlocked(txn, || {
                let settled = set_for_now(&self.shared.changing, false);
                let _aside = (lock.step_aside(), settled);
                work()
            })
        });
        txn.writer.pending().edits.add(1);
        changes::note();
        txn.check_not_poisoned().and(result)
    }

    /// Stores the chunks that wait under these keys, and compresses them without the lock.
    pub(crate) fn store_unlocked(&self, txn: &mut TxnGuard, keys: Vec<ChunkKey>) -> Result<()> {
        let Some(outgoing) = txn.start_storing(keys)? else { return Ok(()) };
        let writer = txn.writer.clone();
        let placed = self.unlocked(txn, || outgoing.place(&writer))?;
        txn.finish_storing(&outgoing, placed)
    }

    /// Does the part of a commit that compresses and takes memory, and fails only for want of that. Unlike a close
    /// that fails, this keeps the changes for another try.
    pub fn prepare_commit(&self) -> Result<()> {
        if !self.shared.is_pending_and(|pending| !pending.write_cache.is_empty()) {
            return Ok(());
        }
        let store = |txn: &mut TxnGuard| {
            txn.check_not_poisoned()?;
            let keys = txn.chunks_to_commit();
            host::uninterrupted(|| self.store_unlocked(txn, keys))
        };
        match self.change(Access::Write, store) {
            Err(error) if error.is_out_of_memory() => Err(self.explain(error)),
            // The commit meets any other failure again, and reports it.
            _ => Ok(()),
        }
    }

    fn end_with(&self, step: EndingStep) -> Result<()> {
        self.change(Access::Commit, |txn| self.shared.end_with(txn, step))
            .map_err(|error| self.explain(error))
    }

    /// Makes every change so far permanent. A read-only handle has none.
    pub fn commit(&self) -> Result<()> {
        if !self.writable {
            return self.read(|_| Ok(())).map_err(|error| self.explain(error));
        }
        drop(self.prepare_commit());
        self.end_with(WriteTxn::commit)
    }

    /// Commits, and starts a transaction: until the next commit, closing the file undoes the changes.
    pub fn begin(&self) -> Result<()> {
        drop(self.prepare_commit());
        self.end_with(WriteTxn::begin)
    }

    /// Undoes every change since the last commit.
    pub fn rollback(&self) -> Result<()> {
        self.end_with(|txn, _| txn.snapshot().refuse_in_swmr("a rollback").and_then(|()| txn.rollback()))
    }

    /// Commits, and from then on writes so that libhdf5 can follow.
    pub fn start_swmr(&self) -> Result<()> {
        self.end_with(|txn, _| txn.start_swmr())
    }

    /// Commits, and closes the file if this is its last handle.
    pub fn close(&self) -> Result<()> {
        if !self.is_open() {
            return Ok(());
        }
        let close = || {
            // This fails inside another use of the file, and the handle then stays open.
            let pass = self.shared.lock.get().write(Access::Commit)?;
            // Of the threads that close one handle, only the first may count it off.
            if !self.open.swap(false, SeqCst) {
                return Ok(());
            }
            changes::note();
            if self.shared.handles.fetch_sub(1, SeqCst) == 1 {
                drop(pass);
                return self.shared.close();
            }
            if !(self.writable && registry::is_ours(&self.shared)) {
                return Ok(());
            }
            self.shared.change(|txn| self.shared.end_with(txn, WriteTxn::commit))
        };
        close().map_err(|error| self.explain(error))
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // A handle that nobody closed does not commit for the others, which may be in a transaction.
        if self.open.swap(false, SeqCst)
            && self.shared.handles.fetch_sub(1, SeqCst) == 1
            && let Err(error) = self.shared.close()
        {
            // There is no caller to tell.
            let message = format!("changes were lost: {}", self.explain(error));
            drop(host::warn(&message, host::Warning::Loss));
        }
    }
}
