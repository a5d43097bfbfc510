//! Writing a chunked dataset: whole chunks go to the file, and the others wait for more.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hyperslab_format::Dims;
use hyperslab_memory::{self as memory, Scratch};

use super::editor::Role;
use super::{Editor, Elements};
use crate::runtime::{host, lock, settings};
use crate::select::{Piece, Plan};
use crate::snapshot::{ChunkKey, WaitingChunk, WriteCache};
use crate::transaction::{Batch, Placed, Writer};
use crate::{Dataset, Error, Result, Selection};

/// A block codec keeps all threads busy on one chunk of this size.
const LARGE_CHUNK_BYTES: usize = 1 << 20;
/// Copying this much into waiting chunks takes less than waking another thread.
const SMALL_WRITE_BYTES: usize = 128 << 10;
/// A smaller write is over before another thread could use the file's lock.
const UNLOCKED_WRITE_BYTES: usize = 16 << 10;

/// The chunks that a write has placed before it changes anything, and the numbers of its other pieces.
pub(super) struct PlacedAhead<'a> {
    placed: Placed<'a>,
    rest: Vec<usize>,
}

struct ChunkWrite<'a> {
    writer: &'a Writer,
    dataset: &'a Dataset,
    /// The dataset's, once an append has grown it.
    shape: &'a [u64],
    chunk: &'a [u64],
    chunk_bytes: usize,
    plan: Plan<'a>,
    elements: Elements<'a>,
}

impl<'a> ChunkWrite<'a> {
    fn new(
        writer: &'a Writer,
        dataset: &'a Dataset,
        selection: &'a Selection,
        elements: Elements<'a>,
    ) -> Self {
        let (shape, chunk, chunk_bytes) = (dataset.shape(), dataset.chunk_shape(), dataset.chunk_bytes());
        Self { writer, dataset, shape, chunk, chunk_bytes, plan: Plan::new(selection, chunk), elements }
    }

    /// How many chunks may wait, and whether those that are complete are stored at once.
    fn policy(&self) -> (usize, bool) {
        // A filter that is not ours may refuse or be missing, which must show now and not at the commit.
        let pipeline = self.dataset.pipeline();
        let room = if pipeline.is_builtin() { (WriteCache::bound() / self.chunk_bytes).max(1) } else { 0 };
        // A write of too few chunks for all threads lets them wait, to be compressed along with the next.
        let is_parallel = self.plan.len() >= settings::threads()
            || self.dataset.filters.is_empty()
            || (pipeline.block_codec(0).is_some() && self.chunk_bytes >= LARGE_CHUNK_BYTES)
            || room < 2 * settings::threads();
        (room, is_parallel)
    }

    /// Whether the piece replaces all of its chunk that lies within `shape`.
    fn replaces(&self, position: &[u64], piece: &Piece, shape: &[u64]) -> bool {
        !self.elements.conversion.keeps_target()
            && piece.covers(&self.plan.origin_of(position), self.chunk, shape)
    }

    /// Sets `bytes` to what the piece leaves of its chunk.
    fn background(&self, position: &Dims, piece: &Piece, bytes: &mut [u8]) -> Result<()> {
        if !self.replaces(position, piece, self.shape) {
            return self.writer.load_chunk(self.dataset, position, bytes);
        }
        // What lies outside the shape must read as the fill value once the dataset grows.
        let is_edge = (0..position.len()).any(|at| (position[at] + 1) * self.chunk[at] > self.shape[at]);
        if is_edge { self.writer.fill(self.dataset, bytes) } else { Ok(()) }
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
    fn change(&self, number: usize, new: Option<Vec<u8>>) {
        let (cache, (position, piece)) = (&self.writer.pending().write_cache, self.plan.get(number));
        let origin = self.plan.origin_of(&position);
        let key = (self.dataset.address, position);
        let limits = self.chunk.iter().zip(&self.dataset.space.max_shape).zip(&origin);
        let missing = limits.map(|((length, max), start)| *length.min(&(max - start)) as usize).product();
        let new = new.map(|bytes| WaitingChunk { bytes: Arc::new(bytes), missing });
        let Some(mut chunk) = cache.remove(&key).or(new) else { return };
        let nest = piece.nest(&origin, self.chunk);
        self.elements.put(&nest.runs(), Arc::<Vec<u8>>::make_mut(&mut chunk.bytes));
        chunk.missing = chunk.missing.saturating_sub(nest.count());
        cache.insert(key, chunk);
    }
}

impl<'a> Editor<'a> {
    /// Compresses and places the chunks that a write replaces whole, without the file's lock, if this editor may let
    /// go of that. They depend on nothing that another thread can change, but for the shape.
    pub(super) fn place_ahead(
        &mut self,
        dataset: &Dataset,
        shape: &[u64],
        selection: &Selection,
        elements: Elements,
    ) -> Result<Option<PlacedAhead<'a>>> {
        let bytes = selection.count().saturating_mul(dataset.datatype.size);
        let has_whole = (1..=bytes).contains(&dataset.chunk_bytes());
        // Filling a chunk with variable-length values adds to the heap.
        if self.role != Role::Unlocking
            || bytes < UNLOCKED_WRITE_BYTES
            || !has_whole
            || dataset.datatype.holds_pointers()
        {
            return Ok(None);
        }
        let (writer, rest) = (self.writer, Mutex::new(Vec::new()));
        let write = ChunkWrite { shape, ..ChunkWrite::new(writer, dataset, selection, elements) };
        let (_, true) = write.policy() else { return Ok(None) };
        self.txn.find_space(write.plan.len().saturating_mul(write.chunk_bytes) as u64)?;
        let placed = self.unlocked(|| {
            writer.place_batches(write.plan.len(), write.chunk_bytes, |number, batch| {
                let (position, piece) = write.plan.get(number);
                match write.replaces(&position, &piece, &dataset.space.max_shape) {
                    true => write.place(position, &piece, batch),
                    false => Ok(memory::push(&mut lock(&rest), number)?),
                }
            })
        })?;
        self.node.check_editable()?;
        if self.reader()?.dataset()?.shape() != dataset.shape() {
            self.role = Role::Overtaken;
            return Err(Error::changed("another thread has resized the dataset"));
        }
        let mut rest = std::mem::take(&mut *lock(&rest));
        rest.sort_unstable();
        Ok(Some(PlacedAhead { placed, rest }))
    }

