//! Reading a chunked dataset: each chunk by the cheapest way that its state allows.

use std::ops::Range;

use hyperslab_format::message::Chunking;
use hyperslab_format::{BTreeCursor, ChunkRecord, Dims};

use super::neighbours::Neighbours;
use super::{Consumer, blocks, distant, flat, read_ahead};
use crate::cache::{self, Part, Value};
use crate::runtime::buffer::Scratch;
use crate::runtime::{host, pool, settings};
use crate::select::{Nest, Piece, Plan};
use crate::snapshot::{Backing, check_raw_size, decode_chunk};
use crate::{Dataset, Error, Reader, Result, Selection, Snapshot};

/// Copying this much out of cached chunks takes less than waking another thread.
const SMALL_COPY_BYTES: usize = 128 << 10;
/// Decoding less than this is not worth a second thread.
const PARALLEL_BYTES: usize = 96 << 10;
/// What finding and fetching one chunk costs, as bytes decoded.
const CHUNK_COST_BYTES: usize = 512;
/// How many unfiltered bytes are read in the time that one is decoded.
const RAW_SPEED: usize = 8;

/// One read of one dataset.
pub(super) struct ChunkRead<'a> {
    pub snapshot: &'a Snapshot,
    pub dataset: &'a Dataset,
    pub chunking: &'a Chunking,
    pub consumer: &'a dyn Consumer,
    /// The decoded size of all the chunks touched.
    pub touched_bytes: usize,
}

/// What a read wants of one chunk.
pub(super) struct Request<'a> {
    pub position: Dims,
    pub origin: Dims,
    pub piece: Piece<'a>,
    pub nest: Nest,
    /// Whether what is decoded and not used up is worth caching.
    pub may_keep: bool,
}

impl<'a> Request<'a> {
    pub fn new(plan: &'a Plan, number: usize, chunk: &[u64], may_keep: bool) -> Self {
        let (position, piece) = plan.get(number);
        let origin = plan.origin_of(&position);
        Self { nest: piece.nest(&origin, chunk), position, origin, piece, may_keep }
    }
}

pub(super) fn read(
    reader: &Reader,
    dataset: &Dataset,
    chunking: &Chunking,
    selection: &Selection,
    consumer: &dyn Consumer,
) -> Result<()> {
    let plan = Plan::new(selection, &chunking.shape);
    let (count, chunk_bytes) = (plan.len(), chunking.chunk_bytes() as usize);
    let read = ChunkRead {
        snapshot: reader.snapshot,
        dataset,
        chunking,
        consumer,
        touched_bytes: count.saturating_mul(chunk_bytes),
    };
    // If not all fit in the cache, caching the first would only push them out again.
    let request = |number: usize| {
        let may_keep =
            (count - number).saturating_mul(chunk_bytes) <= settings::cache_bytes().max(chunk_bytes);
        Request::new(&plan, number, &chunking.shape, may_keep)
    };

    // Only a file that never changes lets one read begin where the last one ended.
    let is_fixed = matches!(reader.snapshot.disk.backing, Backing::Fixed(_));
    let (mut kept, mut own) =
        (is_fixed.then(|| dataset.cursor.try_lock().ok()).flatten(), BTreeCursor::default());
    let (mut done, cursor) = (0, kept.as_deref_mut().unwrap_or(&mut own));
    if selection.count().saturating_mul(dataset.datatype.size) <= SMALL_COPY_BYTES {
        while done < count {
            let request = request(done);
            if done == 0 {
                read_ahead::notice(reader, &read, &plan, &request.position);
            }
            if !read.take_cached(&request, cursor)? {
                break;
            }
            done += 1;
        }
        if done == count {
            return Ok(());
        }
    } else {
        read_ahead::notice(reader, &read, &plan, &plan.get(0).0);
    }
    let chunk_cost = CHUNK_COST_BYTES + chunk_bytes / if dataset.filters.is_empty() { RAW_SPEED } else { 1 };
    let take_on_all_threads = |numbers: Range<usize>| {
        pool::for_each_range(numbers.len(), pool::STRETCH_BYTES / (chunk_bytes + CHUNK_COST_BYTES), |part| {
            read.take(part.map(|number| request(numbers.start + number)), &mut BTreeCursor::default())
        })
    };
    host::detached(|| {
        if reader.snapshot.disk.is_distant() {
            let ranges_of = |number| Ok(read.range_to_announce(&request(number))?.into_iter().collect());
            distant::in_batches(&reader.snapshot.disk, done..count, &ranges_of, &take_on_all_threads)
        } else if (count - done).saturating_mul(chunk_cost) < PARALLEL_BYTES {
            read.take((done..count).map(request), cursor)
        } else {
            take_on_all_threads(done..count)
        }
    })
}

