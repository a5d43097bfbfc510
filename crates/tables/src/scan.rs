//! Tests each block of rows while it is in the cache of the thread that decoded it.

use std::sync::{Mutex, MutexGuard, PoisonError};

use hyperslab_codecs::block::unshuffle;
use hyperslab_condition::{Condition, Matcher, Rows};
use hyperslab_convert::Conversion;
use hyperslab_engine::runtime::buffer::{Scratch, zeroed};
use hyperslab_engine::runtime::{host, pool};
use hyperslab_engine::{Consumer, Dataset, Reader, Result, Runs, Selection};
use hyperslab_format::message::Layout;

use crate::Keep;
use crate::candidates::Part;
use crate::hits::Piece;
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

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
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
        host::detached(|| pool::for_each(parts.len(), |number| self.read(&parts[number])))?;
        Ok(std::mem::take(&mut lock(&self.found)))
    }

    fn read(&self, part: &Part) -> Result<()> {
        let (selection, size) = (Selection::new([part.axis()])?, self.dataset.datatype.size);
        if !matches!(self.dataset.layout, Layout::Virtual(_)) {
            return self.dataset.read(self.reader, &selection, &PartScan { scan: self, part });
        }
        // A virtual row may arrive more than once, and only the last arrival counts.
        let mut records = Scratch::new(selection.count().saturating_mul(size))?;
        self.dataset.read_into(self.reader, &selection, &Conversion::identity(size), &mut records)?;
        self.test(&Rows::records(&records, size), None, &|at| part.row(at))
    }

    fn add(&self, piece: Piece) {
        let mut found = lock(&self.found);
        match (self.keep, found.first_mut()) {
            (Keep::Count, Some(total)) => total.count += piece.count,
            _ => found.push(piece),
        }
    }

    fn with_hits<T>(&self, rows: &Rows<'_>, then: impl FnOnce(&[u32]) -> Result<T>) -> Result<T> {
        let idle = lock(&self.idle).pop();
        let (mut matcher, mut hits) = idle.unwrap_or_else(|| (self.condition.matcher(), Vec::new()));
        let mut texts = TextReader::new(self.reader);
        hits.clear();
        matcher.find(rows, &mut |bytes| texts.resolve(bytes), &mut hits);
        let result = texts.finish().and_then(|()| then(&hits));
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
        self.with_hits(rows, |hits| {
            let Some(&first) = hits.first() else { return Ok(()) };
            let mut bytes = zeroed(hits.len() * self.keep.size())?;
            match (self.keep, planes) {
                (Keep::Count, _) => {}
                (Keep::Numbers, _) => put_numbers(hits.iter().map(|&hit| number(hit as usize)), &mut bytes),
                (Keep::Records(projection), Some(planes)) if bytes.len() * DENSE > planes.len() => {
                    let mut records = Scratch::new(planes.len())?;
                    unshuffle(rows.row_size(), planes, &mut records);
                    projection.gather(&Rows::records(&records, rows.row_size()), hits, &mut bytes);
                }
                (Keep::Records(projection), _) => projection.gather(rows, hits, &mut bytes),
            }
            self.add(Piece { first_row: number(first as usize), count: hits.len() as u64, bytes });
            Ok(())
        })
    }
}

fn put_numbers(numbers: impl Iterator<Item = u64>, out: &mut [u8]) {
    out.as_chunks_mut().0.iter_mut().zip(numbers).for_each(|(out, number)| *out = number.to_ne_bytes());
}

/// As the part's rows ascend, those in one block have neighbouring places.
struct PartScan<'a, 'b> {
    scan: &'b Scan<'a>,
    part: &'b Part,
}

impl PartScan<'_, '_> {
    fn take_rows(&self, block: Rows<'_>, planes: Option<&[u8]>, runs: &Runs) -> Result<()> {
        if let Some(run) = runs.as_contiguous() {
            let (rows, planes) = (
                block.slice(run.stored..run.stored + run.count),
                planes.filter(|_| run.count == block.len()),
            );
            return self.scan.test(&rows, planes, &|at| self.part.row(run.place + at));
        }
        let ((first, count), size) = (places(runs), block.row_size());
        let mut records = Scratch::new(count * size)?;
        runs.for_each(|run| {
            run.pairs().for_each(|(stored, place)| {
                block.copy(stored, 0, &mut records[(place - first) * size..][..size])
            });
        });
        self.scan.test(&Rows::records(&records, size), None, &|at| self.part.row(first + at))
    }
}

/// The first place, and how many there are.
fn places(runs: &Runs) -> (usize, usize) {
    let (mut first, mut count) = (usize::MAX, 0);
    runs.for_each(|run| (first, count) = (first.min(run.place), count + run.count));
    (first, count)
}

impl Consumer for PartScan<'_, '_> {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        self.take_rows(Rows::records(stored, self.scan.dataset.datatype.size), None, runs)
    }

    fn wants_planes(&self, runs: &Runs) -> bool {
        runs.as_contiguous().is_some() || matches!(self.part, Part::Rows(_))
    }

    fn take_planes(&self, planes: &[u8], runs: &Runs) -> Result<()> {
        self.take_rows(Rows::planes(planes, self.scan.dataset.datatype.size), Some(planes), runs)
    }

    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()> {
        let Scan { dataset, keep, .. } = self.scan;
        let (zeros, (first, count)) = (zeroed(dataset.datatype.size)?, places(runs));
        let row = Rows::records(value.unwrap_or(&zeros), zeros.len());
        if count == 0 || self.scan.with_hits(&row, |hits| Ok(hits.is_empty()))? {
            return Ok(());
        }
        let mut bytes = zeroed(count.saturating_mul(keep.size()))?;
        match keep {
            Keep::Count => {}
            Keep::Numbers => {
                put_numbers((first..first + count).map(|place| self.part.row(place)), &mut bytes)
            }
            Keep::Records(projection) => {
                bytes.chunks_exact_mut(keep.size()).for_each(|record| projection.gather(&row, &[0], record));
            }
        }
        self.scan.add(Piece { first_row: self.part.row(first), count: count as u64, bytes });
        Ok(())
    }
}
