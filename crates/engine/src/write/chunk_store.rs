//! Putting chunks into the file: encoded in parallel into new space, then entered in the index.
//!
//! Until the index names them the new chunks are only unused space, so a failure before that changes nothing.

use std::borrow::Cow;
use std::sync::{Arc, Mutex};

use hyperslab_format::message::{Chunking, IndexKind, Layout};
use hyperslab_format::{Address, ChunkIndex, ChunkRecord, Dims, MessageKind};

use super::Editor;
use super::changed::ChunkKey;
use crate::dataset::cache::{self, Part, Value};
use crate::read::decode_chunk;
use crate::runtime::buffer::Scratch;
use crate::runtime::{host, lock, pool};
use crate::{Dataset, Error, Result, View};

/// Parts of a stored chunk smaller than this are joined, to save system calls.
const SMALL_PART: usize = 64 << 10;

/// A chunk that is in the file but not yet in its dataset's index.
pub(super) type Placed = (ChunkKey, ChunkRecord);

impl View {
    pub(crate) fn place_stored(&self, parts: &[Cow<[u8]>], filter_mask: u32) -> Result<ChunkRecord> {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        if size == 0 || u32::try_from(size).is_err() {
            return Err(Error::invalid(format!("a stored chunk cannot have {size} bytes")));
        }
        let address = self.reserve(size as u64)?;
        self.forget_chunk(address);
        let mut at = address;
        for run in
            parts.chunk_by(|a, b| a.len().min(b.len()) < SMALL_PART && a.len().max(b.len()) < 16 * SMALL_PART)
        {
            let joined = if let [part] = run { Cow::Borrowed(&**part) } else { Cow::Owned(run.concat()) };
            self.write_raw(at, &joined)?;
            at = at.plus(joined.len() as u64);
        }
        Ok(ChunkRecord { address, size: size as u64, filter_mask })
    }

    /// Encodes a whole chunk into new space.
    pub(crate) fn place_chunk(&self, dataset: &Dataset, bytes: &[u8]) -> Result<ChunkRecord> {
        let (parts, mask) = dataset.pipeline(dataset.chunking()?).encode(bytes)?;
        self.disk.stats.chunks_encoded.add(usize::from(!dataset.filters.is_empty()));
        self.place_stored(&parts, mask)
    }

    /// Runs `place` for each number on all threads. If any fails, the space of all goes back.
    pub(crate) fn place_all(
        &self,
        count: usize,
        place: impl Fn(usize) -> Result<Option<Placed>> + Sync,
    ) -> Result<Vec<Placed>> {
        let placed = Mutex::new(Vec::new());
        let result = host::detached(|| {
            pool::for_each(count, |number| place(number).map(|one| lock(&placed).extend(one)))
        });
        let placed = std::mem::take(&mut *lock(&placed));
        result.inspect_err(|_| self.abandon(&placed)).map(|()| placed)
    }

    pub(super) fn abandon(&self, placed: &[Placed]) {
        // This only fails after the disk has, when nothing more will be committed anyway.
        placed.iter().for_each(|(_, record)| drop(self.release(record.address, record.size)));
    }

    /// Changes a dataset's index through `change`, and its layout message if the index moves.
    pub(super) fn change_index(
        &self,
        dataset: &Dataset,
        change: impl FnOnce(&mut Chunking) -> Result<()>,
    ) -> Result<()> {
        self.update(dataset.address, |header| {
            let before = dataset.chunking()?;
            let mut chunking = before.clone();
            change(&mut chunking)?;
            if chunking != *before {
                header.replace(
                    self,
                    MessageKind::LAYOUT,
                    &Layout::Chunked(chunking).encode(self.widths())?,
                )?;
            }
            Ok(())
        })
    }

    /// Makes placed chunks their datasets' own, in place of those stored or waiting.
    pub(crate) fn enter(&self, mut placed: Vec<Placed>) -> Result<()> {
        let writer = self.changing()?;
        placed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        writer.indivisibly(|| {
            placed.chunk_by(|a, b| a.0.0 == b.0.0).try_for_each(|chunks| {
                let dataset = self.object(chunks[0].0.0)?.plain_dataset(self)?;
                self.change_index(&dataset, |chunking| {
                    for (key, record) in chunks {
                        let replaced = ChunkIndex::set(self, chunking, &dataset.space, &key.1, *record)?;
                        replaced.map_or(Ok(()), |old| self.release(old.address, old.size))?;
                        writer.changed.remove(key);
                    }
                    Ok(())
                })
            })
        })
    }

    /// Stores the waiting chunks of the datasets that are `wanted`.
    pub(super) fn store_changed(&self, wanted: impl Fn(Address) -> bool) -> Result<()> {
        self.store(self.changing()?.changed.keys(wanted))
    }

