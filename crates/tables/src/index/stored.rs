//! An index in the file: a group that holds its summary and its runs, each as a dataset of bytes.

use std::any::Any;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hyperslab_condition::Column;
use hyperslab_convert::{Conversion, integer};
use hyperslab_engine::{Axis, Dataset, Editor, Elements, Error, NewDataset, NewLayout, Node, Reader, Result};
use hyperslab_format::message::{ByteOrder, Dataspace, FillValue, Layout};
use hyperslab_format::{Address, Dims, UNLIMITED};
use hyperslab_memory::Scratch;

use super::RowSet;
use super::column::{self, Keys};
use super::dirty_rows::is_written_plainly;
use super::layout::{BLOCK_ROWS, Key, Kind, Page, Summary, decode_directory};
use super::sort::{Source, Store};
use crate::columns::Slot;
use crate::stream::read_stored;
use crate::table_rows;

pub(super) const SUMMARY: &[u8] = b"summary";
/// More than any one part of an index takes.
const LARGEST_READ: u64 = 1 << 32;
/// We store an index without filters, but a tool that copies the file may add deflate, which gets to 1,032.
const BEST_COMPRESSION: u64 = 2048;

pub(super) fn run_name(name: u64) -> Vec<u8> {
    format!("run{name}").into_bytes()
}

pub(super) fn read_bytes(reader: &Reader, range: Range<u64>) -> Result<Scratch> {
    let (dataset, size) = (reader.dataset()?, range.end - range.start);
    let ratio = if dataset.filters.is_empty() { 1 } else { BEST_COMPRESSION };
    let is_elsewhere = matches!(dataset.layout, Layout::Virtual(_)) || !dataset.external.is_empty();
    if is_elsewhere
        || dataset.datatype.size != 1
        || !matches!(*dataset.shape(), [length] if range.end <= length)
        || size > LARGEST_READ.min(reader.snapshot.source().end().0.saturating_mul(ratio))
    {
        return Err(Error::damaged("a dataset of the index has the wrong type or size"));
    }
    read_stored(reader, &dataset, Axis::range(range))
}

/// A dataset without a name, which goes away unless it is linked. With a size of chunk it can grow.
pub(super) fn new_bytes(editor: &mut Editor, bytes: &[u8], chunk: Option<u64>) -> Result<Node> {
    let (size, one) = (bytes.len() as u64, |length| Dims::from_elem(length, 1));
    let chunked = |chunk| NewLayout::Chunked { shape: one(chunk), filters: Vec::new(), complete: true };
    let new = NewDataset {
        stored: integer(1, false, ByteOrder::Little).into(),
        space: Dataspace { null: false, shape: one(size), max_shape: one(chunk.map_or(size, |_| UNLIMITED)) },
        layout: chunk.map_or(NewLayout::Contiguous, chunked),
        fill: FillValue::default(),
        track_order: false,
    };
    editor.place(None, |editor| {
        editor.new_dataset(&new, Some(Elements { conversion: &Conversion::identity(1), bytes }))
    })
}

/// What can be done with an index, whatever its keys are.
pub(super) trait AnyIndex: Any + Send + Sync {
    fn kind(&self) -> Kind;
    /// The one that a scan for its column reads.
    fn dataset(&self, table: &Reader) -> Result<Arc<Dataset>>;
    /// Whether its strings were read by another rule than they are now, so that only a check finds where it is wrong.
    fn is_outdated(&self) -> bool;
    /// The rows that it no longer describes, found by reading the column. It ends with all future rows.
    fn check(&self, table: &Reader) -> Result<RowSet>;
    /// Takes in the `changed` rows, after which this value is out of date.
    fn update(&self, table: &mut Editor, changed: &RowSet) -> Result<()>;
    /// Fails unless it is right about every row that has not `changed`.
    fn verify(&self, table: &Reader, changed: &RowSet) -> Result<()>;
}

pub(super) struct Index<K: Key> {
    pub group: Address,
    pub column: K::Column,
    slot: Option<Slot>,
    /// What the summary should say.
    pub past_nuls: bool,
    pub summary: Summary<K>,
    directories: Vec<OnceLock<Arc<[Page<K>]>>>,
}

/// The index in `group` of the column at `path`. With a kind, it is instead an empty one to replace that.
pub(super) fn open(
    table: &Reader,
    path: &str,
    group: Address,
    new: Option<Kind>,
) -> Result<Box<dyn AnyIndex>> {
    let (column, slot) = column::find(table, path, false)?;
    let past_nuls = slot.is_none() && column != column::find_in(&table.dataset()?.datatype, path)?;
    if let Some(slot) = &slot
        && !(slot.is_in_file_of(table) && slot.datasets(table)?.iter().all(|it| is_written_plainly(it)))
    {
        return Err(Error::wrong_type(
            "the column is virtual, in another file or behind a filter that may be lossy",
        ));
    }
    Ok(match column {
        Column::Number(column) => Box::new(Index::<u64>::open(table, (column, slot), past_nuls, group, new)?),
        Column::Text(column) => {
            Box::new(Index::<Vec<u8>>::open(table, (column, slot), past_nuls, group, new)?)
        }
    })
}

