//! How many elements were ever written, for callers that must not take the fill value for data.

use std::collections::BTreeSet;

use hyperslab_format::BTreeCursor;
use hyperslab_format::message::Layout;

use crate::runtime::host;
use crate::select::Plan;
use crate::{Axis, Dataset, Reader, Result, Selection, hook};

/// For a selection with more chunks, going through the index is faster than looking for each.
const MOST_LOOKUPS: usize = 1 << 16;

/// Counts of selected elements.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coverage {
    /// Those that have a place: all, unless the dataset is virtual.
    pub mapped: usize,
    /// Those of them that are stored. A chunk that was written in part counts whole.
    pub written: usize,
    /// Whether an element may have several sources, and count once for each.
    pub may_overlap: bool,
}

impl Dataset {
    pub fn is_virtual(&self) -> bool {
        self.mappings.is_some()
    }

    /// Adds to `absent` the name of each virtual source that is needed and missing.
    pub fn coverage(
        &self,
        reader: &Reader,
        selection: &Selection,
        absent: &mut BTreeSet<Vec<u8>>,
    ) -> Result<Coverage> {
        selection.check(self.shape())?;
        self.check_storage(reader.snapshot)?;
        let mapped = selection.count();
        let written = match (&self.layout, &self.mappings) {
            _ if mapped == 0 || self.omits_filled_chunks(reader)? => mapped,
            (_, Some(mappings)) => return mappings.coverage(reader, selection, absent),
            (Layout::Chunked(chunking), _) => self.count_in_chunks(reader, selection, &chunking.shape)?,
            (Layout::Contiguous { address: None, .. }, _) if self.external.is_empty() => 0,
            _ => mapped,
        };
        Ok(Coverage { mapped, written, may_overlap: false })
    }

    pub(super) fn omits_filled_chunks(&self, reader: &Reader) -> Result<bool> {
        hook::all().try_fold(false, |omits, hook| Ok(omits || hook.omits_filled_chunks(reader)?))
    }

    fn count_in_chunks(&self, reader: &Reader, selection: &Selection, chunk: &[u64]) -> Result<usize> {
        let (snapshot, plan) = (reader.snapshot, Plan::new(selection, chunk));
        let mut count = 0;
        if plan.len() > MOST_LOOKUPS && selection.points.is_none() {
            let mut waiting = BTreeSet::from_iter(snapshot.waiting_positions(self.address));
            let within = |position: &[u64]| -> usize {
                let along = |((axis, at), extent): ((&Axis, &u64), &u64)| {
                    let start = at.saturating_mul(*extent);
                    axis.count_below(start.saturating_add(*extent)) - axis.count_below(start)
                };
                selection.axes.iter().zip(position).zip(chunk).map(along).product()
            };
            self.for_each_chunk(snapshot, |position, _| {
                waiting.remove(position);
                count += within(position);
                Ok(())
            })?;
            return Ok(count + waiting.iter().map(|position| within(position)).sum::<usize>());
        }
        let mut cursor = BTreeCursor::default();
        for number in 0..plan.len() {
            host::check_interrupt()?;
            let (position, piece) = plan.get(number);
            let is_waiting = snapshot.waiting_chunk(self.address, &position).is_some();
            if is_waiting || self.locate_near(snapshot, &position, &mut cursor)?.is_some() {
                let boxed: usize = piece.indexes.iter().map(ExactSizeIterator::len).product();
                count += boxed * piece.points.map_or(1, <[usize]>::len);
            }
        }
        Ok(count)
    }
}
