//! What a writer has changed since its last commit, as far as reads have to know.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use hyperslab_storage::{Storage, Transaction};

use super::overlay::Overlays;
use super::write_cache::WriteCache;

pub(crate) struct Pending {
    /// The file's bytes, with the changes.
    pub transaction: Transaction,
    /// The last commit.
    pub storage: Arc<dyn Storage>,
    pub write_cache: WriteCache,
    pub overlays: Overlays,
    /// Whether the file's name still belongs to the file that this one is going to replace.
    pub is_draft: AtomicBool,
    edits: AtomicU64,
    renames: AtomicU64,
}

impl Pending {
    pub fn new(transaction: Transaction, storage: Arc<dyn Storage>, is_draft: bool) -> Self {
        Self {
            transaction,
            storage,
            write_cache: WriteCache::default(),
            overlays: Overlays::default(),
            is_draft: is_draft.into(),
            edits: 0.into(),
            renames: 0.into(),
        }
    }

    /// A count that rises with every change.
    pub fn edits(&self) -> u64 {
        self.edits.load(Relaxed)
    }

    pub fn note_edit(&self) {
        self.edits.fetch_add(1, Relaxed);
    }

    /// A count that rises whenever a path may have stopped leading where it did.
    pub fn renames(&self) -> u64 {
        self.renames.load(Relaxed)
    }

    pub fn note_rename(&self) {
        self.renames.fetch_add(1, Relaxed);
    }
}
