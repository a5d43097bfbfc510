//! A store's hash table, and what is remembered of it between commits.
//!
//! ```text
//! row: SHA-256(32) first row in raw_data(8) row past the last(8)
//! ```
//! Only the first `largest_index` rows count. We keep row n for slot n, and a hash of zeros in a free slot.

use std::collections::BTreeSet;

use foldhash::HashMap;
use hyperslab_convert::integer;
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::Address;
use hyperslab_format::message::{ByteOrder, Class, Datatype};

use crate::attributes::{self, int64};
use crate::rows::{self, number_at};

pub type Hash = [u8; 32];
pub type Row = [u8; 48];

const COUNT: &[u8] = b"largest_index";
pub const FREE: Hash = [0; 32];
/// Stands for a slot that the table did not mention, and that a version may still use.
const UNKNOWN: Hash = [0xFF; 32];

fn row_type() -> Datatype {
    let array = |base: Datatype, len: usize| Datatype {
        size: base.size * len,
        class: Class::Array { base: Box::new(base), shape: vec![len as u64] },
    };
    rows::record([("hash", array(integer(1, false, ByteOrder::Little), 32)), ("shape", array(int64(), 2))])
}

pub fn row(hash: &Hash, start: u64, len: u64) -> Row {
    let mut row = [0; 48];
    row[..32].copy_from_slice(hash);
    row[32..40].copy_from_slice(&start.to_le_bytes());
    row[40..].copy_from_slice(&(start + len).to_le_bytes());
    row
}

pub fn write_table(editor: &Editor, path: &[u8], rows: &[Row]) -> Result<Node> {
    let table = rows::replace(editor, path, row_type(), rows.as_flattened())?;
    editor.beside(&table, |table| attributes::set_integer(table, COUNT, rows.len() as i64))?;
    Ok(table)
}

/// A row for each slot, and whether the table is stored just so and is cheap to add to.
pub fn read_table(table: &Reader, slot_rows: u64, raw_rows: u64) -> Result<(Vec<Row>, bool)> {
    let (dataset, count) = (table.dataset()?, attributes::count(table, COUNT)?);
    let slots = raw_rows.div_ceil(slot_rows);
    // A slot takes at least an entry in an index, unless it is free.
    let is_plausible = slots <= count.saturating_add(table.view.source().end().0 / 8);
    if dataset.datatype.size != size_of::<Row>()
        || !matches!(dataset.shape(), [len] if *len >= count)
        || !is_plausible
    {
        return Err(Error::damaged("a hash table of the history does not fit its chunks"));
    }
    let stored = rows::read(table, 0..count)?;
    let mut by_slot: Vec<Row> = (0..slots).map(|slot| row(&UNKNOWN, slot * slot_rows, slot_rows)).collect();
    for row in stored.as_chunks::<48>().0 {
        let start = number_at(row, 32);
        if let Some(place) =
            by_slot.get_mut((start / slot_rows) as usize).filter(|_| start.is_multiple_of(slot_rows))
        {
            *place = *row;
        }
    }
    let is_tidy = dataset.filters.is_empty() && by_slot.as_flattened() == stored;
    Ok((by_slot, is_tidy))
}

/// Hints only: each is checked against the file before use, as a rollback or another handle may have changed it.
pub struct Hashes {
    table: Address,
    /// The number of slots.
    pub len: u64,
    slots: HashMap<u64, u64>,
    free: BTreeSet<u64>,
}

impl Hashes {
    pub fn new(table: Address, rows: &[Row]) -> Self {
        let mut hashes =
            Self { table, len: rows.len() as u64, slots: HashMap::default(), free: BTreeSet::new() };
        hashes.slots.reserve(rows.len());
        for (row, slot) in rows.iter().zip(0..) {
            if row.starts_with(&FREE) {
                hashes.free.insert(slot);
            } else {
                hashes.slots.insert(number_at(row, 0), slot);
            }
        }
        hashes
    }

    pub fn describes(&self, table: &Reader) -> Result<bool> {
        Ok(self.table == table.node.address() && self.len == attributes::count(table, COUNT)?)
    }

    fn holds(table: &Reader, slot: u64, hash: &Hash) -> Result<bool> {
        Ok(slot < table.dataset()?.space.count() && rows::read(table, slot..slot + 1)?.starts_with(hash))
    }

    pub fn find(&self, table: &Reader, hash: &Hash) -> Result<Option<u64>> {
        let Some(&slot) = self.slots.get(&number_at(hash, 0)) else { return Ok(None) };
        Ok(Self::holds(table, slot, hash)?.then_some(slot))
    }

    /// A slot for a new chunk, whose row must then be [written](Self::write).
    pub fn claim(&mut self, table: &Reader, hash: &Hash) -> Result<u64> {
        let slot = loop {
            match self.free.pop_first() {
                Some(slot) if Self::holds(table, slot, &FREE)? => break slot,
                Some(_) => {}
                None => {
                    self.len += 1;
                    break self.len - 1;
                }
            }
        };
        self.slots.insert(number_at(hash, 0), slot);
        Ok(slot)
    }

    pub fn write(&self, table: &Editor, slots: &[u64], rows: &[Row]) -> Result<()> {
        table.resize(&[self.len])?;
        rows::write(table, slots, rows.as_flattened())?;
        attributes::set_integer(table, COUNT, self.len as i64)
    }
}
