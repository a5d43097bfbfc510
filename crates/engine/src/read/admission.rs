//! What a read leaves in the chunk cache.
//!
//! The rule is rent or buy. A read that goes without the cache pays a rent: the work that an entry would have saved
//! it. The entry is admitted once its rents add up to its price: the work that caching it adds. That never costs more
//! than twice the best choice in hindsight. Work is counted in bytes.

use hyperslab_format::ChunkRecord;

use super::chunked::{ChunkRead, Request};
use super::{coalesce, flat};
use crate::cache::{self, Key, Part};
use crate::runtime::settings;
use crate::snapshot::Backing;

/// The price of an entry that has to be decoded anyway, and takes no more than a small copy.
const FREE: usize = 0;
/// To a read that touches no more than this, even a chunk that it uses up is free.
const SMALL_READ_BYTES: usize = 1 << 20;
/// The same for blocks, of which a read decodes fewer than it touches.
const SMALL_BLOCK_READ_BYTES: usize = 4 << 20;
const LARGEST_UNFILTERED_CHUNK: usize = 4 << 20;

pub(super) fn admits(key: Key, rent: usize, price: usize) -> bool {
    rent >= price || cache::pay_rent(key, rent, price)
}

impl ChunkRead<'_> {
    #[inline]
    pub fn admits_chunk(&self, record: ChunkRecord, request: &Request, is_whole: bool) -> bool {
        let (disk, bytes, bound) = (&self.snapshot.disk, self.chunk_bytes, settings::cache_bytes());
        // A dataset that would take much of the cache, and chunks that are fetched together, are left out.
        let is_modest =
            || bytes as u64 > coalesce::LARGEST_CHUNK && self.dataset.decoded_bytes() <= bound as u64 / 8;
        // libhdf5 adds to unfiltered chunks in place, under a live reader's eyes.
        let is_local_and_fixed = || !(matches!(disk.backing, Backing::Live(..)) || disk.is_remote());
        let (rent, price) = match (self.dataset.is_unfiltered(record), is_whole) {
            // The later chunks of this very read would push it out again.
            _ if request.bytes_to_come > bound.max(bytes) || self.keeps_encoded => return false,
            // The first read stops early, and the second decodes it all.
            (false, false) if self.start_wanted(record, request).is_some() => (bytes, 2 * bytes),
            (false, false) => (bytes, FREE),
            (false, true) if self.touched_bytes <= SMALL_READ_BYTES => (bytes, FREE),
            // It could be decoded straight into the result, so it has to be read twice.
            (false, true) if is_modest() => (bytes, 2 * bytes),
            (true, false) if bytes <= LARGEST_UNFILTERED_CHUNK && is_local_and_fixed() => {
                (flat::cost(&request.nest, self.dataset.datatype.size), bytes + 2 * flat::GAP_BYTES)
            }
            _ => return false,
        };
        admits(self.snapshot.cache_key(record.address, Part::Whole), rent, price)
    }

    /// For the blocks that a read uses in part. A cached index of them is the receipt for a first rent.
    pub fn admits_blocks(&self, has_cached_index: bool) -> bool {
        has_cached_index || self.touched_bytes <= SMALL_BLOCK_READ_BYTES
    }
}
