//! Adding links to an old-style group, and removing them.
//!
//! The key on a node's right is the offset of its last name, so it must change before that name is freed.

use super::symbol_table::{NODE_PREFIX, SOFT_LINK, SymbolTable, editable_entries, entry_size, node_size};
use crate::btree::{Side, search};
use crate::cursor::little_endian;
use crate::encoder::{Encoder, check_c_string};
use crate::message::{Link, LinkTarget};
use crate::{Address, Error, Result, Sink};

fn encode_node(sink: &dyn Sink, entries: &[u8]) -> Encoder {
    let widths = sink.superblock().widths;
    let mut encoder = Encoder::new(widths);
    encoder.bytes(b"SNOD").u8(1).u8(0).u16((entries.len() / entry_size(widths)) as u16).bytes(entries);
    encoder
}

fn create_node(sink: &dyn Sink, entries: &[u8]) -> Result<Address> {
    encode_node(sink, entries).store(sink, node_size(sink))
}

/// Rewrites a node, and clears the `vacated` bytes after its entries.
fn write_node(sink: &dyn Sink, node: Address, entries: &[u8], vacated: usize) -> Result<()> {
    sink.write(node, &encode_node(sink, entries).zeros(vacated).finish())
}

/// The offset of the name in the last of `entries`, which serves as a key.
fn last_name<'a>(sink: &dyn Sink, entries: &'a [u8]) -> &'a [u8] {
    let widths = sink.superblock().widths;
    &entries[entries.len() - entry_size(widths)..][..widths.length]
}

impl SymbolTable {
    /// A node's entries, and the byte in them at which `name` is or belongs.
    fn search_node(
        &self,
        sink: &dyn Sink,
        node: Option<Address>,
        name: &[u8],
    ) -> Result<(Vec<u8>, std::result::Result<usize, usize>)> {
        let entries = node.map(|node| editable_entries(sink, node)).transpose()?.unwrap_or_default();
        let size = entry_size(sink.superblock().widths);
        let place = search(entries.len() / size, |index| self.compare(sink, &entries[index * size..], name))?;
        Ok((entries.to_vec(), place.map(|index| index * size).map_err(|index| index * size)))
    }

    fn new_entry(&mut self, sink: &dyn Sink, name: &[u8], target: &LinkTarget) -> Result<Vec<u8>> {
        check_c_string(name)?;
        if node_size(sink) == NODE_PREFIX {
            return Err(Error::damaged("superblock", None, "it gives a group's nodes no room"));
        }
        let (header, cache_kind, cache) = match target {
            LinkTarget::Hard(address) => (Some(*address), 0, 0),
            LinkTarget::Soft(path) => {
                check_c_string(path)?;
                (None, SOFT_LINK, self.heap.insert(sink, path)?)
            }
            _ => return Err(Error::Invalid("an old-style group holds only hard and soft links".into())),
        };
        let mut entry = Encoder::new(sink.superblock().widths);
        Ok(entry
            .length(self.heap.insert(sink, name)?)
            .address(header)
            .u32(cache_kind)
            .zeros(4)
            .uint(cache, 16)
            .finish())
    }

    /// Adds a hard or soft link. Returns false, with nothing written, if the name exists.
    pub fn insert(&mut self, sink: &dyn Sink, name: &[u8], target: &LinkTarget) -> Result<bool> {
        let path = self.tree.seek(sink, &mut |key| self.compare(sink, key, name))?;
        let (mut entries, Err(at)) = self.search_node(sink, path.child(), name)? else { return Ok(false) };
        let entry = self.new_entry(sink, name, target)?;
        let key = last_name(sink, &entry);
        let Some(node) = path.child() else {
            path.start(&vec![0; key.len()], create_node(sink, &entry)?, key)?;
            return Ok(true);
        };
        let old_size = entries.len();
        if at == old_size {
            path.set_key(Side::Right, key)?;
        }
        entries.splice(at..at, entry.iter().copied());
        if NODE_PREFIX + entries.len() <= node_size(sink) {
            write_node(sink, node, &entries, 0)?;
            return Ok(true);
        }
        // Names that arrive in order leave full nodes behind them.
        let (kept, moved) = entries.split_at(if at == old_size { old_size } else { old_size / 2 });
        write_node(sink, node, kept, old_size - kept.len())?;
        path.insert_after(last_name(sink, kept), create_node(sink, moved)?)?;
        Ok(true)
    }

