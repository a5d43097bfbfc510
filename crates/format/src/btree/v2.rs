//! The version 2 B-tree, which indexes dense links and attributes, huge objects and chunks (section III.A.2).
//!
//! ```text
//! header:   "BTHD" version(1) kind(1) node size(4) record size(2) depth(2) split and merge(2)
//!           root address, root's records(2) all records, checksum(4)
//! leaf:     "BTLF" version(1) kind(1) records checksum(4)
//! internal: "BTIN" version(1) kind(1) records pointers checksum(4)
//! pointer:  address, the child's records, [all records below it, if it is not a leaf]
//! ```
//! The widths of a pointer's counts follow from how many records each level can hold.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::search;
use crate::address::width_for;
use crate::cursor::little_endian;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source, checksum};

const STRUCTURE: &str = "version 2 B-tree";
const NODE_PREFIX: usize = 6;
const NODE_OVERHEAD: usize = NODE_PREFIX + checksum::SIZE;
const MAX_DEPTH: usize = 64;

#[derive(Clone, Debug)]
pub(crate) struct BTree2 {
    pub record_size: usize,
    /// The number of records in the tree.
    pub len: u64,
    root: Option<Pointer>,
    offset_width: usize,
    count_width: usize,
    /// From the leaves up to the root.
    levels: SmallVec<[Level; 4]>,
}

#[derive(Clone, Copy, Debug)]
struct Level {
    capacity: usize,
    /// The size of each pointer in a node of this level.
    pointer_size: usize,
}

#[derive(Clone, Copy, Debug)]
struct Pointer {
    address: Address,
    count: usize,
    depth: usize,
}

impl BTree2 {
    /// Reads the header of a tree whose records must have at least `least_record_size` bytes.
    pub fn read(source: &dyn Source, address: Address, least_record_size: usize) -> Result<Self> {
        let widths = source.widths();
        let bytes = source.read_checked(STRUCTURE, address, (22 + widths.offset + widths.length) as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"BTHD")?;
        cursor.version(0..=0)?;
        cursor.skip(1)?;
        let (node_size, record_size, depth) = (cursor.count(4)?, cursor.count(2)?, cursor.count(2)?);
        cursor.skip(2)?;
        let (root, count, len) = (cursor.optional_address()?, cursor.count(2)?, cursor.length()?);
        if record_size < least_record_size.max(1) || depth > MAX_DEPTH || len > source.end().0 {
            return Err(cursor.damaged(format!("{len} records of {record_size} bytes at depth {depth}")));
        }

        let room = node_size.saturating_sub(NODE_OVERHEAD);
        let mut levels = SmallVec::new();
        levels.push(Level { capacity: room / record_size, pointer_size: 0 });
        let mut most_below = (room / record_size) as u64;
        let count_width = width_for(most_below);
        for level in 1..=depth {
            let pointer_size =
                widths.offset + count_width + if level > 1 { width_for(most_below) } else { 0 };
            let capacity = room.saturating_sub(pointer_size) / (record_size + pointer_size);
            levels.push(Level { capacity, pointer_size });
            most_below = most_below.saturating_mul(capacity as u64 + 1).saturating_add(capacity as u64);
        }
        let root = root.map(|address| Pointer { address, count, depth });
        Ok(Self { record_size, len, root, offset_width: widths.offset, count_width, levels })
    }

    fn node(&self, source: &dyn Source, pointer: Pointer) -> Result<Bytes> {
        let level = self.levels[pointer.depth];
        if pointer.count > level.capacity {
            return Err(Error::damaged(
                STRUCTURE,
                pointer.address,
                format!("a node of {} records", pointer.count),
            ));
        }
        let size =
            NODE_OVERHEAD + pointer.count * self.record_size + (pointer.count + 1) * level.pointer_size;
        let bytes = source.read_checked(STRUCTURE, pointer.address, size as u64)?;
        let signature = if pointer.depth == 0 { b"BTLF" } else { b"BTIN" };
        source.cursor(STRUCTURE, pointer.address, &bytes).signature(signature)?;
        Ok(bytes)
    }

    fn record_range(&self, index: usize) -> std::ops::Range<usize> {
        let start = NODE_PREFIX + index * self.record_size;
        start..start + self.record_size
    }

    fn child(&self, node: &[u8], parent: Pointer, index: usize) -> Pointer {
        let start = self.record_range(parent.count).start + index * self.levels[parent.depth].pointer_size;
        let (address, rest) = node[start..].split_at(self.offset_width);
        let count = little_endian(&rest[..self.count_width]) as usize;
        Pointer { address: Address(little_endian(address)), count, depth: parent.depth - 1 }
    }

    /// The record for which `compare`, record against target, gives `Equal`.
    pub fn find(
        &self,
        source: &dyn Source,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Option<Bytes>> {
        let Some(mut pointer) = self.root else { return Ok(None) };
        loop {
            let node = self.node(source, pointer)?;
            match search(pointer.count, |index| compare(&node[self.record_range(index)]))? {
                Ok(index) => return Ok(Some(node.slice(self.record_range(index)))),
                Err(_) if pointer.depth == 0 => return Ok(None),
                Err(index) => pointer = self.child(&node, pointer, index),
            }
        }
    }

    /// Visits every record, in order.
    pub fn for_each(&self, source: &dyn Source, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.root
            .map_or(Ok(()), |root| self.walk(source, root, &mut WalkBudget::new(STRUCTURE, source), visit))
    }

    fn walk(
        &self,
        source: &dyn Source,
        pointer: Pointer,
        budget: &mut WalkBudget,
        visit: &mut dyn FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        let node = self.node(source, pointer)?;
        budget.spend(pointer.address, node.len() as u64)?;
        for index in 0..=pointer.count {
            if pointer.depth > 0 {
                self.walk(source, self.child(&node, pointer, index), budget, visit)?;
            }
            if index < pointer.count {
                visit(&node[self.record_range(index)])?;
            }
        }
        Ok(())
    }
}
