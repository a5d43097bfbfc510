//! Reading part of a chunk, or one chunk on many threads, where the codec stores independent blocks.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use hyperslab_codecs::block::{BlockGrid, BlockIndex, ChunkBytes};
use hyperslab_codecs::{id, stream};
use hyperslab_format::ChunkRecord;
use hyperslab_format::message::Filter;
use hyperslab_memory::{self as memory, Scratch};

use super::Consumer;
use super::chunked::{ChunkRead, Request};
use super::consumer::{Form, deliver};
use super::schedule::{self, Order, Tasks};
use crate::cache::{self, Blocks, Part, Value};
use crate::runtime::unique_id;
use crate::select::Plan;
use crate::{Result, Runs, Snapshot};

/// How much one thread decodes at a time.
const TASK_BYTES: usize = 256 << 10;

/// A stored chunk, of which parts are read on demand unless all of it was needed anyway.
struct Stored<'a> {
    snapshot: &'a Snapshot,
    record: ChunkRecord,
    size: usize,
    whole: Option<Scratch>,
}

impl Stored<'_> {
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
            let mut bytes = memory::zeroed(range.len())?;
            self.read(range.start, &mut bytes).map(|()| Cow::Owned(bytes))
        };
        Ok(read().map_err(std::io::Error::other)?)
    }
}

/// Serves `request` block by block, or returns false if this chunk has to be decoded whole.
pub(super) fn read(
    read: &ChunkRead,
    record: ChunkRecord,
    codec: &Filter,
    has_checksum: bool,
    request: &Request,
    consumer: &dyn Consumer,
) -> Result<bool> {
    let ChunkRead { snapshot, dataset, chunk_bytes, .. } = *read;
    let (size, is_whole) = (dataset.datatype.size, read.is_whole(request));
    let mut stored = Stored { snapshot, record, size: record.size as usize, whole: None };
    let key = snapshot.cache_key(record.address, Part::Index);
    // A cached index also stands for the checksum having passed.
    let (blocks, was_cached) = match (!is_whole).then(|| cache::get(&key, 0)).flatten() {
        Some(Value::Index(blocks)) => (blocks, true),
        _ => {
            if has_checksum {
                stored.size =
                    stream::strip_fletcher32(stored.whole.insert(snapshot.stored_bytes(record)?))?.len();
            } else if codec.id == id::BITSHUFFLE || (is_whole && stored.size <= TASK_BYTES) {
                stored.whole = Some(snapshot.stored_bytes(record)?);
            }
            let index = match BlockIndex::read(codec.id, &codec.params, &stored, chunk_bytes) {
                Ok(Some(index)) => index,
                Ok(None) | Err(hyperslab_codecs::Error::Unsupported { .. }) => return Ok(false),
                Err(error) => return Err(error.into()),
            };
            let blocks = Arc::new(Blocks { id: unique_id(), index });
            if !is_whole {
                cache::insert(key, Value::Index(blocks.clone()));
            }
            (blocks, false)
        }
    };
    let is_admitted = !is_whole && read.admits_blocks(was_cached);
    let job = Job { read, consumer, stored: &stored, blocks: &blocks, is_admitted };
    match blocks.index.grid() {
        BlockGrid::Linear { block_bytes } if *block_bytes > 0 && block_bytes.is_multiple_of(size) => {
            let unit = block_bytes / size;
            let numbers = request.nest.touched(unit);
            job.run(&numbers, &|place, take| {
                take(&request.nest.within(numbers[place] * unit..(numbers[place] + 1) * unit))
            })?;
        }
        BlockGrid::Tiled { shape, tile, element_size }
            if **shape == *dataset.chunk_shape() && *element_size == size =>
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
    snapshot.disk.stats.chunks_decoded.add(usize::from(is_whole));
    Ok(true)
}

/// Calls its second argument with the runs within the block that is at some place in a list.
type WithRuns<'a> = dyn Fn(usize, &mut dyn FnMut(&Runs) -> Result<()>) -> Result<()> + Sync + 'a;

struct Job<'a> {
    read: &'a ChunkRead<'a>,
    consumer: &'a dyn Consumer,
    stored: &'a Stored<'a>,
    blocks: &'a Blocks,
    /// Whether blocks that are only partly used are cached.
    is_admitted: bool,
}

impl Job<'_> {
    fn run(&self, numbers: &[usize], with_runs: &WithRuns) -> Result<()> {
        let index = &self.blocks.index;
        if numbers.iter().any(|&number| number >= index.count()) {
            return Err(crate::Error::damaged("it has fewer blocks than its size needs"));
        }
        let per_task = (TASK_BYTES / index.decoded_len(numbers[0]).max(1)).max(1);
        let count = numbers.len().div_ceil(per_task);
        let tasks =
            Tasks { numbers: 0..count, bytes: TASK_BYTES, cost: count * TASK_BYTES, order: Order::Lanes };
        tasks.run(&schedule::each(|task| {
            let places = task * per_task..numbers.len().min((task + 1) * per_task);
            let mut fetched = Fetched { stored: self.stored, index, start: 0, bytes: None };
            for place in places.clone() {
                with_runs(place, &mut |runs| self.take(&numbers[place..places.end], runs, &mut fetched))?;
            }
            Ok(())
        }))
    }

    /// Hands over the first of `numbers`. The rest are this task's next blocks.
    fn take(&self, numbers: &[usize], runs: &Runs, fetched: &mut Fetched) -> Result<()> {
        let (snapshot, size) = (self.read.snapshot, self.read.dataset.datatype.size);
        let (index, number) = (&self.blocks.index, numbers[0]);
        let (block_bytes, mut was_cached) = (index.decoded_len(number), true);
        let mut decode = |form, bytes: &mut [u8]| {
            was_cached = false;
            snapshot.disk.stats.blocks_decoded.add(1);
            let stored = fetched.first_of(numbers)?;
            if form != Form::Selected {
                return Ok(index.decode_as(form == Form::Planes, number, stored, bytes)?);
            }
            let mut parts = Vec::new();
            runs.for_each(|run| parts.push(run.stored_bytes(size)));
            Ok(index.decode_parts(number, stored, &parts, bytes)?)
        };
        if !self.is_admitted || runs.as_contiguous().is_some_and(|run| run.count * size == block_bytes) {
            let is_shuffled = index.shuffled_size(number) == Some(size);
            return deliver(self.consumer, runs, block_bytes, size, is_shuffled, &mut decode);
        }
        let key = snapshot.cache_key(self.stored.record.address, Part::Block(self.blocks.id, number));
        let bytes =
            cache::get_or_decode(key, runs.first().map_or(0, |run| run.stored), block_bytes, &mut |bytes| {
                decode(Form::All, bytes)
            })?;
        snapshot.disk.stats.cache_hits.add(usize::from(was_cached));
        self.consumer.take(&bytes, runs)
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
        let at_hand = self.start..self.start + self.bytes.as_ref().map_or(0, |bytes| bytes.len());
        if wanted.start < at_hand.start || wanted.end > at_hand.end {
            let mut end = wanted.end;
            for next in numbers[1..].iter().map(|&number| self.index.stored_range(number)) {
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
