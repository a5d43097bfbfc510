//! Fetching small chunks that lie side by side in the file with one read.

use hyperslab_format::ChunkRecord;
use hyperslab_memory::Scratch;

use super::Consumer;
use super::chunked::{ChunkRead, Request};
use super::flat::GAP_BYTES;
use crate::Result;
use crate::snapshot::check_raw_size;

/// For a larger chunk, one more system call is nothing.
pub(super) const LARGEST_CHUNK: u64 = 16 << 10;
const LARGEST_READ: u64 = 256 << 10;
/// With more, their requests would leave the processor's cache.
const MOST_CHUNKS: usize = 256;

/// Chunks that are wanted whole and not worth caching, in the order of their addresses.
pub(super) struct Coalescer<'a> {
    read: &'a ChunkRead<'a>,
    consumer: &'a dyn Consumer,
    chunks: Vec<(ChunkRecord, Request<'a>)>,
}

impl<'a> Coalescer<'a> {
    pub fn new(read: &'a ChunkRead<'a>, consumer: &'a dyn Consumer) -> Self {
        Self { read, consumer, chunks: Vec::new() }
    }

    pub fn add(&mut self, record: ChunkRecord, request: Request<'a>) -> Result<()> {
        if let (Some((first, _)), Some((last, _))) = (self.chunks.first(), self.chunks.last()) {
            let end = last.address.plus(last.size);
            let follows = (end..=end.plus(GAP_BYTES as u64)).contains(&record.address);
            if !follows
                || self.chunks.len() == MOST_CHUNKS
                || record.address > first.address.plus(LARGEST_READ)
            {
                self.take_all()?;
            }
        }
        self.chunks.push((record, request));
        Ok(())
    }

    /// Hands the chunks so far to the consumer.
    pub fn take_all(&mut self) -> Result<()> {
        let ChunkRead { snapshot, dataset, chunk_bytes, .. } = *self.read;
        let (Some((first, request)), Some((last, _))) = (self.chunks.first(), self.chunks.last()) else {
            return Ok(());
        };
        let offset_of = |record: &ChunkRecord| (record.address.0 - first.address.0) as usize;
        let mut fetched = Scratch::new(offset_of(last) + last.size as usize)?;
        snapshot
            .disk
            .read_exact(first.address, &mut fetched)
            .map_err(|error| error.in_chunk(&request.origin))?;
        let mut decoded = Scratch::new(chunk_bytes)?;
        for (record, request) in &self.chunks {
            let stored = &fetched[offset_of(record)..][..record.size as usize];
            let bytes = if dataset.is_unfiltered(*record) {
                check_raw_size(*record, decoded.len()).map(|()| &stored[..decoded.len()])
            } else {
                snapshot.disk.stats.chunks_decoded.add(1);
                dataset.pipeline().decode(record.filter_mask, stored, &mut decoded).map(|()| &*decoded)
            };
            match bytes {
                Ok(bytes) => self.consumer.take(bytes, &request.nest.runs())?,
                Err(failure) => self.read.take_short(*record, request, failure, self.consumer)?,
            }
        }
        self.chunks.clear();
        Ok(())
    }
}
