//! Which rows of an indexed table have changed. `docs/queries.md` has the whole layout.
//!
//! Every write to a table notes its rows in the table's entry, a group that the [`REGISTRY`] names by the table's
//! address. The attribute `changed` of that group is an array of `uint64`:
//!
//! ```text
//! 0       version: 1
//! 1, 2..  the start and the end of each range of changed rows
//! ```
//!
//! The notes count only while the file is sealed. Whatever they cannot follow breaks the seal.

use hyperslab_convert::{Conversion, integer};
use hyperslab_engine::hook::Write;
use hyperslab_engine::{Dataset, Editor, Elements, Node, Reader, Result, Snapshot, WriteTxn};
use hyperslab_format::Address;
use hyperslab_format::message::{ByteOrder, Dataspace, Layout, LinkTarget};

use super::RowSet;
use crate::columns::{is_column_table, is_watched};
use crate::is_table;

/// A group in the root. PyTables hides names that start like this.
pub const REGISTRY: &[u8] = b"_p_hyperslab_indexes";
const CHANGED: &[u8] = b"changed";
const VERSION: u64 = 1;
/// Past this, neighbouring ranges are joined.
const MOST_RANGES: usize = 1 << 16;

/// The name of a table's entry in the registry.
pub fn entry_name(table: Address) -> Vec<u8> {
    table.0.to_string().into_bytes()
}

/// Whether a table's rows change only by writes to it, and then only those written.
pub(super) fn can_be_tracked(table: &Reader) -> Result<bool> {
    Ok(is_column_table(table) || table.dataset().map(|it| is_table(&it) && is_written_plainly(&it))?)
}

pub(super) fn is_written_plainly(dataset: &Dataset) -> bool {
    dataset.is_lossless() && dataset.external.is_empty() && !matches!(dataset.layout, Layout::Virtual(_))
}

fn child(snapshot: &Snapshot, group: Address, name: &[u8]) -> Result<Option<Address>> {
    Ok(match snapshot.object(group)?.link(snapshot, name)? {
        Some(LinkTarget::Hard(address)) => Some(address),
        _ => None,
    })
}

pub(crate) fn find_registry(snapshot: &Snapshot) -> Result<Option<Address>> {
    child(snapshot, snapshot.source().superblock().root, REGISTRY)
}

/// Whether a table has an entry, sealed or not.
pub(crate) fn is_registered(snapshot: &Snapshot, table: Address) -> Result<bool> {
    let entry = |registry| child(snapshot, registry, &entry_name(table));
    Ok(find_registry(snapshot)?.map(entry).transpose()?.flatten().is_some())
}

/// A table's entry. There is none unless the file is sealed.
pub(super) fn entry_of(snapshot: &Snapshot, table: Address) -> Result<Option<Address>> {
    let registry = if snapshot.is_sealed() { find_registry(snapshot)? } else { None };
    registry.map_or(Ok(None), |registry| child(snapshot, registry, &entry_name(table)))
}

/// What is noted in an entry, unless that is in a form which we do not know.
pub(super) fn read(snapshot: &Snapshot, entry: Address) -> Result<Option<RowSet>> {
    let Some(attribute) = snapshot.object(entry)?.attributes(snapshot)?.find(snapshot, CHANGED)? else {
        return Ok(None);
    };
    let Ok(bytes) = attribute.value(attribute.dataspace(snapshot)?.count().saturating_mul(8)) else {
        return Ok(None);
    };
    let words: Vec<u64> = bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    Ok(match &words[..] {
        [VERSION, edges @ ..] => Some(edges.as_chunks().0.iter().map(|&[start, end]| start..end).collect()),
        _ => None,
    })
}

