//! Ending a transaction, one way or the other.

use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::{Address, HeaderOptions, ObjectHeader, Superblock};
use hyperslab_storage::{Access, FileStorage, Storage};

use super::Writer;
use crate::runtime::{host, lock};
use crate::{Error, File, Result, Snapshot};

/// Makes a blank file's root group, which always lands at the same address.
pub(crate) fn create_root(snapshot: &Snapshot) -> Result<Address> {
    let writer = snapshot.changing()?;
    let options = HeaderOptions { track_order: writer.options.track_order, links: 1 };
    let root = ObjectHeader::create_group(snapshot, options)?.address;
    writer.blank_writes.store(writer.structure_writes.load(Relaxed), Relaxed);
    Ok(root)
}

/// Commits, and makes what follows last only if it is committed in turn.
pub(crate) fn begin(snapshot: &Snapshot) -> Result<()> {
    let writer = snapshot.changing()?;
    // An empty file must not replace the old one before the transaction that fills it has succeeded.
    if !writer.is_untouched() {
        commit(snapshot)?;
    }
    writer.provisional.store(true, Relaxed);
    Ok(())
}

pub(crate) fn commit(snapshot: &Snapshot) -> Result<()> {
    let writer = snapshot.changing()?;
    writer.provisional.store(false, Relaxed);
    writer.check_whole()?;
    if writer.is_untouched() && writer.rolled_back.load(Relaxed) {
        return Ok(());
    }
    host::uninterrupted(|| {
        snapshot.delete_unused_orphans(usize::MAX)?;
        snapshot.store_changed(|_| true)
    })?;
    sync_raw_files(writer)?;
    if !writer.transaction.is_dirty() {
        return Ok(());
    }
    writer.transaction.commit_and_seal(snapshot.should_seal(), |end| {
        let superblock = Superblock { end: Address(end - snapshot.base()), ..snapshot.superblock.clone() };
        superblock.encode(writer.first_superblock.as_deref(), snapshot.base())
    })?;
    snapshot.vouched.commit();
    writer.blank.store(false, Relaxed);
    let mut lifetimes = writer.lifetimes();
    lifetimes.created = Default::default();
    lifetimes.committed_orphans = lifetimes.orphans.clone();
    drop(lifetimes);
    let draft = lock(&writer.draft).take();
    // Later commits to a file without its name would seem to succeed, and never be found.
    let published = draft.map_or(Ok(()), |draft| draft.publish(writer.transaction.syncs()));
    Ok(writer.transaction.latch(published)?)
}

fn sync_raw_files(writer: &Writer) -> Result<()> {
    let paths = std::mem::take(&mut *lock(&writer.raw_files));
    let sync = |path| match FileStorage::open(path, Access::Write) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        file => file?.sync(),
    };
    Ok(writer
        .transaction
        .latch(paths.into_iter().filter(|_| writer.transaction.syncs()).try_for_each(sync))?)
}

pub(crate) fn rollback(snapshot: &Snapshot) -> Result<()> {
    let writer = snapshot.changing()?;
    writer.transaction.rollback()?;
    snapshot.vouched.rollback();
    writer.changed.clear();
    writer.borrowers.clear();
    lock(&writer.heap).restart();
    *lock(&writer.scales) = Default::default();
    snapshot.forget_everything();
    let mut lifetimes = writer.lifetimes();
    lifetimes.created.drain().for_each(|address| snapshot.objects.remove(address));
    lifetimes.orphans = lifetimes.committed_orphans.clone();
    drop(lifetimes);
    writer.edits.fetch_add(1, Relaxed);
    writer.renames.fetch_add(1, Relaxed);
    writer.torn.store(false, Relaxed);
    writer.rolled_back.store(true, Relaxed);
    if writer.blank.load(Relaxed) {
        writer.indivisibly(|| create_root(snapshot))?;
    }
    Ok(())
}

impl File {
    /// Does the part of a commit that takes memory, and fails only for want of it. Unlike a close that fails, this
    /// keeps the changes for another try.
    pub fn prepare_commit(&self) -> Result<()> {
        let store = |snapshot: &Snapshot| {
            let writer = snapshot.changing()?;
            if writer.changed.is_empty() {
                return Ok(());
            }
            writer.check_whole()?;
            let orphans: foldhash::HashSet<Address> = writer.lifetimes().orphans.iter().copied().collect();
            host::detached(|| {
                host::uninterrupted(|| snapshot.store_changed(|address| !orphans.contains(&address)))
            })
        };
        match self.change(store) {
            Err(error) if error.is_out_of_memory() => Err(error.at(&self.name(), None)),
            // The commit meets any other failure again, and reports it.
            _ => Ok(()),
        }
    }
}

/// The last commit of a file that is being closed.
pub(crate) fn finish(snapshot: &Snapshot) -> Result<()> {
    let writer = snapshot.changing()?;
    if let Err(error) = writer.transaction.check_writable() {
        // The failure may have met another thread, or a read. A forked child has nothing of its own to lose.
        let lost = Error::from(error).during("the last changes were not committed");
        return if writer.transaction.is_dirty() { Err(lost) } else { Ok(()) };
    }
    if writer.provisional.load(Relaxed) {
        rollback(snapshot)?;
    }
    writer.check_whole()?;
    // Deleting a group can leave its members without a link.
    while !writer.lifetimes().orphans.is_empty() {
        writer.lifetimes().orphans.iter().for_each(|&address| snapshot.objects.remove(address));
        snapshot.delete_unused_orphans(usize::MAX)?;
    }
    commit(snapshot)?;
    Ok(writer.transaction.settle()?)
}
