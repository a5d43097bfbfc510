//! Tests each block of rows while it is in the cache of the thread that decoded it.

use std::ops::Range;
use std::sync::Mutex;

use hyperslab_codecs::block::unshuffle;
use hyperslab_condition::{Condition, Matcher, Rows};
use hyperslab_engine::runtime::{host, pool};
use hyperslab_engine::{Dataset, Error, ErrorKind, Reader, Result};
use hyperslab_memory::{self as memory, Scratch};

use crate::Keep;
use crate::candidates::Part;
use crate::hits::Piece;
use crate::stream::{self, Sink, lock};
use crate::texts::TextReader;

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
    pub fn new(
        reader: &'a Reader<'a>,
        dataset: &'a Dataset,
        condition: &'a Condition,
        keep: Keep<'a>,
    ) -> Self {
        Self { reader, dataset, condition, keep, idle: Mutex::default(), found: Mutex::default() }
    }

    /// The matches, in no order.
    pub fn run(&self, parts: &[Part]) -> Result<Vec<Piece>> {
        let read = |part| stream::read(self.reader, self.dataset, part, &PartScan { scan: self, part });
        host::detached(|| pool::for_each(parts.len(), |number| read(&parts[number])))?;
        Ok(std::mem::take(&mut lock(&self.found)))
    }

    fn add(&self, piece: Piece) {
        let mut found = lock(&self.found);
        match (self.keep, found.first_mut()) {
            (Keep::Count, Some(total)) => total.count += piece.count,
            _ => found.push(piece),
        }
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
            let Some(&first) = hits.first() else { return Ok(()) };
            let mut bytes = memory::zeroed(hits.len() * self.keep.size())?;
            match (self.keep, planes) {
                (Keep::Count, _) => {}
                (Keep::Numbers, _) => put_numbers(hits.iter().map(|&hit| number(hit as usize)), &mut bytes),
                (Keep::Records(projection) | Keep::NumberedRecords(projection), Some(planes))
                    if bytes.len() * DENSE > planes.len() =>
                {
                    let mut records = Scratch::new(planes.len())?;
                    unshuffle(rows.row_size(), planes, &mut records);
                    projection.gather(&Rows::records(&records, rows.row_size()), hits, &mut bytes);
                }
                (Keep::Records(projection) | Keep::NumberedRecords(projection), _) => {
                    projection.gather(rows, hits, &mut bytes)
                }
            }
            let rows = self.keep.rows(hits.iter().map(|&hit| number(hit as usize)));
            self.add(Piece { first_row: number(first as usize), count: hits.len() as u64, bytes, rows });
            Ok(())
        })
    }
}

fn overflow(row: u64) -> Error {
    let advice = "multiply a column by 1.0 to work in floats";
    Error::new(
        ErrorKind::Overflow,
        format!("an integer in the condition passes 64 bits in row {row}; {advice}"),
    )
}

fn put_numbers(numbers: impl Iterator<Item = u64>, out: &mut [u8]) {
    out.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(out, number)| *out = number.to_ne_bytes());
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
        let (keep, first, count) = (self.scan.keep, places.start, places.len());
        if count == 0 || self.scan.with_hits(row, &|_| self.part.row(first), |hits| Ok(hits.is_empty()))? {
            return Ok(());
        }
        let mut bytes = memory::zeroed(count.saturating_mul(keep.size()))?;
        let rows = keep.rows(places.clone().map(|place| self.part.row(place)));
        match keep {
            Keep::Count => {}
            Keep::Numbers => put_numbers(places.map(|place| self.part.row(place)), &mut bytes),
            Keep::Records(projection) | Keep::NumberedRecords(projection) => {
                bytes.chunks_exact_mut(keep.size()).for_each(|record| projection.gather(row, &[0], record));
            }
        }
        self.scan.add(Piece { first_row: self.part.row(first), count: count as u64, bytes, rows });
        Ok(())
    }
}
