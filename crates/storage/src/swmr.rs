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
use crate::superblock::Head;
use crate::{Storage, SuperblockCodec};

/// The structures that a transaction has changed where they lie, by their turn.
#[derive(Default)]
pub(crate) struct WriteOrder(BTreeMap<u8, RangeSet>);

impl WriteOrder {
    pub(crate) fn add(&mut self, turn: u8, range: Range<u64>) {
        self.0.entry(turn).or_default().insert(range);
    }

    /// Writes the changes in `first`, then all that have no turn, then the others turn by turn.
    pub(crate) fn apply(&self, journal: &Journal, storage: &dyn Storage, first: [Range<u64>; 2]) -> io::Result<()> {
        let last = || self.0.values().flat_map(RangeSet::iter);
        let mut rest = RangeSet::default();
        rest.insert(0..u64::MAX);
        first.iter().cloned().chain(last()).for_each(|range| rest.remove(range));
        journal.apply_ranges(storage, first.into_iter().chain(rest.iter()).chain(last()))
    }
}

/// Clears the status flags of a file that is one whole commit without a tail, if it has ours. Tells whether it had.
pub(crate) fn end(storage: &dyn Storage, offset: u64, codec: SuperblockCodec, sync: bool) -> io::Result<bool> {
    let Some(superblock) = (codec.without_swmr)(&Head::read(storage, offset)?.bytes, offset) else {
        return Ok(false);
    };
    // Only the flags say that a tail which is still on the disk is ours.
    barrier(storage, sync)?;
    storage.write_at(offset, &superblock)?;
    barrier(storage, sync).map(|()| true)
}
