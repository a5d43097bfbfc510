//! Tests each block of rows while it is in the cache of the thread that decoded it.

use std::ops::Range;
use std::sync::Mutex;

use hyperslab_codecs::block::unshuffle;
use hyperslab_condition::{Condition, Matcher, Rows};
use hyperslab_engine::runtime::{host, lock, pool};
use hyperslab_engine::{Dataset, Error, ErrorKind, Reader, Result};
use hyperslab_memory::{self as memory, Scratch};

use crate::candidates::Part;
use crate::hits::Piece;
use crate::stream::{self, Sink};
use crate::texts::TextReader;
use crate::{Keep, Projection};

/// If more than one row in this many is wanted from shuffled planes, undoing the whole shuffle is quicker.
const DENSE: usize = 12;
/// The most rows tested at once, which bounds the list of their hits.
const MOST_ROWS: usize = 1 << 20;

pub(crate) struct Scan<'a> {
    reader: &'a Reader<'a>,
    dataset: &'a Dataset,
    condition: &'a Condition,
    keep: Keep<'a>,
    /// Not in use by a thread just now, each with room for its hits.
    idle: Mutex<Vec<(Matcher<'a>, Vec<u32>)>>,
    found: Mutex<Vec<Piece>>,
}

impl<'a> Scan<'a> {
    pub fn new(reader: &'a Reader, dataset: &'a Dataset, condition: &'a Condition, keep: Keep<'a>) -> Self {
        Self { reader, dataset, condition, keep, idle: Mutex::default(), found: Mutex::default() }
    }

    /// The matches, in no order.
    pub fn run(&self, parts: &[Part]) -> Result<Vec<Piece>> {
        let read = |part| stream::read(self.reader, self.dataset, part, &PartScan { scan: self, part });
        host::detached(|| pool::for_each(parts.len(), |number| read(&parts[number])))?;
        Ok(std::mem::take(&mut lock(&self.found)))
    }

    /// Keeps what is wanted of the matches with these `numbers`. `gather` writes their records.
    fn add(
        &self,
        numbers: impl ExactSizeIterator<Item = u64> + Clone,
        gather: impl FnOnce(&Projection, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (Some(first_row), count) = (numbers.clone().next(), numbers.len()) else { return Ok(()) };
        let (mut bytes, mut rows) = (memory::zeroed(count.saturating_mul(self.keep.size()))?, Vec::new());
        match self.keep {
            Keep::Count => {}
            Keep::Numbers => {
                bytes.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(out, it)| *out = it.to_ne_bytes())
            }
            Keep::Records(projection) => gather(projection, &mut bytes)?,
            Keep::NumberedRecords(projection) => {
                gather(projection, &mut bytes)?;
                rows = numbers.collect();
            }
        }
        let mut found = lock(&self.found);
        match (self.keep, found.first_mut()) {
            (Keep::Count, Some(total)) => total.count += count as u64,
            _ => found.push(Piece { first_row, count: count as u64, bytes, rows }),
        }
        Ok(())
    }

    fn with_hits<T>(
        &self,
        rows: &Rows<'_>,
        number: &dyn Fn(usize) -> u64,
        then: impl FnOnce(&[u32]) -> Result<T>,
    ) -> Result<T> {
        let idle = lock(&self.idle).pop();
        let (mut matcher, mut hits) = idle.unwrap_or_else(|| (self.condition.matcher(), Vec::new()));
        let mut texts = TextReader::new(self.reader);
        hits.clear();
        let found = matcher.find(rows, &mut |bytes| texts.resolve(bytes), &mut hits);
        let result =
            texts.finish().and(found.map_err(|at| overflow(number(at.row)))).and_then(|()| then(&hits));
        lock(&self.idle).push((matcher, hits));
        result
    }

    /// `planes` has the bytes of `rows`, if those are all of a shuffled block. `number` gives a row's number.
    fn test(&self, rows: &Rows<'_>, planes: Option<&[u8]>, number: &dyn Fn(usize) -> u64) -> Result<()> {
        if rows.len() > MOST_ROWS {
            return (0..rows.len()).step_by(MOST_ROWS).try_for_each(|start| {
                host::check_interrupt()?;
                self.test(&rows.slice(start..rows.len().min(start + MOST_ROWS)), None, &|at| {
                    number(start + at)
                })
            });
        }
        self.with_hits(rows, number, |hits| {
            self.add(hits.iter().map(|&hit| number(hit as usize)), |projection, out| {
                if let Some(planes) = planes.filter(|planes| out.len() * DENSE > planes.len()) {
                    let mut records = Scratch::new(planes.len())?;
                    unshuffle(rows.row_size(), planes, &mut records);
                    projection.gather(&Rows::records(&records, rows.row_size()), hits, out);
                } else {
                    projection.gather(rows, hits, out);
                }
                Ok(())
            })
        })
    }
}

pub(crate) fn overflow(row: u64) -> Error {
    let advice = "multiply a column by 1.0 to work in floats";
    let message = format!("an integer in the condition passes 64 bits in row {row}; {advice}");
    Error::new(ErrorKind::Overflow, message)
}

struct PartScan<'a, 'b> {
    scan: &'b Scan<'a>,
    part: &'b Part,
}

impl Sink for PartScan<'_, '_> {
    fn take(&self, rows: &Rows<'_>, planes: Option<&[u8]>, first: usize) -> Result<()> {
        self.scan.test(rows, planes, &|at| self.part.row(first + at))
    }

    fn repeat(&self, row: &Rows<'_>, places: Range<usize>) -> Result<()> {
        let first = |_| self.part.row(places.start);
        if places.is_empty() || self.scan.with_hits(row, &first, |hits| Ok(hits.is_empty()))? {
            return Ok(());
        }
        self.scan.add(places.map(|place| self.part.row(place)), |projection, out| {
            out.chunks_exact_mut(projection.datatype.size).for_each(|out| projection.gather(row, &[0], out));
            Ok(())
        })
    }
}
