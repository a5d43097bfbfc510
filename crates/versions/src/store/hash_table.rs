//! A store's hash table.
//!
//! ```text
//! row: SHA-256(32) first row in raw_data(8) row past the last(8)
//! ```
//! Only the first `largest_index` rows count. We keep row n for slot n, and a hash of zeros in a free slot.

use std::ops::Range;

use hyperslab_convert::integer;
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::message::{ByteOrder, Class, Datatype};
use hyperslab_memory as memory;

use super::digest::Hash;
use crate::attributes::{self, int64};
use crate::rows::{self, number_at};

const COUNT: &[u8] = b"largest_index";
const ROW_BYTES: usize = 48;
const FREE: Hash = [0; 32];
/// Stands for a slot that the table did not mention, and that a version may still use.
const UNKNOWN: Hash = [0xFF; 32];

/// What one slot holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub hash: Hash,
    start: u64,
    end: u64,
}

impl Row {
    /// For a chunk that takes `len` rows of `raw_data` from `start`.
    pub fn new(hash: Hash, start: u64, len: u64) -> Self {
        Self { hash, start, end: start + len }
    }

    pub fn free(slot: u64, slot_rows: u64) -> Self {
        Self::new(FREE, slot * slot_rows, slot_rows)
    }

    pub fn is_free(&self) -> bool {
        self.hash == FREE
    }

    /// Whether its hash is that of a chunk.
    pub fn is_known(&self) -> bool {
        self.hash != FREE && self.hash != UNKNOWN
    }

    pub fn slot(&self, slot_rows: u64) -> Option<u64> {
        self.start.is_multiple_of(slot_rows).then_some(self.start / slot_rows)
    }

    fn parse(bytes: &[u8; ROW_BYTES]) -> Self {
        let hash = std::array::from_fn(|at| bytes[at]);
        Self { hash, start: number_at(bytes, 32), end: number_at(bytes, 40) }
    }
}

fn encode(rows: &[Row]) -> Result<Vec<u8>> {
    let mut bytes = memory::with_capacity(rows.len() * ROW_BYTES)?;
    for row in rows {
        bytes.extend(row.hash);
        bytes.extend([row.start, row.end].map(u64::to_le_bytes).as_flattened());
    }
    Ok(bytes)
}

fn row_type() -> Datatype {
    let array = |base: Datatype, len: usize| Datatype {
        size: base.size * len,
        class: Class::Array { base: Box::new(base), shape: vec![len as u64] },
    };
    rows::record([("hash", array(integer(1, false, ByteOrder::Little), 32)), ("shape", array(int64(), 2))])
}

fn misfit() -> Error {
    Error::damaged("a hash table of the history does not fit its chunks")
}

/// Makes the table at `path`, in place of any that is there.
pub fn create(editor: &mut Editor, path: &[u8], rows: &[Row]) -> Result<Node> {
    let table = rows::replace(editor, path, row_type(), &encode(rows)?)?;
    editor.beside(&table, |table| attributes::set_integer(table, COUNT, rows.len() as i64))?;
    Ok(table)
}

/// The number of rows that count.
pub fn len(table: &Reader) -> Result<u64> {
    let (dataset, count) = (table.dataset()?, attributes::count(table, COUNT)?);
    // A row of hashes cannot be compressed, and a free one takes more than this.
    let is_plausible = count <= table.snapshot.source().end().0;
    let fits = dataset.datatype.size == ROW_BYTES && matches!(dataset.shape(), [len] if *len >= count);
    if fits && is_plausible { Ok(count) } else { Err(misfit()) }
}

pub fn read(table: &Reader, range: Range<u64>) -> Result<Vec<Row>> {
    Ok(memory::collect(rows::read(table, range)?.as_chunks().0.iter().map(Row::parse))?)
}

/// A row for each of `slots`, in whatever order the table has them.
pub fn read_by_slot(table: &Reader, slots: u64, slot_rows: u64) -> Result<Vec<Row>> {
    let count = len(table)?;
    // A slot takes at least an entry in an index, unless it is free.
    if slots > count.saturating_add(table.snapshot.source().end().0 / 8) {
        return Err(misfit());
    }
    let mut by_slot: Vec<Row> = memory::collect(
        (0..slots as usize).map(|slot| Row::new(UNKNOWN, slot as u64 * slot_rows, slot_rows)),
    )?;
    for row in read(table, 0..count)? {
        if let Some(place) = row.slot(slot_rows).and_then(|slot| by_slot.get_mut(slot as usize)) {
            *place = row;
        }
    }
    Ok(by_slot)
}

/// Gives the table `len` rows, and `slots` new ones.
pub fn write(table: &mut Editor, len: u64, slots: &[u64], rows: &[Row]) -> Result<()> {
    table.resize(&[len])?;
    rows::write(table, slots, &encode(rows)?)?;
    attributes::set_integer(table, COUNT, len as i64)
}
