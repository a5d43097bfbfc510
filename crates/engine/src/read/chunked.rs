//! Reading a chunked dataset: the selection is cut along the grid, and each chunk is taken by its route.

use std::ops::Range;

use hyperslab_format::{BTreeCursor, ChunkRecord, Dims};
use hyperslab_memory::Scratch;

use super::consumer::{Form, deliver};
use super::route::ChunkRoute;
use super::schedule::{Order, Tasks};
use super::{Consumer, blocks, coalesce, flat, read_ahead};
use crate::cache::{self, Part};
use crate::runtime::host;
use crate::select::{Nest, Piece, Plan};
use crate::snapshot::{Backing, check_raw_size};
use crate::{Dataset, Error, Reader, Result, Selection, Snapshot};

/// Copying this much out of cached chunks takes less than letting the host's other threads run.
const SMALL_COPY_BYTES: usize = 128 << 10;
/// What finding and fetching one chunk costs, as bytes decoded.
const CHUNK_COST_BYTES: usize = 512;
/// How many unfiltered bytes are read in the time that one is decoded.
const UNFILTERED_SPEED: usize = 8;

/// One read of one dataset.
pub(super) struct ChunkRead<'a> {
    pub snapshot: &'a Snapshot,
    pub dataset: &'a Dataset,
    pub plan: Plan<'a>,
    pub chunk_bytes: usize,
    /// The decoded size of all the chunks touched.
    pub touched_bytes: usize,
    /// Whether the caller would rather decode any blocks itself.
    pub keeps_encoded: bool,
}

/// What a read wants of one chunk.
pub(super) struct Request<'a> {
    pub position: Dims,
    pub origin: Dims,
    pub piece: Piece<'a>,
    pub nest: Nest,
    /// The decoded size of this chunk and of those after it.
    pub bytes_to_come: usize,
}

pub(super) fn read(
    reader: &Reader,
    dataset: &Dataset,
    selection: &Selection,
    consumer: &dyn Consumer,
) -> Result<()> {
    let read = ChunkRead::new(reader.snapshot, dataset, selection);
    let mut left = 0..read.plan.len();
    if selection.count().saturating_mul(dataset.datatype.size) <= SMALL_COPY_BYTES {
        read.with_cursor(|cursor| {
            while !left.is_empty() {
                let request = read.request(left.start);
                if left.start == 0 {
                    read_ahead::notice(reader, &read, &request.position);
                }
                let Some(bytes) = read.in_memory(&request, cursor)? else { break };
                consumer.take(&bytes, &request.nest.runs())?;
                left.start += 1;
            }
            Ok(())
        })?;
        if left.is_empty() {
            return Ok(());
        }
    } else {
        read_ahead::notice(reader, &read, &read.plan.get(0).0);
    }
    let speed = if dataset.filters.is_empty() { UNFILTERED_SPEED } else { 1 };
    let cost = left.len().saturating_mul(CHUNK_COST_BYTES + read.chunk_bytes / speed);
    let tasks =
        Tasks { numbers: left, bytes: CHUNK_COST_BYTES + read.chunk_bytes, cost, order: Order::InTurn };
    let ranges_of = |number| Ok(read.range_to_prefetch(number, false)?.into_iter().collect());
    let take = |numbers| read.with_cursor(|cursor| read.take(numbers, cursor, consumer));
    host::detached(|| tasks.run_on(&reader.snapshot.disk, &ranges_of, &take))
}

impl<'a> ChunkRead<'a> {
    #[inline]
    pub fn new(snapshot: &'a Snapshot, dataset: &'a Dataset, selection: &'a Selection) -> Self {
        let (plan, chunk_bytes) = (Plan::new(selection, dataset.chunk_shape()), dataset.chunk_bytes());
        let touched_bytes = plan.len().saturating_mul(chunk_bytes);
        Self { snapshot, dataset, plan, chunk_bytes, touched_bytes, keeps_encoded: false }
    }

