//! Putting chunks into a store, each distinct one once.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use foldhash::HashSet;
use hyperslab_convert::Loss;
use hyperslab_engine::runtime::{host, lock, pool};
use hyperslab_engine::{ChunkMap, Editor, Node, Reader, Result};
use hyperslab_format::Dims;

use super::Store;
use super::catalogue::Catalogue;
use super::digest::{self, Hash};
use super::hash_table::Row;
use super::recast::Recast;
use crate::grid::{Grid, selection};
use crate::{layout, rows};

/// How many chunks are hashed before the new ones among them are stored.
const BATCH: usize = 4096;
/// Hashing less than this is not worth a second thread.
const PARALLEL_BYTES: u64 = 512 << 10;

/// A store that is open for new chunks, until it is [closed](Self::close).
pub struct Intake<'a> {
    store: &'a Store,
    catalogue: Catalogue<'a>,
    /// The slots that are known to hold what the hash table says.
    checked: HashSet<u64>,
}

/// A dataset on its way into a store.
pub struct Source<'a> {
    pub node: &'a Node,
    pub grid: &'a Grid,
    /// Whether the store may take its chunks away, which it has at all the positions given.
    pub gives_up_chunks: bool,
}

/// The chunks of a source, as the store is to hold them.
struct Chunks<'a> {
    source: &'a Source<'a>,
    reader: Reader<'a>,
    recast: Recast,
}

impl Chunks<'_> {
    fn read(&self, position: &[u64]) -> Result<Vec<u8>> {
        let Source { node, grid, .. } = self.source;
        self.recast.apply(grid.read_chunk(&self.reader, node, position)?)
    }
}

impl<'a> Intake<'a> {
    pub fn open(editor: &mut Editor, store: &'a Store) -> Result<Self> {
        Ok(Self { store, catalogue: Catalogue::open(editor, store)?, checked: HashSet::default() })
    }

    pub fn close(self, editor: &mut Editor) -> Result<()> {
        self.catalogue.close(editor)
    }

    /// Stores the source's chunks at `positions`, and makes `slots` tell where each is. Returns the
    /// positions of those that were new to the store.
    pub fn absorb(
        &mut self,
        editor: &mut Editor,
        source: &Source,
        mut positions: impl Iterator<Item = Dims>,
        slots: &mut ChunkMap,
    ) -> Result<Vec<Dims>> {
        let loss = if editor.node.file().options().strict { Loss::RefuseFractions } else { Loss::Allow };
        let reader = editor.reader()?;
        let dataset = source.node.read_beside(&reader, |source| source.dataset())?;
        let chunks = Chunks { source, reader, recast: Recast::new(&dataset, &self.store.like, loss)? };
        let mut all_new = Vec::new();
        loop {
            let batch: Vec<Dims> = positions.by_ref().take(BATCH).collect();
            if batch.is_empty() {
                return Ok(all_new);
            }
            let new = self.assign_slots(editor, &chunks, batch, slots)?;
            if !new.is_empty() {
                self.store_chunks(editor, &chunks, &new)?;
            }
            all_new.extend(new.into_iter().map(|(position, _)| position));
        }
    }

    /// The hash of each chunk, or `None` if it holds only the fill value.
    fn hash_all(&self, chunks: &Chunks, batch: &[Dims]) -> Result<Vec<Option<Hash>>> {
        let (grid, datatype) = (chunks.source.grid, &self.store.like.datatype);
        let found = vec![OnceLock::new(); batch.len()];
        let hash = |number: usize| {
            let elements = chunks.read(&batch[number])?;
            if !digest::is_all_fill(&chunks.reader, datatype, &elements, &chunks.recast.fill)? {
                let hash =
                    digest::of_chunk(&chunks.reader, datatype, &elements, &grid.extent(&batch[number]))?;
                found[number].get_or_init(|| hash);
            }
            Ok(())
        };
        self.for_each(grid, batch.iter(), hash)?;
        Ok(found.into_iter().map(OnceLock::into_inner).collect())
    }

