//! Changing a version 2 B-tree under its readers.
//!
//! A node's parent says how long it is, so the two cannot change in place one after the other. Instead every node on
//! the way to a record is copied, and the header then names the new root.

use super::v2::BTree2;
use super::v2_edit::Position;
use crate::{Result, Sink};

impl BTree2 {
    /// Adds or replaces the record at `position`, and writes to no node that the tree had before.
    pub fn put_shadowed(&mut self, sink: &dyn Sink, mut position: Position, record: &[u8]) -> Result<()> {
        for (node, _) in &mut position.path {
            self.free_node(sink, node.at.address)?;
            node.at.address = self.allocate_node(sink)?;
        }
        if !position.found {
            return self.insert(sink, position, record);
        }
        let mut below = None;
        for (mut node, index) in position.path.into_iter().rev() {
            match below {
                None => node.bytes[self.record_range(index)].copy_from_slice(record),
                Some(child) => self.set_child(&mut node, index, child),
            }
            below = Some(self.save(sink, node)?);
        }
        self.root = below;
        self.write_header(sink)
    }
}