    pub fn remove(&mut self, sink: &dyn Sink, name: &[u8]) -> Result<Option<Link>> {
        let path = self.tree.seek(sink, &mut |key| self.compare(sink, key, name))?;
        let Some(node) = path.child() else { return Ok(None) };
        let (mut entries, Ok(at)) = self.search_node(sink, Some(node), name)? else { return Ok(None) };
        let widths = sink.superblock().widths;
        let entry: Vec<_> = entries.drain(at..at + entry_size(widths)).collect();
        let link = self.link(sink, &entry)?;
        if entries.is_empty() {
            path.remove()?;
            sink.free(node, node_size(sink) as u64)?;
        } else {
            write_node(sink, node, &entries, entry.len())?;
            if at == entries.len() {
                path.set_key(Side::Right, last_name(sink, &entries))?;
            }
        }
        self.heap.remove(sink, little_endian(&entry[..widths.length]))?;
        if matches!(link.target, LinkTarget::Soft(_)) {
            self.heap.remove(sink, little_endian(&entry[entry.len() - 16..][..4]))?;
        }
        Ok(Some(link))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::Widths;
    use crate::btree::{BTree1, TreeKind};
    use crate::heap::LocalHeap;
    use crate::testing::{MemorySink, Random};

    fn empty_table(sink: &MemorySink) -> (SymbolTable, Vec<u8>) {
        let widths = sink.superblock.widths;
        let tree = BTree1::create(sink, TreeKind::Group, widths.length).unwrap();
        let (heap, _) = LocalHeap::create(sink, std::iter::empty()).unwrap();
        let message = Encoder::new(widths).address(tree.root).address(heap).finish();
        (SymbolTable::open(sink, &message).unwrap(), message)
    }

    #[test]
    fn random_edits_match_a_map_and_leak_nothing() {
        for (seed, offset, length, k) in [(1, 8, 8, 4), (2, 4, 4, 1), (3, 4, 8, 2)] {
            let mut sink = MemorySink::with_widths(Widths { offset, length });
            (sink.superblock.group_leaf_k, sink.superblock.group_node_k) = (k, k);
            let ((mut table, message), mut random, mut model) =
                (empty_table(&sink), Random(seed), BTreeMap::new());
            for round in 0..12 {
                for _ in 0..500 {
                    let number = random.below(300);
                    let name = number.to_string().repeat(1 + number as usize % 9).into_bytes();
                    if random.below(10) >= [8, 5, 0, 0][round % 4] {
                        assert_eq!(
                            table.remove(&sink, &name).unwrap().map(|link| link.target),
                            model.remove(&name)
                        );
                        continue;
                    }
                    let target = match random.below(3) {
                        0 => LinkTarget::Soft(vec![b'p'; 1 + random.below(50) as usize]),
                        _ => LinkTarget::Hard(Address(random.below(1 << 20))),
                    };
                    assert_eq!(table.insert(&sink, &name, &target).unwrap(), !model.contains_key(&name));
                    model.entry(name).or_insert(target);
                }
                table = SymbolTable::open(&sink, &message).unwrap();
                let links = table.list(&sink).unwrap();
                assert!(
                    links
                        .iter()
                        .map(|link| (&link.name[..], &link.target))
                        .eq(model.iter().map(|(a, b)| (&a[..], b)))
                );
                assert!(model.keys().all(|name| table.find(&sink, name).unwrap().is_some()));
                table.tree.assert_consistent(&sink);
                sink.assert_covered_by(|visit| table.for_each_extent(&sink, visit));
            }
            model.keys().for_each(|name| assert!(table.remove(&sink, name).unwrap().is_some()));
            assert_eq!(table.count(&sink).unwrap(), 0);
            sink.assert_covered_by(|visit| table.for_each_extent(&sink, visit));
        }
    }

    #[test]
    fn soft_links_cannot_all_share_one_long_path() {
        let sink = MemorySink::new();
        let mut table = empty_table(&sink).0;
        table.insert(&sink, b"a", &LinkTarget::Soft(vec![b'p'; 60_000])).unwrap();
        let node = table.tree.seek(&sink, &mut |_| Ok(std::cmp::Ordering::Equal)).unwrap().child().unwrap();
        write_node(&sink, node, &editable_entries(&sink, node).unwrap().repeat(8), 0).unwrap();
        assert!(matches!(table.list(&sink), Err(Error::Damaged { .. })));
    }

    #[test]
    fn churn_in_a_big_group_is_cheap_and_takes_no_space() {
        let sink = MemorySink::new();
        let (mut table, target) = (empty_table(&sink).0, LinkTarget::Hard(Address(1)));
        for number in 0..20_001 {
            table.insert(&sink, format!("{number:05}").as_bytes(), &target).unwrap();
        }
        let (used, traffic) = (sink.used(), sink.traffic.get());
        for name in [&b"x"[..], b"x, but much longer than that"].iter().cycle().take(20_000) {
            assert!(table.insert(&sink, name, &target).unwrap());
            assert!(table.remove(&sink, name).unwrap().is_some());
        }
        assert_eq!(sink.used(), used);
        assert!((sink.traffic.get() - traffic) / 40_000 < 4096);
    }
}
