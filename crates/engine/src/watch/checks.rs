//! What checks of a file without a seal have found, kept for the process while the file stays as it is.

use std::sync::Arc;

use hyperslab_format::Address;
use hyperslab_storage::{Revision, Storage};

use super::RowSet;
use crate::cache;
use crate::runtime::{Guarded, Lru, host};
use crate::snapshot::Backing;
use crate::{Result, Snapshot};

const KEPT_BYTES: usize = 8 << 20;
/// About what an entry takes beside its ranges.
const ENTRY_BYTES: usize = 512;

/// The addresses of a table and of one of its indexes.
pub type Checked = (Address, Address);

static FOUND: Guarded<Lru<(Revision, Checked), RowSet>> = Guarded::new();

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
    /// Whether a writer that ignores the lock may have changed rows since the snapshot was opened.
    pub fn is_overwritten(&self) -> Result<bool> {
        let Some(Opened { storage, revision }) = self.opened.as_ref().filter(|_| self.writer().is_none())
        else {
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
    fn revision(&self) -> Option<&Revision> {
        let Opened { storage, revision } = self.opened.as_ref().filter(|_| self.generation().1 == 0)?;
        (storage.revision().as_ref() == Some(revision)).then_some(revision)
    }

    /// What [`check_rows`](Self::check_rows) has found in the same bytes, through any snapshot.
    pub fn checked_rows(&self, checked: Checked) -> Option<RowSet> {
        let key = (self.revision()?.clone(), checked);
        FOUND.lock().get(&key).cloned()
    }

    /// Runs `check`, which finds the rows that an index does not describe, and keeps the answer.
    pub fn check_rows(&self, checked: Checked, check: impl FnOnce() -> Result<RowSet>) -> Result<RowSet> {
        let Some(wait) = self.revision().and_then(Revision::time_to_settle) else { return check() };
        host::detached(|| std::thread::sleep(wait));
        // They may be from before that moment.
        cache::forget_snapshot(self.id());
        let rows = check()?;
        if let Some(revision) = self.revision() {
            let mut found = FOUND.lock();
            found.insert((revision.clone(), checked), rows.clone(), ENTRY_BYTES + size_of_val(rows.ranges()));
            found.trim(KEPT_BYTES);
        }
        Ok(rows)
    }
}
