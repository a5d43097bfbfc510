//! Which chunks a read leaves in the cache.

use hyperslab_format::ChunkRecord;

use super::chunked::ChunkRead;
use super::{flat, neighbours};
use crate::cache::{self, Part};
use crate::runtime::settings;
use crate::select::Nest;
use crate::snapshot::Backing;

/// Reads that decode no more than this keep even the chunks that they use up.
const SMALL_READ_BYTES: usize = 1 << 20;
/// A larger unfiltered chunk is never cached.
const LARGEST_RAW_KEPT: usize = 4 << 20;

impl ChunkRead<'_> {
    /// Whether to cache a chunk that is read whole: at once in a small read, and at its second reading in a
    /// dataset that leaves most of the cache to others.
    pub fn keeps_used_up(&self, record: ChunkRecord) -> bool {
        let is_read_again = || {
            self.dataset.decoded_bytes() <= settings::cache_bytes() as u64 / 8
                && self.chunking.chunk_bytes() > neighbours::LARGEST_CHUNK
                && cache::is_read_again(self.snapshot.cache_key(record.address, Part::Whole))
        };
        !self.is_raw(record) && (self.touched_bytes <= SMALL_READ_BYTES || is_read_again())
    }

    /// Whether to serve a part of an unfiltered chunk from the cache: once reading its parts has cost as
    /// much as reading it whole would, which is never more than twice the best in hindsight.
    pub fn caches_raw(&self, record: ChunkRecord, nest: &Nest) -> bool {
        let (disk, chunk_bytes) = (&self.snapshot.disk, self.chunking.chunk_bytes() as usize);
        // libhdf5 adds to such chunks in place, under a live reader's eyes.
        if chunk_bytes > LARGEST_RAW_KEPT || matches!(disk.backing, Backing::Live(..)) || disk.is_distant() {
            return false;
        }
        let key = self.snapshot.cache_key(record.address, Part::Whole);
        cache::holds_or_earns(
            key,
            flat::cost(nest, self.dataset.datatype.size),
            chunk_bytes + 2 * flat::GAP_BYTES,
        )
    }
}
