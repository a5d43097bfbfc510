//! Reading part of a chunk, or one chunk on many threads, where the codec stores independent blocks.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use hyperslab_codecs::block::{BlockGrid, BlockIndex, ChunkBytes};
use hyperslab_codecs::{id, stream};
use hyperslab_format::ChunkRecord;

use super::chunked::{ChunkRead, Request};
use crate::cache::{self, Blocks, Part, Value};
use crate::runtime::buffer::{self, Scratch};
use crate::runtime::{pool, unique_id};
use crate::select::Plan;
use crate::{Result, Runs, Snapshot};

/// A smaller chunk is decoded whole: finding its blocks would cost more than it saves.
const SMALLEST_CHUNK: usize = 64 << 10;
/// How much one thread decodes at a time.
const TASK_BYTES: usize = 256 << 10;
/// A read that touches no more than this caches its blocks at first sight of their chunk.
const SMALL_READ_BYTES: usize = 4 << 20;

/// A stored chunk, of which parts are read on demand unless all of it was needed anyway.
struct Stored<'a> {
    snapshot: &'a Snapshot,
    record: ChunkRecord,
    size: usize,
    whole: Option<Scratch>,
}

impl Stored<'_> {
    fn load_whole(&mut self) -> Result<&[u8]> {
        let mut whole = Scratch::new(self.record.size as usize)?;
        self.snapshot.read_exact(self.record.address, &mut whole)?;
        Ok(self.whole.insert(whole))
    }

    fn read(&self, start: usize, bytes: &mut [u8]) -> Result<()> {
        self.snapshot.disk.read_exact(self.record.address.plus(start as u64), bytes)
    }
}

impl ChunkBytes for Stored<'_> {
    fn size(&self) -> usize {
        self.size
    }

    fn fetch(&self, range: Range<usize>) -> hyperslab_codecs::Result<Cow<'_, [u8]>> {
        if let Some(whole) = &self.whole {
            return ChunkBytes::fetch(&whole[..self.size], range);
        }
        let read = || {
            let mut bytes = buffer::zeroed(range.len())?;
            self.read(range.start, &mut bytes).map(|()| Cow::Owned(bytes))
        };
        Ok(read().map_err(std::io::Error::other)?)
    }
}

/// Serves `request` block by block, or returns false if this chunk has to be decoded whole.
pub(super) fn read(read: &ChunkRead, record: ChunkRecord, request: &Request, used_up: bool) -> Result<bool> {
    let ChunkRead { snapshot, dataset, chunking, .. } = *read;
    let (size, chunk_bytes) = (dataset.datatype.size, chunking.chunk_bytes() as usize);
    let codec = dataset.pipeline(chunking).block_codec(record.filter_mask);
    let Some((filter, checksummed)) = codec.filter(|_| chunk_bytes >= SMALLEST_CHUNK) else {
        return Ok(false);
    };

    let mut stored = Stored { snapshot, record, size: record.size as usize, whole: None };
    let key = snapshot.cache_key(record.address, Part::Index);
    // A cached index also stands for the checksum having passed.
    let (blocks, seen_before) = match (!used_up).then(|| cache::get(&key, 0)).flatten() {
        Some(Value::Index(blocks)) => (blocks, true),
        _ => {
            if checksummed {
                stored.size = stream::strip_fletcher32(stored.load_whole()?)?.len();
            } else if filter.id == id::BITSHUFFLE || (used_up && stored.size <= TASK_BYTES) {
                stored.load_whole()?;
            }
            let index = match BlockIndex::read(filter.id, &filter.params, &stored, chunk_bytes) {
                Ok(Some(index)) => index,
                Ok(None) | Err(hyperslab_codecs::Error::Unsupported { .. }) => return Ok(false),
                Err(error) => return Err(error.into()),
            };
            let blocks = Arc::new(Blocks { id: unique_id(), index });
            if !used_up {
                cache::insert(key, Value::Index(blocks.clone()), None);
            }
            (blocks, false)
        }
    };
    let keep = !used_up && (seen_before || read.touched_bytes <= SMALL_READ_BYTES);
    let job = Job { read, stored: &stored, blocks: &blocks, keep };
    match blocks.index.grid() {
        BlockGrid::Linear { block_bytes } if *block_bytes > 0 && block_bytes.is_multiple_of(size) => {
            let unit = block_bytes / size;
            let numbers = request.nest.touched(unit);
            job.run(&numbers, &|place, take| {
                take(&request.nest.within(numbers[place] * unit..(numbers[place] + 1) * unit))
            })?;
        }
        BlockGrid::Tiled { shape, tile, element_size }
            if **shape == *chunking.shape && *element_size == size =>
        {
            let plan = Plan::within(request.piece.clone(), request.origin.clone(), tile);
            let number_of = |position: &[u64]| {
                (position.iter().zip(shape).zip(tile))
                    .fold(0, |number, ((at, all), one)| number * all.div_ceil(*one) + at)
            };
            let numbers: Vec<usize> =
                (0..plan.len()).map(|place| number_of(&plan.get(place).0) as usize).collect();
            job.run(&numbers, &|place, take| {
                let (position, piece) = plan.get(place);
                take(&piece.nest(&plan.origin_of(&position), tile).runs())
            })?;
        }
        _ => return Ok(false),
    }
    snapshot.disk.stats.chunks_decoded.add(usize::from(used_up));
    Ok(true)
}

