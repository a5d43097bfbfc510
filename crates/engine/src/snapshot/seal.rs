//! Whether another library may have written to the file.
//!
//! What a client derives from datasets, as an index does, holds only if its hooks have seen every change. The client
//! says when that is so. A commit then writes the storage's seal, which any other writer breaks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_storage::{Revision, Storage};

use super::{Backing, Snapshot};
use crate::runtime::host;
use crate::{Result, cache};

/// A storage, and its revision from before a snapshot read any of it.
pub(crate) struct Opened {
    storage: Arc<dyn Storage>,
    revision: Revision,
}

impl Opened {
    pub fn now(storage: &Arc<dyn Storage>) -> Option<Self> {
        storage.revision().map(|revision| Self { storage: storage.clone(), revision })
    }
}

impl Snapshot {
    pub fn is_sealed(&self) -> bool {
        self.sealed.load(Relaxed)
    }

    pub(crate) fn set_sealed(&self, is_sealed: bool) {
        self.sealed.store(is_sealed, Relaxed);
    }

    /// Whether a writer that ignores the lock may have changed the file since the snapshot was opened.
    pub fn is_overwritten(&self) -> Result<bool> {
        let Some(Opened { storage, revision }) = self.opened.as_ref().filter(|_| !self.is_writable()) else {
            return Ok(false);
        };
        if storage.revision().is_some_and(|now| !now.was_written_since(revision)) {
            return Ok(false);
        }
        match &self.disk.backing {
            // Reads notice the commits of our own writer.
            Backing::Live(_, commit) => Ok(host::detached(|| commit.is_last())?),
            _ => Ok(true),
        }
    }

    /// The file's revision, if that is what the snapshot shows.
    pub fn revision(&self) -> Option<&Revision> {
        let Opened { storage, revision } = self.opened.as_ref().filter(|_| self.generation().1 == 0)?;
        (storage.revision().as_ref() == Some(revision)).then_some(revision)
    }

    /// Waits until any further write would change the [revision](Self::revision), and tells whether that can be.
    pub fn settle_revision(&self) -> bool {
        let Some(wait) = self.revision().and_then(Revision::time_to_settle) else { return false };
        host::detached(|| std::thread::sleep(wait));
        // They may be from before that moment.
        cache::forget_snapshot(self.id());
        true
    }
}
