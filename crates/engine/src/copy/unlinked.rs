//! Telling deleted objects from those that only references name.
//!
//! libhdf5 leaves a deleted object's header as it was, and the references to it too. But some writers, such
//! as JLD2, keep live objects without a link. So such an object counts as alive while it is intact.

use std::ops::Range;

use hyperslab_format::{Address, object_extents};

use crate::{Error, ErrorKind, Result, Snapshot};

/// The bytes that a file's linked objects own.
pub struct LinkedSpace {
    /// In order, and apart.
    ranges: Vec<Range<u64>>,
}

impl LinkedSpace {
    pub fn of(snapshot: &Snapshot, linked: impl Iterator<Item = Address>) -> Result<Self> {
        let mut ranges: Vec<Range<u64>> = Vec::new();
        for address in linked {
            visit_extents(snapshot, address, |range| match ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => ranges.push(range),
            })?;
        }
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, last| {
            let is_joined = next.start <= last.end;
            last.end = if is_joined { last.end.max(next.end) } else { last.end };
            is_joined
        });
        Ok(Self { ranges })
    }

    /// Whether an object without a link has lost some of its storage, to these objects or otherwise.
    pub fn has_displaced(&self, snapshot: &Snapshot, unlinked: Address) -> Result<bool> {
        let mut overlaps = false;
        let is_whole = visit_extents(snapshot, unlinked, |range| {
            let next = self.ranges.get(self.ranges.partition_point(|own| own.end <= range.start));
            overlaps |= next.is_some_and(|own| own.start < range.end);
        })?;
        Ok(overlaps || !is_whole)
    }
}

/// Returns false if damage ends the walk.
fn visit_extents(snapshot: &Snapshot, address: Address, mut visit: impl FnMut(Range<u64>)) -> Result<bool> {
    let walked = snapshot.object(address).and_then(|object| {
        let mut visit = |start: Address, size| {
            visit(start.0..start.plus(size).0);
            Ok(())
        };
        object_extents(snapshot, &object.header, &mut visit).map_err(Error::from)
    });
    match walked.as_ref().map_err(Error::kind) {
        Err(ErrorKind::Damaged) => Ok(false),
        Err(ErrorKind::Unsupported) => Ok(true),
        _ => walked.map(|()| true),
    }
}
