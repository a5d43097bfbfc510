//! A version 2 B-tree node in memory, while it is changed.

use super::v2::{BTree2, NODE_PREFIX, Pointer, signature};
use crate::encoder::put_number;
use crate::{Address, Result, Sink, Source, checksum};

pub(super) struct Node {
    pub at: Pointer,
    /// As stored, without the checksum.
    pub bytes: Vec<u8>,
}

impl BTree2 {
    pub(super) fn load(&self, source: &dyn Source, at: Pointer) -> Result<Node> {
        let stored = self.node(source, at)?;
        let mut bytes =
            Vec::with_capacity(stored.len() + self.record_size + self.levels[at.depth].pointer_size);
        bytes.extend_from_slice(&stored[..stored.len() - checksum::SIZE]);
        Ok(Node { at, bytes })
    }

    pub(super) fn save(&self, sink: &dyn Sink, mut node: Node) -> Result<Pointer> {
        node.bytes.extend_from_slice(&checksum::lookup3(&node.bytes).to_le_bytes());
        sink.write(node.at.address, &node.bytes).map(|()| node.at)
    }

    pub(super) fn allocate_node(&self, sink: &dyn Sink) -> Result<Address> {
        let address = sink.allocate(self.node_size as u64)?;
        sink.write(address, &vec![0; self.node_size]).map(|()| address)
    }

    pub(super) fn free_node(&self, sink: &dyn Sink, address: Address) -> Result<()> {
        sink.free(address, self.node_size as u64)
    }

    /// A node of these records and the pointers around them.
    pub(super) fn assemble(&self, address: Address, depth: usize, records: &[u8], pointers: &[u8]) -> Node {
        let count = records.len() / self.record_size;
        let bytes = [&signature(depth)[..], &[0, self.kind], records, pointers].concat();
        let mut at = Pointer { address, count, total: count as u64, depth };
        if depth > 0 {
            at.total = (0..=count)
                .fold(at.total, |sum, index| sum.saturating_add(self.child(&bytes, at, index).total));
        }
        Node { at, bytes }
    }

    /// The records and the pointers.
    pub(super) fn parts<'a>(&self, node: &'a Node) -> (&'a [u8], &'a [u8]) {
        node.bytes[NODE_PREFIX..].split_at(node.at.count * self.record_size)
    }

    pub(super) fn set_child(&self, node: &mut Node, index: usize, child: Pointer) {
        let (address, counts) =
            node.bytes[self.pointer_range(node.at, index)].split_at_mut(self.offset_width);
        let (count, total) = counts.split_at_mut(self.count_width);
        put_number(address, child.address.0);
        put_number(count, child.count as u64);
        put_number(total, child.total);
    }

    /// Adds a record, and in an internal node the child to its right.
    pub(super) fn insert_record(&self, node: &mut Node, index: usize, record: &[u8], right: Option<Pointer>) {
        let start = self.record_range(index).start;
        node.bytes.extend_from_slice(record);
        node.bytes[start..].rotate_right(record.len());
        node.at.count += 1;
        if let Some(right) = right {
            let place = self.pointer_range(node.at, index + 1);
            node.bytes.splice(place.start..place.start, place.map(|_| 0));
            self.set_child(node, index + 1, right);
        }
    }

    /// Takes out a record, and in an internal node the child to its right.
    pub(super) fn remove_record(&self, node: &mut Node, index: usize) -> Vec<u8> {
        node.bytes.drain(self.pointer_range(node.at, index + 1));
        node.at.count -= 1;
        node.bytes.drain(self.record_range(index)).collect()
    }
}
