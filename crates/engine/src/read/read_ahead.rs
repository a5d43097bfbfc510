//! Decoding the next chunks on idle threads when reads move steadily along one axis.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::{ChunkRecord, Dims};

use super::chunked::ChunkRead;
use crate::runtime::{pool, settings};
use crate::{Dataset, Reader, Result, Snapshot};

/// Less than this is decoded sooner than another thread wakes.
const SMALLEST_STEP_BYTES: usize = 32 << 10;

/// Notes that a read begins at the chunk `first`, and reads ahead if it follows on from the last one.
#[inline]
pub(super) fn notice(reader: &Reader, read: &ChunkRead, first: &[u64]) {
    if read.dataset.filters.is_empty() {
        return;
    }
    let mark = mark_of(first);
    let previous = read.dataset.last_read.load(Relaxed);
    if previous != mark {
        read.dataset.last_read.store(mark, Relaxed);
        start(reader, read, first, previous);
    }
}

/// A hash of a position. A collision only costs a wrong guess.
fn mark_of(position: &[u64]) -> u64 {
    position.iter().fold(1_u64, |mark, at| mark.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(*at))
}

fn start(reader: &Reader, read: &ChunkRead, first: &[u64], previous: u64) {
    let pipeline = read.dataset.pipeline();
    let (plan, threads) = (&read.plan, settings::threads());
    let steps = threads.min(settings::cache_bytes() / 2 / read.touched_bytes.max(1));
    // Block codecs and reads of many chunks keep all threads busy by themselves.
    if read.touched_bytes < SMALLEST_STEP_BYTES
        || steps == 0
        || settings::plain_reads()
        || plan.len() >= 4 * threads
        || read.snapshot.disk.hosted
        || !pipeline.is_builtin()
        || pipeline.block_codec(0).is_some()
    {
        return;
    }
    let last = plan.get(plan.len() - 1).0;
    let moved = |position: &[u64], axis: usize, by: i64| {
        let mut moved = Dims::from(position);
        moved[axis] = moved[axis].wrapping_add_signed(by);
        moved
    };
    let moves = (0..first.len()).flat_map(|axis| {
        let length = last[axis].abs_diff(first[axis]) as i64 + 1;
        [1, length, length - 1].map(|by| (axis, by, length))
    });
    let mut moves = moves.filter(|&(axis, by, _)| by > 0 && mark_of(&moved(first, axis, -by)) == previous);
    let (Some((axis, _, length)), Ok(dataset)) = (moves.next(), reader.dataset()) else { return };

    let end = dataset.shape()[axis].div_ceil(dataset.chunk_shape()[axis]);
    let positions: Vec<Dims> = (1..=steps as i64)
        .flat_map(|step| (0..plan.len()).map(move |number| moved(&plan.get(number).0, axis, step * length)))
        .filter(|position| position[axis] < end)
        .collect();
    let (file, generation, next) =
        (Arc::downgrade(&reader.node.file().shared), read.snapshot.generation(), AtomicUsize::new(0));
    pool::in_background(positions.len(), move || {
        while let (Some(position), Some(file)) = (positions.get(next.fetch_add(1, Relaxed)), file.upgrade()) {
            // Whoever reads this chunk meets the same fault, and reports it.
            file.read_if_idle(generation, |snapshot| drop(decode_ahead(snapshot, &dataset, position)));
        }
    });
}

fn decode_ahead(snapshot: &Snapshot, dataset: &Dataset, position: &[u64]) -> Result<()> {
    let is_worthwhile =
        |&record: &ChunkRecord| !dataset.is_unfiltered(record) && !snapshot.has_cached(record);
    let record = dataset.locate(snapshot, position)?.filter(is_worthwhile);
    record.map_or(Ok(()), |record| dataset.cache_chunk(snapshot, record))
}
