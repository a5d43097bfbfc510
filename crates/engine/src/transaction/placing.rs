//! Putting chunks into new space, in parallel. Until an index names them they are only unused bytes.

use std::borrow::Cow;
use std::sync::Mutex;

use hyperslab_format::{Address, ChunkRecord};
use hyperslab_memory::{self as memory, Scratch};
use hyperslab_storage::Contents;

use super::Writer;
use crate::runtime::{host, lock, pool};
use crate::snapshot::ChunkKey;
use crate::{Dataset, Error, Result};

/// Stored chunks, and parts of one, that are smaller than this are joined, to save system calls.
const SMALL_PART: usize = 64 << 10;
/// How much a thread encodes at a time, if the chunks are smaller.
const TASK_BYTES: usize = 512 << 10;
/// What placing one chunk costs, as bytes encoded.
const CHUNK_COST_BYTES: usize = 256;

type Chunks = Vec<(ChunkKey, ChunkRecord)>;

/// Chunks that are in the file but not yet in their datasets' indexes. Their space goes back unless they get there.
pub(crate) struct Placed<'a> {
    pub(super) writer: &'a Writer,
    pub chunks: Chunks,
}

impl Drop for Placed<'_> {
    fn drop(&mut self) {
        // This only fails after the disk has, when nothing more will be committed anyway.
        self.chunks.iter().for_each(|(_, record)| drop(self.writer.release(record.address, record.size)));
    }
}

/// One thread's chunks. The small ones wait to be written together.
pub(crate) struct Batch<'a> {
    writer: &'a Writer,
    placed: &'a Mutex<Chunks>,
    /// Each address counts from the start of `bytes`.
    small: Chunks,
    bytes: Vec<u8>,
}

impl Batch<'_> {
    /// Encodes a whole chunk.
    pub fn encode(&mut self, key: ChunkKey, dataset: &Dataset, bytes: &[u8]) -> Result<()> {
        self.writer.snapshot.disk.stats.chunks_encoded.add(usize::from(!dataset.filters.is_empty()));
        let (parts, filter_mask) = dataset.pipeline().encode(bytes)?;
        self.add_stored(key, &parts, filter_mask)
    }

    /// Like [`encode`](Self::encode). Many zeros at the end of an unfiltered chunk become a hole in the file.
    pub fn encode_padded(&mut self, key: ChunkKey, dataset: &Dataset, bytes: &[u8]) -> Result<()> {
        const PAGE: usize = 4096;
        let is_padding = |page: &&[u8]| dataset.filters.is_empty() && **page == [0; PAGE];
        let padding = PAGE * bytes.rchunks(PAGE).take_while(is_padding).count();
        if padding < 4 * PAGE {
            return self.encode(key, dataset, bytes);
        }
        let (address, used) = (self.reserve(key, bytes.len(), 0)?, bytes.len() - padding);
        self.writer.write_raw(address, &bytes[..used])?;
        self.writer.write_zeros(address.plus(used as u64), padding as u64)
    }

    /// Adds a chunk that is encoded already.
    pub fn add_stored(&mut self, key: ChunkKey, parts: &[Cow<[u8]>], filter_mask: u32) -> Result<()> {
        let size: usize = parts.iter().map(|part| part.len()).sum();
        if (1..SMALL_PART).contains(&size) {
            let address = Address(self.bytes.len() as u64);
            self.small.push((key, ChunkRecord { address, size: size as u64, filter_mask }));
            parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
            return Ok(());
        }
        let mut at = self.reserve(key, size, filter_mask)?;
        for run in
            parts.chunk_by(|a, b| a.len().min(b.len()) < SMALL_PART && a.len().max(b.len()) < 16 * SMALL_PART)
        {
            let length = run.iter().map(|part| part.len()).sum();
            if let [part] = run {
                self.writer.write_raw(at, part)?;
            } else {
                let (mut joined, mut done) = (Scratch::new(length)?, 0);
                for part in run {
                    joined[done..][..part.len()].copy_from_slice(part);
                    done += part.len();
                }
                self.writer.write_raw(at, &joined)?;
            }
            at = at.plus(length as u64);
        }
        Ok(())
    }

    /// New space for a chunk that is written by itself.
    fn reserve(&self, key: ChunkKey, size: usize, filter_mask: u32) -> Result<Address> {
        if size == 0 || u32::try_from(size).is_err() {
            return Err(Error::invalid(format!("a stored chunk cannot have {size} bytes")));
        }
        let mut placed = lock(self.placed);
        memory::reserve(&mut placed, 1)?;
        let address = self.writer.reserve_chunk(size as u64)?;
        placed.push((key, ChunkRecord { address, size: size as u64, filter_mask }));
        Ok(address)
    }

    fn finish(self) -> Result<()> {
        // Each chunk gets space of its own, so that small holes are used. The lock keeps them side by side.
        let mut writes: Vec<(Address, std::ops::Range<usize>)> = Vec::new();
        let mut placed = lock(self.placed);
        memory::reserve(&mut placed, self.small.len())?;
        for (key, record) in self.small {
            let address = self.writer.reserve_chunk(record.size)?;
            placed.push((key, ChunkRecord { address, ..record }));
            let bytes = record.address.0 as usize..(record.address.0 + record.size) as usize;
            match writes.last_mut() {
                Some((start, last)) if start.plus(last.len() as u64) == address => last.end = bytes.end,
                _ => writes.push((address, bytes)),
            }
        }
        drop(placed);
        writes.into_iter().try_for_each(|(address, bytes)| self.writer.write_raw(address, &self.bytes[bytes]))
    }
}

impl Writer {
    /// The chunk cache goes by address, so all chunks get their space here.
    fn reserve_chunk(&self, size: u64) -> Result<Address> {
        self.reserve(size, Contents::Raw).inspect(|&address| self.snapshot.forget_chunk(address))
    }

    /// Runs `place` for each number on all threads, for chunks of up to `chunk_bytes`.
    pub fn place_batches(
        &self,
        count: usize,
        chunk_bytes: usize,
        place: impl Fn(usize, &mut Batch) -> Result<()> + Sync,
    ) -> Result<Placed<'_>> {
        let chunks = Mutex::new(Vec::new());
        let (count, range) = pool::ranges(0..count, TASK_BYTES / (chunk_bytes + CHUNK_COST_BYTES));
        let result = host::detached(|| {
            pool::for_each(count, |task| {
                let mut batch = Batch { writer: self, placed: &chunks, small: Vec::new(), bytes: Vec::new() };
                range(task).try_for_each(|number| place(number, &mut batch))?;
                batch.finish()
            })
        });
        let placed = Placed { writer: self, chunks: std::mem::take(&mut *lock(&chunks)) };
        result.map(|()| placed)
    }
}
