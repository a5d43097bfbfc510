//! Finding the space that earlier writers left unused.
//!
//! Our own commits store the largest free ranges. The rest takes a walk of all metadata, which a small edit of a large
//! file must not pay for. So each try may read only in proportion to what has been allocated since opening, and gives
//! up past that. Only the writer that takes the file past one of a few sizes walks without a limit.

use std::sync::Arc;

use hyperslab_format::{Superblock, unused_space};

use super::WriteTxn;
use crate::runtime::{Counter, lock};
use crate::snapshot::{Backing, Disk};
use crate::{Result, Snapshot};

pub(super) const FIRST_SEARCH_BYTES: u64 = 2 << 10;
/// How many bytes a walk may read for each byte allocated, and at least.
const READ_PER_BYTE: u64 = 4;
const LEAST_READ: u64 = 64 << 10;

/// Rises by one for each quarter or so by which a file grows.
fn size_class(bytes: u64) -> u32 {
    ((bytes as f64).log2() * 3.0) as u32
}

impl WriteTxn {
    /// Offers the transaction any unused space, if that is worth looking for before `coming` more bytes.
    pub(crate) fn find_space(&mut self, coming: u64) -> Result<()> {
        let wanted = self.writer.allocated.get().saturating_add(coming).min(u64::MAX / 8);
        // The walk would take a committed object that has no link for unused space.
        if self.next_search == u64::MAX || !self.committed_orphans.is_empty() {
            return Ok(());
        }
        let has_grown = size_class(self.writer.pending().transaction.end()) > size_class(self.first_end);
        if wanted < self.next_search && !has_grown {
            return Ok(());
        }
        let (current, pending, base) = (self.snapshot(), self.writer.pending(), self.snapshot().base());
        let mut head = vec![0; Superblock::MAX_SIZE];
        hyperslab_storage::last_commit(pending.storage.clone(), base)?.read_at(base, &mut head)?;
        let superblock = Superblock { end: Superblock::parse(&head)?.end, ..current.superblock.clone() };
        let disk =
            Disk::new(Backing::Fixed(pending.storage.clone()), base, current.disk.hosted, Arc::default());
        let mut committed = Snapshot::new(disk, superblock.clone(), superblock.end, &self.options);
        committed.ration = (!has_grown).then(|| (Counter::default(), LEAST_READ + wanted * READ_PER_BYTE));
        let gaps = unused_space(&committed);
        if committed.is_over_ration() {
            self.next_search = wanted * 4;
            return Ok(());
        }
        self.next_search = u64::MAX;
        // Nothing committed may point to a heap that this transaction has put values in.
        let heap = lock(&self.writer.heap);
        let gaps =
            gaps?.into_iter().filter(|&(start, size)| !heap.has_collection_in(start..start.plus(size)));
        let offsets = gaps.map(|(start, size)| start.plus(base).0..start.plus(base + size).0);
        Ok(pending.transaction.add_free_space(offsets)?)
    }
}
