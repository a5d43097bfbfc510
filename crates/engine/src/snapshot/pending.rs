//! What a writer has changed since its last commit, as far as reads have to know.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hyperslab_format::Address;
use hyperslab_storage::{Storage, Transaction};

use super::overlay::Overlays;
use super::write_cache::WriteCache;
use crate::runtime::Counter;

pub(crate) struct Pending {
    /// The file's bytes, with the changes.
    pub transaction: Transaction,
    /// The last commit.
    pub storage: Arc<dyn Storage>,
    pub write_cache: WriteCache,
    pub overlays: Overlays,
    /// Whether the file's name still belongs to the file that this one is going to replace.
    pub is_draft: AtomicBool,
    /// Rises with every change.
    pub edits: Counter,
    /// Rises whenever a path may have stopped leading where it did.
    pub renames: Counter,
}

impl Pending {
    pub fn new(transaction: Transaction, storage: Arc<dyn Storage>, is_draft: bool) -> Self {
        Self {
            transaction,
            storage,
            write_cache: WriteCache::default(),
            overlays: Overlays::default(),
            is_draft: is_draft.into(),
            edits: Counter::default(),
            renames: Counter::default(),
        }
    }

    /// Drops the chunks that a dataset has only in memory.
    pub fn discard_chunks(&self, dataset: Address) {
        self.write_cache.discard(dataset);
        self.overlays.change(|all| all.remove(&dataset));
    }
}
