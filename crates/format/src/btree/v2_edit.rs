//! Inserting into and removing from a version 2 B-tree.
//!
//! libhdf5 splits or merges a node only when it holds exactly its upper or its lower limit of
//! records, so no node but the root is ever left outside those limits.

use std::cmp::Ordering;

use super::search;
use super::v2::{BTree2, Pointer, STRUCTURE};
use super::v2_node::Node;
use crate::{Address, Error, Result, Sink, Source};

/// Where a record is or belongs. It holds until the tree changes.
pub(crate) struct Position {
    /// The nodes from the root down, each with the index of the child or record.
    pub(super) path: Vec<(Node, usize)>,
    pub(super) found: bool,
}

/// The record between the halves of a split node, and the right half.
type Split = Option<(Vec<u8>, Pointer)>;

impl BTree2 {
    /// Looks for the record for which `compare`, record against target, gives `Equal`.
    pub fn seek(
        &self,
        source: &dyn Source,
        compare: &mut dyn FnMut(&[u8]) -> Result<Ordering>,
    ) -> Result<Position> {
        // Each level must be able to split, and a new root must fit above them.
        let top = self.levels.len() - 1;
        let roomy = self.most_records(top) >= 4 && self.most_records(0) < usize::from(u16::MAX);
        if !roomy || self.split_percent > 100 || self.merge_percent > self.split_percent / 2 {
            return Err(Error::Unsupported(format!(
                "changing a B-tree with nodes of {} bytes",
                self.node_size
            )));
        }
        let mut position = Position { path: Vec::with_capacity(top + 1), found: false };
        let mut next = self.root;
        while let Some(at) = next {
            let node = self.load(source, at)?;
            let place = search(at.count, |index| compare(&node.bytes[self.record_range(index)]))?;
            let (Ok(index) | Err(index)) = place;
            position.found = place.is_ok();
            next = (!position.found && at.depth > 0).then(|| self.child(&node.bytes, at, index));
            position.path.push((node, index));
        }
        Ok(position)
    }

