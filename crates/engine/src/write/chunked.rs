//! Writing a chunked dataset: whole chunks go to the file, and the others wait for more.

use std::sync::{Arc, Mutex};

use hyperslab_format::Dims;
use hyperslab_memory as memory;

use super::placing::Batch;
use super::write_cache::{Changed, ChangedChunks};
use super::{Editor, Elements};
use crate::runtime::buffer::{self, Scratch};
use crate::runtime::{host, lock, settings};
use crate::select::{Piece, Plan};
use crate::{Dataset, Result, Selection, Snapshot};

/// A block codec keeps all threads busy on one chunk of this size.
const LARGE_CHUNK_BYTES: usize = 1 << 20;
/// Copying this much into waiting chunks takes less than waking another thread.
const SMALL_WRITE_BYTES: usize = 128 << 10;

struct ChunkWrite<'a> {
    snapshot: &'a Snapshot,
    dataset: &'a Dataset,
    chunk: &'a [u64],
    chunk_bytes: usize,
    plan: Plan<'a>,
    elements: Elements<'a>,
}

impl ChunkWrite<'_> {
    /// Whether the piece replaces all of its chunk that lies within `shape`.
    fn replaces(&self, position: &[u64], piece: &Piece, shape: &[u64]) -> bool {
        !self.elements.conversion.keeps_target()
            && piece.covers(&self.plan.origin_of(position), self.chunk, shape)
    }

    /// Sets `bytes` to what the piece leaves of its chunk.
    fn background(&self, position: &Dims, piece: &Piece, bytes: &mut [u8]) -> Result<()> {
        let Self { snapshot, dataset, .. } = *self;
        if self.replaces(position, piece, dataset.shape()) {
            // What lies outside the shape must read as the fill value once the dataset grows.
            return if dataset.is_edge(dataset.chunking()?, position) {
                snapshot.fill(dataset, bytes)
            } else {
                Ok(())
            };
        }
        snapshot.load_chunk(dataset, position, bytes)
    }

    fn place(&self, position: Dims, piece: &Piece, batch: &mut Batch) -> Result<()> {
        let nest = piece.nest(&self.plan.origin_of(&position), self.chunk);
        if let Some(bytes) =
            self.elements.borrow(&nest.runs()).filter(|bytes| bytes.len() == self.chunk_bytes)
        {
            return batch.encode((self.dataset.address, position), self.dataset, bytes);
        }
        let mut bytes = Scratch::new(self.chunk_bytes)?;
        self.background(&position, piece, &mut bytes)?;
        self.elements.put(&nest.runs(), &mut bytes);
        batch.encode((self.dataset.address, position), self.dataset, &bytes)
    }

    /// Changes a waiting chunk, which starts from `new` if it is not waiting yet. This cannot fail.
    fn change(&self, changed: &ChangedChunks, number: usize, new: Option<Vec<u8>>) {
        let (position, piece) = self.plan.get(number);
        let origin = self.plan.origin_of(&position);
        let key = (self.dataset.address, position);
        let limits = self.chunk.iter().zip(&self.dataset.space.max_shape).zip(&origin);
        let missing = limits.map(|((length, max), start)| *length.min(&(max - start)) as usize).product();
        let new = new.map(|bytes| Changed { bytes: Arc::new(bytes), missing });
        let Some(mut chunk) = changed.remove(&key).or(new) else { return };
        let nest = piece.nest(&origin, self.chunk);
        self.elements.put(&nest.runs(), Arc::<Vec<u8>>::make_mut(&mut chunk.bytes));
        chunk.missing = chunk.missing.saturating_sub(nest.count());
        changed.insert(key, chunk);
    }
}

impl Editor<'_> {
    pub(super) fn write_chunked(
        &self,
        dataset: Arc<Dataset>,
        selection: &Selection,
        elements: Elements,
    ) -> Result<()> {
        let (snapshot, changed, dataset) = (self.snapshot, &self.writer.changed, &*self.editable(dataset)?);
        let chunking = dataset.chunking()?;
        let (chunk, chunk_bytes) = (&chunking.shape[..], chunking.chunk_bytes() as usize);
        let write =
            ChunkWrite { snapshot, dataset, chunk, chunk_bytes, plan: Plan::new(selection, chunk), elements };
        let count = write.plan.len();
        let is_waiting = |position| changed.get(&(dataset.address, position)).is_some();
        if selection.count() * dataset.datatype.size < chunk_bytes.max(SMALL_WRITE_BYTES)
            && (0..count).all(|number| is_waiting(write.plan.get(number).0))
        {
            (0..count).for_each(|number| write.change(changed, number, None));
            return self.store_due();
        }

        // A filter that is not ours may refuse or be missing, which must show now and not at the commit.
        let pipeline = dataset.pipeline(chunking);
        let room = if pipeline.is_builtin() { (ChangedChunks::bound() / chunk_bytes).max(1) } else { 0 };
        // A write of too few chunks for all threads lets them wait, to be compressed along with the next.
        let is_parallel = count >= settings::threads()
            || dataset.filters.is_empty()
            || (pipeline.block_codec(0).is_some() && chunk_bytes >= LARGE_CHUNK_BYTES)
            || room < 2 * settings::threads();
        snapshot.find_space(count.saturating_mul(chunk_bytes) as u64)?;
        let waiting = Mutex::new(Vec::new());
        let placed = snapshot.place_batches(count, chunk_bytes, |number, batch| {
            let (position, piece) = write.plan.get(number);
            let is_final = write.replaces(&position, &piece, &dataset.space.max_shape);
            // If not all can wait, the last ones do: the next write most likely goes on there.
            if (is_final && is_parallel) || count - number > room {
                return write.place(position, &piece, batch);
            }
            let mut new = None;
            if !is_waiting(position.clone()) {
                let bytes = new.insert(buffer::recycled(chunk_bytes)?);
                write.background(&position, &piece, bytes)?;
                // Another writer's parameters may be ones that we refuse, and a chunk that can never be stored
                // would fail every commit.
                if !self.writer.is_proven(&dataset.filters) {
                    pipeline.encode(bytes)?;
                    self.writer.note_proven(&dataset.filters);
                }
            }
            Ok(memory::push(&mut lock(&waiting), (number, new))?)
        })?;
        snapshot.enter(placed)?;
        std::mem::take(&mut *lock(&waiting))
            .into_iter()
            .for_each(|(number, new)| write.change(changed, number, new));
        self.store_due()
    }

    fn store_due(&self) -> Result<()> {
        self.writer.note_step();
        self.if_memory_allows(|| host::uninterrupted(|| self.snapshot.store(self.writer.changed.due())))
    }
}
