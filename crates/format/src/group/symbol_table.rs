//! Old-style groups: a B-tree of symbol table nodes, with the names in a local heap (sections III.B and C).
//!
//! ```text
//! message: B-tree address, heap address
//! node:    "SNOD" version(1) reserved(1) count(2) entries, sorted by name
//! entry:   name offset, header address, cache kind(4) reserved(4) cache(16)
//! ```

use std::cmp::Ordering;

use hyperslab_memory as memory;

use crate::btree::{BTree1, BTreeCursor, TreeKind, search};
use crate::cursor::{Cursor, little_endian};
use crate::heap::LocalHeap;
use crate::message::{Link, LinkTarget};
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source, VisitExtent, Widths};

const STRUCTURE: &str = "symbol table";
pub(super) const NODE_PREFIX: usize = 8;
pub(super) const SOFT_LINK: u32 = 2;

#[derive(Debug)]
pub(super) struct SymbolTable {
    pub(super) tree: BTree1,
    pub(super) heap: LocalHeap,
}

pub(super) fn entry_size(widths: Widths) -> usize {
    widths.length + widths.offset + 24
}

/// The space that every node takes, however full it is.
pub(super) fn node_size(source: &dyn Source) -> usize {
    NODE_PREFIX + 2 * usize::from(source.superblock().group_leaf_k) * entry_size(source.widths())
}

/// The entries of the node at `address`.
fn entries(source: &dyn Source, address: Address) -> Result<Bytes> {
    let prefix = source.read(STRUCTURE, address, NODE_PREFIX as u64)?;
    let mut cursor = source.cursor(STRUCTURE, address, &prefix);
    cursor.signature(b"SNOD")?;
    cursor.version(1..=1)?;
    cursor.skip(1)?;
    source.read(
        STRUCTURE,
        address.plus(NODE_PREFIX as u64),
        cursor.uint(2)? * entry_size(source.widths()) as u64,
    )
}

/// The entries of a node, which must fit the space that the superblock gives it.
pub(super) fn editable_entries(source: &dyn Source, address: Address) -> Result<Bytes> {
    let entries = entries(source, address)?;
    if NODE_PREFIX + entries.len().max(1) > node_size(source) {
        return Err(Error::damaged(STRUCTURE, address, "a node has no room for its entries"));
    }
    Ok(entries)
}

impl SymbolTable {
    pub fn open(source: &dyn Source, message: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, message, source.widths());
        let tree =
            BTree1 { root: cursor.address()?, kind: TreeKind::Group, key_size: source.widths().length };
        Ok(Self { tree, heap: LocalHeap::read(source, cursor.address()?)? })
    }

    /// Compares the name that a key or an entry begins with to `name`.
    pub(super) fn compare(&self, source: &dyn Source, bytes: &[u8], name: &[u8]) -> Result<Ordering> {
        Ok(self.heap.string(source, little_endian(&bytes[..source.widths().length]))?[..].cmp(name))
    }

    pub(super) fn link(&self, source: &dyn Source, entry: &[u8]) -> Result<Link> {
        let mut cursor = Cursor::new(STRUCTURE, entry, source.widths());
        let name = self.heap.string(source, cursor.length()?)?;
        let (header, cache_kind) = (cursor.optional_address()?, cursor.u32()?);
        cursor.skip(4)?;
        let target = match header {
            _ if cache_kind == SOFT_LINK => {
                LinkTarget::Soft(self.heap.string(source, cursor.uint(4)?)?.to_vec())
            }
            Some(address) => LinkTarget::Hard(address),
            None => {
                return Err(cursor.damaged(format!("the entry \"{}\" points nowhere", name.escape_ascii())));
            }
        };
        Ok(Link { name, target, creation_order: None })
    }

    pub fn find(&self, source: &dyn Source, name: &[u8]) -> Result<Option<Link>> {
        let mut compare = |bytes: &[u8]| self.compare(source, bytes, name);
        let Some((_, node)) = self.tree.find(source, &mut compare, &mut BTreeCursor::default())? else {
            return Ok(None);
        };
        let (entries, size) = (entries(source, node)?, entry_size(source.widths()));
        let found = search(entries.len() / size, |index| compare(&entries[index * size..]))?;
        found.ok().map(|index| self.link(source, &entries[index * size..])).transpose()
    }

    fn for_each(&self, source: &dyn Source, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let mut budget = WalkBudget::new(STRUCTURE, source);
        self.tree.for_each(source, &mut |_, node| {
            let entries = entries(source, node)?;
            budget.spend(node, entries.len() as u64)?;
            entries.chunks_exact(entry_size(source.widths())).try_for_each(&mut visit)
        })
    }

    pub fn count(&self, source: &dyn Source) -> Result<u64> {
        let mut count = 0;
        self.for_each(source, |_| {
            count += 1;
            Ok(())
        })?;
        Ok(count)
    }

    pub fn list(&self, source: &dyn Source) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        let mut names = WalkBudget::new(STRUCTURE, source);
        self.for_each(source, |entry| {
            let link = self.link(source, entry)?;
            let path = if let LinkTarget::Soft(path) = &link.target { path.len() } else { 0 };
            names.spend(self.tree.root, (link.name.len() + path) as u64)?;
            Ok(memory::push(&mut links, link)?)
        })?;
        Ok(links)
    }

    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        self.tree.for_each(source, &mut |_, node| {
            editable_entries(source, node)?;
            visit(node, node_size(source) as u64)
        })?;
        self.tree.for_each_extent(source, visit)?;
        self.heap.for_each_extent(source, visit)
    }
}
