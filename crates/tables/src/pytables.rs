//! What PyTables keeps about a table's rows.
//!
//! Beside a table `t`, the group `_i_t` has a group for each indexed column, within groups for nested
//! ones. PyTables scans, rather than trust such an index, if its attribute `DIRTY` is 1.

use std::collections::{HashSet, VecDeque};

use hyperslab_convert::{Conversion, Loss, NATIVE, integer, read_string};
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Elements, Node, Reader, Result, StoredType, WriteTxn};
use hyperslab_format::ObjectKind;
use hyperslab_format::message::{Class, Datatype, LinkTarget, Padding};

const INDEX_PREFIX: &[u8] = b"_i_";
/// More than the engine follows, in case the links have changed since the table was reached.
const MOST_SOFT_LINKS: usize = 64;

pub(crate) fn mark_indexes_dirty(editor: &mut Editor) -> Result<()> {
    // Finding several names takes a search. Any name that the table gets later is marked then.
    let (reader, table) = (editor.reader()?, editor.node.address());
    let has_several_names = reader.object.header.link_count() > 1;
    if has_several_names && editor.txn().hooks_have_seen.contains(&table) {
        return Ok(());
    }
    hard_links(&reader)?.iter().try_for_each(|(group, name)| mark_dirty(editor, group, name))?;
    editor.txn().hooks_have_seen.extend(has_several_names.then_some(table));
    Ok(())
}

/// An index that is moved or copied beside a table has not been marked.
pub(crate) fn notice_link(txn: &mut WriteTxn, name: &[u8]) {
    if name.starts_with(INDEX_PREFIX) {
        txn.hooks_have_seen.clear();
    }
}

/// Marks the indexes of the table that `group` calls `name`.
pub(crate) fn mark_dirty(editor: &mut Editor, group: &Node, name: &[u8]) -> Result<()> {
    let reader = editor.reader()?;
    let indexes = group.read_beside(&reader, |group| {
        match group.object.link(group.snapshot, &[INDEX_PREFIX, name].concat())? {
            Some(LinkTarget::Hard(address)) => group.dereference(address).map(Some),
            _ => Ok(None),
        }
    })?;
    let Some(indexes) = indexes else { return Ok(()) };
    let mut groups = Vec::new();
    visit_groups(&reader, indexes, |group| {
        groups.push(group.node.clone());
        Ok(true)
    })?;
    groups.iter().try_for_each(|index| editor.beside(index, |index| update_number(index, b"DIRTY", 1)))
}

/// Whether an object has the labels that PyTables gives its own, and that we give our tables.
pub fn made_by_pytables(object: &Reader) -> Result<bool> {
    let Some(version) = label(object, b"VERSION")? else { return Ok(false) };
    Ok(match label(object, b"CLASS")?.as_deref() {
        // libhdf5's own table library has the versions 2.0 and 3.0.
        Some(b"TABLE") => matches!(version[..], [b'2', b'.', b'1'..=b'9', ..]),
        Some(b"GROUP" | b"ARRAY" | b"CARRAY" | b"EARRAY" | b"VLARRAY") => true,
        _ => false,
    })
}

/// An attribute that is one string of a fixed length.
fn label(object: &Reader, name: &[u8]) -> Result<Option<Vec<u8>>> {
    let Some(attribute) = object.object.attributes(object.snapshot)?.find(object.snapshot, name)? else {
        return Ok(None);
    };
    let datatype = Datatype::parse(&attribute.datatype(object.snapshot)?)?;
    Ok(match datatype.class {
        Class::String { .. } if attribute.dataspace(object.snapshot)?.count() == 1 => {
            Some(read_string(&attribute.value(datatype.size as u64)?, Padding::Terminated).to_vec())
        }
        _ => None,
    })
}

/// Each group that has a hard link to the table, with the link's name.
fn hard_links(table: &Reader) -> Result<Vec<(Node, Vec<u8>)>> {
    let mut links = Vec::new();
    match table.object.header.link_count() {
        0 => {}
        1 => links.extend(only_hard_link(table)?),
        count => visit_groups(table, table.get(b"/")?, |group| {
            let named = group.object.listing(group.snapshot)?.by_name();
            let ours = named.filter(|(_, address)| *address == Some(table.object.address()));
            links.extend(ours.map(|(name, _)| (group.node.clone(), name.to_vec())));
            Ok(links.len() < count as usize)
        })?,
    }
    Ok(links)
}

/// Follows the table's path, which may end in soft links.
fn only_hard_link(table: &Reader) -> Result<Option<(Node, Vec<u8>)>> {
    let Some(path) = table.path()? else { return Ok(None) };
    let last_link =
        |from: &Reader, path: &[u8]| from.parent_of(path).map(|(group, name)| (group, name.to_vec()));
    let (mut group, mut name) = last_link(table, &path)?;
    for _ in 0..MOST_SOFT_LINKS {
        let next = group.read_beside(table, |group| match group.link(&name)? {
            LinkTarget::Soft(path) => last_link(group, &path).map(Some),
            _ => Ok(None),
        })?;
        let Some(next) = next else { break };
        (group, name) = next;
    }
    Ok(Some((group, name)))
}

/// Visits `first`, if it is a group, and the groups below it, the nearest first, until `visit` returns false.
fn visit_groups(reader: &Reader, first: Node, mut visit: impl FnMut(&Reader) -> Result<bool>) -> Result<()> {
    let (mut pending, mut seen) = (VecDeque::from([first.address()]), HashSet::new());
    while let Some(address) = pending.pop_front() {
        host::check_interrupt()?;
        let goes_on = reader.dereference(address)?.read_beside(reader, |group| {
            if group.object.kind != ObjectKind::Group || !seen.insert(address) {
                return Ok(true);
            }
            pending
                .extend(group.object.listing(group.snapshot)?.by_name().filter_map(|(_, address)| address));
            visit(group)
        })?;
        if !goes_on {
            break;
        }
    }
    Ok(())
}

/// Sets an attribute, in the type that it has, if it exists and is one integer.
pub(crate) fn update_number(editor: &mut Editor, name: &[u8], value: u64) -> Result<()> {
    let (object, snapshot) = (editor.reader()?.object, editor.snapshot);
    let Some(attribute) = object.attributes(snapshot)?.find(snapshot, name)? else { return Ok(()) };
    let (datatype, space) =
        (Datatype::parse(&attribute.datatype(snapshot)?)?, attribute.dataspace(snapshot)?);
    if !matches!(datatype.class, Class::Integer(_)) || space.count() != 1 {
        return Ok(());
    }
    let conversion = Conversion::between(&integer(8, false, NATIVE), &datatype, Loss::Allow)?;
    let old = attribute.value(datatype.size as u64)?;
    let (bytes, mut new) = (value.to_ne_bytes(), old.to_vec());
    conversion.apply(&bytes, &mut new);
    if new == *old {
        return Ok(());
    }
    let elements = Elements { conversion: &conversion, bytes: &bytes };
    editor.set_attribute(name, &StoredType::from(datatype), &space, Some(elements))
}
