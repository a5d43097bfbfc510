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

/// A read, cut into windows of the stored array.
struct Windows<'a> {
    fetch: &'a Fetch<'a>,
    size: usize,
    nest: &'a Nest,
    consumer: &'a dyn Consumer,
    span: Range<usize>,
    /// The elements in a window.
    unit: usize,
    /// Whether it is cheaper to fetch a window whole than in parts.
    dense: bool,
}

/// Reads an array that `fetch` gives.
pub(super) fn read(fetch: &Fetch, size: usize, nest: &Nest, consumer: &dyn Consumer) -> Result<()> {
    Windows::new(fetch, size, nest, consumer).read(None)
}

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
    Windows::new(&fetch, size, nest, consumer).read(Some((disk, address)))
}

impl<'a> Windows<'a> {
    fn new(fetch: &'a Fetch<'a>, size: usize, nest: &'a Nest, consumer: &'a dyn Consumer) -> Self {
        let (span, unit) = (nest.span(), (WINDOW_BYTES / size).max(1));
        let dense = settings::plain_reads()
            || nest.count().saturating_mul(GAP_BYTES / 16) >= span.len().saturating_mul(size);
        Self { fetch, size, nest, consumer, span, unit, dense }
    }

    fn get(&self, number: usize) -> Range<usize> {
        (number * self.unit).max(self.span.start)..((number + 1) * self.unit).min(self.span.end)
    }

    /// The bytes to fetch, counted from the window's start.
    fn stretches(&self, window: &Range<usize>) -> Vec<Range<usize>> {
        match self.dense {
            true => std::iter::once(0..window.len() * self.size).collect(),
            false => byte_ranges(&self.nest.within(window.clone()), self.size),
        }
    }

    /// `home` is where the array lies, if that is in the file itself.
    fn read(&self, home: Option<(&Disk, Address)>) -> Result<()> {
        if self.span.len() <= self.unit {
            return self.read_one(self.span.clone());
        }
        let (numbers, cost) = (self.nest.touched(self.unit), cost(self.nest, self.size));
        let tasks = Tasks { numbers: 0..numbers.len(), bytes: WINDOW_BYTES, cost, order: Order::Lanes };
        let read = schedule::each(|task| self.read_one(self.get(numbers[task])));
        let Some((disk, address)) = home else { return tasks.run(&read) };
        let ranges_of = |task: usize| {
            let window = self.get(numbers[task]);
            let at = |offset: usize| address.plus((window.start * self.size + offset) as u64).0;
            Ok(self.stretches(&window).into_iter().map(|bytes| at(bytes.start)..at(bytes.end)).collect())
        };
        tasks.run_on(disk, &ranges_of, &read)
    }

    fn read_one(&self, window: Range<usize>) -> Result<()> {
        let Self { size, consumer, .. } = *self;
        let runs = self.nest.within(window.clone());
        let fetch =
            |offset: usize, bytes: &mut [u8]| (self.fetch)((window.start * size + offset) as u64, bytes);
        if let Some(run) = runs.as_contiguous().filter(|_| !settings::plain_reads())
            && consumer.in_place(run, &mut |bytes| fetch(run.stored * size, bytes))?
        {
            return Ok(());
        }
        let mut scratch = Scratch::new(window.len() * size)?;
        for stretch in self.stretches(&window) {
            fetch(stretch.start, &mut scratch[stretch])?;
        }
        consumer.take(&scratch, &runs)
    }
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
