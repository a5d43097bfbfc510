//! Copying stored bytes without decoding them.

use std::iter;
use std::ops::Range;
use std::sync::Mutex;

use foldhash::HashSet;
use hyperslab_format::message::Layout;
use hyperslab_format::{Address, ChunkRecord, Dims, MessageKind};
use hyperslab_memory::Scratch;
use hyperslab_storage::Prefetched;

use super::copier::{Copier, is_unreadable};
use crate::runtime::{host, lock, pool};
use crate::transaction::Batch;
use crate::{Dataset, Error, ErrorKind, Result, Snapshot};

const WINDOW_BYTES: u64 = 1 << 20;
/// How much is copied between two reports, as bytes and as chunks.
const BATCH_BYTES: u64 = 64 << 20;
const BATCH_CHUNKS: usize = 4096;
/// The most places at which a salvage asks a damaged index for a chunk.
const MOST_PROBES: u64 = 1 << 22;

/// A position in the grid, and what is stored there. A chunk that waits to be stored has no record.
pub(super) type Chunk = (Dims, Option<ChunkRecord>);

impl Copier<'_> {
    pub(super) fn copy_array(&mut self, from: &Snapshot, start: Address, size: u64) -> Result<()> {
        let into = self.editor.writer;
        self.editor.txn.find_space(size)?;
        let address = into.with_new_space(size, |address| {
            (0..size).step_by(BATCH_BYTES as usize).try_for_each(|batch| {
                let bytes = BATCH_BYTES.min(size - batch);
                let _held = prefetch(from, iter::once(start.plus(batch).0..start.plus(batch + bytes).0))?;
                pool::for_each(bytes.div_ceil(WINDOW_BYTES) as usize, |number| {
                    let offset = batch + number as u64 * WINDOW_BYTES;
                    let mut window = Scratch::new(WINDOW_BYTES.min(size - offset) as usize)?;
                    from.read_exact(start.plus(offset), &mut window)?;
                    into.write_raw(address.plus(offset), &window)
                })?;
                self.report(bytes)
            })
        })?;
        let layout =
            Layout::Contiguous { address: Some(address), size: Some(size) }.encode(into.snapshot.widths())?;
        self.editor.txn.replace_message(self.task.target, MessageKind::LAYOUT, &layout)
    }

    /// Visits each chunk within the dataset's shape once. A salvage visits those that a damaged index still finds.
    pub(super) fn visit_chunks(
        &mut self,
        from: &Snapshot,
        dataset: &Dataset,
        mut visit: impl FnMut(&mut Self, Chunk) -> Result<()>,
    ) -> Result<()> {
        let waiting = from.waiting_positions(dataset.address);
        let mut seen: HashSet<Dims> = waiting.iter().cloned().collect();
        waiting.into_iter().try_for_each(|position| visit(self, (position, None)))?;
        let listed = self.or_lose("some of its chunks", |copier| {
            dataset.for_each_chunk(from, |position, record| {
                if !dataset.is_in_grid(position) || seen.contains(position) {
                    return Ok(());
                }
                seen.extend(copier.repack.salvage.then(|| position.into()));
                visit(copier, (position.into(), Some(record)))
            })
        })?;
        let grid = dataset.grid();
        if listed.is_none() && grid.len() <= MOST_PROBES {
            for position in grid.positions().filter(|position| !seen.contains(position)) {
                host::check_interrupt()?;
                if let Ok(Some(record)) = dataset.locate(from, &position) {
                    visit(self, (position, Some(record)))?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn copy_chunks(&mut self, from: &Snapshot, dataset: &Dataset) -> Result<()> {
        let (mut batch, mut bytes) = (Vec::new(), 0_u64);
        self.visit_chunks(from, dataset, |copier, chunk| {
            bytes = bytes.saturating_add(chunk.1.map_or(0, |record| record.size));
            batch.push(chunk);
            if bytes < BATCH_BYTES && batch.len() < BATCH_CHUNKS {
                return Ok(());
            }
            bytes = 0;
            copier.copy_batch(from, dataset, &std::mem::take(&mut batch))
        })?;
        self.copy_batch(from, dataset, &batch)
    }

    fn copy_batch(&mut self, from: &Snapshot, dataset: &Dataset, batch: &[Chunk]) -> Result<()> {
        let (into, target, salvage) = (self.editor.writer, self.task.target, self.repack.salvage);
        let chunk_bytes = dataset.chunk_bytes() as u64;
        let failures = Mutex::new(Vec::new());
        let records = || batch.iter().filter_map(|chunk| chunk.1);
        let sizes = || records().map(|record| record.size.min(u32::MAX.into()));
        self.editor.txn.find_space(sizes().sum())?;
        let _held =
            prefetch(from, records().map(|record| record.address.0..record.address.plus(record.size).0))?;
        let largest = sizes().fold(chunk_bytes.min(u32::MAX.into()), u64::max);
        let placed =
            into.place_batches(batch.len(), largest as usize, |number, placing| {
                match copy_chunk(from, dataset, &batch[number], salvage, target, placing) {
                    Err(error) if salvage && is_unreadable(&error) => {
                        lock(&failures).push((number, error));
                        Ok(())
                    }
                    result => result,
                }
            })?;
        self.editor.txn.enter(placed)?;
        let mut failures = std::mem::take(&mut *lock(&failures));
        failures.sort_by_key(|(number, _)| *number);
        for (number, error) in failures {
            let start = dataset.start_of(&batch[number].0);
            self.lose(format_args!("the chunk at {start:?}"), error)?;
        }
        self.report(chunk_bytes.saturating_mul(batch.len() as u64))
    }
}

/// Lets a remote file fetch these addresses together, rather than wait for each in turn.
fn prefetch(from: &Snapshot, ranges: impl Iterator<Item = Range<u64>>) -> Result<Option<Prefetched>> {
    from.disk.is_remote().then(|| from.disk.prefetch(ranges.collect())).transpose()
}

/// Places a chunk for the dataset at `target`. With `check` it must decode, if its filters are at hand.
fn copy_chunk(
    from: &Snapshot,
    dataset: &Dataset,
    (position, record): &Chunk,
    check: bool,
    target: Address,
    into: &mut Batch,
) -> Result<()> {
    let (chunking, key) = (dataset.chunking()?, (target, position.clone()));
    let Some(mut record) = *record else {
        let gone = || Error::invalid("a changed chunk has gone");
        return into.encode(key, dataset, &from.waiting_chunk(dataset.address, position).ok_or_else(gone)?);
    };
    from.source().check_range("chunk", record.address, record.size)?;
    if record.size == 0 {
        return Err(Error::damaged("a chunk has no bytes"));
    }
    let decoded = |record| {
        let mut bytes = Scratch::new(dataset.chunk_bytes())?;
        let decoded = dataset.decode_chunk(from, record, &mut bytes).map(|()| bytes);
        decoded.or_else(|failure| dataset.short_chunk(from, position, record, failure))
    };
    if chunking.unfiltered_edges && dataset.is_edge(position) {
        // The copy's index can only say so by the mask, which libhdf5 fails to clear when it rewrites a
        // chunk at the same size. So the chunk is filtered now, unless that could change its values.
        record.filter_mask = ((1_u64 << dataset.filters.len().min(32)) - 1) as u32;
        if dataset.pipeline().is_lossless() {
            return into.encode(key, dataset, &decoded(record)?);
        }
    }
    if check
        && let Err(error) = decoded(record)
        && !matches!(error.kind(), ErrorKind::MissingFilter)
    {
        return Err(error);
    }
    into.add_stored(key, &[from.stored_bytes(record)?[..].into()], record.filter_mask)
}