    pub(super) fn write_chunked(
        &mut self,
        selection: &Selection,
        elements: Elements,
        ahead: Option<PlacedAhead>,
    ) -> Result<()> {
        let (writer, dataset) = (self.writer, &*self.editable()?);
        let write = ChunkWrite::new(writer, dataset, selection, elements);
        let (ahead, rest) = ahead.map(|PlacedAhead { placed, rest }| (placed, rest)).unzip();
        let count = rest.as_ref().map_or(write.plan.len(), Vec::len);
        let is_waiting =
            |position: &[u64]| writer.snapshot.waiting_chunk(dataset.address, position).is_some();
        if ahead.is_none()
            && selection.count() * dataset.datatype.size < write.chunk_bytes.max(SMALL_WRITE_BYTES)
            && (0..count).all(|number| is_waiting(&write.plan.get(number).0))
        {
            (0..count).for_each(|number| write.change(number, None));
            return Ok(());
        }

        let (room, is_parallel) = write.policy();
        self.txn.find_space(count.saturating_mul(write.chunk_bytes) as u64)?;
        let (waiting, is_proven) =
            (Mutex::new(Vec::new()), AtomicBool::new(self.txn.is_proven(&dataset.filters)));
        let mut placed = writer.place_batches(count, write.chunk_bytes, |turn, batch| {
            let number = rest.as_ref().map_or(turn, |rest| rest[turn]);
            let (position, piece) = write.plan.get(number);
            let is_final = write.replaces(&position, &piece, &dataset.space.max_shape);
            // If not all can wait, the last ones do: the next write most likely goes on there.
            if (is_final && is_parallel) || count - turn > room {
                return write.place(position, &piece, batch);
            }
            let mut new = None;
            if !is_waiting(&position) {
                let bytes = new.insert(memory::recycled(write.chunk_bytes)?);
                write.background(&position, &piece, bytes)?;
                // Another writer's parameters may be ones that we refuse, and a chunk that can never be stored
                // would fail every commit.
                if !is_proven.load(Relaxed) {
                    dataset.pipeline().encode(bytes)?;
                    is_proven.store(true, Relaxed);
                }
            }
            Ok(memory::push(&mut lock(&waiting), (number, new))?)
        })?;
        if is_proven.into_inner() {
            self.txn.note_proven(&dataset.filters);
        }
        if let Some(mut ahead) = ahead {
            memory::reserve(&mut ahead.chunks, placed.chunks.len())?;
            ahead.chunks.append(&mut placed.chunks);
            std::mem::swap(&mut ahead.chunks, &mut placed.chunks);
        }
        self.txn.enter(placed)?;
        std::mem::take(&mut *lock(&waiting)).into_iter().for_each(|(number, new)| write.change(number, new));
        Ok(())
    }

    /// Stores the waiting chunks that are complete, or for which the write cache has no room.
    pub(super) fn store_due(&mut self) -> Result<()> {
        let due = self.writer.pending().write_cache.due();
        self.if_memory_allows(|editor| host::uninterrupted(|| editor.store(due)))
    }

    /// Stores this dataset's waiting chunks, so that its index tells all.
    pub fn store_waiting_chunks(&mut self) -> Result<()> {
        self.store(self.writer.pending().write_cache.keys(|address| address == self.node.address()))
    }

    fn store(&mut self, keys: Vec<ChunkKey>) -> Result<()> {
        match self.role {
            Role::Unlocking => self.node.file().store_unlocked(self.txn, keys),
            _ => self.txn.store(keys),
        }
    }
}
