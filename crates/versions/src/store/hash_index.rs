//! Our index of a hash table, which finds a row without reading the others.
//!
//! ```text
//! entry: slot + 1 (40 bits) bytes 13 to 15 of the hash(24 bits), or 0 if it is vacant
//! ```
//! A hash's entry is at its first 8 bytes modulo the length, or in the first vacancy after that.

use hyperslab_convert::integer;
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::message::ByteOrder;
use hyperslab_memory as memory;

use super::digest::Hash;
use super::hash_table::Row;
use crate::layout;
use crate::rows::{self, number_at};

const SLOT_MASK: u64 = (1 << 40) - 1;
/// How many entries a search reads at a time.
const WINDOW: u64 = 32;

pub struct HashIndex {
    node: Node,
    len: u64,
}

fn tag(hash: &Hash) -> u64 {
    number_at(hash, 8) & !SLOT_MASK
}

fn entry(hash: &Hash, slot: u64) -> [u8; 8] {
    (tag(hash) | (slot + 1)).to_le_bytes()
}

impl HashIndex {
    /// `None` if nothing at `path` can be an index.
    pub fn open(reader: &Reader, path: &[u8]) -> Result<Option<Self>> {
        let Some(node) = layout::find(reader, path)? else { return Ok(None) };
        let dataset = node.read_beside(reader, |index| index.dataset())?;
        Ok(match (dataset.shape(), dataset.datatype.size) {
            (&[len @ (1..)], 8) => Some(Self { node, len }),
            _ => None,
        })
    }

    /// Makes the index at `path` for a whole table, half full.
    pub fn create(editor: &mut Editor, path: &[u8], table: &[Row]) -> Result<()> {
        let mut entries = memory::zeroed::<[u8; 8]>(2 * table.len())?;
        for (row, slot) in table.iter().zip(0..).filter(|(row, _)| row.is_known()) {
            let mut at = (number_at(&row.hash, 0) % entries.len() as u64) as usize;
            while entries[at] != [0; 8] {
                at = (at + 1) % entries.len();
            }
            entries[at] = entry(&row.hash, slot);
        }
        rows::create_fixed(editor, path, integer(8, false, ByteOrder::Little), entries.as_flattened())
    }

    /// Whether searches stay short with this many entries.
    pub fn has_room_for(&self, count: u64) -> bool {
        count <= self.len / 4 * 3
    }

    /// The slots that may hold `hash`, and the vacancy that follows them.
    pub fn search(&self, reader: &Reader, hash: &Hash) -> Result<(Vec<u64>, u64)> {
        let (mut start, mut slots, mut seen) = (number_at(hash, 0) % self.len, Vec::new(), 0);
        while seen < self.len {
            let end = self.len.min(start + WINDOW);
            let bytes = self.node.read_beside(reader, |index| rows::read(index, start..end))?;
            for (entry, at) in bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).zip(start..) {
                match (entry & SLOT_MASK).checked_sub(1) {
                    None => return Ok((slots, at)),
                    Some(slot) => slots.extend((entry & !SLOT_MASK == tag(hash)).then_some(slot)),
                }
            }
            (seen, start) = (seen + end - start, end % self.len);
        }
        Err(Error::damaged("the index of a hash table is full; rebuild_hashtables makes a new one"))
    }

    pub fn insert(&self, editor: &mut Editor, hash: &Hash, slot: u64) -> Result<()> {
        let (_, vacancy) = self.search(&editor.reader()?, hash)?;
        editor.beside(&self.node, |index| rows::write(index, &[vacancy], &entry(hash, slot)))
    }
}
