//! The version 1 B-tree, which indexes old-style groups and chunks (section III.A.1).
//!
//! ```text
//! "TREE" kind(1) level(1) children(2) left sibling, right sibling, key child key child ... key
//! ```

use std::cmp::Ordering;

use super::search;
use crate::cursor::little_endian;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source};

const STRUCTURE: &str = "B-tree node";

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

struct Node {
    level: u8,
    count: usize,
    entries: Bytes,
    key_size: usize,
    entry_size: usize,
}

impl Node {
    fn key(&self, index: usize) -> &[u8] {
        &self.entries[index * self.entry_size..][..self.key_size]
    }

    fn child(&self, index: usize) -> Address {
        Address(little_endian(&self.entries[index * self.entry_size..][self.key_size..self.entry_size]))
    }
}

/// Called with the left key and the address of something that the lowest level points to.
pub(crate) type Visit<'a> = dyn FnMut(&[u8], Address) -> Result<()> + 'a;

impl BTree1 {
    /// Reads a node. Its level must be one below its parent's, which bounds every descent.
    fn node(&self, source: &dyn Source, address: Address, level: Option<u8>) -> Result<Node> {
        let offset_width = source.widths().offset;
        let prefix = source.read(STRUCTURE, address, 8)?;
        let mut cursor = source.cursor(STRUCTURE, address, &prefix);
        cursor.signature(b"TREE")?;
        let (kind, found, count) = (cursor.u8()?, cursor.u8()?, cursor.count(2)?);
        if kind != self.kind as u8 || level.is_some_and(|level| level != found) || (found > 0 && count == 0) {
            return Err(Error::damaged(
                STRUCTURE,
                address,
                format!("unexpected kind {kind} or level {found}"),
            ));
        }
        let entry_size = self.key_size + offset_width;
        let start = address.plus(8 + 2 * offset_width as u64);
        let entries = source.read(STRUCTURE, start, (count * entry_size + self.key_size) as u64)?;
        Ok(Node { level: found, count, entries, key_size: self.key_size, entry_size })
    }

    /// The left key and the address of the one child that can hold the target of `compare`.
    pub fn find(
        &self,
        source: &dyn Source,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Option<(Bytes, Address)>> {
        let mut node = self.node(source, self.root, None)?;
        loop {
            let index = match self.kind {
                TreeKind::Group => match search(node.count, |index| compare(node.key(index + 1)))? {
                    Ok(index) | Err(index) => Some(index).filter(|&index| index < node.count),
                },
                TreeKind::Chunks => match search(node.count, |index| compare(node.key(index)))? {
                    Ok(index) => Some(index),
                    Err(above) => above.checked_sub(1),
                },
            };
            let Some(index) = index else { return Ok(None) };
            if node.level == 0 {
                let start = index * node.entry_size;
                return Ok(Some((node.entries.slice(start..start + self.key_size), node.child(index))));
            }
            node = self.node(source, node.child(index), Some(node.level - 1))?;
        }
    }

    /// Visits every child of the lowest level, in key order.
    pub fn for_each(&self, source: &dyn Source, visit: &mut Visit) -> Result<()> {
        self.walk(source, self.root, None, &mut WalkBudget::new(STRUCTURE, source), visit)
    }

    fn walk(
        &self,
        source: &dyn Source,
        address: Address,
        level: Option<u8>,
        budget: &mut WalkBudget,
        visit: &mut Visit,
    ) -> Result<()> {
        let node = self.node(source, address, level)?;
        budget.spend(address, node.entries.len() as u64)?;
        (0..node.count).try_for_each(|index| match node.level {
            0 => visit(node.key(index), node.child(index)),
            level => self.walk(source, node.child(index), Some(level - 1), budget, visit),
        })
    }
}
