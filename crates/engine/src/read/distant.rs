//! Reading storage that is slow to answer: it is told early what will be read, and fetches that meanwhile.

use std::collections::HashSet;
use std::ops::Range;

use hyperslab_format::ChunkRecord;
use hyperslab_format::message::Layout;
use hyperslab_storage::Announcement;

use super::chunked::{ChunkRead, Request};
use super::nested;
use crate::cache::{self, Part};
use crate::runtime::host;
use crate::select::{Piece, Plan};
use crate::snapshot::Disk;
use crate::{Dataset, Reader, Result, Selection, Snapshot};

/// The stored bytes announced together. A read holds two such batches.
const BATCH_BYTES: u64 = 32 << 20;
/// How many tasks have their ranges looked up together.
const LOOKUP_TASKS: usize = 8192;
/// Looking up waits for the storage, not for a core, so it has threads of its own.
const LOOKUP_THREADS: usize = 16;
/// About the chunks in one node of an index.
const FEWEST_TASKS_A_THREAD: usize = 32;
/// A chunk of this size comes whole sooner than its blocks come one after another.
const LARGEST_FETCHED_WHOLE: u64 = 4 << 20;

/// Addresses.
pub(super) type Ranges = Vec<Range<u64>>;
type RangesOf<'a> = dyn Fn(usize) -> Result<Ranges> + Sync + 'a;

impl Dataset {
    /// For a caller that is about to read many selections, each by itself. If the storage is distant, their
    /// bytes are fetched together, as far as two batches reach, and kept until the result is dropped.
    pub fn announce(
        &self,
        reader: &Reader,
        numbers: Range<usize>,
        selection: &(dyn Fn(usize) -> Result<Selection> + Sync),
    ) -> Result<Announcement> {
        let disk = &reader.snapshot.disk;
        if !disk.is_distant() {
            return Ok(Box::new(()));
        }
        host::detached(|| {
            let ranges_of = |number| self.stored_ranges(reader, &selection(number)?);
            let mut ranges = look_up(numbers, &ranges_of)?.concat();
            let (mut seen, mut bytes) = (HashSet::new(), 0_u64);
            ranges.retain(|range| {
                seen.insert(range.start) && {
                    bytes = bytes.saturating_add(range.end - range.start);
                    bytes <= 2 * BATCH_BYTES
                }
            });
            disk.announce(ranges)
        })
    }

    /// Where in this file the selected elements are, leaving out chunks that are cached.
    fn stored_ranges(&self, reader: &Reader, selection: &Selection) -> Result<Ranges> {
        selection.check(self.shape())?;
        let snapshot = reader.snapshot;
        self.check_storage(snapshot)?;
        match (&self.layout, &self.mappings) {
            _ if selection.count() == 0 => Ok(Ranges::new()),
            (Layout::Chunked(chunking), _) => {
                let (plan, mut ranges) = (Plan::new(selection, &chunking.shape), Ranges::new());
                for number in 0..plan.len().min(LOOKUP_TASKS) {
                    if let Some(record) = self.chunk_to_fetch(snapshot, &plan.get(number).0, 0)? {
                        ranges.push(record.address.0..record.address.plus(record.size).0);
                    }
                }
                Ok(ranges)
            }
            (_, Some(mappings)) => match mappings.sole_source(reader, selection) {
                Some((node, part)) if node.shares_file_with(reader.node) => nested(|| {
                    node.read_beside(reader, |source| source.dataset()?.stored_ranges(source, &part))
                }),
                _ => Ok(Ranges::new()),
            },
            (Layout::Contiguous { address: Some(address), .. }, _) if self.external.is_empty() => {
                let span = Piece::whole(selection).nest_in(self.shape())?.span();
                let at = |element: usize| address.plus(element.saturating_mul(self.datatype.size) as u64).0;
                Ok(std::iter::once(at(span.start)..at(span.end)).collect())
            }
            _ => Ok(Ranges::new()),
        }
    }

    /// The chunk at `position`, if it is stored and not cached, for a read that begins at `offset` within it.
    fn chunk_to_fetch(
        &self,
        snapshot: &Snapshot,
        position: &[u64],
        offset: usize,
    ) -> Result<Option<ChunkRecord>> {
        let is_uncached = |record: &ChunkRecord| {
            cache::get(&snapshot.cache_key(record.address, Part::Whole), offset).is_none()
        };
        Ok(self.locate(snapshot, position)?.filter(is_uncached))
    }
}

impl ChunkRead<'_> {
    /// The addresses that a request will read, unless it reads only some parts of a large chunk.
    pub fn range_to_announce(&self, request: &Request) -> Result<Option<Range<u64>>> {
        let Self { snapshot, dataset, chunking, .. } = *self;
        let (span, size) = (request.nest.span(), dataset.datatype.size);
        let Some(record) = dataset.chunk_to_fetch(snapshot, &request.position, span.start)? else {
            return Ok(None);
        };
        let (bytes, is_read_in_parts) = if self.is_raw(record) {
            ((span.start * size) as u64..(span.end * size) as u64, true)
        } else {
            let is_mostly_read = 2 * request.nest.count() * size > chunking.chunk_bytes() as usize;
            (
                0..record.size,
                dataset.pipeline(chunking).block_codec(record.filter_mask).is_some() && !is_mostly_read,
            )
        };
        let is_worthwhile = !is_read_in_parts || bytes.end - bytes.start <= LARGEST_FETCHED_WHOLE;
        Ok(is_worthwhile.then(|| record.address.plus(bytes.start).0..record.address.plus(bytes.end).0))
    }
}

/// Calls `run` with stretches of `tasks`, in order, while the bytes of each and of the next are fetched.
pub(super) fn in_batches(
    disk: &Disk,
    tasks: Range<usize>,
    ranges_of: &RangesOf,
    run: &dyn Fn(Range<usize>) -> Result<()>,
) -> Result<()> {
    let mut waiting: Option<(Range<usize>, Announcement)> = None;
    let (mut start, mut bytes, mut ranges) = (tasks.start, 0_u64, Ranges::new());
    for first in tasks.clone().step_by(LOOKUP_TASKS) {
        let stop = tasks.end.min(first.saturating_add(LOOKUP_TASKS));
        for (end, own) in (first + 1..).zip(look_up(first..stop, ranges_of)?) {
            bytes = own.iter().fold(bytes, |sum, range| sum.saturating_add(range.end - range.start));
            ranges.extend(own);
            if bytes >= BATCH_BYTES || end == stop {
                let next = (start..end, disk.announce(std::mem::take(&mut ranges))?);
                (start, bytes) = (end, 0);
                if let Some((batch, _held)) = waiting.replace(next) {
                    run(batch)?;
                }
            }
        }
    }
    waiting.map_or(Ok(()), |(batch, _held)| run(batch))
}

fn look_up(tasks: Range<usize>, ranges_of: &RangesOf) -> Result<Vec<Ranges>> {
    let share = tasks.len().div_ceil(LOOKUP_THREADS).max(FEWEST_TASKS_A_THREAD);
    let share_from =
        |first: usize| (first..tasks.end.min(first + share)).map(ranges_of).collect::<Result<Vec<_>>>();
    std::thread::scope(|scope| {
        let spawn = |first| {
            std::thread::Builder::new().spawn_scoped(scope, move || {
                host::become_worker();
                share_from(first)
            })
        };
        let others = tasks.clone().step_by(share).skip(1).map(spawn).collect::<std::io::Result<Vec<_>>>()?;
        let mut found = share_from(tasks.start)?;
        for other in others {
            found.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(found)
    })
}
