//! Reading from an array that is stored without filters: a contiguous dataset or a raw chunk.

use std::ops::Range;

use hyperslab_format::Address;
use hyperslab_memory::Scratch;

use super::Consumer;
use super::schedule::{self, Order, Tasks};
use crate::runtime::settings;
use crate::select::Nest;
use crate::snapshot::Disk;
use crate::{Result, Runs};

/// How much one thread reads at a time, if it has to pass through its cache.
const WINDOW_BYTES: usize = 256 << 10;
/// Reading a gap of this size costs about as much as another system call.
pub(super) const GAP_BYTES: usize = 4096;

/// Fills a buffer from an offset in the array, in bytes.
pub(super) type Fetch<'a> = dyn Fn(u64, &mut [u8]) -> Result<()> + Sync + 'a;

/// What a read costs, as the bytes that could be read into new memory in that time.
pub(super) fn cost(nest: &Nest, size: usize) -> usize {
    // Reading into memory that is in use already is about four times as fast.
    GAP_BYTES + (nest.span().len() * size / 4).min((nest.count() - 1).saturating_mul(GAP_BYTES))
}

/// Like [`read`], for an array that lies at `address`.
pub(super) fn read_at(
    disk: &Disk,
    address: Address,
    size: usize,
    nest: &Nest,
    consumer: &dyn Consumer,
) -> Result<()> {
    let fetch = |offset, bytes: &mut [u8]| disk.read_exact(address.plus(offset), bytes);
    read(&fetch, Some((disk, address)), size, nest, consumer)
}

/// Reads an array that `fetch` gives, in windows. `home` is where it lies, if that is in the file itself.
pub(super) fn read(
    fetch: &Fetch,
    home: Option<(&Disk, Address)>,
    size: usize,
    nest: &Nest,
    consumer: &dyn Consumer,
) -> Result<()> {
    let (span, unit, is_plain) = (nest.span(), (WINDOW_BYTES / size).max(1), settings::plain_reads());
    // Whether it is cheaper to fetch a window whole than in parts.
    let is_dense = is_plain || nest.count().saturating_mul(GAP_BYTES / 16) >= span.len().saturating_mul(size);
    // The bytes to fetch, counted from the window's start.
    let stretches = |window: &Range<usize>| match is_dense {
        true => std::iter::once(0..window.len() * size).collect(),
        false => byte_ranges(&nest.within(window.clone()), size),
    };
    let read_window = |window: &Range<usize>| {
        let runs = nest.within(window.clone());
        let fetch = |offset: usize, bytes: &mut [u8]| fetch((window.start * size + offset) as u64, bytes);
        if let Some(run) = runs.as_contiguous().filter(|_| !is_plain)
            && consumer.in_place(run, &mut |bytes| fetch(run.stored * size, bytes))?
        {
            return Ok(());
        }
        let mut scratch = Scratch::new(window.len() * size)?;
        for stretch in stretches(window) {
            fetch(stretch.start, &mut scratch[stretch])?;
        }
        consumer.take(&scratch, &runs)
    };
    if span.len() <= unit {
        return read_window(&span);
    }
    let (windows, cost) = (nest.windows(unit), cost(nest, size));
    let tasks = Tasks { numbers: 0..windows.len(), bytes: WINDOW_BYTES, cost, order: Order::Lanes };
    let read = schedule::each(|task| read_window(&windows[task]));
    let Some((disk, address)) = home else { return tasks.run(&read) };
    let ranges_of = |task: usize| {
        let at = |offset: usize| address.plus((windows[task].start * size + offset) as u64).0;
        Ok(stretches(&windows[task]).into_iter().map(|bytes| at(bytes.start)..at(bytes.end)).collect())
    };
    tasks.run_on(disk, &ranges_of, &read)
}

/// The byte ranges that hold the elements, with small gaps closed.
pub(crate) fn byte_ranges(runs: &Runs, size: usize) -> Vec<Range<usize>> {
    let mut stretches: Vec<Range<usize>> = Vec::new();
    let mut add = |bytes: Range<usize>| match stretches.last_mut() {
        Some(last) if (last.start..=last.end + GAP_BYTES).contains(&bytes.start) => {
            last.end = last.end.max(bytes.end)
        }
        _ => stretches.push(bytes),
    };
    runs.for_each(|run| match run.stored_step * size > GAP_BYTES {
        true => run.pairs().for_each(|(stored, _)| add(stored * size..(stored + 1) * size)),
        false => add(run.stored_bytes(size)),
    });
    stretches
}
