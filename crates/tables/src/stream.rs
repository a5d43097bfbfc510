//! A table's rows from the engine's chunk stream, a block at a time.

use std::ops::Range;

use hyperslab_condition::Rows;
use hyperslab_convert::Conversion;
use hyperslab_engine::{Axis, Consumer, Dataset, Reader, Result, Runs, Selection};
use hyperslab_format::message::Layout;
use hyperslab_memory::{self as memory, Scratch};

use crate::candidates::Part;

/// Takes each row of a [`Part`] once, from any thread and in any order. A place counts the part's rows.
pub(crate) trait Sink: Sync {
    /// The rows at the places from `first` on. `planes` has their bytes, if they are all of a shuffled block.
    fn take(&self, rows: &Rows<'_>, planes: Option<&[u8]>, first: usize) -> Result<()>;

    /// One row that stands at each of `places`, which were never written.
    fn repeat(&self, row: &Rows<'_>, places: Range<usize>) -> Result<()>;
}

pub(crate) fn read(reader: &Reader, table: &Dataset, part: &Part, sink: &dyn Sink) -> Result<()> {
    let row_size = table.datatype.size;
    if matches!(table.layout, Layout::Virtual(_)) {
        // A virtual row may arrive more than once, and only the last arrival counts.
        return sink.take(&Rows::records(&read_stored(reader, table, part.axis()?)?, row_size), None, 0);
    }
    let is_listed = matches!(part, Part::Rows(_));
    table.read(reader, &Selection::new([part.axis()?])?, &Blocks { sink, row_size, is_listed })
}

/// Some elements of a dataset with one axis, as they are stored.
pub(crate) fn read_stored(reader: &Reader, dataset: &Dataset, axis: Axis) -> Result<Scratch> {
    let (selection, size) = (Selection::new([axis])?, dataset.datatype.size);
    let mut bytes = Scratch::new(selection.count().saturating_mul(size))?;
    dataset.read_into(reader, &selection, &Conversion::identity(size), &mut bytes).map(|()| bytes)
}

struct Blocks<'a> {
    sink: &'a dyn Sink,
    row_size: usize,
    is_listed: bool,
}

impl Blocks<'_> {
    fn take_rows(&self, block: Rows<'_>, planes: Option<&[u8]>, runs: &Runs) -> Result<()> {
        if let Some(run) = runs.as_contiguous() {
            let rows = block.slice(run.stored..run.stored + run.count);
            return self.sink.take(&rows, planes.filter(|_| run.count == block.len()), run.place);
        }
        let (places, size) = (places(runs), self.row_size);
        let mut records = Scratch::new(places.len() * size)?;
        runs.for_each(|run| {
            run.pairs().for_each(|(stored, place)| {
                block.copy(stored, 0, &mut records[(place - places.start) * size..][..size])
            });
        });
        self.sink.take(&Rows::records(&records, size), None, places.start)
    }
}

/// As a part's rows ascend, those in one block have neighbouring places.
fn places(runs: &Runs) -> Range<usize> {
    let (mut first, mut count) = (usize::MAX, 0);
    runs.for_each(|run| (first, count) = (first.min(run.place), count + run.count));
    if count == 0 { 0..0 } else { first..first + count }
}

impl Consumer for Blocks<'_> {
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()> {
        self.take_rows(Rows::records(stored, self.row_size), None, runs)
    }

    fn wants_planes(&self, runs: &Runs) -> bool {
        self.is_listed || runs.as_contiguous().is_some()
    }

    fn take_planes(&self, planes: &[u8], runs: &Runs) -> Result<()> {
        self.take_rows(Rows::planes(planes, self.row_size), Some(planes), runs)
    }

    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()> {
        let zeros = memory::zeroed(self.row_size)?;
        self.sink.repeat(&Rows::records(value.unwrap_or(&zeros), self.row_size), places(runs))
    }
}
