//! Which slot holds a hash and which slots are free, at a cost that does not grow with the store.
//!
//! ```text
//! hash_table's attribute __indexed__: format (1), rows indexed, the first free one of those, how many are free
//! ```
//! The rows past the indexed ones are simply read. versioned-hdf5 either appends rows or replaces the table,
//! and the attribute with it, so the index is never trusted for a row that it has not seen.

use foldhash::HashMap;
use hyperslab_engine::{Editor, Node, Reader, Result};

use super::Store;
use super::digest::{self, Hash};
use super::hash_index::HashIndex;
use super::hash_table::{self, Row};
use crate::layout::{self, HASH_INDEX};
use crate::{attributes, interop_guards};

const STATE: &[u8] = b"__indexed__";
const FORMAT: i64 = 1;
/// Reading this many rows costs no more than keeping them in the index.
const MOST_UNINDEXED: u64 = 128;

/// What the index covers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Coverage {
    rows: u64,
    first_free: u64,
    free: u64,
}

impl Coverage {
    fn read(table: &Reader) -> Result<Self> {
        Ok(match layout::if_sound(attributes::integers(table, STATE))?.unwrap_or_default()[..] {
            [FORMAT, rows @ (0..), first_free @ (0..), free @ (0..)] => {
                Self { rows: rows as u64, first_free: first_free as u64, free: free as u64 }
            }
            _ => Self::default(),
        })
    }

    fn write(self, editor: &mut Editor, table: &Node) -> Result<()> {
        let values = [FORMAT, self.rows as i64, self.first_free as i64, self.free as i64];
        editor.beside(table, |table| attributes::set_integers(table, STATE, values))
    }
}

/// A store's hash table during one change. [`close`](Self::close) ends that.
pub struct Catalogue<'a> {
    store: &'a Store,
    table: Node,
    index: Option<HashIndex>,
    covered: Coverage,
    /// The number of slots.
    len: u64,
    /// The chunks that the index lacks.
    unindexed: HashMap<Hash, u64>,
    /// The free slots past those covered, the lowest last.
    free: Vec<u64>,
}

impl<'a> Catalogue<'a> {
    pub fn open(editor: &mut Editor, store: &'a Store) -> Result<Self> {
        let reader = editor.reader()?;
        if let Some(catalogue) = Self::open_as_it_is(&reader, store)? {
            return Ok(catalogue);
        }
        Self::replace(editor, store, &store.rows(&reader)?)?;
        Self::open_as_it_is(&reader, store)?
            .ok_or_else(|| hyperslab_engine::Error::damaged("a new hash table does not fit its chunks"))
    }

    /// `None` unless the table has row n for slot n, is cheap to add to, and agrees with its index.
    fn open_as_it_is(reader: &Reader, store: &'a Store) -> Result<Option<Self>> {
        let node = reader.get(&store.table_path())?;
        node.read_beside(reader, |table| {
            let (len, covered, dataset) = (hash_table::len(table)?, Coverage::read(table)?, table.dataset()?);
            let can_grow = dataset.space.max_shape[..] == [hyperslab_format::UNLIMITED];
            if !(can_grow && dataset.filters.is_empty() && len == store.slots(reader)? && covered.rows <= len)
            {
                return Ok(None);
            }
            let mut index = None;
            if covered.rows > 0 {
                index = layout::if_sound(HashIndex::open(reader, &store.path_of(HASH_INDEX)))?.flatten();
                // A writer without the index takes the lowest free slot first.
                let first = covered.first_free;
                let none_taken = covered.free == 0
                    || (first < covered.rows && hash_table::read(table, first..first + 1)?[0].is_free());
                if index.is_none() || !none_taken {
                    return Ok(None);
                }
            }
            let (mut unindexed, mut free) = (HashMap::default(), Vec::new());
            for (row, slot) in hash_table::read(table, covered.rows..len)?.iter().zip(covered.rows..) {
                if row.slot(store.chunk[0]) != Some(slot) {
                    return Ok(None);
                }
                free.extend(row.is_free().then_some(slot));
                unindexed.extend(row.is_known().then_some((row.hash, slot)));
            }
            free.reverse();
            Ok(Some(Self { store, table: node.clone(), index, covered, len, unindexed, free }))
        })
    }

    /// Gives `store` a new table with a row for each slot.
    pub fn replace(editor: &mut Editor, store: &Store, rows: &[Row]) -> Result<()> {
        let table = hash_table::create(editor, &store.table_path(), rows)?;
        store.set_slots(editor, rows.len() as u64)?;
        if rows.iter().any(Row::is_free) {
            interop_guards::forbid_rehashing(editor)?;
        }
        index_anew(editor, store, &table, rows)
    }