    /// The record that [`seek`](Self::seek) found.
    pub fn record<'a>(&self, position: &'a Position) -> Option<&'a [u8]> {
        let (node, index) = position.path.last().filter(|_| position.found)?;
        Some(&node.bytes[self.record_range(*index)])
    }

    fn most_records(&self, depth: usize) -> usize {
        self.levels[depth].capacity * usize::from(self.split_percent) / 100
    }

    fn fewest_records(&self, depth: usize) -> usize {
        (self.levels[depth].capacity * usize::from(self.merge_percent) / 100).max(1)
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::damaged(STRUCTURE, self.address, cause)
    }

    /// Adds a record where [`seek`](Self::seek) found none.
    pub fn insert(&mut self, sink: &dyn Sink, position: Position, record: &[u8]) -> Result<()> {
        if position.found || record.len() != self.record_size {
            return Err(self.damaged("a new record is already there, or has another size"));
        }
        let mut path = position.path;
        let (mut leaf, index) = match path.pop() {
            Some(step) => step,
            None => (self.assemble(self.allocate_node(sink)?, 0, &[], &[]), 0),
        };
        self.insert_record(&mut leaf, index, record, None);
        leaf.at.total = leaf.at.count as u64;
        let (mut child, mut split) = self.save_or_split(sink, leaf, None)?;
        while let Some((mut node, index)) = path.pop() {
            self.set_child(&mut node, index, child);
            if let Some((middle, right)) = split {
                self.insert_record(&mut node, index, &middle, Some(right));
            }
            node.at.total = node.at.total.saturating_add(1);
            (child, split) = self.save_or_split(sink, node, None)?;
        }
        if let Some((middle, right)) = split {
            let depth = child.depth + 1;
            self.reach_depth(depth);
            let pointers = vec![0; 2 * self.levels[depth].pointer_size];
            let mut root = self.assemble(self.allocate_node(sink)?, depth, &middle, &pointers);
            self.set_child(&mut root, 0, child);
            self.set_child(&mut root, 1, right);
            root.at.total = self.len + 1;
            child = self.save(sink, root)?;
        }
        (self.root, self.len) = (Some(child), self.len + 1);
        self.write_header(sink)
    }

    /// Stores `node`, as two if it is too full. The second goes to `spare`, which is freed otherwise.
    fn save_or_split(&self, sink: &dyn Sink, node: Node, spare: Option<Address>) -> Result<(Pointer, Split)> {
        let Pointer { address, count, depth, .. } = node.at;
        if count <= self.most_records(depth) {
            spare.map(|spare| self.free_node(sink, spare)).transpose()?;
            return Ok((self.save(sink, node)?, None));
        }
        let (records, pointers) = self.parts(&node);
        let (left_records, rest) = records.split_at(count / 2 * self.record_size);
        let (middle, right_records) = rest.split_at(self.record_size);
        let (left_pointers, right_pointers) =
            pointers.split_at((count / 2 + 1) * self.levels[depth].pointer_size);
        let spare = spare.map_or_else(|| self.allocate_node(sink), Ok)?;
        let left = self.save(sink, self.assemble(address, depth, left_records, left_pointers))?;
        let right = self.save(sink, self.assemble(spare, depth, right_records, right_pointers))?;
        Ok((left, Some((middle.to_vec(), right))))
    }

    /// Takes out the record that [`seek`](Self::seek) found.
    pub fn remove(&mut self, sink: &dyn Sink, position: Position) -> Result<()> {
        let mut path = position.path;
        let Some((mut node, mut index)) = path.pop().filter(|_| position.found) else {
            return Err(self.damaged("a record is missing"));
        };
        // A record in an internal node gives way to the one before it, which ends a leaf.
        let holder = path.len();
        while node.at.depth > 0 {
            let child = self.load(sink, self.child(&node.bytes, node.at, index))?;
            path.push((node, index));
            let last = child.at.count.checked_sub((child.at.depth == 0).into());
            (node, index) = (child, last.ok_or_else(|| self.damaged("a leaf is empty"))?);
        }
        let record = self.remove_record(&mut node, index);
        if let Some((holder, index)) = path.get_mut(holder) {
            holder.bytes[self.record_range(*index)].copy_from_slice(&record);
        }
        node.at.total = node.at.count as u64;
        while let Some((mut parent, index)) = path.pop() {
            if node.at.count < self.fewest_records(node.at.depth) {
                self.rebalance(sink, &mut parent, index, node)?;
            } else {
                self.set_child(&mut parent, index, self.save(sink, node)?);
            }
            parent.at.total = parent.at.total.saturating_sub(1);
            node = parent;
        }
        self.root = if node.at.count > 0 {
            Some(self.save(sink, node)?)
        } else {
            self.free_node(sink, node.at.address)?;
            (node.at.depth > 0).then(|| self.child(&node.bytes, node.at, 0))
        };
        self.len = self.len.saturating_sub(1);
        self.write_header(sink)
    }

    /// Joins child `index`, which has too few records, with a sibling, and splits them evenly if need be.
    fn rebalance(&self, sink: &dyn Sink, parent: &mut Node, index: usize, node: Node) -> Result<()> {
        if parent.at.count == 0 {
            return Err(self.damaged("an internal node is empty"));
        }
        let sibling =
            self.load(sink, self.child(&parent.bytes, parent.at, if index == 0 { 1 } else { index - 1 }))?;
        let (left, right, between) = if index == 0 { (node, sibling, 0) } else { (sibling, node, index - 1) };
        let middle = self.remove_record(parent, between);
        let ((left_records, left_pointers), (right_records, right_pointers)) =
            (self.parts(&left), self.parts(&right));
        let (records, pointers) =
            ([left_records, &middle, right_records].concat(), [left_pointers, right_pointers].concat());
        let joined = self.assemble(left.at.address, left.at.depth, &records, &pointers);
        let (child, split) = self.save_or_split(sink, joined, Some(right.at.address))?;
        self.set_child(parent, between, child);
        if let Some((middle, right)) = split {
            self.insert_record(parent, between, &middle, Some(right));
        }
        Ok(())
    }
}
