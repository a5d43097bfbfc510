//! Every way in which elements can be read, and the choice among them.
//!
//! The layout gives a dataset's [`Route`]. In a chunked dataset each chunk then takes a [`ChunkRoute`]. Tests compare
//! all of these with the plain ones, which [`settings::set_plain_reads`] forces.

use std::sync::Arc;

use hyperslab_format::message::{Filter, Layout};
use hyperslab_format::{Address, BTreeCursor, ChunkRecord};

use super::chunked::{ChunkRead, Request};
use super::coalesce;
use crate::cache::{self, Part, Value};
use crate::runtime::settings;
use crate::snapshot::Mappings;
use crate::{Dataset, Result, Selection, Snapshot};

/// A smaller chunk is decoded whole: finding its blocks would cost more than it saves.
const SMALLEST_BLOCKED_CHUNK: usize = 64 << 10;
/// Zstandard decodes by blocks of 128 KiB, and copies each once more if it has to stop early.
const LEAST_SKIPPED: usize = 256 << 10;

pub(super) enum Route<'a> {
    /// No element is selected.
    Nothing,
    /// No space was ever allocated, so every element is the fill value.
    Unwritten,
    /// The elements are in the dataset's header.
    Compact(&'a [u8]),
    /// One array at this address, which `flat` reads in windows.
    Contiguous(Address),
    /// One array in raw files of its own, which is read in the same way.
    External,
    /// `chunked` takes each chunk by its [`ChunkRoute`].
    Chunked,
    /// `virtuals` reads each source, by that dataset's own route.
    Virtual(&'a Mappings),
}

pub(super) enum ChunkRoute<'a> {
    /// It was never written, so every element is the fill value.
    Unwritten,
    /// It is decoded already: cached, or changed and waiting to be stored.
    InMemory(Arc<Vec<u8>>),
    /// It is small and wanted whole, so it shares one read with its neighbours in the file.
    Coalesced(ChunkRecord),
    /// It has no filters, so `flat` reads only the parts that are wanted.
    Unfiltered(ChunkRecord),
    /// Its codec stores independent blocks, so `blocks` decodes only those wanted, on all threads.
    Blocks { record: ChunkRecord, codec: &'a Filter, has_checksum: bool, is_admitted: bool },
    /// Its codec can stop early, and only so many bytes from its start are wanted.
    Start { record: ChunkRecord, bytes: usize },
    /// It is decoded whole: into the cache if it is admitted, and otherwise as the consumer likes it best.
    Whole { record: ChunkRecord, is_admitted: bool },
    /// It is fetched whole, decoded and copied, with no short cut.
    Plain(ChunkRecord),
}

impl Dataset {
    /// Fails unless the selection fits the dataset, and the dataset its storage.
    #[inline]
    pub(super) fn route(&self, snapshot: &Snapshot, selection: &Selection) -> Result<Route<'_>> {
        selection.check(self.shape())?;
        if selection.count() == 0 || self.space.null {
            return Ok(Route::Nothing);
        }
        self.check_storage(snapshot)?;
        Ok(match (&self.layout, &self.mappings) {
            (Layout::Chunked(_), _) => Route::Chunked,
            (_, Some(mappings)) => Route::Virtual(mappings),
            (Layout::Compact(bytes), _) => Route::Compact(bytes),
            _ if !self.external.is_empty() => Route::External,
            (Layout::Contiguous { address: Some(address), .. }, _) => Route::Contiguous(*address),
            _ => Route::Unwritten,
        })
    }
}

impl<'a> ChunkRead<'a> {
    /// The cheapest way to serve a request. If another thread is decoding its chunk, this waits for that.
    #[inline]
    pub fn route(&self, request: &Request, cursor: &mut BTreeCursor) -> Result<ChunkRoute<'a>> {
        let Self { snapshot, dataset, .. } = *self;
        if let Some(bytes) = snapshot.waiting_chunk(dataset.address, &request.position) {
            return Ok(ChunkRoute::InMemory(bytes));
        }
        let Some(record) = dataset.locate_near(snapshot, &request.position, cursor)? else {
            return Ok(ChunkRoute::Unwritten);
        };
        if settings::plain_reads() {
            return Ok(ChunkRoute::Plain(record));
        }
        let is_whole = self.is_whole(request);
        // A remote file merges reads itself, and was not told of the gaps.
        let is_small = record.size.max(self.chunk_bytes as u64) <= coalesce::LARGEST_CHUNK
            && !(self.keeps_encoded || snapshot.disk.is_remote());
        if is_whole && is_small && !self.admits_chunk(record, request, is_whole) {
            return Ok(ChunkRoute::Coalesced(record));
        }
        let key = snapshot.cache_key(record.address, Part::Whole);
        if let Some(cached) = cache::get_or_wait(&key, request.nest.span().start) {
            return self.count_hit(cached).map(ChunkRoute::InMemory);
        }
        let is_admitted = self.admits_chunk(record, request, is_whole);
        let prefers_blocks =
            self.keeps_encoded || self.chunk_bytes >= SMALLEST_BLOCKED_CHUNK && !(is_whole && is_admitted);
        Ok(match dataset.pipeline().block_codec(record.filter_mask) {
            Some((codec, has_checksum)) if prefers_blocks => {
                ChunkRoute::Blocks { record, codec, has_checksum, is_admitted }
            }
            _ if dataset.is_unfiltered(record) && !is_admitted => ChunkRoute::Unfiltered(record),
            _ => match self.start_wanted(record, request).filter(|_| !is_admitted) {
                Some(bytes) => ChunkRoute::Start { record, bytes },
                None => ChunkRoute::Whole { record, is_admitted },
            },
        })
    }

    /// How much of a chunk has to be decoded for a request, if that is much less than all.
    pub fn start_wanted(&self, record: ChunkRecord, request: &Request) -> Option<usize> {
        let bytes = request.nest.span().end * self.dataset.datatype.size;
        let saves = bytes + LEAST_SKIPPED <= self.chunk_bytes && !self.keeps_encoded;
        (saves && self.dataset.pipeline().decodes_start(record.filter_mask)).then_some(bytes)
    }

    /// The bytes of a chunk whose route is [`ChunkRoute::InMemory`], if they are to be had without waiting.
    #[inline]
    pub fn in_memory(&self, request: &Request, cursor: &mut BTreeCursor) -> Result<Option<Arc<Vec<u8>>>> {
        let Self { snapshot, dataset, .. } = *self;
        if let Some(bytes) = snapshot.waiting_chunk(dataset.address, &request.position) {
            return Ok(Some(bytes));
        }
        let record = dataset.locate_near(snapshot, &request.position, cursor)?;
        let Some(record) = record.filter(|_| !settings::plain_reads()) else { return Ok(None) };
        let cached = cache::get(&snapshot.cache_key(record.address, Part::Whole), request.nest.span().start);
        cached.map(|cached| self.count_hit(cached)).transpose()
    }

    #[inline]
    fn count_hit(&self, cached: Value) -> Result<Arc<Vec<u8>>> {
        self.snapshot.disk.stats.cache_hits.add(1);
        cached.decoded(self.chunk_bytes)
    }
}
