//! Reading a remote file: it is told early what will be read, and fetches that meanwhile.

use std::collections::HashSet;
use std::ops::Range;

use hyperslab_storage::Prefetched;

use super::Route;
use super::chunked::ChunkRead;
use crate::runtime::host;
use crate::select::Piece;
use crate::snapshot::Disk;
use crate::{Dataset, Reader, Result, Selection};

/// The stored bytes prefetched together. A read holds two such batches.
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
type Ranges = Vec<Range<u64>>;
/// The addresses that the task with some number will read.
pub(super) type RangesOf<'a> = dyn Fn(usize) -> Result<Ranges> + Sync + 'a;

impl Dataset {
    /// For a caller that is about to read many selections, each by itself. If the file is remote, their
    /// bytes are fetched together, as far as two batches reach, and kept until the result is dropped.
    pub fn prefetch(
        &self,
        reader: &Reader,
        numbers: Range<usize>,
        selection: &(dyn Fn(usize) -> Result<Selection> + Sync),
    ) -> Result<Prefetched> {
        let disk = &reader.snapshot.disk;
        if !disk.is_remote() {
            return Ok(Box::new(()));
        }
        host::detached(|| {
            let ranges_of = |number| self.ranges_to_prefetch(reader, &selection(number)?);
            let mut ranges = look_up(numbers, &ranges_of)?.concat();
            let (mut seen, mut bytes) = (HashSet::new(), 0_u64);
            ranges.retain(|range| {
                seen.insert(range.start) && {
                    bytes = bytes.saturating_add(range.end - range.start);
                    bytes <= 2 * BATCH_BYTES
                }
            });
            disk.prefetch(ranges)
        })
    }

    /// Where in this file the selected elements are, leaving out chunks that are cached.
    fn ranges_to_prefetch(&self, reader: &Reader, selection: &Selection) -> Result<Ranges> {
        match self.route(reader.snapshot, selection)? {
            Route::Chunked => {
                let read = ChunkRead::new(reader.snapshot, self, selection);
                let numbers = 0..read.plan.len().min(LOOKUP_TASKS);
                numbers.filter_map(|number| read.range_to_prefetch(number, true).transpose()).collect()
            }
            Route::Virtual(mappings) => match mappings.sole_source(reader, selection) {
                Some((node, part)) if node.shares_file_with(reader.node) => {
                    node.read_as_source(reader, |source| source.dataset()?.ranges_to_prefetch(source, &part))
                }
                _ => Ok(Ranges::new()),
            },
            Route::Contiguous(address) => {
                let span = Piece::whole(selection).nest_in(self.shape())?.span();
                let at = |element: usize| address.plus(element.saturating_mul(self.datatype.size) as u64).0;
                Ok(std::iter::once(at(span.start)..at(span.end)).collect())
            }
            _ => Ok(Ranges::new()),
        }
    }
}

impl ChunkRead<'_> {
    /// The addresses to prefetch for the chunk with this number in the plan, unless it is cached.
    /// A large chunk of which only some parts are needed has none, unless later reads need the rest.
    pub fn range_to_prefetch(&self, number: usize, is_rest_needed: bool) -> Result<Option<Range<u64>>> {
        let Self { snapshot, dataset, .. } = *self;
        let (request, size) = (self.request(number), dataset.datatype.size);
        let record = dataset.locate(snapshot, &request.position)?;
        let Some(record) = record.filter(|&record| !snapshot.has_cached(record)) else { return Ok(None) };
        let (bytes, is_read_in_parts) = if is_rest_needed {
            (0..record.size, false)
        } else if dataset.is_unfiltered(record) {
            let span = request.nest.span();
            ((span.start * size) as u64..(span.end * size) as u64, true)
        } else {
            let has_blocks = dataset.pipeline().block_codec(record.filter_mask).is_some();
            (0..record.size, has_blocks && 2 * request.nest.count() * size <= self.chunk_bytes)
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
    let mut waiting: Option<(Range<usize>, Prefetched)> = None;
    let (mut start, mut bytes, mut ranges) = (tasks.start, 0_u64, Ranges::new());
    for first in tasks.clone().step_by(LOOKUP_TASKS) {
        let stop = tasks.end.min(first.saturating_add(LOOKUP_TASKS));
        for (end, own) in (first + 1..).zip(look_up(first..stop, ranges_of)?) {
            bytes = own.iter().fold(bytes, |sum, range| sum.saturating_add(range.end - range.start));
            ranges.extend(own);
            if bytes >= BATCH_BYTES || end == stop {
                let next = (start..end, disk.prefetch(std::mem::take(&mut ranges))?);
                (start, bytes) = (end, 0);
                if let Some((batch, _prefetched)) = waiting.replace(next) {
                    run(batch)?;
                }
            }
        }
    }
    waiting.map_or(Ok(()), |(batch, _prefetched)| run(batch))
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
