//! Old-style groups: a B-tree of symbol table nodes, with the names in a local heap (sections III.B and C).
//!
//! ```text
//! message: B-tree address, heap address
//! node:    "SNOD" version(1) reserved(1) count(2) entries, sorted by name
//! entry:   name offset, header address, cache kind(4) reserved(4) cache(16)
//! ```

use crate::btree::{BTree1, TreeKind, search};
use crate::cursor::{Cursor, little_endian};
use crate::heap::LocalHeap;
use crate::message::{Link, LinkTarget};
use crate::source::WalkBudget;
use crate::{Address, Bytes, Result, Source, Widths};

const STRUCTURE: &str = "symbol table";
const NODE_PREFIX: u64 = 8;
const SOFT_LINK: u32 = 2;

#[derive(Debug)]
pub(super) struct SymbolTable {
    tree: BTree1,
    heap: LocalHeap,
}

fn entry_size(widths: Widths) -> usize {
    widths.length + widths.offset + 24
}

/// The entries of the node at `address`.
fn entries(source: &dyn Source, address: Address) -> Result<Bytes> {
    let prefix = source.read(STRUCTURE, address, NODE_PREFIX)?;
    let mut cursor = source.cursor(STRUCTURE, address, &prefix);
    cursor.signature(b"SNOD")?;
    cursor.version(1..=1)?;
    cursor.skip(1)?;
    source.read(STRUCTURE, address.plus(NODE_PREFIX), cursor.uint(2)? * entry_size(source.widths()) as u64)
}

impl SymbolTable {
    pub fn open(source: &dyn Source, message: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, message, source.widths());
        let tree =
            BTree1 { root: cursor.address()?, kind: TreeKind::Group, key_size: source.widths().length };
        Ok(Self { tree, heap: LocalHeap::read(source, cursor.address()?)? })
    }

    /// The name that a key or an entry begins with.
    fn name(&self, source: &dyn Source, bytes: &[u8]) -> Result<Bytes> {
        self.heap.string(source, little_endian(&bytes[..source.widths().length]))
    }

    fn link(&self, source: &dyn Source, entry: &[u8]) -> Result<Link> {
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
        let mut compare = |bytes: &[u8]| Ok(self.name(source, bytes)?[..].cmp(name));
        let Some((_, node)) = self.tree.find(source, &mut compare)? else { return Ok(None) };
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
            names.spend(self.tree.root, link.name.len() as u64)?;
            links.push(link);
            Ok(())
        })?;
        Ok(links)
    }
}
