//! The consumer that keeps only the minimum, the maximum and the sum.

use std::ops::Range;
use std::sync::Mutex;

use hyperslab_convert::{Conversion, Loss, ieee_float, integer};
use hyperslab_format::message::{ByteOrder, Class, Datatype, Integer, Layout};

use super::{Consumer, Mappings};
use crate::runtime::buffer::{self, Scratch};
use crate::runtime::{host, lock, pool};
use crate::select::Nest;
use crate::{Axis, Dataset, Error, Reader, Result, Runs, Selection};

/// How many elements are converted and summed at a time.
const BATCH: usize = 2048;
const LANES: usize = 16;
/// How much of a virtual dataset is put together at a time.
const VIRTUAL_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

/// What is known of the elements so far. NaN and elements that are not numbers are only counted.
#[derive(Clone, Copy, Debug, Default)]
pub struct Statistics {
    pub elements: u64,
    /// How many of them took no decoding, because they were never written.
    pub unwritten: u64,
    numbers: u64,
    /// The minimum and the maximum.
    pub range: Option<(Number, Number)>,
    sum: f64,
    /// What rounding has taken from `sum`, so that the order of arrival hardly matters.
    correction: f64,
}

impl Statistics {
    pub fn mean(&self) -> Option<f64> {
        let sum = if self.sum.is_finite() { self.sum + self.correction } else { self.sum };
        (self.numbers > 0).then(|| sum / self.numbers as f64)
    }

    fn merge(&mut self, other: &Self, times: u64) {
        self.elements = self.elements.saturating_add(other.elements.saturating_mul(times));
        self.unwritten = self.unwritten.saturating_add(other.unwritten.saturating_mul(times));
        let (Some((low, high)), 1..) = (other.range, times) else { return };
        self.numbers = self.numbers.saturating_add(other.numbers.saturating_mul(times));
        let (own_low, own_high) = self.range.unwrap_or((low, high));
        self.range =
            Some((if low < own_low { low } else { own_low }, if high > own_high { high } else { own_high }));
        let (before, added) = (self.sum, other.sum * times as f64);
        self.sum += added;
        let (large, small) = if before.abs() >= added.abs() { (before, added) } else { (added, before) };
        self.correction += large - self.sum + small + other.correction * times as f64;
    }
}

type Summarize = fn(&[u8]) -> Statistics;

macro_rules! summarize_integers {
    ($type:ty, $sum:ty) => {
        |bytes| {
            let values = bytes.as_chunks().0.iter().map(|value| <$type>::from_le_bytes(*value));
            let start = (<$type>::MAX, <$type>::MIN, 0);
            let (low, high, sum) = values
                .clone()
                .fold(start, |(low, high, sum), x| (x.min(low), x.max(high), sum + <$sum>::from(x)));
            let (count, range) =
                (values.len() as u64, (Number::Integer(low.into()), Number::Integer(high.into())));
            Statistics { numbers: count, range: Some(range), sum: sum as f64, ..Statistics::default() }
        }
    };
}

macro_rules! summarize_floats {
    ($type:ty) => {
        |bytes| {
            // Separate lanes let the compiler use vectors, which it may not do for one running sum.
            let (mut low, mut high) = ([<$type>::INFINITY; LANES], [<$type>::NEG_INFINITY; LANES]);
            let (mut sum, mut numbers) = ([0.0_f64; LANES], [0_u32; LANES]);
            let mut add = |values: [$type; LANES]| {
                for (lane, x) in values.into_iter().enumerate() {
                    low[lane] = if x < low[lane] { x } else { low[lane] };
                    high[lane] = if x > high[lane] { x } else { high[lane] };
                    sum[lane] += f64::from(if x.is_nan() { 0.0 } else { x });
                    numbers[lane] += u32::from(!x.is_nan());
                }
            };
            let values = bytes.as_chunks().0;
            let (groups, rest) = values.as_chunks::<LANES>();
            groups.iter().for_each(|group| add(group.map(<$type>::from_le_bytes)));
            add(std::array::from_fn(|lane| {
                rest.get(lane).map_or(<$type>::NAN, |x| <$type>::from_le_bytes(*x))
            }));
            let numbers = numbers.iter().sum::<u32>().into();
            let ends = [low.into_iter().reduce(<$type>::min), high.into_iter().reduce(<$type>::max)];
            let [low, high] =
                ends.map(|end| end.filter(|_| numbers > 0).map(|end| Number::Float(end.into())));
            Statistics { numbers, range: low.zip(high), sum: sum.iter().sum(), ..Statistics::default() }
        }
    };
}

