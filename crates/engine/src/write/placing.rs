//! Putting chunks into new space, in parallel. Until an index names them they are only unused bytes.

use std::borrow::Cow;
use std::sync::Mutex;

use hyperslab_format::{Address, ChunkRecord};

use super::changed::ChunkKey;
use crate::runtime::{host, lock, pool};
use crate::{Dataset, Error, Result, View};

/// Stored chunks, and parts of one, that are smaller than this are joined, to save system calls.
const SMALL_PART: usize = 64 << 10;
/// How much a thread encodes at a time, if the chunks are smaller.
const TASK_BYTES: usize = 512 << 10;
/// What placing one chunk costs, as bytes encoded.
const CHUNK_COST_BYTES: usize = 256;

/// A chunk that is in the file but not yet in its dataset's index.
pub(super) type Placed = (ChunkKey, ChunkRecord);

/// One thread's chunks. The small ones wait to be written together.
pub(crate) struct Batch<'a> {
    view: &'a View,
    placed: &'a Mutex<Vec<Placed>>,
    /// Each address counts from the start of `bytes`.
    small: Vec<Placed>,
    bytes: Vec<u8>,
}

impl Batch<'_> {
    /// Encodes a whole chunk.
    pub fn encode(&mut self, key: ChunkKey, dataset: &Dataset, bytes: &[u8]) -> Result<()> {
        let (parts, filter_mask) = self.view.encode_chunk(dataset, bytes)?;
        self.add_stored(key, &parts, filter_mask)
    }

    /// Like [`encode`](Self::encode). Many zeros at the end of an unfiltered chunk become a hole in the file.
    pub fn encode_padded(&mut self, key: ChunkKey, dataset: &Dataset, bytes: &[u8]) -> Result<()> {
        const PAGE: usize = 4096;
        let is_padding = |page: &&[u8]| dataset.filters.is_empty() && **page == [0; PAGE];
        let padding = PAGE * bytes.rchunks(PAGE).take_while(is_padding).count();
        let (view, size, used) = (self.view, bytes.len() as u64, bytes.len() - padding);
        if padding < 4 * PAGE || u32::try_from(size).is_err() {
            return self.encode(key, dataset, bytes);
        }
        let address = view.reserve_chunk(size)?;
        lock(self.placed).push((key, ChunkRecord { address, size, filter_mask: 0 }));
        view.write_raw(address, &bytes[..used])?;
        let hole = address.plus(view.base() + used as u64);
        Ok(view.changing()?.transaction.write_zeros(hole.0, padding as u64)?)
    }

    pub fn add_stored(&mut self, key: ChunkKey, parts: &[Cow<[u8]>], filter_mask: u32) -> Result<()> {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        if !(1..SMALL_PART).contains(&size) {
            let record = self.view.place_stored(parts, filter_mask)?;
            lock(self.placed).push((key, record));
            return Ok(());
        }
        let address = Address(self.bytes.len() as u64);
        self.small.push((key, ChunkRecord { address, size: size as u64, filter_mask }));
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        Ok(())
    }

    fn finish(self) -> Result<()> {
        // Each chunk gets space of its own, so that small holes are used. The lock keeps them side by side.
        let mut writes: Vec<(Address, std::ops::Range<usize>)> = Vec::new();
        let mut placed = lock(self.placed);
        for (key, record) in self.small {
            let address = self.view.reserve_chunk(record.size)?;
            placed.push((key, ChunkRecord { address, ..record }));
            let bytes = record.address.0 as usize..(record.address.0 + record.size) as usize;
            match writes.last_mut() {
                Some((start, last)) if start.plus(last.len() as u64) == address => last.end = bytes.end,
                _ => writes.push((address, bytes)),
            }
        }
        drop(placed);
        writes.into_iter().try_for_each(|(address, bytes)| self.view.write_raw(address, &self.bytes[bytes]))
    }
}

impl View {
    fn reserve_chunk(&self, size: u64) -> Result<Address> {
        self.reserve(size).inspect(|&address| self.forget_chunk(address))
    }

    fn encode_chunk<'a>(&self, dataset: &Dataset, bytes: &'a [u8]) -> Result<(Vec<Cow<'a, [u8]>>, u32)> {
        self.disk.stats.chunks_encoded.add(usize::from(!dataset.filters.is_empty()));
        dataset.pipeline(dataset.chunking()?).encode(bytes)
    }

    pub(crate) fn place_stored(&self, parts: &[Cow<[u8]>], filter_mask: u32) -> Result<ChunkRecord> {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        if size == 0 || u32::try_from(size).is_err() {
            return Err(Error::invalid(format!("a stored chunk cannot have {size} bytes")));
        }
        let address = self.reserve_chunk(size as u64)?;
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
        let (parts, filter_mask) = self.encode_chunk(dataset, bytes)?;
        self.place_stored(&parts, filter_mask)
    }

    /// Runs `place` for each number on all threads. If any fails, the space of all goes back.
    pub(crate) fn place_all(
        &self,
        count: usize,
        place: impl Fn(usize) -> Result<Option<Placed>> + Sync,
    ) -> Result<Vec<Placed>> {
        self.place_batches(count, TASK_BYTES, |number, batch| {
            place(number).map(|one| lock(batch.placed).extend(one))
        })
    }

    /// Runs `place` for each number on all threads, for chunks of up to `chunk_bytes`. If any fails, the space
    /// of all goes back.
    pub(crate) fn place_batches(
        &self,
        count: usize,
        chunk_bytes: usize,
        place: impl Fn(usize, &mut Batch) -> Result<()> + Sync,
    ) -> Result<Vec<Placed>> {
        let placed = Mutex::new(Vec::new());
        let result = host::detached(|| {
            pool::for_each_range(count, TASK_BYTES / (chunk_bytes + CHUNK_COST_BYTES), |mut numbers| {
                let mut batch = Batch { view: self, placed: &placed, small: Vec::new(), bytes: Vec::new() };
                numbers.try_for_each(|number| place(number, &mut batch))?;
                batch.finish()
            })
        });
        let placed = std::mem::take(&mut *lock(&placed));
        result.inspect_err(|_| self.abandon(&placed)).map(|()| placed)
    }

    pub(super) fn abandon(&self, placed: &[Placed]) {
        // This only fails after the disk has, when nothing more will be committed anyway.
        placed.iter().for_each(|(_, record)| drop(self.release(record.address, record.size)));
    }
}
