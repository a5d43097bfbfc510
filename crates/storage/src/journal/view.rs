//! A marked file, seen as it will be once its journal is applied.

use std::io;
use std::sync::Arc;

use super::Journal;
use crate::Storage;
use crate::backend::{read_exact, read_only};

/// Holds the journal's index, and reads its data on demand.
pub(crate) struct JournalView {
    storage: Arc<dyn Storage>,
    journal: Journal,
}

impl JournalView {
    pub(crate) fn open(storage: Arc<dyn Storage>, superblock_offset: u64) -> io::Result<Self> {
        let (journal, _) = Journal::load(&*storage, superblock_offset)?;
        Ok(Self { storage, journal })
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

    fn write_at(&self, _: u64, _: &[u8]) -> io::Result<()> {
        Err(read_only())
    }

    fn set_size(&self, _: u64) -> io::Result<()> {
        Err(read_only())
    }

    fn sync(&self) -> io::Result<()> {
        Err(read_only())
    }
}
