//! The right to change a file, for as long as one operation takes.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::{Address, HeapId, ObjectHeader};
use hyperslab_memory as memory;

use super::Writer;
use crate::{Node, Object, Reader, Result, Snapshot};

/// How many deleted objects are looked at with each edit, to see whether their last node has gone.
const ORPHANS_PER_EDIT: usize = 2;

/// Changes one object. Each method happens whole or not at all; if it cannot keep that promise, because
/// the disk fails or the file turns out to be damaged, nothing more is committed until a rollback.
#[derive(Clone, Copy)]
pub struct Editor<'a> {
    pub node: &'a Node,
    pub snapshot: &'a Snapshot,
    pub(super) writer: &'a Writer,
}

impl<'a> Editor<'a> {
    pub(crate) fn begin(node: &'a Node, snapshot: &'a Snapshot) -> Result<Self> {
        let writer = snapshot.changing()?;
        writer.check_whole()?;
        memory::check_leniently()?;
        node.reader(snapshot)?;
        writer.edits.fetch_add(1, Relaxed);
        snapshot.delete_unused_orphans(ORPHANS_PER_EDIT)?;
        snapshot.find_space(0)?;
        Ok(Self { node, snapshot, writer })
    }

    /// The object as it is now.
    pub fn reader(&self) -> Result<Reader<'a>> {
        self.node.reader(self.snapshot)
    }

    /// Changes another object, which may be in another file.
    pub fn beside<T>(&self, node: &Node, work: impl FnOnce(&Editor) -> Result<T>) -> Result<T> {
        if !node.shares_file_with(self.node) {
            return node.edit(work);
        }
        node.reader(self.snapshot)?;
        work(&Editor { node, ..*self })
    }

    /// Runs several changes that must not be committed in part.
    pub fn indivisibly<T>(&self, steps: impl FnOnce() -> Result<T>) -> Result<T> {
        self.writer.indivisibly(steps)
    }

    /// Runs `upkeep`, which follows a change that is complete and can as well follow the next.
    pub fn if_memory_allows(&self, upkeep: impl FnOnce() -> Result<()>) -> Result<()> {
        match upkeep() {
            Err(error) if error.is_out_of_memory() && self.writer.check_whole().is_ok() => Ok(()),
            result => result,
        }
    }

    /// Stores one variable-length value or region.
    pub fn store_in_heap(&self, bytes: &[u8]) -> Result<HeapId> {
        self.indivisibly(|| self.snapshot.store_in_heap(bytes))
    }

    /// Makes every node on this object fail from now on, so that none keeps it past its last link.
    pub fn expire(&self) {
        self.snapshot.objects.remove(self.address());
    }

    pub(super) fn address(&self) -> Address {
        self.node.address()
    }
}

impl Snapshot {
    /// Changes an object's header or what hangs on it, and shows everybody the result.
    pub(crate) fn update<T>(
        &self,
        address: Address,
        change: impl FnOnce(&mut ObjectHeader) -> Result<T>,
    ) -> Result<T> {
        let mut header = self.object(address)?.header.clone();
        self.changing()?.indivisibly(|| {
            let result = change(&mut header)?;
            self.objects.publish(&Object::new(self, header)?);
            Ok(result)
        })
    }

    /// Takes in an object whose header has just been written.
    pub(crate) fn adopt(&self, header: ObjectHeader) -> Result<Arc<Object>> {
        let object = Object::new(self, header)?;
        self.notice_object(object.address());
        self.changing()?.lifetimes().created.insert(object.address());
        self.objects.publish(&object);
        Ok(object)
    }
}
