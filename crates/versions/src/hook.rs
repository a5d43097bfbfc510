//! What the engine has to refuse or may assume, because a file holds a history.

use hyperslab_engine::hook::{Hook, Write};
use hyperslab_engine::{Dataset, Editor, Error, ErrorKind, Node, Reader, Result};
use hyperslab_format::VirtualMapping;

use crate::attributes;
use crate::layout::{DATA, RAW_DATA};

pub struct VersionHook;

pub fn is_history_path(path: &[u8]) -> bool {
    path.strip_prefix(DATA).is_some_and(|rest| rest.starts_with(b"/"))
}

/// Whether the node was reached through a version, staged or committed.
pub fn is_in_history(node: &Node) -> bool {
    node.known_path().is_some_and(is_history_path)
}

impl Hook for VersionHook {
    fn before_write(&self, editor: &mut Editor, dataset: &Dataset, write: Write) -> Result<()> {
        // A history frees the values that its chunks point to, whoever else uses them.
        if matches!(write, Write::Chunk(_)) && dataset.datatype.holds_pointers() && is_in_history(editor.node)
        {
            return Err(Error::wrong_type("a version cannot take stored chunks of variable-length values"));
        }
        Ok(())
    }

    fn check_virtual_source(&self, source: &Node) -> Result<()> {
        // Other versions share these chunks, by whatever link this one was reached.
        match is_in_history(source) {
            true => Err(Error::new(ErrorKind::ReadOnly, "a committed version is read-only")),
            false => Ok(()),
        }
    }

    fn omits_filled_chunks(&self, dataset: &Reader) -> Result<bool> {
        Ok(is_in_history(dataset.node)
            || dataset.dataset()?.is_virtual() && attributes::exists(dataset, RAW_DATA)?)
    }

    fn has_disjoint_mappings(&self, dataset: &Reader, first: &VirtualMapping) -> bool {
        *first.file == *b"."
            && is_history_path(&first.dataset)
            && first.dataset.ends_with(b"/raw_data")
            // Anybody can map a history's chunks, and those mappings may overlap.
            && attributes::exists(dataset, RAW_DATA).unwrap_or(false)
    }
}