    fn read(&self, reader: &Reader, slots: std::ops::Range<u64>) -> Result<Vec<Row>> {
        self.table.read_beside(reader, |table| hash_table::read(table, slots.clone()))
    }

    pub fn find(&self, reader: &Reader, hash: &Hash) -> Result<Option<u64>> {
        let unindexed = self.find_unindexed(hash);
        let (None, Some(index)) = (unindexed, &self.index) else { return Ok(unindexed) };
        for slot in index.search(reader, hash)?.0.into_iter().filter(|&slot| slot < self.covered.rows) {
            if self.read(reader, slot..slot + 1)?[0].hash == *hash {
                return Ok(Some(slot));
            }
        }
        Ok(None)
    }

    /// Like [`find`](Self::find), for a hash that has been [claimed](Self::claim) since that found nothing.
    pub fn find_unindexed(&self, hash: &Hash) -> Option<u64> {
        self.unindexed.get(hash).copied()
    }

    /// Keeps the slot that `hash` leads to from being found again. A version may still use it.
    pub fn disown(&mut self, editor: &mut Editor, hash: &Hash, slot: u64) -> Result<()> {
        self.unindexed.remove(hash);
        let mut row = self.read(&editor.reader()?, slot..slot + 1)?[0];
        row.hash = digest::of_duplicate(hash, slot);
        editor.beside(&self.table, |table| hash_table::write(table, self.len, &[slot], &[row]))
    }

    /// A slot for a new chunk, whose row must then be [written](Self::write).
    pub fn claim(&mut self, reader: &Reader, hash: &Hash) -> Result<u64> {
        let slot = self.claim_covered(reader)?.or_else(|| self.free.pop()).unwrap_or(self.len);
        self.len = self.len.max(slot + 1);
        self.unindexed.insert(*hash, slot);
        Ok(slot)
    }

    /// The search for the next free slot only moves forward, so all claims together read the table once.
    fn claim_covered(&mut self, reader: &Reader) -> Result<Option<u64>> {
        let Coverage { rows, first_free: slot, free: left @ 1.. } = self.covered else { return Ok(None) };
        self.covered.free = 0;
        for start in (slot + 1..rows).step_by(MOST_UNINDEXED as usize).take_while(|_| left > 1) {
            let block = self.read(reader, start..rows.min(start + MOST_UNINDEXED))?;
            if let Some(at) = block.iter().position(Row::is_free) {
                self.covered = Coverage { rows, first_free: start + at as u64, free: left - 1 };
                break;
            }
        }
        Ok(Some(slot))
    }

    /// Writes the rows of claimed slots, and makes room for their chunks.
    pub fn write(&self, editor: &mut Editor, slots: &[u64], rows: &[Row]) -> Result<()> {
        editor.beside(&self.table, |table| hash_table::write(table, self.len, slots, rows))?;
        self.store.set_slots(editor, self.len)
    }

    /// Brings the index up to date, as far as it has to be.
    pub fn close(self, editor: &mut Editor) -> Result<()> {
        let (reader, mut covered) = (editor.reader()?, self.covered);
        if self.len - covered.rows > MOST_UNINDEXED {
            covered.rows = self.len;
        }
        let mut due: Vec<_> = self.unindexed.iter().filter(|&(_, &slot)| slot < covered.rows).collect();
        if due.is_empty() && covered == self.covered {
            return Ok(());
        }
        match self.index.filter(|index| index.has_room_for(covered.rows) && self.free.is_empty()) {
            Some(index) => {
                // Equal changes give equal files.
                due.sort_unstable();
                due.into_iter().try_for_each(|(hash, &slot)| index.insert(editor, hash, slot))?;
                covered.write(editor, &self.table)
            }
            None => index_anew(editor, self.store, &self.table, &self.store.rows(&reader)?),
        }
    }
}

fn index_anew(editor: &mut Editor, store: &Store, table: &Node, rows: &[Row]) -> Result<()> {
    let path = store.path_of(HASH_INDEX);
    layout::unlink_any(editor, &path)?;
    if rows.len() as u64 <= MOST_UNINDEXED {
        return Ok(());
    }
    HashIndex::create(editor, &path, rows)?;
    let first_free = rows.iter().position(Row::is_free).unwrap_or(0) as u64;
    let free = rows.iter().filter(|row| row.is_free()).count() as u64;
    Coverage { rows: rows.len() as u64, first_free, free }.write(editor, table)
}
