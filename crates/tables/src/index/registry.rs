//! Where a table's indexes are, and how the file gets its seal back.
//!
//! ```text
//! /_p_hyperslab_indexes/   the registry
//!     <address>/           a table's entry, with the attributes `table` (a reference) and `changed`
//!         <column>/        an index; `%`, `/` and `.` in the column's path are written %25, %2F and %2E
//! ```
//! Copying a file's objects changes their addresses. So without the seal only the reference counts.

use std::collections::HashSet;

use hyperslab_convert::Conversion;
use hyperslab_engine::{Editor, Elements, Node, Reader, Result};
use hyperslab_format::message::{Class, Dataspace, Datatype, ReferenceKind};
use hyperslab_format::{Address, ObjectKind};

use super::dirty_rows::{self, REGISTRY, can_be_tracked, entry_name, entry_of, find_registry};
use super::{RowSet, or_fault, stored, warn};
use crate::columns::watch_members;

const TABLE: &[u8] = b"table";
const ESCAPES: [(&str, &str); 3] = [("%", "%25"), ("/", "%2F"), (".", "%2E")];

pub(super) fn index_name(column: &str) -> Vec<u8> {
    ESCAPES
        .iter()
        .fold(column.to_string(), |name, (plain, escaped)| name.replace(plain, escaped))
        .into_bytes()
}

fn registry_path() -> Vec<u8> {
    [b"/", REGISTRY].concat()
}

fn entry_path(table: Address) -> Vec<u8> {
    [registry_path(), entry_name(table)].join(&b'/')
}

/// The names and addresses in a group.
pub(super) fn members(reader: &Reader, group: Address) -> Result<Vec<(Vec<u8>, Address)>> {
    reader.dereference(group)?.read_beside(reader, |group| {
        let listing = group.object.listing(group.snapshot)?.by_name();
        Ok(listing.filter_map(|(name, address)| Some((name.to_vec(), address?))).collect())
    })
}

/// The columns' paths in an entry, each with its index's group.
pub(super) fn columns(reader: &Reader, entry: Address) -> Result<Vec<(String, Address)>> {
    let path = |name: &[u8]| {
        let name = String::from_utf8_lossy(name).into_owned();
        ESCAPES.iter().rev().fold(name, |path, (plain, escaped)| path.replace(escaped, plain))
    };
    Ok(members(reader, entry)?.into_iter().map(|(name, group)| (path(&name), group)).collect())
}

/// Each entry whose reference can be read, after the address that it refers to.
fn entries(reader: &Reader) -> Result<Vec<(Address, Address)>> {
    let Some(registry) = find_registry(reader.snapshot)? else { return Ok(Vec::new()) };
    let table_of = |entry: &Reader| {
        let widths = entry.snapshot.widths();
        let reference = entry.object.attribute(entry.snapshot, TABLE)?.value(widths.offset as u64)?;
        Ok(Address::parse_reference(&reference, widths)?.filter(|_| entry.object.kind == ObjectKind::Group))
    };
    let mut entries = Vec::new();
    for (_, entry) in members(reader, registry)? {
        let table =
            or_fault(reader.dereference(entry).and_then(|entry| entry.read_beside(reader, table_of)))?;
        entries.extend(table.ok().flatten().map(|table| (table, entry)));
    }
    Ok(entries)
}

pub(super) fn find_entry(table: &Reader) -> Result<Option<Address>> {
    let address = table.object.address();
    let find = || match table.snapshot.is_sealed() {
        true => entry_of(table.snapshot, address),
        false => Ok(entries(table)?.into_iter().find(|found| found.0 == address).map(|found| found.1)),
    };
    Ok(or_fault(find())?.ok().flatten())
}

/// Links a table's first or next index. The file is sealed.
pub(super) fn add(table: &mut Editor, column: &str, index: &Node) -> Result<()> {
    let (reader, address) = (table.reader()?, table.node.address());
    let entry = match entry_of(table.snapshot, address)? {
        Some(entry) => reader.dereference(entry)?,
        None => table.place(Some(&entry_path(address)), |editor| editor.new_group(false))?,
    };
    table.beside(&entry, |entry| {
        let (size, mut bytes) = (table.snapshot.widths().offset, address.0.to_le_bytes().to_vec());
        bytes.resize(size, 0);
        let reference = Datatype { size, class: Class::Reference(ReferenceKind::Object) };
        let elements = Elements { conversion: &Conversion::identity(size), bytes: &bytes };
        entry.set_attribute(TABLE, &reference.into(), &Dataspace::default(), Some(elements))?;
        entry.link_hard(&index_name(column), index)
    })
}

/// Removes an index, and the groups that it leaves empty. The file is sealed.
pub(super) fn remove(table: &mut Editor, column: &str) -> Result<()> {
    let entry = entry_path(table.node.address());
    table.unlink(&[entry.clone(), index_name(column)].join(&b'/'))?;
    for path in [entry, registry_path()] {
        let reader = table.reader()?;
        if reader.get(&path)?.read_beside(&reader, |group| group.object.link_count(group.snapshot))? == 0 {
            table.unlink(&path)?;
        }
    }
    Ok(())
}

/// Unless the file is sealed, checks every index in it against its table, so that the next commit seals it.
/// Indexes that cannot be checked, or whose tables are gone, are removed. `editor` is of any object.
pub fn seal_indexes(editor: &mut Editor) -> Result<()> {
    if editor.snapshot.is_sealed() {
        return Ok(());
    }
    let (reader, mut seen, mut kept) = (editor.reader()?, HashSet::new(), Vec::new());
    for (table, entry) in entries(&reader)? {
        if seen.insert(table)
            && let Ok(true) = or_fault(is_still_a_table(&reader, table))?
        {
            let entry = reader.dereference(entry)?;
            let node = reader.dereference(table)?;
            let is_watched =
                node.kind() != ObjectKind::Group || or_fault(editor.beside(&node, watch_members))?.is_ok();
            if is_watched && check_entry(editor, &node, &entry)? {
                kept.push((table, entry));
            }
        }
    }
    editor.indivisibly(|editor| {
        if find_registry(editor.snapshot)?.is_some() {
            editor.unlink(&registry_path())?;
        }
        kept.iter().try_for_each(|(table, entry)| editor.link_hard(&entry_path(*table), entry))
    })?;
    editor.txn().set_sealed(true);
    Ok(())
}

/// The header of a deleted table may linger in unused space, so one must have a path or be the caller's.
fn is_still_a_table(reader: &Reader, address: Address) -> Result<bool> {
    reader.dereference(address)?.read_beside(reader, |table| {
        Ok(can_be_tracked(table)? && (address == reader.node.address() || table.path()?.is_some()))
    })
}

/// Notes the rows that any of a table's indexes does not describe. False if no index is left.
fn check_entry(editor: &mut Editor, table: &Node, entry: &Node) -> Result<bool> {
    let (reader, mut changed) = (editor.reader()?, None::<RowSet>);
    for (column, group) in or_fault(columns(&reader, entry.address()))?.unwrap_or_default() {
        let check = |table: &Reader| stored::open(table, &column, group, None)?.check(table);
        match or_fault(table.read_beside(&reader, check))? {
            Ok(rows) => changed = Some(changed.unwrap_or_default().union(&rows)),
            Err(fault) => {
                editor.beside(entry, |entry| entry.unlink(&index_name(&column)))?;
                warn(&column, "has been removed", &fault)?;
            }
        }
    }
    changed.map_or(Ok(false), |changed| dirty_rows::write(editor, entry.address(), &changed).map(|()| true))
}
