//! Ending a transaction, one way or the other.

use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::{Address, HeaderOptions, ObjectHeader, Superblock};

use crate::runtime::{host, lock};
use crate::{Result, View};

/// Makes a blank file's root group, which always lands at the same address.
pub(crate) fn create_root(view: &View) -> Result<Address> {
    let options = HeaderOptions { track_order: view.changing()?.options.track_order, links: 1 };
    Ok(ObjectHeader::create_group(view, options)?.address)
}

pub(crate) fn commit(view: &View) -> Result<()> {
    let writer = view.changing()?;
    writer.check_whole()?;
    host::uninterrupted(|| {
        view.delete_unused_orphans(usize::MAX)?;
        view.store_changed(|_| true)
    })?;
    if !writer.transaction.is_dirty() {
        return Ok(());
    }
    writer.transaction.commit_and_seal(view.should_seal(), |end| {
        let superblock = Superblock { end: Address(end - view.base()), ..view.superblock.clone() };
        superblock.encode(writer.first_superblock.as_deref(), view.base())
    })?;
    view.vouched.commit();
    writer.blank.store(false, Relaxed);
    let mut lifetimes = writer.lifetimes();
    lifetimes.created = Default::default();
    lifetimes.committed_orphans = lifetimes.orphans.clone();
    drop(lifetimes);
    let draft = lock(&writer.draft).take();
    Ok(draft.map_or(Ok(()), |draft| draft.publish(writer.options.sync))?)
}

pub(crate) fn rollback(view: &View) -> Result<()> {
    let writer = view.changing()?;
    writer.transaction.rollback()?;
    view.vouched.rollback();
    writer.changed.clear();
    writer.borrowers.clear();
    lock(&writer.heap).restart();
    view.forget_everything();
    let mut lifetimes = writer.lifetimes();
    lifetimes.created.drain().for_each(|address| view.objects.remove(address));
    lifetimes.orphans = lifetimes.committed_orphans.clone();
    drop(lifetimes);
    writer.edits.fetch_add(1, Relaxed);
    writer.renames.fetch_add(1, Relaxed);
    writer.torn.store(false, Relaxed);
    if writer.blank.load(Relaxed) {
        writer.indivisibly(|| create_root(view))?;
    }
    Ok(())
}

/// The last commit of a file that is being closed.
pub(crate) fn finish(view: &View) -> Result<()> {
    let writer = view.changing()?;
    // A forked child has nothing of its own to commit, and a failed write has been reported.
    if writer.transaction.check_writable().is_err() {
        return Ok(());
    }
    writer.check_whole()?;
    let orphans = writer.lifetimes().orphans.clone();
    orphans.into_iter().for_each(|address| view.objects.remove(address));
    commit(view)
}
