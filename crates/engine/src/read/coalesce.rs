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
type Neighbours<'a> = [(ChunkRecord, Request<'a>)];

/// Whether the read that fetches `chunks` can bring `next` as well.
pub(super) fn can_join(chunks: &Neighbours, next: ChunkRecord) -> bool {
    let (Some((first, _)), Some((last, _))) = (chunks.first(), chunks.last()) else { return true };
    let end = last.address.plus(last.size);
    (end..=end.plus(GAP_BYTES as u64)).contains(&next.address)
        && chunks.len() < MOST_CHUNKS
        && next.address <= first.address.plus(LARGEST_READ)
}

impl ChunkRead<'_> {
    pub fn take_neighbours(&self, chunks: &Neighbours, consumer: &dyn Consumer) -> Result<()> {
        let Self { snapshot, dataset, chunk_bytes, .. } = *self;
        let (Some((first, request)), Some((last, _))) = (chunks.first(), chunks.last()) else {
            return Ok(());
        };
        let offset_of = |record: &ChunkRecord| (record.address.0 - first.address.0) as usize;
        let mut fetched = Scratch::new(offset_of(last) + last.size as usize)?;
        snapshot
            .disk
            .read_exact(first.address, &mut fetched)
            .map_err(|error| error.in_chunk(&request.origin))?;
        let mut decoded = Scratch::new(chunk_bytes)?;
        for (record, request) in chunks {
            let stored = &fetched[offset_of(record)..][..record.size as usize];
            let bytes = if dataset.is_unfiltered(*record) {
                check_raw_size(*record, decoded.len()).map(|()| &stored[..decoded.len()])
            } else {
                snapshot.disk.stats.chunks_decoded.add(1);
                dataset.pipeline().decode(record.filter_mask, stored, &mut decoded).map(|()| &*decoded)
            };
            match bytes {
                Ok(bytes) => consumer.take(bytes, &request.nest.runs())?,
                Err(failure) => self.take_short(*record, request, failure, consumer)?,
            }
        }
        Ok(())
    }
}
