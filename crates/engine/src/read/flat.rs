//! Reading from an array that is stored without filters: a contiguous dataset or a raw chunk.

use std::ops::Range;

use super::Consumer;
use crate::runtime::buffer::Scratch;
use crate::runtime::pool;
use crate::select::Nest;
use crate::{Result, Runs};

/// How much one thread reads at a time, if it has to pass through its cache.
const WINDOW_BYTES: usize = 256 << 10;
/// Reading a gap of this size costs about as much as another system call.
const GAP_BYTES: usize = 4096;

/// Fills a buffer from an offset in the array, in bytes.
pub(super) type Fetch<'a> = dyn Fn(u64, &mut [u8]) -> Result<()> + Sync + 'a;

pub(super) fn read(fetch: &Fetch, size: usize, nest: &Nest, consumer: &dyn Consumer) -> Result<()> {
    let unit = (WINDOW_BYTES / size).max(1);
    let span = nest.span();
    let dense = nest.count().saturating_mul(GAP_BYTES / 16) >= span.len().saturating_mul(size);
    let read_window = |window: Range<usize>| {
        let runs = nest.within(window.clone());
        let fetch = |offset: usize, bytes: &mut [u8]| fetch((window.start * size + offset) as u64, bytes);
        if let Some(run) = runs.as_contiguous()
            && consumer.in_place(run, &mut |bytes| fetch(run.stored * size, bytes))?
        {
            return Ok(());
        }
        let mut scratch = Scratch::new(window.len() * size)?;
        if dense {
            fetch(0, &mut scratch)?;
        } else {
            byte_ranges(&runs, size)
                .into_iter()
                .try_for_each(|stretch| fetch(stretch.start, &mut scratch[stretch]))?;
        }
        consumer.take(&scratch, &runs)
    };
    if span.len() <= unit {
        return read_window(span);
    }
    let windows = nest.touched(unit);
    let read = |task: usize| {
        read_window((windows[task] * unit).max(span.start)..((windows[task] + 1) * unit).min(span.end))
    };
    // A handful of scattered elements is done before another thread would wake.
    if nest.count() < 64 && nest.count() * size < WINDOW_BYTES {
        return pool::for_each_here(windows.len(), read);
    }
    pool::for_each(windows.len(), read)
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
