//! Keeps what depends on a table's rows right, whoever changes them.

use hyperslab_engine::hook::{Hook, Write};
use hyperslab_engine::{Dataset, Editor, Node, Result, Snapshot, WriteTxn};
use hyperslab_format::Address;

use crate::index::{self, dirty_rows};
use crate::{is_table, pytables, row_count};

pub struct TableHook;

impl Hook for TableHook {
    fn before_change(&self, editor: &mut Editor, dataset: &Dataset) -> Result<()> {
        if !is_table(dataset) {
            return dirty_rows::notice_member(editor, editor.node);
        }
        if editor.snapshot.is_swmr() && dirty_rows::is_registered(editor.snapshot, dataset.address)? {
            return editor.snapshot.refuse_in_swmr("changing a table that has an index");
        }
        // First, as an index that is dirty without need does no harm.
        pytables::mark_indexes_dirty(editor)
    }

    fn before_write(&self, editor: &mut Editor, dataset: &Dataset, write: Write) -> Result<()> {
        if is_table(dataset) { dirty_rows::note(editor, dataset, write) } else { Ok(()) }
    }

    fn after_change(&self, editor: &mut Editor, before: &Dataset, is_resize: bool) -> Result<()> {
        if !is_table(before) {
            return Ok(());
        }
        let rows = row_count(&*editor.reader()?.dataset()?)?;
        if rows != row_count(before)? {
            pytables::update_number(editor, b"NROWS", rows)?;
        }
        // New rows without values are about to be written, and are not worth indexing before that.
        if is_resize { Ok(()) } else { editor.if_memory_allows(index::after_change) }
    }

    fn name_reassigned(&self, editor: &mut Editor, group: &Node, name: &[u8]) -> Result<()> {
        dirty_rows::notice_member(editor, group)?;
        // PyTables finds an index by its table's name, and would trust it for whatever has that name next.
        pytables::mark_dirty(editor, group, name)
    }

    fn before_link(&self, txn: &mut WriteTxn, group: Address, name: &[u8]) {
        pytables::notice_link(txn, name);
        dirty_rows::notice_link(txn, group, name);
    }

    fn object_created(&self, txn: &mut WriteTxn, object: Address) {
        dirty_rows::notice_object(txn, object);
    }

    fn before_delete(&self, txn: &mut WriteTxn, object: Address) -> Result<Vec<Address>> {
        dirty_rows::forget(txn, object)
    }

    fn needs_seal(&self, snapshot: &Snapshot) -> bool {
        dirty_rows::find_registry(snapshot).is_ok_and(|registry| registry.is_some())
    }
}
