//! A lasting name for an object.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::{Address, ObjectKind};

use super::Reader;
use crate::snapshot::{Backing, Object, Slot};
use crate::{Dataset, Error, File, Result, Snapshot};

/// An object of an open file. It keeps the file open, and keeps the object if its last link is deleted.
#[derive(Clone)]
pub struct Node {
    file: Arc<File>,
    address: Address,
    kind: ObjectKind,
    /// The absolute path by which it was reached, unless that was a reference.
    pub(super) path: Option<Vec<u8>>,
    /// How many links had been moved or deleted by then.
    pub(crate) renames: u64,
    /// The snapshot in which it was reached.
    snapshot: u64,
    slot: Arc<Slot>,
    pub(super) read_only: bool,
}

impl Node {
    /// The root group, which is the only object that is named before it is loaded.
    pub(super) fn root(file: &Arc<File>, snapshot: &Snapshot) -> Self {
        Self::new(file, snapshot, None, Some(b"/".to_vec()))
    }

    pub(super) fn new(
        file: &Arc<File>,
        snapshot: &Snapshot,
        object: Option<Arc<Object>>,
        path: Option<Vec<u8>>,
    ) -> Self {
        let address = object.as_ref().map_or(snapshot.superblock.root, |object| object.address());
        Self {
            file: file.clone(),
            address,
            kind: object.as_ref().map_or(ObjectKind::Group, |object| object.kind),
            path,
            renames: snapshot.pending().map_or(0, |pending| pending.renames.get()),
            snapshot: snapshot.id(),
            slot: snapshot.slot(address, object),
            read_only: false,
        }
    }

    pub fn file(&self) -> &Arc<File> {
        &self.file
    }

    pub fn address(&self) -> Address {
        self.address
    }

    pub fn kind(&self) -> ObjectKind {
        self.kind
    }

    /// A node that refuses changes, as do all that are reached from it.
    #[must_use]
    pub fn read_only(self) -> Self {
        Self { read_only: true, ..self }
    }

    /// Makes every node that names this object now [read-only](Self::read_only).
    pub fn freeze(&self) {
        self.slot.frozen.store(true, Relaxed);
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only || self.slot.frozen.load(Relaxed)
    }

    /// Whether another node names this object, in a file that is open for writing.
    pub fn has_twin(&self) -> bool {
        Arc::strong_count(&self.slot) > 1
    }

    /// The path by which it was reached, which may have been moved since.
    pub fn known_path(&self) -> Option<&[u8]> {
        self.path.as_deref()
    }

    /// Names this object and its file in an error.
    pub fn explain(&self, error: Error) -> Error {
        error.at(&self.file.name(), self.path.as_deref())
    }

    /// Runs `work` on one state of the object. For a live reader, that can take several runs.
    #[inline]
    pub fn read<T>(&self, mut work: impl FnMut(&Reader) -> Result<T>) -> Result<T> {
        self.file.read(|snapshot| work(&self.reader(snapshot)?)).map_err(|error| self.explain(error))
    }

    /// Like [`read`](Self::read), for a node that may be in the file that `other` is already reading.
    pub fn read_beside<T>(&self, other: &Reader, mut work: impl FnMut(&Reader) -> Result<T>) -> Result<T> {
        if self.shares_file_with(other.node) { work(&self.reader(other.snapshot)?) } else { self.read(work) }
    }

    /// The description of a dataset that may be in the file that `other` is already reading.
    pub(crate) fn dataset_beside(&self, other: &Reader) -> Result<Arc<Dataset>> {
        self.read_beside(other, |own| own.dataset())
    }

    /// Whether both go through one snapshot, so that what one changes the other sees.
    pub fn shares_file_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file.shared, &other.file.shared)
    }

    #[inline]
    pub(crate) fn reader<'a>(&'a self, snapshot: &'a Snapshot) -> Result<Reader<'a>> {
        let object = match self.slot.object.load_full() {
            Some(object) if object.snapshot == snapshot.id() => object,
            _ => self.load(snapshot)?,
        };
        Ok(Reader { node: self, snapshot, object })
    }

    fn load(&self, snapshot: &Snapshot) -> Result<Arc<Object>> {
        if self.slot.undone.load(Relaxed) {
            return Err(Error::invalid(
                "the object has been rolled back, or its version deleted or rewritten",
            ));
        }
        let has_moved_on =
            self.snapshot != snapshot.id() && matches!(snapshot.disk.backing, Backing::Live(..));
        let object = if has_moved_on { self.find_again(snapshot)? } else { snapshot.object(self.address)? };
        self.slot.object.store(Some(object.clone()));
        Ok(object)
    }

    /// In a later commit the address may hold something else, so a live reader goes by the path.
    fn find_again(&self, snapshot: &Snapshot) -> Result<Arc<Object>> {
        let gone = || Error::changed("the writer has committed since this object was reached by reference");
        let root = Self::root(&self.file, snapshot);
        let found = root.reader(snapshot)?.get(self.path.as_deref().ok_or_else(gone)?)?;
        if !found.shares_file_with(self) {
            return Err(Error::changed("the writer has replaced the object by a link to another file"));
        }
        // In the writer's forked child the path may have been out of date before the fork.
        if self.file.is_writable() && found.address != self.address {
            return Err(Error::changed("the writer has put another object at its path"));
        }
        snapshot.object(found.address)
    }
}
