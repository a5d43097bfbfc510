//! How the crates above follow changes to a file. The engine knows nothing else of them.
//!
//! This is the one file that names types of every layer. Each layer calls the methods that take its own.

use std::sync::OnceLock;

use hyperslab_format::{Address, VirtualMapping};

use crate::{Dataset, Editor, Node, Reader, Result, Selection, Snapshot, WriteTxn};

/// What is about to happen to a dataset.
#[derive(Clone, Copy)]
pub enum Write<'a> {
    Elements(&'a Selection),
    /// The chunk that starts at this element is replaced by encoded bytes.
    Chunk(&'a [u64]),
    Resize(&'a [u64]),
}

/// An error from a method stops the change.
#[expect(unused_variables, reason = "the names document the arguments")]
pub trait Hook: Sync {
    /// The caller is about to change the editor's dataset, in one or several writes.
    fn before_change(&self, editor: &mut Editor, dataset: &Dataset) -> Result<()> {
        Ok(())
    }

    /// Comes before every write, those of the hooks and clients included.
    fn before_write(&self, editor: &mut Editor, dataset: &Dataset, write: Write) -> Result<()> {
        Ok(())
    }

    /// The caller's change is complete. `is_resize` if it wrote no values.
    fn after_change(&self, editor: &mut Editor, before: &Dataset, is_resize: bool) -> Result<()> {
        Ok(())
    }

    /// A write to a virtual dataset is going to reach `source`.
    fn check_virtual_source(&self, source: &Node) -> Result<()> {
        Ok(())
    }

    /// The caller has taken `name` in `group` from its object, or given it to one that existed.
    fn name_reassigned(&self, editor: &mut Editor, group: &Node, name: &[u8]) -> Result<()> {
        Ok(())
    }

    fn before_link(&self, txn: &mut WriteTxn, group: Address, name: &[u8]) {}

    fn object_created(&self, txn: &mut WriteTxn, object: Address) {}

    /// An object is about to be freed. Returns the objects from which the hook has taken a link.
    fn before_delete(&self, txn: &mut WriteTxn, object: Address) -> Result<Vec<Address>> {
        Ok(Vec::new())
    }

    /// Whether a commit of this sealed state should store the seal.
    fn needs_seal(&self, snapshot: &Snapshot) -> bool {
        false
    }

    /// Whether the dataset's missing chunks hold data, which happens to equal the fill value.
    fn omits_filled_chunks(&self, dataset: &Reader) -> Result<bool> {
        Ok(false)
    }

    /// Whether a virtual dataset whose list starts with `first` maps no element twice.
    fn has_disjoint_mappings(&self, dataset: &Reader, first: &VirtualMapping) -> bool {
        false
    }
}

static HOOKS: OnceLock<&[&dyn Hook]> = OnceLock::new();

/// Sets the hooks, once for the process and before any file is opened.
pub fn register(hooks: &'static [&'static dyn Hook]) {
    HOOKS.get_or_init(|| hooks);
}

#[inline]
pub(crate) fn all() -> impl Iterator<Item = &'static dyn Hook> {
    HOOKS.get().copied().unwrap_or_default().iter().copied()
}
