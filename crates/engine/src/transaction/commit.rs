//! Ending a transaction, one way or the other.

use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::{Address, HeaderOptions, ObjectHeader, Superblock, create_paged_extension};
use hyperslab_storage::{Access, FileStorage, Storage};

use super::{WriteTxn, Writer};
use crate::runtime::{host, lock};
use crate::snapshot::Pending;
use crate::{Error, Options, Result, hook};

/// A new file before its first commit.
pub(super) struct Blank {
    /// The writer's steps when the file last held nothing but its root group.
    steps: u64,
    /// After a rollback, a file with nothing in it replaces no other.
    is_rolled_back: bool,
}

/// Makes a blank file's root group and any extension of its superblock, which always land at the same addresses.
pub(super) fn create_root(writer: &Writer, options: &Options) -> Result<(Address, Option<Address>, Blank)> {
    let extension = options.page_size.map(|size| create_paged_extension(writer, size)).transpose()?;
    let root =
        ObjectHeader::create_group(writer, HeaderOptions { track_order: options.track_order, links: 1 })?;
    Ok((root.address, extension, Blank { steps: writer.steps.get(), is_rolled_back: false }))
}

/// Whether a file that is being closed can have a last commit. Fails if changes are lost for want of it.
pub(crate) fn check_closable(pending: &Pending) -> Result<bool> {
    match pending.transaction.check_writable() {
        // The failure may have met another thread, or a read. A forked child has nothing of its own to lose.
        Err(error) if pending.transaction.is_dirty() => {
            Err(Error::from(error).during("the last changes were not committed"))
        }
        checked => Ok(checked.is_ok()),
    }
}

impl WriteTxn {
    /// Of a new file with no commit and nothing in it.
    fn untouched(&self) -> Option<&Blank> {
        self.blank.as_ref().filter(|blank| blank.steps == self.writer.steps.get())
    }

    /// Commits, and makes what follows last only if it is committed in turn.
    pub(crate) fn begin(&mut self, admit_readers: &dyn Fn()) -> Result<()> {
        self.snapshot().refuse_in_swmr("transactions")?;
        // An empty file must not replace the old one before the transaction that fills it has succeeded.
        if self.untouched().is_none() {
            self.commit(admit_readers)?;
        }
        self.is_provisional = true;
        Ok(())
    }

    /// Calls `admit_readers` once nothing that a read sees will change any more.
    pub(crate) fn commit(&mut self, admit_readers: &dyn Fn()) -> Result<()> {
        self.is_provisional = false;
        self.check_not_poisoned()?;
        if self.untouched().is_some_and(|blank| blank.is_rolled_back) {
            return Ok(());
        }
        host::uninterrupted(|| {
            self.delete_unused_orphans(usize::MAX)?;
            self.store(self.writer.pending().write_cache.keys(|_| true))
        })?;
        if self.writer.pending().transaction.is_dirty() {
            // What this finds is stored for the next writer.
            self.find_space(0)?;
        }
        // While a draft takes its name, a link could find the file that it replaces.
        if self.draft.is_none() {
            admit_readers();
        }
        self.sync_raw_files()?;
        let (snapshot, pending) = (&*self.writer.snapshot, self.writer.pending());
        if !pending.transaction.is_dirty() {
            return Ok(());
        }
        let seals = snapshot.is_sealed() && hook::all().any(|hook| hook.needs_seal(snapshot));
        pending.transaction.commit_and_seal(seals, |end| {
            let superblock =
                Superblock { end: Address(end - snapshot.base()), ..snapshot.superblock.clone() };
            superblock.encode(self.first_superblock.as_deref(), snapshot.base())
        })?;
        self.committed_seal = snapshot.is_sealed();
        self.blank = None;
        self.created = Default::default();
        self.committed_orphans = self.orphans.clone();
        pending.is_draft.store(false, Relaxed);
        // Later commits to a file without its name would seem to succeed, and never be found.
        let published = self.draft.take().map_or(Ok(()), |draft| draft.publish(pending.transaction.syncs()));
        Ok(pending.transaction.latch(published)?)
    }

    fn sync_raw_files(&mut self) -> Result<()> {
        let transaction = &self.writer.pending().transaction;
        let sync = |path| match FileStorage::open(path, Access::Write) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
            file => file?.sync(),
        };
        Ok(transaction.latch(self.raw_files.drain().filter(|_| transaction.syncs()).try_for_each(sync))?)
    }

    pub(crate) fn rollback(&mut self) -> Result<()> {
        let (snapshot, pending) = (&*self.writer.snapshot, self.writer.pending());
        pending.transaction.rollback()?;
        pending.write_cache.clear();
        pending.overlays.change(|all| all.clear());
        pending.edits.add(1);
        pending.renames.add(1);
        snapshot.set_sealed(self.committed_seal);
        snapshot.forget_everything();
        lock(&self.writer.heap).restart();
        self.scales = Default::default();
        self.hooks_have_seen.clear();
        self.created.drain().for_each(|address| snapshot.objects.remove(address));
        self.orphans = self.committed_orphans.clone();
        self.is_poisoned = false;
        if self.blank.is_some() {
            let (.., blank) = self.indivisibly(|txn| create_root(&txn.writer, &txn.options))?;
            self.blank = Some(Blank { is_rolled_back: true, ..blank });
        }
        Ok(())
    }

    /// The last commit of a file that is being closed.
    pub(crate) fn finish(&mut self) -> Result<()> {
        if self.is_provisional {
            self.rollback()?;
        }
        self.check_not_poisoned()?;
        // Deleting a group can leave its members without a link.
        while !self.orphans.is_empty() {
            self.orphans.iter().for_each(|&address| self.snapshot().objects.remove(address));
            self.delete_unused_orphans(usize::MAX)?;
        }
        self.commit(&|| ())?;
        Ok(self.writer.pending().transaction.settle()?)
    }
}