    pub(super) fn store(&self, mut keys: Vec<ChunkKey>) -> Result<()> {
        if keys.is_empty() {
            return Ok(());
        }
        keys.sort_unstable();
        keys.dedup();
        let (changed, mut chunks) = (&self.changing()?.changed, Vec::new());
        for keys in keys.chunk_by(|a, b| a.0 == b.0) {
            let mut waiting = keys.iter().filter_map(|key| Some((key, changed.get(key)?))).peekable();
            if waiting.peek().is_some() {
                let dataset = self.object(keys[0].0)?.plain_dataset(self)?;
                chunks.extend(waiting.map(|(key, chunk)| (dataset.clone(), key, chunk)));
            }
        }
        self.find_space(chunks.iter().map(|(_, _, chunk)| chunk.bytes.len() as u64).sum())?;
        let placed = self.place_all(chunks.len(), |number| {
            let (dataset, key, chunk) = &chunks[number];
            let record = self.place_chunk(dataset, &chunk.bytes)?;
            // An unfinished chunk is likely to be changed again after this commit, and need not be decoded for that.
            if chunk.missing > 0
                && dataset.pipeline(dataset.chunking()?).is_lossless()
                && !dataset.filters.is_empty()
            {
                cache::insert(
                    self.cache_key(record.address, Part::Whole),
                    Value::Decoded(chunk.bytes.clone()),
                    None,
                );
            }
            Ok(Some(((*key).clone(), record)))
        })?;
        self.enter(placed)
    }

    /// Fills `bytes` with what the file holds for a chunk.
    pub(super) fn load_chunk(&self, dataset: &Dataset, position: &[u64], bytes: &mut [u8]) -> Result<()> {
        let Some(record) = dataset.locate(self, position)? else { return self.fill(dataset, bytes) };
        match cache::get(&self.cache_key(record.address, Part::Whole), 0) {
            Some(Value::Decoded(cached)) if cached.len() == bytes.len() => bytes.copy_from_slice(&cached),
            _ => decode_chunk(self, dataset, record, bytes)?,
        }
        if dataset.borrows_edge(self, position)? {
            self.fill_outside(dataset, position, dataset.shape(), bytes)?;
        }
        Ok(())
    }
}

impl Editor<'_> {
    /// The dataset, with its chunks in the one kind of index that we write.
    pub(super) fn editable(&self, dataset: Arc<Dataset>) -> Result<Arc<Dataset>> {
        let (view, chunking) = (self.view, dataset.chunking()?);
        if chunking.index == IndexKind::BTree1 {
            return Ok(dataset);
        }
        // That index cannot say that edge chunks are unfiltered, so they are filtered now.
        let mut edges: Vec<Dims> = Vec::new();
        if chunking.unfiltered_edges && !dataset.filters.is_empty() {
            edges = dataset.chunk_positions(view)?;
            edges.retain(|position| dataset.is_in_grid(position) && dataset.is_edge(chunking, position));
        }
        let placed = view.place_all(edges.len(), |number| {
            let mut bytes = Scratch::new(chunking.chunk_bytes() as usize)?;
            view.load_chunk(&dataset, &edges[number], &mut bytes)?;
            Ok(Some(((dataset.address, edges[number].clone()), view.place_chunk(&dataset, &bytes)?)))
        })?;
        self.indivisibly(|| {
            view.change_index(&dataset, |chunking| {
                Ok(ChunkIndex::convert(view, chunking, &dataset.space, dataset.filters.len())?)
            })?;
            view.enter(placed)
        })?;
        self.reader()?.dataset()
    }

    /// Stores bytes that are already encoded as the chunk whose first element is `start`.
    pub fn write_chunk(&self, start: &[u64], stored: &[u8], filter_mask: u32) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        let (position, chunking) = (dataset.position_starting_at(start)?, dataset.chunking()?);
        if dataset.pipeline(chunking).applied(filter_mask).next().is_none()
            && stored.len() as u64 != chunking.chunk_bytes()
        {
            return Err(Error::invalid(format!(
                "an unfiltered chunk has {} bytes, not {}",
                chunking.chunk_bytes(),
                stored.len()
            )));
        }
        self.note_rows(&dataset, || (start[0]..start[0].saturating_add(chunking.shape[0])).into())?;
        self.editable(dataset)?;
        self.view.find_space(stored.len() as u64)?;
        let record = host::detached(|| self.view.place_stored(&[stored.into()], filter_mask))?;
        self.view.enter(vec![((self.address(), position), record)])
    }

    /// Stores this dataset's waiting chunks, so that its index tells all.
    pub fn store_changed_chunks(&self) -> Result<()> {
        self.view.store_changed(|address| address == self.address())
    }
}
