//! A marked file, seen as it will be once its journal is applied.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use super::{Entry, Journal};
use crate::Storage;
use crate::backend::read_exact;
use crate::superblock::VersionByte;

/// Holds the journal's index, and reads its data on demand.
pub(crate) struct JournalView {
    storage: Arc<dyn Storage>,
    journal: Journal,
}

impl JournalView {
    pub(crate) fn new(storage: Arc<dyn Storage>, journal: Journal) -> Self {
        Self { storage, journal }
    }

    /// A file that is whole but for its mark.
    pub(crate) fn unmarking(storage: Arc<dyn Storage>, version: VersionByte) -> io::Result<Self> {
        let new_size = storage.size()?;
        let changes = vec![Entry { target: version.offset, length: 1, source: new_size }];
        let held = vec![version.unmarked];
        Ok(Self::new(storage, Journal { changes, held, ..Journal::empty(new_size, new_size) }))
    }

    /// Whether any of `range` is read from the journal.
    pub(crate) fn redirects(&self, range: Range<u64>) -> bool {
        self.journal.changes_in(range).next().is_some()
    }
}

impl Storage for JournalView {
    fn size(&self) -> io::Result<u64> {
        Ok(self.journal.new_size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.journal.new_size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        read_exact(&*self.storage, offset, &mut buffer[..count])?;
        self.journal.overlay(&*self.storage, offset, &mut buffer[..count])?;
        Ok(count)
    }
}
