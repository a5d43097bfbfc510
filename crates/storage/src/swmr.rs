//! SWMR mode, in which libhdf5 reads the file while it is written. `docs/commits.md` argues it.
//!
//! A mark in the version byte would turn those readers away. So the superblock's status flags stand in for the mark
//! for as long as the mode lasts, and a journal is applied in an order that leaves the file readable after each write.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;

use crate::backend::barrier;
use crate::journal::Journal;
use crate::ranges::RangeSet;
use crate::superblock::{FLAGS_OFFSET, Head, SWMR_FLAGS};
use crate::{Storage, SuperblockCodec};

/// The structures that a transaction has changed where they lie, by their turn.
#[derive(Default)]
pub(crate) struct WriteOrder(BTreeMap<u8, RangeSet>);

impl WriteOrder {
    pub(crate) fn add(&mut self, turn: u8, range: Range<u64>) {
        self.0.entry(turn).or_default().insert(range);
    }

    /// Writes the changes in `first`, then all that have no turn, then the others turn by turn.
    pub(crate) fn apply(
        &self,
        journal: &Journal,
        storage: &dyn Storage,
        first: [Range<u64>; 2],
    ) -> io::Result<()> {
        let last = || self.0.values().flat_map(RangeSet::iter);
        let mut rest = RangeSet::default();
        rest.insert(0..u64::MAX);
        first.iter().cloned().chain(last()).for_each(|range| rest.remove(range));
        journal.apply_ranges(storage, first.into_iter().chain(rest.iter()).chain(last()))
    }
}

/// Clears our status flags, if the file has them. It must be one whole commit, with no tail but zeros.
pub(crate) fn end(storage: &dyn Storage, offset: u64, codec: SuperblockCodec, sync: bool) -> io::Result<()> {
    let head = Head::read(storage, offset)?;
    if !head.is_swmr {
        return Ok(());
    }
    let mut superblock = (codec.with_end)(&head.bytes, offset, (codec.end)(&head.bytes, offset)?)
        .ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the superblock is damaged"))?;
    // The checksum goes first, because it can tear and the flags cannot. The sync also takes the tail off the disk.
    let flags = std::mem::replace(&mut superblock[FLAGS_OFFSET], SWMR_FLAGS);
    storage.write_at(offset, &superblock)?;
    barrier(storage, sync)?;
    storage.write_at(offset + FLAGS_OFFSET as u64, &[flags])?;
    barrier(storage, sync)
}
