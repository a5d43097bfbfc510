//! A dataset's stored chunks: those that have been placed are entered in its index.
//!
//! Until the index names them the new chunks are only unused space, so a failure before that changes nothing.

use std::sync::Arc;

use hyperslab_format::message::{Chunking, Layout};
use hyperslab_format::{ChunkIndex, Dims, MessageKind};
use hyperslab_memory::Scratch;

use super::{Placed, WriteTxn, Writer};
use crate::cache::{self, Part, Value};
use crate::snapshot::{ChunkKey, WaitingChunk};
use crate::{Dataset, Result};

/// Chunks of the write cache on their way to the file, in the order of their keys.
pub(crate) struct OutgoingChunks(Vec<(Arc<Dataset>, ChunkKey, WaitingChunk)>);

impl OutgoingChunks {
    /// Compresses them. Other edits may run meanwhile.
    pub fn place<'a>(&self, writer: &'a Writer) -> Result<Placed<'a>> {
        let largest = self.0.iter().map(|(_, _, chunk)| chunk.bytes.len()).max().unwrap_or(0);
        writer.place_batches(self.0.len(), largest, |number, batch| {
            let (dataset, key, chunk) = &self.0[number];
            batch.encode(key.clone(), dataset, &chunk.bytes)
        })
    }
}

impl WriteTxn {
    /// Changes a dataset's index through `change`, and its layout message if the index moves.
    pub(crate) fn change_index(
        &mut self,
        dataset: &Dataset,
        change: impl FnOnce(&Writer, &mut Chunking) -> Result<()>,
    ) -> Result<()> {
        self.update(dataset.address, |writer, header| {
            let before = dataset.chunking()?;
            let mut chunking = before.clone();
            change(writer, &mut chunking)?;
            if chunking != *before {
                let layout = Layout::Chunked(chunking).encode(writer.snapshot.widths())?;
                header.replace(writer, MessageKind::LAYOUT, &layout)?;
            }
            Ok(())
        })
    }

    /// Puts a dataset's chunks in an index that we can edit.
    pub(crate) fn convert_index(&mut self, dataset: &Dataset) -> Result<()> {
        // Such an index cannot say that edge chunks are unfiltered, so they are filtered now.
        let (writer, mut edges) = (self.writer.clone(), Vec::new());
        if dataset.chunking()?.unfiltered_edges && !dataset.filters.is_empty() {
            edges = dataset.chunk_positions(self.snapshot())?;
            edges.retain(|position| dataset.is_in_grid(position) && dataset.is_edge(position));
        }
        let placed = writer.place_again(dataset, &edges, None)?;
        self.indivisibly(|txn| {
            txn.change_index(dataset, |writer, chunking| {
                Ok(ChunkIndex::convert(writer, chunking, &dataset.space, dataset.filters.len())?)
            })?;
            txn.enter(placed)
        })
    }

    /// Makes placed chunks their datasets' own, in place of those stored or waiting.
    pub(crate) fn enter(&mut self, mut placed: Placed) -> Result<()> {
        let mut placed = std::mem::take(&mut placed.chunks);
        placed.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        self.indivisibly(|txn| {
            placed.chunk_by(|a, b| a.0.0 == b.0.0).try_for_each(|chunks| {
                let dataset = txn.snapshot().object(chunks[0].0.0)?.plain_dataset(txn.snapshot())?;
                txn.change_index(&dataset, |writer, chunking| {
                    let mut records = Vec::with_capacity(chunks.len());
                    for ((_, position), record) in chunks {
                        if !writer.overwrite_in_swmr(&dataset, position, *record)? {
                            records.push((&position[..], *record));
                        }
                    }
                    for old in ChunkIndex::set(writer, chunking, &dataset.space, records)? {
                        writer.release(old.address, old.size)?;
                    }
                    chunks.iter().for_each(|(key, _)| drop(writer.pending().write_cache.remove(key)));
                    Ok(())
                })
            })
        })
    }

    /// Stores the chunks that wait under these keys.
    pub(crate) fn store(&mut self, keys: Vec<ChunkKey>) -> Result<()> {
        let Some(outgoing) = self.start_storing(keys)? else { return Ok(()) };
        let writer = self.writer.clone();
        self.finish_storing(&outgoing, outgoing.place(&writer)?)
    }

