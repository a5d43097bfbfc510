//! The version 1 B-tree, which indexes old-style groups and chunks (section III.A.1).
//!
//! ```text
//! "TREE" kind(1) level(1) children(2) left sibling, right sibling, key child key child ... key
//! ```

use std::cmp::Ordering;

use super::search;
use crate::cursor::little_endian;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source, VisitExtent};

pub(super) const STRUCTURE: &str = "B-tree node";
pub(super) const COUNT_AT: u64 = 6;
pub(super) const SIBLINGS_AT: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TreeKind {
    /// A child holds the names above its left key, up to and with its right key.
    Group = 0,
    /// A child holds the chunks from its left key on, below its right key.
    Chunks = 1,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct BTree1 {
    pub root: Address,
    pub kind: TreeKind,
    pub key_size: usize,
}

/// What precedes a node's keys.
#[derive(Clone, Copy)]
pub(super) struct Head {
    pub address: Address,
    pub level: u8,
    pub count: usize,
    /// The left one, then the right one.
    pub siblings: [Option<Address>; 2],
}

pub(super) struct Node {
    pub head: Head,
    entries: Bytes,
    key_size: usize,
    entry_size: usize,
}

impl Node {
    pub fn key(&self, index: usize) -> &[u8] {
        &self.entries[index * self.entry_size..][..self.key_size]
    }

    pub fn child(&self, index: usize) -> Address {
        Address(little_endian(&self.entries[index * self.entry_size..][self.key_size..self.entry_size]))
    }
}

/// Where a search of one tree ended, which spares a search nearby its descent. It must not outlive an edit.
#[derive(Default)]
pub struct BTreeCursor(Option<(Node, usize)>);

/// Called with the left key and the address of something that the lowest level points to.
pub(crate) type Visit<'a> = dyn FnMut(&[u8], Address) -> Result<()> + 'a;

impl BTree1 {
    /// The most children of a node.
    pub(super) fn capacity(&self, source: &dyn Source) -> usize {
        let superblock = source.superblock();
        let half =
            if self.kind == TreeKind::Group { superblock.group_node_k } else { superblock.chunk_node_k };
        (2 * usize::from(half)).min(u16::MAX.into())
    }

    /// The space that every node takes, however full it is.
    pub(super) fn node_size(&self, source: &dyn Source) -> u64 {
        let (offset_width, capacity) = (source.widths().offset, self.capacity(source).next_multiple_of(2));
        SIBLINGS_AT + ((capacity + 2) * offset_width + (capacity + 1) * self.key_size) as u64
    }

    /// A node's level must be one below its parent's, which bounds every descent.
    pub(super) fn head(&self, source: &dyn Source, address: Address, level: Option<u8>) -> Result<Head> {
        let prefix = source.read(STRUCTURE, address, SIBLINGS_AT + 2 * source.widths().offset as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &prefix);
        cursor.signature(b"TREE")?;
        let (kind, found, count) = (cursor.u8()?, cursor.u8()?, cursor.count(2)?);
        if kind != self.kind as u8 || level.is_some_and(|level| level != found) || (found > 0 && count == 0) {
            return Err(cursor.damaged(format!("unexpected kind {kind} or level {found}")));
        }
        Ok(Head {
            address,
            level: found,
            count,
            siblings: [cursor.optional_address()?, cursor.optional_address()?],
        })
    }

    pub(super) fn node(&self, source: &dyn Source, address: Address, level: Option<u8>) -> Result<Node> {
        let (head, offset_width) = (self.head(source, address, level)?, source.widths().offset);
        let entry_size = self.key_size + offset_width;
        let start = address.plus(SIBLINGS_AT + 2 * offset_width as u64);
        let entries = source.read(STRUCTURE, start, (head.count * entry_size + self.key_size) as u64)?;
        Ok(Node { head, entries, key_size: self.key_size, entry_size })
    }

    /// Which of a node's children can hold the target of `compare`.
    pub(super) fn choose(
        &self,
        node: &Node,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Option<usize>> {
        let count = node.head.count;
        Ok(match self.kind {
            TreeKind::Group => match search(count, |index| compare(node.key(index + 1)))? {
                Ok(index) | Err(index) => Some(index).filter(|&index| index < count),
            },
            TreeKind::Chunks => match search(count, |index| compare(node.key(index)))? {
                Ok(index) => Some(index),
                Err(above) => above.checked_sub(1),
            },
        })
    }

    /// The left key and the address of the one child that can hold the target of `compare`.
    pub fn find<'f>(
        &self,
        source: &dyn Source,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
        cursor: &'f mut BTreeCursor,
    ) -> Result<Option<(&'f [u8], Address)>> {
        let mut found = None;
        if let Some((leaf, last)) = cursor.0.take().filter(|_| self.kind == TreeKind::Chunks) {
            let (order, end) = (compare(leaf.key(last))?, leaf.head.count - 1);
            if order.is_eq() {
                found = Some((leaf, last));
            } else if order.is_lt() && last < end && compare(leaf.key(last + 1))?.is_eq() {
                found = Some((leaf, last + 1));
            } else if compare(leaf.key(0))?.is_le() && compare(leaf.key(end))?.is_ge() {
                found = self.choose(&leaf, compare)?.map(|index| (leaf, index));
            }
        }
        cursor.0 = if found.is_some() { found } else { self.descend(source, compare)? };
        Ok(cursor.0.as_ref().map(|(leaf, index)| (leaf.key(*index), leaf.child(*index))))
    }

    fn descend(
        &self,
        source: &dyn Source,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Option<(Node, usize)>> {
        let mut node = self.node(source, self.root, None)?;
        loop {
            let Some(index) = self.choose(&node, compare)? else { return Ok(None) };
            if node.head.level == 0 {
                return Ok(Some((node, index)));
            }
            node = self.node(source, node.child(index), Some(node.head.level - 1))?;
        }
    }

    /// Visits every child of the lowest level, in key order.
    pub fn for_each(&self, source: &dyn Source, visit: &mut Visit) -> Result<()> {
        self.for_each_node(source, |node| match node.head.level {
            0 => (0..node.head.count).try_for_each(|index| visit(node.key(index), node.child(index))),
            _ => Ok(()),
        })
    }

    /// Visits the tree's own nodes.
    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        self.for_each_node(source, |node| {
            self.check_capacity(source, &node.head)?;
            visit(node.head.address, self.node_size(source))
        })
    }

    pub(super) fn check_capacity(&self, source: &dyn Source, head: &Head) -> Result<()> {
        let capacity = self.capacity(source);
        if head.count.max(1) > capacity {
            let cause = format!("it has {} children and room for {capacity}", head.count);
            return Err(Error::damaged(STRUCTURE, head.address, cause));
        }
        Ok(())
    }

    fn for_each_node(&self, source: &dyn Source, mut visit: impl FnMut(&Node) -> Result<()>) -> Result<()> {
        let (mut budget, mut pending) = (WalkBudget::new(STRUCTURE, source), vec![(self.root, None)]);
        while let Some((address, level)) = pending.pop() {
            let node = self.node(source, address, level)?;
            budget.spend(address, node.entries.len() as u64)?;
            if let Some(below) = node.head.level.checked_sub(1) {
                pending.extend((0..node.head.count).rev().map(|index| (node.child(index), Some(below))));
            }
            visit(&node)?;
        }
        Ok(())
    }
}