impl ChunkRead<'_> {
    fn take_unwritten_change(&self, request: &Request) -> Result<bool> {
        let changed = self.snapshot.waiting_chunk(self.dataset.address, &request.position);
        changed.map_or(Ok(false), |bytes| self.consumer.take(&bytes, &request.nest.runs()).map(|()| true))
    }

    /// Serves a request if that takes no I/O and no decoding.
    fn take_cached(&self, request: &Request, cursor: &mut BTreeCursor) -> Result<bool> {
        if self.take_unwritten_change(request)? {
            return Ok(true);
        }
        let Some(record) = self.dataset.locate_near(self.snapshot, &request.position, cursor)? else {
            return Ok(false);
        };
        match cache::get(&self.snapshot.cache_key(record.address, Part::Whole), request.nest.span().start) {
            Some(Value::Decoded(bytes)) => self.take_decoded(&bytes, request).map(|()| true),
            _ => Ok(false),
        }
    }

    fn take_decoded(&self, bytes: &[u8], request: &Request) -> Result<()> {
        if bytes.len() as u64 != self.chunking.chunk_bytes() {
            return Err(Error::damaged("two datasets claim the same chunk"));
        }
        self.snapshot.disk.stats.cache_hits.add(1);
        self.consumer.take(bytes, &request.nest.runs())
    }

    fn take<'r>(&self, requests: impl Iterator<Item = Request<'r>>, cursor: &mut BTreeCursor) -> Result<()> {
        let mut neighbours = Neighbours::new(self);
        for request in requests {
            if self.take_unwritten_change(&request)? {
                continue;
            }
            let Some(record) = self.dataset.locate_near(self.snapshot, &request.position, cursor)? else {
                self.consumer.fill(self.dataset.fill_bytes()?, &request.nest.runs())?;
                continue;
            };
            let used_up = request.piece.covers(&request.origin, &self.chunking.shape, self.dataset.shape());
            let keep = request.may_keep && (!used_up || self.keeps_used_up(record));
            if used_up && !keep && neighbours.is_small(record) {
                neighbours.add(record, request)?;
            } else {
                self.take_stored(record, &request, used_up, keep)
                    .or_else(|failure| self.take_short(record, &request, failure))?;
            }
        }
        neighbours.take_all()
    }

    /// Serves a request after all if its chunk is only short. Otherwise the failure stands.
    pub fn take_short(&self, record: ChunkRecord, request: &Request, failure: Error) -> Result<()> {
        let bytes = self.dataset.short_chunk(self.snapshot, &request.position, record, failure);
        self.consumer.take(&bytes.map_err(|error| error.in_chunk(&request.origin))?, &request.nest.runs())
    }

    pub fn is_raw(&self, record: ChunkRecord) -> bool {
        self.dataset.pipeline(self.chunking).is_raw(record.filter_mask)
    }

    fn take_stored(&self, record: ChunkRecord, request: &Request, used_up: bool, keep: bool) -> Result<()> {
        let Self { snapshot, dataset, chunking, consumer, .. } = *self;
        let (nest, chunk_bytes) = (&request.nest, chunking.chunk_bytes() as usize);
        if self.is_raw(record) && !(keep && self.caches_raw(record, nest)) {
            check_raw_size(record, chunk_bytes)?;
            return flat::read_at(&snapshot.disk, record.address, dataset.datatype.size, nest, consumer);
        }
        let (key, offset) = (snapshot.cache_key(record.address, Part::Whole), nest.span().start);
        if let Some(bytes) = cache::get_or_wait(&key, offset) {
            return self.take_decoded(&bytes, request);
        }
        if !(keep && used_up) && blocks::read(self, record, request, used_up)? {
            return Ok(());
        }
        let mut decode = |bytes: &mut [u8]| decode_chunk(snapshot, dataset, record, bytes);
        if keep {
            let bytes = cache::get_or_decode(key, offset, chunk_bytes, &mut decode)?;
            return consumer.take(&bytes, &nest.runs());
        }
        if let Some(run) = nest.runs().as_contiguous()
            && run.count * dataset.datatype.size == chunk_bytes
            && consumer.in_place(run, &mut decode)?
        {
            return Ok(());
        }
        let mut scratch = Scratch::new(chunk_bytes)?;
        if let Some(filter_mask) = dataset.pipeline(chunking).without_shuffle(record.filter_mask)
            && consumer.wants_planes(&nest.runs())
        {
            decode_chunk(snapshot, dataset, ChunkRecord { filter_mask, ..record }, &mut scratch)?;
            return consumer.take_planes(&scratch, &nest.runs());
        }
        decode(&mut scratch)?;
        consumer.take(&scratch, &nest.runs())
    }
}
