//! Completes the chunks that end at a dataset's edge, before the dataset grows into what they lack.

use std::sync::{Arc, Mutex};

use hyperslab_format::{ChunkRecord, Dims};
use smallvec::SmallVec;

use super::Editor;
use crate::runtime::{host, lock, pool};
use crate::{Dataset, Result};

/// Along an edge of more chunks than this, a walk of the index finds the stored ones sooner.
const MOST_LOOKUPS: u64 = 1 << 16;

impl Editor<'_> {
    /// The dataset, with a whole chunk wherever `shape` shows more of one than the present shape does.
    pub(super) fn complete_short_chunks(
        &mut self,
        dataset: Arc<Dataset>,
        shape: &[u64],
    ) -> Result<Arc<Dataset>> {
        let (snapshot, mut doubtful) = (self.snapshot, self.stored_at_edge(&dataset, shape)?);
        doubtful.retain(|&(_, record)| match dataset.is_unfiltered(record) {
            true => record.size < dataset.chunk_bytes() as u64,
            false => !snapshot.has_cached(record),
        });
        if doubtful.is_empty() {
            return Ok(dataset);
        }
        let short = Mutex::new(Vec::new());
        let check = |number: usize| {
            let (position, record) = &doubtful[number];
            // The write that usually follows finds the chunk in the cache.
            // A chunk that cannot be read at all is no reason not to grow.
            if let Err(failure) = dataset.cache_chunk(snapshot, *record)
                && dataset.short_chunk(snapshot, position, *record, failure).is_ok()
            {
                lock(&short).push(position.clone());
            }
            Ok(())
        };
        host::detached(|| pool::for_each(doubtful.len(), check))?;
        let short = std::mem::take(&mut *lock(&short));
        if short.is_empty() {
            return Ok(dataset);
        }
        self.txn.enter(self.writer.place_again(&dataset, &short, Some(dataset.shape()))?)?;
        self.reader()?.dataset()
    }

    /// The dataset's own stored chunks that reach past its end on an axis that grows.
    fn stored_at_edge(&self, dataset: &Dataset, shape: &[u64]) -> Result<Vec<(Dims, ChunkRecord)>> {
        let (snapshot, chunking, old) = (self.snapshot, dataset.chunking()?, dataset.shape());
        let is_cut =
            |&axis: &usize| shape[axis] > old[axis] && !old[axis].is_multiple_of(chunking.shape[axis]);
        let mut positions = SmallVec::<[Dims; 2]>::new();
        for axis in (0..old.len()).filter(is_cut).filter(|_| chunking.address.is_some()) {
            let edge = dataset.grid().tail(axis, old[axis]);
            if edge.len() <= MOST_LOOKUPS {
                positions.extend(edge.positions());
            } else {
                let all = dataset.own_chunk_positions(snapshot)?.into_iter();
                positions.extend(all.filter(|position| position[axis] == old[axis] / chunking.shape[axis]));
            }
        }
        positions.sort_unstable();
        positions.dedup();
        let mut stored = Vec::new();
        for position in positions {
            if snapshot.waiting_chunk(dataset.address, &position).is_none()
                && let Some(record) = dataset.index(snapshot)?.find(snapshot, &position)?
                && snapshot.source().check_range("chunk", record.address, record.size).is_ok()
            {
                stored.push((position, record));
            }
        }
        Ok(stored)
    }
}