/// That of the index in `group`, whatever its column has become.
pub(super) fn kind(table: &Reader, group: Address) -> Result<Kind> {
    member(table, group, SUMMARY)?
        .read_beside(table, |summary| Kind::of_summary(&read_bytes(summary, 0..Kind::END)?))
}

fn member(table: &Reader, group: Address, name: &[u8]) -> Result<Node> {
    let member = table.dereference(group)?.read_beside(table, |group| group.get(name))?;
    if member.shares_file_with(table.node) {
        Ok(member)
    } else {
        Err(Error::damaged("it leads to another file"))
    }
}

impl<K: Key> Index<K> {
    fn open(
        table: &Reader,
        (column, slot): (K::Column, Option<Slot>),
        past_nuls: bool,
        group: Address,
        new: Option<Kind>,
    ) -> Result<Self> {
        let read =
            |reader: &Reader| Summary::decode(&read_bytes(reader, 0..reader.dataset()?.space.count())?);
        let summary = match new {
            Some(kind) => Summary::empty(kind, past_nuls),
            None => member(table, group, SUMMARY)?.read_beside(table, read)?,
        };
        let directories = summary.runs.iter().map(|_| OnceLock::new()).collect();
        Ok(Self { group, column, slot, past_nuls, summary, directories })
    }

    pub fn keys<'a>(&'a self, table: &'a Reader<'a>) -> Keys<'a, K> {
        Keys { table, column: self.column, slot: self.slot.as_ref() }
    }

    /// One of its runs, with nothing taken for stale.
    pub fn source(&self, table: &Reader, number: usize) -> Result<Source<K>> {
        let (run, known) = (&self.summary.runs[number], &self.directories[number]);
        let node = member(table, self.group, &run_name(run.name))?;
        let pages = match known.get() {
            Some(pages) => pages,
            None => {
                let bytes = node.read_beside(table, |reader| read_bytes(reader, run.directory.range()))?;
                let pages = decode_directory(&bytes, run.directory)?;
                if pages.iter().map(|page| page.count as u64).sum::<u64>() != run.rows.count() {
                    return Err(Error::damaged("a run of the index has not one entry for each of its rows"));
                }
                known.get_or_init(|| pages.into())
            }
        };
        Ok(Source { pages: pages.clone(), store: Store::Stored(node), stale: RowSet::default() })
    }

    /// For each run, its rows that have `changed` or are in a later run.
    pub fn stale_rows(&self, changed: &RowSet) -> Vec<RowSet> {
        let (mut later, mut stale) = (changed.clone(), Vec::new());
        for run in self.summary.runs.iter().rev() {
            stale.insert(0, run.rows.intersection(&later));
            later = later.union(&run.rows);
        }
        stale
    }

    /// Its runs, with one entry that counts for each row that has not `changed`.
    pub fn sources(&self, table: &Reader, changed: &RowSet) -> Result<Vec<Source<K>>> {
        let stale = self.stale_rows(changed).into_iter().enumerate();
        stale.map(|(number, stale)| Ok(Source { stale, ..self.source(table, number)? })).collect()
    }

    /// `changed`, and all the rows past those that both it and the table have.
    pub fn with_tail(&self, table: &Reader, changed: &RowSet) -> Result<RowSet> {
        Ok(changed.union(&(self.summary.rows.min(table_rows(table)?)..u64::MAX).into()))
    }
}

impl<K: Key> AnyIndex for Index<K> {
    fn kind(&self) -> Kind {
        self.summary.kind
    }

    fn dataset(&self, table: &Reader) -> Result<Arc<Dataset>> {
        self.keys(table).dataset()
    }

    fn is_outdated(&self) -> bool {
        self.summary.past_nuls != self.past_nuls
    }

    fn check(&self, table: &Reader) -> Result<RowSet> {
        let Summary { rows, blocks, .. } = &self.summary;
        let shared = RowSet::from(0..table_rows(table)?.min(*rows));
        let changed = self.keys(table).map_blocks(&shared, |first, keys| {
            let described = &keys[..keys.len().min((rows - first) as usize)];
            let is_same = K::checksum(described) == blocks[(first / BLOCK_ROWS) as usize].checksum;
            first..first + if is_same { 0 } else { BLOCK_ROWS }
        })?;
        self.with_tail(table, &changed.into_iter().collect())
    }

    fn update(&self, table: &mut Editor, changed: &RowSet) -> Result<()> {
        super::upkeep::update(self, table, changed)
    }

    fn verify(&self, table: &Reader, changed: &RowSet) -> Result<()> {
        super::verify::verify(self, table, changed)
    }
}