    /// The chunks that wait under these keys, if any do.
    pub(crate) fn start_storing(&mut self, mut keys: Vec<ChunkKey>) -> Result<Option<OutgoingChunks>> {
        keys.sort_unstable();
        keys.dedup();
        let (snapshot, cache, mut chunks) = (self.snapshot(), &self.writer.pending().write_cache, Vec::new());
        for keys in keys.chunk_by(|a, b| a.0 == b.0) {
            let mut waiting = keys.iter().filter_map(|key| Some((key, cache.get(key)?))).peekable();
            if waiting.peek().is_some() {
                let dataset = snapshot.object(keys[0].0)?.plain_dataset(snapshot)?;
                chunks.extend(waiting.map(|(key, chunk)| (dataset.clone(), key.clone(), chunk)));
            }
        }
        if chunks.is_empty() {
            return Ok(None);
        }
        self.find_space(chunks.iter().map(|(_, _, chunk)| chunk.bytes.len() as u64).sum())?;
        Ok(Some(OutgoingChunks(chunks)))
    }

    /// Enters the placed chunks, except those that an edit has changed, stored or deleted meanwhile.
    pub(crate) fn finish_storing(&mut self, outgoing: &OutgoingChunks, mut placed: Placed) -> Result<()> {
        placed.chunks.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        let mut outdated = Placed { writer: placed.writer, chunks: Vec::new() };
        for ((dataset, _, chunk), (key, record)) in outgoing.0.iter().zip(std::mem::take(&mut placed.chunks))
        {
            // A change to bytes that we share goes to a copy.
            let waiting = self.writer.pending().write_cache.get(&key);
            if !waiting.is_some_and(|waiting| Arc::ptr_eq(&waiting.bytes, &chunk.bytes)) {
                outdated.chunks.push((key, record));
                continue;
            }
            placed.chunks.push((key, record));
            // An unfinished chunk is likely to be changed again after this commit, and need not be decoded for that.
            if chunk.missing > 0 && dataset.is_lossless() && !dataset.filters.is_empty() {
                let key = self.snapshot().cache_key(record.address, Part::Whole);
                cache::insert(key, Value::Decoded(chunk.bytes.clone()));
            }
        }
        self.enter(placed)
    }

    /// The waiting chunks that a commit would store.
    pub(crate) fn chunks_to_commit(&self) -> Vec<ChunkKey> {
        let orphans: foldhash::HashSet<_> = self.orphans.iter().collect();
        self.writer.pending().write_cache.keys(|address| !orphans.contains(&address))
    }
}

impl Writer {
    /// Encodes anew the chunks at these positions, with the fill value outside `kept` if that is given.
    pub fn place_again(
        &self,
        dataset: &Dataset,
        positions: &[Dims],
        kept: Option<&[u64]>,
    ) -> Result<Placed<'_>> {
        let chunk_bytes = dataset.chunk_bytes();
        self.place_batches(positions.len(), chunk_bytes, |number, batch| {
            let (position, mut bytes) = (&positions[number], Scratch::new(chunk_bytes)?);
            self.load_chunk(dataset, position, &mut bytes)?;
            kept.map_or(Ok(()), |kept| self.fill_outside(dataset, position, kept, &mut bytes))?;
            batch.encode((dataset.address, position.clone()), dataset, &bytes)
        })
    }

    /// Fills `bytes` with a chunk as it is now: waiting, stored or never written.
    pub fn load_chunk(&self, dataset: &Dataset, position: &[u64], bytes: &mut [u8]) -> Result<()> {
        let snapshot = &*self.snapshot;
        if let Some(waiting) = snapshot.waiting_chunk(dataset.address, position) {
            bytes.copy_from_slice(&waiting);
            return Ok(());
        }
        let Some(record) = dataset.locate(snapshot, position)? else { return self.fill(dataset, bytes) };
        // A chunk of an overlay's base may hold anything outside the shape.
        let has_foreign_edge = dataset.overlay(snapshot).is_some() && dataset.is_edge(position);
        match cache::get(&snapshot.cache_key(record.address, Part::Whole), 0) {
            // The rows past the edge may be a hole, which reading would turn into pages of zeros.
            _ if has_foreign_edge && dataset.filters.is_empty() => {
                let length = dataset.chunk_shape()[0];
                let rows = dataset.shape()[0].saturating_sub(position[0] * length).min(length);
                let used = bytes.len() / length as usize * rows as usize;
                dataset.decode_chunk(snapshot, record, &mut bytes[..used])?;
            }
            Some(Value::Decoded(cached)) if cached.len() == bytes.len() => bytes.copy_from_slice(&cached),
            _ => {
                if let Err(failure) = dataset.decode_chunk(snapshot, record, bytes) {
                    bytes.copy_from_slice(&dataset.short_chunk(snapshot, position, record, failure)?);
                }
            }
        }
        if has_foreign_edge {
            self.fill_outside(dataset, position, dataset.shape(), bytes)?;
        }
        Ok(())
    }
}