/// The little-endian type that holds every value of `stored`, and the kernel for it.
fn kernel(stored: &Datatype) -> Option<(Datatype, Summarize)> {
    match &stored.class {
        Class::Enum { base, .. } => kernel(base),
        Class::Integer(Integer { signed, .. }) | Class::Bitfield(Integer { signed, .. })
            if stored.size <= 8 =>
        {
            let size = stored.size.next_power_of_two();
            let summarize: Summarize = match (size, signed) {
                (1, true) => summarize_integers!(i8, i32),
                (1, false) => summarize_integers!(u8, i32),
                (2, true) => summarize_integers!(i16, i32),
                (2, false) => summarize_integers!(u16, i32),
                (4, true) => summarize_integers!(i32, i64),
                (4, false) => summarize_integers!(u32, i64),
                (_, true) => summarize_integers!(i64, i128),
                (_, false) => summarize_integers!(u64, i128),
            };
            Some((integer(size as u8, *signed, ByteOrder::Little), summarize))
        }
        Class::Float(float) if float.exponent_size <= 8 && float.mantissa_size <= 23 && float.bias <= 127 => {
            Some((ieee_float(4, ByteOrder::Little)?, summarize_floats!(f32)))
        }
        Class::Float(_) => Some((ieee_float(8, ByteOrder::Little)?, summarize_floats!(f64))),
        _ => None,
    }
}

struct Summary {
    size: usize,
    kernel: Option<(Conversion, Summarize)>,
    total: Mutex<Statistics>,
}

impl Summary {
    fn of(&self, stored: &[u8]) -> Statistics {
        let mut total = Statistics { elements: (stored.len() / self.size) as u64, ..Statistics::default() };
        let Some((conversion, summarize)) = &self.kernel else { return total };
        let size = conversion.from_size();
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
        let one = self.of(value.unwrap_or(&buffer::zeroed(self.size)?));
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
        let mut item = &self.datatype;
        while let Class::Array { base, .. } = &item.class {
            item = base;
        }
        let kernel = kernel(item).map(|(wide, summarize)| {
            Conversion::between(item, &wide, Loss::Allow).map(|conversion| (conversion, summarize))
        });
        let summary =
            Summary { size: self.datatype.size, kernel: kernel.transpose()?, total: Mutex::default() };
        if self.space.count() == 0 {
            return Ok(Statistics::default());
        }
        self.check_storage(reader.view)?;
        match (&self.layout, &self.mappings) {
            (Layout::Chunked(chunking), _) => self.summarize_chunks(reader, &chunking.shape, &summary)?,
            (_, Some(mappings)) => self.summarize_virtual(reader, mappings, &summary)?,
            _ => self.read(reader, &Selection::all(self.shape())?, &summary)?,
        }
        Ok(*lock(&summary.total))
    }

    fn cell(&self, position: &[u64], cell: &[u64]) -> Result<Selection> {
        let axes = position.iter().zip(cell).zip(self.shape());
        Selection::new(
            axes.map(|((at, length), &extent)| Axis::range(at * length..extent.min((at + 1) * length))),
        )
    }

    fn summarize_chunks(&self, reader: &Reader, chunk: &[u64], summary: &Summary) -> Result<()> {
        let grid = self.grid(self.chunking()?);
        let cells = grid.iter().fold(1_u64, |cells, &count| cells.saturating_mul(count));
        let mut stored = 0;
        self.for_each_chunk(reader.view, |_, _| {
            stored += 1;
            Ok(())
        })?;
        if cells / 2 <= stored {
            return self.read(reader, &Selection::all(self.shape())?, summary);
        }
        let mut positions = self.chunk_positions(reader.view)?;
        positions.retain(|position| self.is_in_grid(position));
        let read_one = |number: usize| self.read(reader, &self.cell(&positions[number], chunk)?, summary);
        pool::for_each(positions.len(), read_one)?;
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
        let mut pending: Vec<Vec<Range<u64>>> = vec![self.shape().iter().map(|&extent| 0..extent).collect()];
        while let Some(mut slab) = pending.pop() {
            host::check_interrupt()?;
            let selection = Selection::new(slab.iter().cloned().map(Axis::range))?;
            let long_axis = slab.iter().position(|range| range.end - range.start > 1);
            if !mappings.touch(&selection) {
                summary.repeat(self.fill_bytes()?, selection.count() as u64)?;
            } else if let Some(axis) = long_axis.filter(|_| selection.count() > VIRTUAL_BYTES / summary.size)
            {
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