/// Replaces the notes in an entry.
pub(super) fn write(editor: &mut Editor, entry: Address, rows: &RowSet) -> Result<()> {
    let (mut rows, mut gap) = (rows.clone(), 1);
    while rows.ranges().len() > MOST_RANGES {
        (rows, gap) = (rows.bridged(gap), gap.saturating_mul(2));
    }
    let edges = rows.ranges().iter().flat_map(|range| [range.start, range.end]);
    let bytes: Vec<u8> = std::iter::once(VERSION).chain(edges).flat_map(u64::to_le_bytes).collect();
    let shape = [bytes.len() as u64 / 8];
    let space = Dataspace { shape: shape[..].into(), max_shape: shape[..].into(), null: false };
    let elements = Elements { conversion: &Conversion::identity(8), bytes: &bytes };
    editor.beside(&editor.reader()?.dereference(entry)?, |entry| {
        entry.set_attribute(CHANGED, &integer(8, false, ByteOrder::Little).into(), &space, Some(elements))
    })
}

/// Comes before the change, as noting a row without need does no harm.
pub(crate) fn note(editor: &mut Editor, table: &Dataset, change: Write) -> Result<()> {
    let chunk_rows = table.chunking().map_or(u64::MAX, |chunking| chunking.shape[0]);
    note_rows(editor, table.address, || match change {
        Write::Elements(selection) => selection.row_ranges(16 * MOST_RANGES).collect(),
        Write::Chunk(start) => (start[0]..start[0].saturating_add(chunk_rows)).into(),
        Write::Resize(shape) => (shape[0].min(table.shape()[0])..u64::MAX).into(),
    })
}

/// The caller is changing an object. If that is part of a column table, the notes miss the change.
pub(crate) fn notice_member(editor: &mut Editor, object: &Node) -> Result<()> {
    if editor.snapshot.is_sealed()
        && object.read_beside(&editor.reader()?, |object| Ok(is_watched(object)))?
    {
        editor.txn().set_sealed(false);
    }
    Ok(())
}

pub(crate) fn note_rows(editor: &mut Editor, table: Address, rows: impl FnOnce() -> RowSet) -> Result<()> {
    let noted = match entry_of(editor.snapshot, table) {
        Ok(None) => return Ok(()),
        Ok(Some(entry)) => read(editor.snapshot, entry).ok().flatten().map(|noted| (entry, noted)),
        Err(_) => None,
    };
    let Some((entry, noted)) = noted else {
        // Damage in the registry is no reason to refuse the write.
        editor.txn().set_sealed(false);
        return Ok(());
    };
    let all = noted.union(&rows());
    if all == noted { Ok(()) } else { write(editor, entry, &all) }
}

fn unseal_if(txn: &mut WriteTxn, has_cause: impl FnOnce(&Snapshot) -> Result<bool>) {
    if txn.snapshot().is_sealed() && has_cause(txn.snapshot()).unwrap_or(true) {
        txn.set_sealed(false);
    }
}

/// A new object may lie where an indexed table did that was lost without being deleted.
pub(crate) fn notice_object(txn: &mut WriteTxn, address: Address) {
    unseal_if(txn, |snapshot| Ok(entry_of(snapshot, address)?.is_some()));
}

/// What is copied or moved into the registry describes some other table, or an earlier state of one.
pub(crate) fn notice_link(txn: &mut WriteTxn, group: Address, name: &[u8]) {
    unseal_if(txn, |snapshot| {
        Ok(name == REGISTRY || find_registry(snapshot)? == Some(group) || read(snapshot, group)?.is_some())
    });
}

/// Takes a table that is being deleted out of the registry, and returns the objects that lose a link.
pub(crate) fn forget(txn: &mut WriteTxn, table: Address) -> Result<Vec<Address>> {
    let snapshot = txn.snapshot();
    let Some(entry) = entry_of(snapshot, table)? else { return Ok(Vec::new()) };
    let Some(registry) = find_registry(snapshot)? else { return Ok(Vec::new()) };
    if snapshot.object(registry)?.link_count(snapshot)? == 1 {
        return txn.remove_link(snapshot.source().superblock().root, REGISTRY).map(|_| vec![registry]);
    }
    txn.remove_link(registry, &entry_name(table)).map(|_| vec![entry])
}
