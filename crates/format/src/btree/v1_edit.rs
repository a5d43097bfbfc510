//! Editing a version 1 B-tree.
//!
//! The key between two children is repeated at the edges of the nodes on both sides, on every level
//! below. libhdf5 relies on that, and on the sibling pointers. Like it, we never move the root and
//! never merge nodes: a node goes when its last child does.

use std::cmp::Ordering;

use smallvec::SmallVec;

use super::v1::{COUNT_AT, Head, SIBLINGS_AT, STRUCTURE};
use super::{BTree1, TreeKind};
use crate::encoder::Encoder;
use crate::{Address, Bytes, Error, Result, Sink, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Left = 0,
    Right = 1,
}

/// A node on the way down, and the child that was taken.
#[derive(Clone, Copy)]
struct Step {
    head: Head,
    index: usize,
}

/// The way from the root to one child of the lowest level.
pub(crate) struct Path<'a> {
    tree: BTree1,
    sink: &'a dyn Sink,
    steps: SmallVec<[Step; 4]>,
    child: Option<Address>,
}

impl BTree1 {
    /// Writes an empty tree.
    pub fn create(sink: &dyn Sink, kind: TreeKind, key_size: usize) -> Result<Self> {
        let tree = Self { root: Address(0), kind, key_size };
        let root = sink.allocate(tree.node_size(sink))?;
        tree.write_node(sink, Head { address: root, level: 0, count: 0, siblings: [None; 2] }, &[])?;
        Ok(Self { root, ..tree })
    }

    fn write_node(&self, sink: &dyn Sink, head: Head, entries: &[u8]) -> Result<()> {
        let mut encoder = Encoder::new(sink.superblock().widths);
        encoder.bytes(b"TREE").u8(self.kind as u8).u8(head.level).u16(head.count as u16);
        encoder.address(head.siblings[0]).address(head.siblings[1]).bytes(entries);
        let unused = self.node_size(sink) as usize - encoder.position();
        sink.write(head.address, &encoder.zeros(unused).finish())
    }

    /// The way to the child that can hold the target of `compare`, or else to the nearest.
    pub fn seek<'a>(
        &self,
        sink: &'a dyn Sink,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Path<'a>> {
        let mut steps = SmallVec::new();
        let mut node = self.node(sink, self.root, None)?;
        loop {
            let head = node.head;
            self.check_capacity(sink, &head)?;
            if head.count == 0 && !steps.is_empty() {
                return Err(Error::damaged(STRUCTURE, head.address, "it has no children"));
            }
            let nearest = if self.kind == TreeKind::Group { head.count.saturating_sub(1) } else { 0 };
            let index = self.choose(&node, compare)?.unwrap_or(nearest);
            steps.push(Step { head, index });
            if head.level == 0 {
                return Ok(Path {
                    tree: *self,
                    sink,
                    steps,
                    child: (head.count > 0).then(|| node.child(index)),
                });
            }
            node = self.node(sink, node.child(index), Some(head.level - 1))?;
        }
    }
}