    /// Runs `work` with the number of each of these chunks.
    fn for_each<'p>(
        &self,
        grid: &Grid,
        positions: impl ExactSizeIterator<Item = &'p Dims>,
        work: impl Fn(usize) -> Result<()> + Send + Sync,
    ) -> Result<()> {
        let tasks = positions.len();
        let count: u64 = positions.map(|position| grid.extent(position).iter().product::<u64>()).sum();
        host::detached(|| match count.saturating_mul(self.store.like.datatype.size as u64) < PARALLEL_BYTES {
            true => pool::for_each_here(tasks, work),
            false => pool::for_each(tasks, work),
        })
    }

    /// The slot that already holds each chunk. A foreign writer may have changed a slot and died before it
    /// changed the hash, so the slot's elements decide.
    fn find_all(
        &mut self,
        editor: &mut Editor,
        chunks: &Chunks,
        batch: &[Dims],
        hashes: &[Option<Hash>],
    ) -> Result<Vec<Option<u64>>> {
        let (grid, store, reader) = (chunks.source.grid, self.store, &chunks.reader);
        let (mut found, mut unchecked) = (Vec::new(), Vec::new());
        for (position, hash) in batch.iter().zip(hashes) {
            let slot = hash.map_or(Ok(None), |hash| self.catalogue.find(reader, &hash))?;
            if let Some((hash, slot)) = hash.zip(slot).filter(|&(_, slot)| self.checked.insert(slot)) {
                unchecked.push((position, hash, slot));
            }
            found.push(slot);
        }
        // What a lossy filter has stored never equals what was hashed.
        if unchecked.is_empty() || !store.like.is_lossless() {
            return Ok(found);
        }
        let holds = |position: &Dims, hash: &Hash, slot| {
            let (extent, datatype) = (grid.extent(position), &store.like.datatype);
            let stored = store.read_slot(reader, slot, &extent)?;
            match datatype.holds_pointers() {
                true => Ok(digest::of_chunk(reader, datatype, &stored, &extent)? == *hash),
                false => Ok(stored == chunks.read(position)?),
            }
        };
        let wrong = Mutex::new(BTreeMap::new());
        self.for_each(grid, unchecked.iter().map(|(position, ..)| *position), |number| {
            let (position, hash, slot) = unchecked[number];
            if layout::if_sound(holds(position, &hash, slot))? != Some(true) {
                lock(&wrong).insert(slot, hash);
            }
            Ok(())
        })?;
        let wrong = lock(&wrong);
        wrong.iter().try_for_each(|(&slot, hash)| self.catalogue.disown(editor, hash, slot))?;
        Ok(found.into_iter().map(|slot| slot.filter(|slot| !wrong.contains_key(slot))).collect())
    }

    /// Enters each chunk in `slots` and in the hash table. Returns those whose slot is still to be filled.
    fn assign_slots(
        &mut self,
        editor: &mut Editor,
        chunks: &Chunks,
        batch: Vec<Dims>,
        slots: &mut ChunkMap,
    ) -> Result<Vec<(Dims, u64)>> {
        let (grid, hashes) = (chunks.source.grid, self.hash_all(chunks, &batch)?);
        let (mut new, mut rows) = (Vec::new(), Vec::new());
        let found = self.find_all(editor, chunks, &batch, &hashes)?;
        for ((position, hash), found) in batch.into_iter().zip(hashes).zip(found) {
            let Some(hash) = hash else {
                slots.remove(&position);
                continue;
            };
            let known = found.or_else(|| self.catalogue.find_unindexed(&hash));
            let slot = known.map_or_else(|| self.catalogue.claim(&chunks.reader, &hash), Ok)?;
            if known.is_none() {
                self.checked.insert(slot);
                rows.push(Row::new(hash, grid.slot_start(slot)[0], grid.extent(&position)[0]));
                new.push((position.clone(), slot));
            }
            slots.insert(position, slot);
        }
        if !new.is_empty() {
            self.catalogue.write(editor, &new.iter().map(|&(_, slot)| slot).collect::<Vec<_>>(), &rows)?;
        }
        Ok(new)
    }

    fn store_chunks(&self, editor: &mut Editor, chunks: &Chunks, new: &[(Dims, u64)]) -> Result<()> {
        let (store, Source { node, grid, gives_up_chunks }) = (self.store, chunks.source);
        editor.beside(&store.raw, |raw| {
            if *gives_up_chunks {
                let moves: Vec<_> =
                    new.iter().map(|(position, slot)| (position.clone(), store.position(*slot))).collect();
                return raw.take_chunks(node, &moves);
            }
            for (position, slot) in new {
                let mut elements = chunks.read(position)?;
                raw.unshare(&store.like.datatype, &mut elements)?;
                let place = selection(&grid.slot_start(*slot), &grid.extent(position))?;
                rows::write_selection(raw, &place, &elements)?;
            }
            // A later version in the same transaction can only borrow chunks that are stored.
            raw.store_waiting_chunks()
        })
    }
}
