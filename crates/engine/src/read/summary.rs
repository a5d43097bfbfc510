//! The consumer that keeps only the minimum, the maximum and the sum.

use std::sync::Mutex;

use hyperslab_convert::{Conversion, Loss, innermost};
use hyperslab_format::message::Layout;
use hyperslab_memory::{self as memory, Scratch};

use super::Consumer;
use super::fill_values::fill_values;
use super::statistics::{BATCH, Statistics, Summarize, kernel};
use crate::runtime::{host, lock, pool, settings};
use crate::select::{Block, Nest};
use crate::snapshot::Mappings;
use crate::{Dataset, Error, Reader, Result, Runs, Selection};

/// How much of a virtual dataset is put together at a time, for each thread.
const VIRTUAL_BYTES: usize = 8 << 20;

struct Summary {
    size: usize,
    kernel: Option<(Conversion, Summarize)>,
    /// In the kernel's type.
    fills: Vec<u8>,
    total: Mutex<Statistics>,
}

impl Summary {
    fn of(&self, stored: &[u8]) -> Statistics {
        let mut total = Statistics { elements: (stored.len() / self.size) as u64, ..Statistics::default() };
        let Some((conversion, summarize)) = &self.kernel else { return total };
        let size = conversion.from_size();
        let summarize = |items: &[u8]| summarize(items, &self.fills);
        for batch in stored.chunks(BATCH * size) {
            if conversion.is_identity() {
                total.merge(&summarize(batch), 1);
            } else {
                let converted = &mut [0; BATCH * 8][..batch.len() / size * conversion.to_size()];
                conversion.apply(batch, converted);
                total.merge(&summarize(converted), 1);
            }
        }
        total
    }

    fn repeat(&self, value: Option<&[u8]>, times: u64) -> Result<()> {
        let one = self.of(value.unwrap_or(&memory::zeroed(self.size)?));
        lock(&self.total).merge(&Statistics { unwritten: 1, ..one }, times);
        Ok(())
    }
}

impl Consumer for Summary {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        let mut total = Statistics::default();
        runs.for_each(|run| match run.stored_step {
            1 => total.merge(&self.of(&stored[run.stored_bytes(self.size)]), 1),
            _ => run
                .pairs()
                .for_each(|(at, _)| total.merge(&self.of(&stored[at * self.size..][..self.size]), 1)),
        });
        lock(&self.total).merge(&total, 1);
        Ok(())
    }

    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()> {
        let mut count = 0;
        runs.for_each(|run| count += run.count as u64);
        self.repeat(value, count)
    }
}

impl Dataset {
    /// Decodes every element in bounded memory. Chunks that were never written cost nothing.
    pub fn statistics(&self, reader: &Reader) -> Result<Statistics> {
        let item = innermost(&self.datatype).0;
        let kernel = kernel(item).map(|(wide, summarize)| {
            Conversion::between(item, &wide, Loss::Allow).map(|conversion| (conversion, summarize))
        });
        let kernel = kernel.transpose()?;
        let fills = match &kernel {
            Some((widen, _)) => fill_values(self, reader, widen)?,
            None => Vec::new(),
        };
        let summary = Summary { size: self.datatype.size, kernel, fills, total: Mutex::default() };
        if self.space.count() == 0 {
            return Ok(Statistics::default());
        }
        self.check_storage(reader.snapshot)?;
        match (&self.layout, &self.mappings) {
            (Layout::Chunked(_), _) => self.summarize_chunks(reader, &summary)?,
            (_, Some(mappings)) => self.summarize_virtual(reader, mappings, &summary)?,
            _ => self.read(reader, &Selection::all(self.shape())?, &summary)?,
        }
        Ok(*lock(&summary.total))
    }

    fn summarize_chunks(&self, reader: &Reader, summary: &Summary) -> Result<()> {
        let grid = self.grid();
        let mut stored = 0;
        self.for_each_chunk(reader.snapshot, |_, _| {
            stored += 1;
            Ok(())
        })?;
        if grid.len() / 2 <= stored {
            return self.read(reader, &Selection::all(self.shape())?, summary);
        }
        let mut positions = self.chunk_positions(reader.snapshot)?;
        positions.retain(|position| self.is_in_grid(position));
        pool::for_each(positions.len(), |number| {
            self.read(reader, &Selection::of_block(&grid.block_at(&positions[number]))?, summary)
        })?;
        if self.space.count() == u64::MAX {
            return Err(Error::unsupported(format!(
                "the shape {:?} has too many elements to count",
                self.shape()
            )));
        }
        let seen = lock(&summary.total).elements;
        summary.repeat(self.fill_bytes()?, self.space.count() - seen)
    }

    /// A virtual dataset's elements can arrive twice, so each slab is completed in a buffer first.
    /// Halving finds the slabs, and passes over what is not mapped however large it is.
    fn summarize_virtual(&self, reader: &Reader, mappings: &Mappings, summary: &Summary) -> Result<()> {
        let most = settings::threads() * VIRTUAL_BYTES / summary.size;
        let mut pending: Vec<Block> = vec![self.shape().iter().map(|&extent| 0..extent).collect()];
        while let Some(mut slab) = pending.pop() {
            host::check_interrupt()?;
            let selection = Selection::of_block(&slab)?;
            let long_axis = slab.iter().position(|range| range.end - range.start > 1);
            if !mappings.touch(&selection) {
                summary.repeat(self.fill_bytes()?, selection.count() as u64)?;
            } else if let Some(axis) = long_axis.filter(|_| selection.count() > most) {
                let (middle, mut later) = (slab[axis].start.midpoint(slab[axis].end), slab.clone());
                (slab[axis].end, later[axis].start) = (middle, middle);
                pending.extend([later, slab]);
            } else {
                let mut bytes = Scratch::new(selection.count() * summary.size)?;
                self.read_into(reader, &selection, &Conversion::identity(summary.size), &mut bytes)?;
                pool::for_each_part(&mut bytes, 64 * BATCH * summary.size, |_, part| {
                    summary.take(part, &Nest::contiguous(0, part.len() / summary.size).runs())
                })?;
            }
        }
        Ok(())
    }
}