impl Path<'_> {
    /// Where the way ends, or `None` in an empty tree.
    pub fn child(&self) -> Option<Address> {
        self.child
    }

    fn lowest(&self) -> usize {
        self.steps.len() - 1
    }

    fn encoder(&self) -> Encoder {
        Encoder::new(self.sink.superblock().widths)
    }

    fn entry_size(&self) -> usize {
        self.tree.key_size + self.sink.superblock().widths.offset
    }

    fn key_address(&self, head: &Head, index: usize) -> Address {
        let prefix = SIBLINGS_AT + 2 * self.sink.superblock().widths.offset as u64;
        head.address.plus(prefix + (index * self.entry_size()) as u64)
    }

    /// The keys and children of a node, from key `first` on.
    fn entries_from(&self, head: &Head, first: usize) -> Result<Bytes> {
        let size = (head.count - first) * self.entry_size() + self.tree.key_size;
        (self.sink as &dyn Source).read(STRUCTURE, self.key_address(head, first), size as u64)
    }

    fn sibling(&self, head: &Head, side: Side) -> Result<Option<Head>> {
        head.siblings[side as usize].map(|at| self.tree.head(self.sink, at, Some(head.level))).transpose()
    }

    /// Makes the neighbour on `side` of a node point back at `target`.
    fn repoint_sibling(&self, head: &Head, side: Side, target: Option<Address>) -> Result<()> {
        let Some(sibling) = self.sibling(head, side)? else { return Ok(()) };
        let pointer = self.encoder().address(target).finish();
        let skipped = if side == Side::Left { pointer.len() as u64 } else { 0 };
        self.sink.write(sibling.address.plus(SIBLINGS_AT + skipped), &pointer)
    }

    fn set_count(&self, head: &Head, count: usize) -> Result<()> {
        self.sink.write(head.address.plus(COUNT_AT), &(count as u16).to_le_bytes())
    }

    /// The key on one side of the child, which must exist.
    pub fn key(&self, side: Side) -> Result<SmallVec<[u8; 64]>> {
        let Step { head, index } = self.steps[self.lowest()];
        let address = self.key_address(&head, index + side as usize);
        Ok((self.sink as &dyn Source).read(STRUCTURE, address, self.tree.key_size as u64)?[..].into())
    }

    /// Changes the key on one side of the child, and its copies.
    pub fn set_key(&self, side: Side, key: &[u8]) -> Result<()> {
        for Step { head, index } in self.steps.iter().rev() {
            let slot = index + side as usize;
            self.sink.write(self.key_address(head, slot), key)?;
            if slot != if side == Side::Left { 0 } else { head.count } {
                break;
            }
            // A left key also describes a chunk, so a mere bound must never replace it.
            if side == Side::Right && self.tree.kind == TreeKind::Chunks {
                continue;
            }
            if let Some(sibling) = self.sibling(head, side)? {
                let facing = if side == Side::Left { sibling.count } else { 0 };
                self.sink.write(self.key_address(&sibling, facing), key)?;
            }
        }
        Ok(())
    }

    /// Replaces the child and its left key.
    pub fn replace(&self, key: &[u8], child: Address) -> Result<()> {
        let Step { head, index } = self.steps[self.lowest()];
        let address = self.key_address(&head, index).plus(key.len() as u64);
        self.sink.write(address, &self.encoder().address(child).finish())?;
        self.set_key(Side::Left, key)
    }

    /// Gives an empty tree its first child.
    pub fn start(self, left: &[u8], child: Address, right: &[u8]) -> Result<()> {
        let head = self.steps[0].head;
        let entries = self.encoder().bytes(left).address(child).bytes(right).finish();
        self.sink.write(self.key_address(&head, 0), &entries)?;
        self.set_count(&head, 1)
    }

    /// Adds a child, with `key` on its left, after the one that the way ends at.
    pub fn insert_after(self, key: &[u8], child: Address) -> Result<()> {
        self.insert_at(self.lowest(), key, child)
    }

    /// How many children can follow this one in its node, if it is the last of the whole tree.
    pub fn room_at_end(&self) -> usize {
        let is_last = self.steps.iter().all(|Step { head, index }| index + 1 == head.count);
        if is_last { self.tree.capacity(self.sink) - self.steps[self.lowest()].head.count } else { 0 }
    }

    /// Like [`insert_after`](Self::insert_after), for as many as there is [room](Self::room_at_end) for.
    pub fn append(self, children: impl ExactSizeIterator<Item = (Vec<u8>, Address)>) -> Result<()> {
        self.insert_in_place(self.lowest(), children)
    }

    fn insert_in_place(
        &self,
        depth: usize,
        children: impl ExactSizeIterator<Item = (impl AsRef<[u8]>, Address)>,
    ) -> Result<()> {
        let (Step { head, index }, mut entries) = (self.steps[depth], self.encoder());
        let count = head.count + children.len();
        for (key, child) in children {
            entries.bytes(key.as_ref()).address(child);
        }
        entries.bytes(&self.entries_from(&head, index + 1)?);
        self.sink.write(self.key_address(&head, index + 1), &entries.finish())?;
        self.set_count(&head, count)
    }

    fn insert_at(&self, depth: usize, key: &[u8], child: Address) -> Result<()> {
        let Step { head, index } = self.steps[depth];
        if head.count < self.tree.capacity(self.sink) {
            return self.insert_in_place(depth, std::iter::once((key, child)));
        }
        let old = self.entries_from(&head, 0)?;
        let (before, after) = old.split_at((index + 1) * self.entry_size());
        let entries = self.encoder().bytes(before).bytes(key).address(child).bytes(after).finish();
        drop(old);
        let appending = index + 1 == head.count && head.siblings[1].is_none();
        self.split(depth, &entries, if appending { head.count } else { head.count / 2 })
    }

    /// Shares `entries`, one child too many, between a node that keeps `kept` and a new one on its right.
    fn split(&self, depth: usize, entries: &[u8], kept: usize) -> Result<()> {
        let (head, tree, sink) = (self.steps[depth].head, &self.tree, self.sink);
        let left = if depth == 0 { sink.allocate(tree.node_size(sink))? } else { head.address };
        let right = sink.allocate(tree.node_size(sink))?;
        let middle = kept * self.entry_size()..kept * self.entry_size() + tree.key_size;
        let siblings = [head.siblings[0], Some(right)];
        tree.write_node(sink, Head { address: left, count: kept, siblings, ..head }, &entries[..middle.end])?;
        let (count, siblings) = (head.count + 1 - kept, [Some(left), head.siblings[1]]);
        tree.write_node(sink, Head { address: right, count, siblings, ..head }, &entries[middle.start..])?;
        if depth > 0 {
            self.repoint_sibling(&head, Side::Right, Some(right))?;
            return self.insert_at(depth - 1, &entries[middle], right);
        }
        let level = head.level.checked_add(1);
        let level = level.ok_or_else(|| Error::damaged(STRUCTURE, head.address, "its tree is too deep"))?;
        let mut root = self.encoder();
        root.bytes(&entries[..tree.key_size]).address(left).bytes(&entries[middle]).address(right);
        root.bytes(&entries[entries.len() - tree.key_size..]);
        tree.write_node(sink, Head { level, count: 2, ..head }, &root.finish())
    }

    /// Takes out the child, with the key that belongs to it.
    pub fn remove(self) -> Result<()> {
        match self.tree.kind {
            TreeKind::Group => self.set_key(Side::Right, &self.key(Side::Left)?)?,
            TreeKind::Chunks => self.set_key(Side::Left, &self.key(Side::Right)?)?,
        }
        for Step { head, index } in self.steps.iter().rev() {
            if head.count > 1 {
                let mut rest = self.encoder();
                rest.bytes(&self.entries_from(head, index + 1)?).zeros(self.entry_size());
                self.sink.write(self.key_address(head, *index), &rest.finish())?;
                return self.set_count(head, head.count - 1);
            }
            if head.address != self.tree.root {
                self.repoint_sibling(head, Side::Left, head.siblings[1])?;
                self.repoint_sibling(head, Side::Right, head.siblings[0])?;
                self.sink.free(head.address, self.tree.node_size(self.sink))?;
            }
        }
        self.tree.write_node(self.sink, Head { level: 0, count: 0, ..self.steps[0].head }, &[])
    }
}

#[cfg(test)]
impl BTree1 {
    /// Checks the sibling pointers and the copies of keys, which our own reader does not use.
    pub fn assert_consistent(&self, source: &dyn Source) {
        let mut row = vec![self.node(source, self.root, None).unwrap()];
        while !row.is_empty() {
            let mut below = Vec::new();
            for (place, node) in row.iter().enumerate() {
                let neighbours = [row.get(place.wrapping_sub(1)), row.get(place + 1)];
                assert_eq!(node.head.siblings, neighbours.map(|other| other.map(|other| other.head.address)));
                assert!(neighbours[1].is_none_or(|next| next.key(0) == node.key(node.head.count)));
                for index in (0..node.head.count).filter(|_| node.head.level > 0) {
                    let child = self.node(source, node.child(index), Some(node.head.level - 1)).unwrap();
                    assert_eq!(
                        [child.key(0), child.key(child.head.count)],
                        [node.key(index), node.key(index + 1)]
                    );
                    below.push(child);
                }
            }
            row = below;
        }
    }
}
