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
use std::ops::Range;

use smallvec::SmallVec;

use super::search;
use crate::address::width_for;
use crate::cursor::little_endian;
use crate::encoder::Encoder;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Sink, Source, Turn, VisitExtent, Widths, checksum};

pub(super) const STRUCTURE: &str = "version 2 B-tree";
pub(super) const NODE_PREFIX: usize = 6;
const NODE_OVERHEAD: usize = NODE_PREFIX + checksum::SIZE;
const MAX_DEPTH: usize = 64;

const NEW_NODE_SIZE: usize = 512;
/// How full a node is, in percent, when it splits and when it merges.
pub(crate) const NEW_PERCENTS: [u8; 2] = [100, 40];

#[derive(Clone, Debug)]
pub(crate) struct BTree2 {
    pub address: Address,
    pub record_size: usize,
    /// The number of records in the tree.
    pub len: u64,
    pub(super) kind: u8,
    pub(super) node_size: usize,
    /// How full a node is, in percent, when it splits and when it merges.
    pub(super) split_percent: u8,
    pub(super) merge_percent: u8,
    pub(super) root: Option<Pointer>,
    pub(super) offset_width: usize,
    pub(super) count_width: usize,
    /// From the leaves up to the root.
    pub(super) levels: SmallVec<[Level; 6]>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Level {
    pub capacity: usize,
    /// The size of each pointer in a node of this level.
    pub pointer_size: usize,
    /// The most records in and below such a node.
    most: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Pointer {
    pub address: Address,
    pub count: usize,
    /// The number of records in and below the node.
    pub total: u64,
    pub depth: usize,
}

fn header_size(widths: Widths) -> u64 {
    (22 + widths.offset + widths.length) as u64
}

pub(super) fn signature(depth: usize) -> &'static [u8; 4] {
    if depth == 0 { b"BTLF" } else { b"BTIN" }
}

impl BTree2 {
    fn empty(widths: Widths, address: Address, kind: u8, node_size: usize, record_size: usize) -> Self {
        let capacity = node_size.saturating_sub(NODE_OVERHEAD) / record_size.max(1);
        Self {
            address,
            record_size,
            len: 0,
            kind,
            node_size,
            split_percent: NEW_PERCENTS[0],
            merge_percent: NEW_PERCENTS[1],
            root: None,
            offset_width: widths.offset,
            count_width: width_for(capacity as u64),
            levels: smallvec::smallvec![Level { capacity, pointer_size: 0, most: capacity as u64 }],
        }
    }

    pub fn create(sink: &dyn Sink, kind: u8, record_size: usize) -> Result<Self> {
        Self::create_with_nodes(sink, kind, NEW_NODE_SIZE, record_size)
    }

    pub fn create_with_nodes(
        sink: &dyn Sink,
        kind: u8,
        node_size: usize,
        record_size: usize,
    ) -> Result<Self> {
        let widths = sink.superblock().widths;
        let tree = Self::empty(widths, sink.allocate(header_size(widths))?, kind, node_size, record_size);
        tree.write_header(sink).map(|()| tree)
    }

    /// Reads the header of a tree of one of `kinds`, whose records have at least `least_record_size` bytes.
    pub fn read(
        source: &dyn Source,
        address: Address,
        kinds: &[u8],
        least_record_size: usize,
    ) -> Result<Self> {
        let bytes = source.read_checked(STRUCTURE, address, header_size(source.widths()))?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"BTHD")?;
        cursor.version(0..=0)?;
        let mut tree =
            Self::empty(source.widths(), address, cursor.u8()?, cursor.count(4)?, cursor.count(2)?);
        let (record_size, depth) = (tree.record_size, cursor.count(2)?);
        (tree.split_percent, tree.merge_percent) = (cursor.u8()?, cursor.u8()?);
        let (root, count, len) = (cursor.optional_address()?, cursor.count(2)?, cursor.length()?);
        if record_size < least_record_size.max(1) || depth > MAX_DEPTH || len > source.end().0 {
            return Err(cursor.damaged(format!("{len} records of {record_size} bytes at depth {depth}")));
        }
        if !kinds.contains(&tree.kind) {
            return Err(cursor.damaged(format!("it holds records of type {}, not {kinds:?}", tree.kind)));
        }
        tree.reach_depth(depth);
        (tree.root, tree.len) = (root.map(|address| Pointer { address, count, total: len, depth }), len);
        Ok(tree)
    }

    pub(super) fn write_header(&self, sink: &dyn Sink) -> Result<()> {
        let (depth, count) = self.root.map_or((0, 0), |root| (root.depth, root.count));
        let mut out = Encoder::new(sink.superblock().widths);
        out.bytes(b"BTHD").u8(0).u8(self.kind).u32(self.node_size as u32).u16(self.record_size as u16);
        out.u16(depth as u16).u8(self.split_percent).u8(self.merge_percent);
        out.address(self.root.map(|root| root.address)).u16(count as u16).length(self.len);
        sink.write_in_turn(self.address, &out.checksum().finish(), Turn::Pointers)
    }

    /// Works out the levels up to `depth`.
    pub(super) fn reach_depth(&mut self, depth: usize) {
        let room = self.node_size.saturating_sub(NODE_OVERHEAD);
        for level in self.levels.len()..=depth {
            let below = self.levels[level - 1].most;
            let pointer_size =
                self.offset_width + self.count_width + if level > 1 { width_for(below) } else { 0 };
            let capacity = room.saturating_sub(pointer_size) / (self.record_size + pointer_size);
            let most = below.saturating_mul(capacity as u64 + 1).saturating_add(capacity as u64);
            self.levels.push(Level { capacity, pointer_size, most });
        }
    }

    pub(super) fn node(&self, source: &dyn Source, pointer: Pointer) -> Result<Bytes> {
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
        source.cursor(STRUCTURE, pointer.address, &bytes).signature(signature(pointer.depth))?;
        Ok(bytes)
    }

    pub(super) fn record_range(&self, index: usize) -> Range<usize> {
        let start = NODE_PREFIX + index * self.record_size;
        start..start + self.record_size
    }

    pub(super) fn pointer_range(&self, parent: Pointer, index: usize) -> Range<usize> {
        let size = self.levels[parent.depth].pointer_size;
        let start = self.record_range(parent.count).start + index * size;
        start..start + size
    }

    pub(super) fn child(&self, node: &[u8], parent: Pointer, index: usize) -> Pointer {
        let (address, counts) = node[self.pointer_range(parent, index)].split_at(self.offset_width);
        let (count, total) = counts.split_at(self.count_width);
        Pointer {
            address: Address(little_endian(address)),
            count: little_endian(count) as usize,
            total: little_endian(if total.is_empty() { count } else { total }),
            depth: parent.depth - 1,
        }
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

    /// Visits the header and every node.
    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        visit(self.address, header_size(source.widths()))?;
        let mut budget = WalkBudget::new(STRUCTURE, source);
        let mut pending = Vec::from_iter(self.root);
        while let Some(pointer) = pending.pop() {
            let node = self.node(source, pointer)?;
            source.check_range(STRUCTURE, pointer.address, self.node_size as u64)?;
            budget.spend(pointer.address, self.node_size as u64)?;
            if pointer.depth > 0 {
                pending.extend((0..=pointer.count).map(|index| self.child(&node, pointer, index)));
            }
            visit(pointer.address, self.node_size as u64)?;
        }
        Ok(())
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
