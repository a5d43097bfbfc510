//! A dataset's stored chunks: those that have been placed are entered in its index.
//!
//! Until the index names them the new chunks are only unused space, so a failure before that changes nothing.

use std::sync::Arc;

use hyperslab_format::message::{Chunking, IndexKind, Layout};
use hyperslab_format::{Address, ChunkIndex, Dims, MessageKind};

use super::Editor;
use super::placing::Placed;
use super::write_cache::ChunkKey;
use crate::cache::{self, Part, Value};
use crate::runtime::buffer::Scratch;
use crate::snapshot::decode_chunk;
use crate::{Dataset, Error, Result, Snapshot};

impl Snapshot {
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
                    let records = chunks.iter().map(|((_, position), record)| (&position[..], *record));
                    for old in ChunkIndex::set(self, chunking, &dataset.space, records)? {
                        self.release(old.address, old.size)?;
                    }
                    chunks.iter().for_each(|(key, _)| drop(writer.changed.remove(key)));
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
        let largest = chunks.iter().map(|(_, _, chunk)| chunk.bytes.len()).max().unwrap_or(0);
        let mut placed = self.place_batches(chunks.len(), largest, |number, batch| {
            let (dataset, key, chunk) = &chunks[number];
            batch.encode((*key).clone(), dataset, &chunk.bytes)
        })?;
        placed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        for ((dataset, _, chunk), (_, record)) in chunks.iter().zip(&placed) {
            // An unfinished chunk is likely to be changed again after this commit, and need not be decoded for that.
            if chunk.missing > 0
                && dataset.pipeline(dataset.chunking()?).is_lossless()
                && !dataset.filters.is_empty()
            {
                let key = self.cache_key(record.address, Part::Whole);
                cache::insert(key, Value::Decoded(chunk.bytes.clone()), None);
            }
        }
        self.enter(placed)
    }

    /// Fills `bytes` with a chunk as it is now: waiting, stored or never written.
    pub(super) fn load_chunk(&self, dataset: &Dataset, position: &[u64], bytes: &mut [u8]) -> Result<()> {
        if let Some(waiting) = self.changing()?.changed_chunk(dataset.address, position) {
            bytes.copy_from_slice(&waiting);
            return Ok(());
        }
        let Some(record) = dataset.locate(self, position)? else { return self.fill(dataset, bytes) };
        let borrows_edge = dataset.borrows_edge(self, position)?;
        match cache::get(&self.cache_key(record.address, Part::Whole), 0) {
            // The rows past the edge may be a hole, which reading would turn into pages of zeros.
            _ if borrows_edge && dataset.filters.is_empty() => {
                let length = dataset.chunking()?.shape[0];
                let rows = dataset.shape()[0].saturating_sub(position[0] * length).min(length);
                let used = bytes.len() / length as usize * rows as usize;
                decode_chunk(self, dataset, record, &mut bytes[..used])?;
            }
            Some(Value::Decoded(cached)) if cached.len() == bytes.len() => bytes.copy_from_slice(&cached),
            _ => {
                if let Err(failure) = decode_chunk(self, dataset, record, bytes) {
                    bytes.copy_from_slice(&dataset.short_chunk(self, position, record, failure)?);
                }
            }
        }
        if borrows_edge {
            self.fill_outside(dataset, position, dataset.shape(), bytes)?;
        }
        Ok(())
    }
}

impl Editor<'_> {
    /// The dataset, with its chunks in the one kind of index that we write.
    pub(super) fn editable(&self, dataset: Arc<Dataset>) -> Result<Arc<Dataset>> {
        let (snapshot, chunking) = (self.snapshot, dataset.chunking()?);
        if chunking.index == IndexKind::BTree1 {
            return Ok(dataset);
        }
        // That index cannot say that edge chunks are unfiltered, so they are filtered now.
        let mut edges: Vec<Dims> = Vec::new();
        if chunking.unfiltered_edges && !dataset.filters.is_empty() {
            edges = dataset.chunk_positions(snapshot)?;
            edges.retain(|position| dataset.is_in_grid(position) && dataset.is_edge(chunking, position));
        }
        let chunk_bytes = chunking.chunk_bytes() as usize;
        let placed = snapshot.place_batches(edges.len(), chunk_bytes, |number, batch| {
            let mut bytes = Scratch::new(chunk_bytes)?;
            snapshot.load_chunk(&dataset, &edges[number], &mut bytes)?;
            batch.encode((dataset.address, edges[number].clone()), &dataset, &bytes)
        })?;
        self.indivisibly(|| {
            snapshot.change_index(&dataset, |chunking| {
                Ok(ChunkIndex::convert(snapshot, chunking, &dataset.space, dataset.filters.len())?)
            })?;
            snapshot.enter(placed)
        })?;
        self.reader()?.dataset()
    }

    /// Stores bytes that are already encoded as the chunk whose first element is `start`.
    pub fn write_chunk(&self, start: &[u64], stored: &[u8], filter_mask: u32) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        let (position, chunking) = (dataset.position_starting_at(start)?, dataset.chunking()?);
        // A history frees the values that its chunks point to, whoever else uses them.
        if dataset.datatype.holds_pointers()
            && self.node.known_path().is_some_and(|path| path.starts_with(b"/_version_data/"))
        {
            return Err(Error::wrong_type("a version cannot take stored chunks of variable-length values"));
        }
        if dataset.pipeline(chunking).is_raw(filter_mask) && stored.len() as u64 != chunking.chunk_bytes() {
            return Err(Error::invalid(format!(
                "an unfiltered chunk has {} bytes, not {}",
                chunking.chunk_bytes(),
                stored.len()
            )));
        }
        self.note_rows(&dataset, || (start[0]..start[0].saturating_add(chunking.shape[0])).into())?;
        self.editable(dataset)?;
        self.snapshot.find_space(stored.len() as u64)?;
        let placed = self.snapshot.place_batches(1, stored.len(), |_, batch| {
            batch.add_stored((self.address(), position.clone()), &[stored.into()], filter_mask)
        })?;
        self.snapshot.enter(placed)
    }

    /// Stores this dataset's waiting chunks, so that its index tells all.
    pub fn store_changed_chunks(&self) -> Result<()> {
        self.snapshot.store_changed(|address| address == self.address())
    }
}