/// Calls its second argument with the runs within the block that is at some place in a list.
type WithRuns<'a> = dyn Fn(usize, &mut dyn FnMut(&Runs) -> Result<()>) -> Result<()> + Sync + 'a;

struct Job<'a> {
    read: &'a ChunkRead<'a>,
    stored: &'a Stored<'a>,
    blocks: &'a Blocks,
    /// Whether blocks that are only partly used are cached.
    keep: bool,
}

impl Job<'_> {
    fn run(&self, numbers: &[usize], with_runs: &WithRuns) -> Result<()> {
        let index = &self.blocks.index;
        if numbers.iter().any(|&number| number >= index.count()) {
            return Err(crate::Error::damaged("it has fewer blocks than its size needs"));
        }
        let per_task = (TASK_BYTES / index.decoded_len(numbers[0]).max(1)).max(1);
        pool::for_each_filling(numbers.len().div_ceil(per_task), TASK_BYTES, |task| {
            let places = task * per_task..numbers.len().min((task + 1) * per_task);
            let mut fetched = Fetched { stored: self.stored, index, start: 0, bytes: None };
            for place in places.clone() {
                with_runs(place, &mut |runs| self.take(&numbers[place..places.end], runs, &mut fetched))?;
            }
            Ok(())
        })
    }

    /// Hands over the first of `numbers`. The rest are this task's next blocks.
    fn take(&self, numbers: &[usize], runs: &Runs, fetched: &mut Fetched) -> Result<()> {
        let ChunkRead { snapshot, consumer, dataset, .. } = *self.read;
        let (index, number) = (&self.blocks.index, numbers[0]);
        let block_bytes = index.decoded_len(number);
        let mut decode_as = |planes, bytes: &mut [u8]| {
            snapshot.disk.stats.blocks_decoded.add(1);
            Ok(index.decode_as(planes, number, fetched.first_of(numbers)?, bytes)?)
        };
        let mut decode = |bytes: &mut [u8]| decode_as(false, bytes);
        let all = runs.as_contiguous().filter(|run| run.count * dataset.datatype.size == block_bytes);
        if let Some(run) = all
            && consumer.in_place(run, &mut decode)?
        {
            return Ok(());
        }
        if self.keep && all.is_none() {
            let key = snapshot.cache_key(self.stored.record.address, Part::Block(self.blocks.id, number));
            let mut was_cached = true;
            let bytes = cache::get_or_decode(key, runs.first_stored(), block_bytes, &mut |bytes| {
                was_cached = false;
                decode(bytes)
            })?;
            snapshot.disk.stats.cache_hits.add(usize::from(was_cached));
            return consumer.take(&bytes, runs);
        }
        let mut scratch = Scratch::new(block_bytes)?;
        let size = dataset.datatype.size;
        if index.shuffled_size(number) == Some(size) && consumer.wants_planes(runs) {
            decode_as(true, &mut scratch)?;
            return consumer.take_planes(&scratch, runs);
        }
        let mut parts = Vec::new();
        runs.for_each(|run| parts.push(run.stored_bytes(size)));
        snapshot.disk.stats.blocks_decoded.add(1);
        index.decode_parts(number, fetched.first_of(numbers)?, &parts, &mut scratch)?;
        consumer.take(&scratch, runs)
    }
}

/// The stored bytes of the blocks that a task is working on.
struct Fetched<'a> {
    stored: &'a Stored<'a>,
    index: &'a BlockIndex,
    start: usize,
    bytes: Option<Scratch>,
}

impl Fetched<'_> {
    /// The stored bytes of the first block. One read also brings those that follow it directly.
    fn first_of(&mut self, numbers: &[usize]) -> Result<&[u8]> {
        let wanted = self.index.stored_range(numbers[0]);
        if let Some(whole) = &self.stored.whole {
            return Ok(&whole[wanted]);
        }
        let held = self.start..self.start + self.bytes.as_ref().map_or(0, |bytes| bytes.len());
        if wanted.start < held.start || wanted.end > held.end {
            let following = numbers[1..].iter().map(|&number| self.index.stored_range(number));
            let mut end = wanted.end;
            for next in following {
                if next.start != end {
                    break;
                }
                end = next.end;
            }
            self.bytes = None;
            let mut bytes = Scratch::new(end - wanted.start)?;
            self.stored.read(wanted.start, &mut bytes)?;
            (self.start, self.bytes) = (wanted.start, Some(bytes));
        }
        Ok(&self.bytes.as_deref().unwrap_or_default()[wanted.start - self.start..wanted.end - self.start])
    }
}