    #[inline]
    pub fn request(&self, number: usize) -> Request<'_> {
        let (position, piece) = self.plan.get(number);
        let origin = self.plan.origin_of(&position);
        let bytes_to_come = self.touched_bytes.saturating_sub(number.saturating_mul(self.chunk_bytes));
        Request {
            nest: piece.nest(&origin, self.dataset.chunk_shape()),
            position,
            origin,
            piece,
            bytes_to_come,
        }
    }

    /// Whether a request uses up its chunk.
    pub fn is_whole(&self, request: &Request) -> bool {
        request.piece.covers(&request.origin, self.dataset.chunk_shape(), self.dataset.shape())
    }

    /// Only a file that never changes lets a search of the index begin where the last read's ended.
    #[inline]
    fn with_cursor(&self, work: impl FnOnce(&mut BTreeCursor) -> Result<()>) -> Result<()> {
        let is_fixed = matches!(self.snapshot.disk.backing, Backing::Fixed(_));
        let (mut kept, mut own) =
            (is_fixed.then(|| self.dataset.cursor.try_lock().ok()).flatten(), BTreeCursor::default());
        work(kept.as_deref_mut().unwrap_or(&mut own))
    }

    fn take(&self, numbers: Range<usize>, cursor: &mut BTreeCursor, consumer: &dyn Consumer) -> Result<()> {
        let mut neighbours = Vec::new();
        for number in numbers {
            let request = self.request(number);
            let (record, taken) = match self.route(&request, cursor)? {
                ChunkRoute::Unwritten => {
                    consumer.fill(self.dataset.fill_bytes()?, &request.nest.runs())?;
                    continue;
                }
                ChunkRoute::InMemory(bytes) => {
                    consumer.take(&bytes, &request.nest.runs())?;
                    continue;
                }
                ChunkRoute::Coalesced(record) => {
                    if !coalesce::can_join(&neighbours, record) {
                        self.take_neighbours(&neighbours, consumer)?;
                        neighbours.clear();
                    }
                    neighbours.push((record, request));
                    continue;
                }
                ChunkRoute::Unfiltered(record) => (record, self.take_unfiltered(record, &request, consumer)),
                ChunkRoute::Blocks { record, codec, has_checksum, is_admitted } => {
                    match blocks::read(self, record, codec, has_checksum, &request, consumer) {
                        Ok(false) => (record, self.take_whole(record, is_admitted, &request, consumer)),
                        taken => (record, taken.map(drop)),
                    }
                }
                ChunkRoute::Start { record, bytes } => {
                    (record, self.take_start(record, bytes, &request, consumer))
                }
                ChunkRoute::Whole { record, is_admitted } => {
                    (record, self.take_whole(record, is_admitted, &request, consumer))
                }
                ChunkRoute::Plain(record) => (record, self.take_plain(record, &request, consumer)),
            };
            taken.or_else(|failure| self.take_short(record, &request, failure, consumer))?;
        }
        self.take_neighbours(&neighbours, consumer)
    }

    fn take_plain(&self, record: ChunkRecord, request: &Request, consumer: &dyn Consumer) -> Result<()> {
        let mut bytes = Scratch::new(self.chunk_bytes)?;
        self.dataset.decode_chunk(self.snapshot, record, &mut bytes)?;
        consumer.take(&bytes, &request.nest.runs())
    }

    fn take_start(
        &self,
        record: ChunkRecord,
        wanted: usize,
        request: &Request,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let mut bytes = Scratch::new(self.chunk_bytes)?;
        self.dataset.decode_chunk_start(self.snapshot, record, wanted, &mut bytes)?;
        consumer.take(&bytes, &request.nest.runs())
    }

    fn take_unfiltered(&self, record: ChunkRecord, request: &Request, consumer: &dyn Consumer) -> Result<()> {
        check_raw_size(record, self.chunk_bytes)?;
        let size = self.dataset.datatype.size;
        flat::read_at(&self.snapshot.disk, record.address, size, &request.nest, consumer)
    }

    fn take_whole(
        &self,
        record: ChunkRecord,
        is_admitted: bool,
        request: &Request,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let Self { snapshot, dataset, chunk_bytes, .. } = *self;
        let runs = request.nest.runs();
        if is_admitted {
            let (key, offset) = (snapshot.cache_key(record.address, Part::Whole), request.nest.span().start);
            let mut decode = |bytes: &mut [u8]| dataset.decode_chunk(snapshot, record, bytes);
            return consumer.take(&cache::get_or_decode(key, offset, chunk_bytes, &mut decode)?, &runs);
        }
        let shuffled = dataset.pipeline().without_shuffle(record.filter_mask);
        let mut decode = |form, bytes: &mut [u8]| {
            let filter_mask = shuffled.filter(|_| form == Form::Planes).unwrap_or(record.filter_mask);
            dataset.decode_chunk(snapshot, ChunkRecord { filter_mask, ..record }, bytes)
        };
        deliver(consumer, &runs, chunk_bytes, dataset.datatype.size, shuffled.is_some(), &mut decode)
    }

    /// Serves a request after all if its chunk is only short. Otherwise the failure stands.
    pub fn take_short(
        &self,
        record: ChunkRecord,
        request: &Request,
        failure: Error,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let bytes = self.dataset.short_chunk(self.snapshot, &request.position, record, failure);
        consumer.take(&bytes.map_err(|error| error.in_chunk(&request.origin))?, &request.nest.runs())
    }
}
