//! Finding a few of a version's many mappings without reading the others.
//!
//! A version maps each chunk once, so a mapping that is found is the only one for its elements. The checksum
//! of the whole list goes unchecked, but a damaged corner makes a mapping's two sides differ in size. A box
//! that is stored as a start and a length has no such safeguard, and is left to the whole list.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::message::Dataspace;
use hyperslab_format::{Dims, HeapId, MappingRecords, StoredSelection, VirtualMapping};

use super::{Mapping, MappingList};
use crate::select::Pattern;
use crate::{Selection, Snapshot};

/// A shorter list is read whole as quickly as it is searched.
const LEAST_MAPPINGS: u64 = 64;
/// Reading one mapping alone costs about as much as this many in a whole list.
const LOOKUP_COST: u64 = 4;

pub(crate) struct LazyMappings {
    records: MappingRecords,
    first: VirtualMapping,
    shape: Dims,
    /// How many mappings have been read alone.
    spent: AtomicU64,
}

fn has_corners(mapping: &VirtualMapping) -> bool {
    [&mapping.source, &mapping.target].iter().all(|side| matches!(side, StoredSelection::Blocks { .. }))
}

impl LazyMappings {
    /// `None` unless the mappings are many, reach most elements and `are_disjoint`, going by the first of them.
    pub fn open(
        snapshot: &Snapshot,
        id: HeapId,
        space: &Dataspace,
        are_disjoint: impl FnOnce(&VirtualMapping) -> bool,
    ) -> Option<Self> {
        let records =
            MappingRecords::open(snapshot, id).filter(|records| records.count() >= LEAST_MAPPINGS)?;
        let first = records.get(snapshot, 0)?;
        let is_disjoint = !space.shape.is_empty()
            && space.shape == space.max_shape
            && has_corners(&first)
            && are_disjoint(&first);
        let mapped = Pattern::new(&first.target, &space.shape).ok()?.count().saturating_mul(records.count());
        (is_disjoint && mapped >= space.count() / 2).then(|| Self {
            records,
            first,
            shape: space.shape.clone(),
            spent: AtomicU64::new(0),
        })
    }

    fn get(&self, snapshot: &Snapshot, number: u64) -> Option<Mapping> {
        if self.spent.fetch_add(LOOKUP_COST, Relaxed) > self.records.count() {
            return None;
        }
        let stored = self.records.get(snapshot, number).filter(has_corners)?;
        let is_alike = (&stored.file, &stored.dataset) == (&self.first.file, &self.first.dataset);
        Mapping::fixed(stored, &self.shape).ok().filter(|it| is_alike && it.target.count() > 0)
    }

    /// The number of the first mapping that reaches `row`, searched for outwards from where it should be.
    fn first_reaching(&self, snapshot: &Snapshot, row: u64) -> Option<u64> {
        let (mut low, mut high) = (0, self.records.count());
        let (mut next, mut step) = (self.mappings_in(row), 1);
        while low < high {
            let at = if (low..high).contains(&next) { next } else { low.midpoint(high) };
            if self.get(snapshot, at)?.target.bounds(0).end <= row {
                (low, next) = (at + 1, at + step);
            } else {
                (high, next) = (at, at.wrapping_sub(step));
            }
            step = (2 * step).min(high);
        }
        Some(low)
    }

    /// How many mappings that many rows have, on average.
    fn mappings_in(&self, rows: u64) -> u64 {
        (u128::from(rows) * u128::from(self.records.count()) / u128::from(self.shape[0].max(1))) as u64
    }

    /// Mappings that cover `selection`, or `None` if it is time to read them all.
    pub fn covering(&self, snapshot: &Snapshot, selection: &Selection) -> Option<MappingList> {
        let rows = selection.axes.first().filter(|axis| axis.len > 0 && selection.points.is_none())?;
        let (first, last) = (rows.coordinates.get(0), rows.coordinates.get(rows.len - 1));
        if self.mappings_in(last - first) > self.records.count() / LOOKUP_COST / 2 {
            return None;
        }
        let mut found = Vec::new();
        for number in self.first_reaching(snapshot, first)?..self.records.count() {
            let mapping = self.get(snapshot, number)?;
            if mapping.target.bounds(0).start > last {
                break;
            }
            found.push(mapping);
        }
        Some(MappingList::new(found, self.shape.len()))
            .filter(|list| list.is_ordered && list.cover(selection))
    }
}
