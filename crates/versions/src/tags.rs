//! Tags: lasting second names of versions, which keep those from being deleted.
//!
//! ```text
//! __tags__'s attribute format      1
//! __tags__'s attribute tag/NAME    the version's timestamp, a slash and its name
//! ```
//! versioned-hdf5 knows no tags. If it deletes a version, the timestamp tells that from a later one of its name.

use hyperslab_engine::{Editor, Error, ErrorKind, Node, Reader, Result};

use crate::attributes;
use crate::layout::{self, FIRST, TAGS, TIMESTAMP, join, quoted};

const FORMAT: &[u8] = b"format";
const PREFIX: &[u8] = b"tag/";

fn key(tag: &[u8]) -> Vec<u8> {
    [PREFIX, tag].concat()
}

fn holder(reader: &Reader) -> Result<Option<Node>> {
    let Some(group) = layout::find(reader, TAGS)? else { return Ok(None) };
    match group.read_beside(reader, |group| attributes::integers(group, FORMAT))?[..] {
        [1] => Ok(Some(group)),
        // An earlier release allowed a dataset of that name, whose store this is.
        [] => Ok(None),
        _ => Err(Error::invalid("its tags have a later format than this hyperslab knows")),
    }
}

fn target(reader: &Reader, name: &[u8]) -> Result<Option<Vec<u8>>> {
    let Some(version) = layout::find_version(reader, name)?.filter(|_| name != FIRST) else {
        return Ok(None);
    };
    Ok(Some(join(&attributes::text(reader, &version, TIMESTAMP)?, name)))
}

/// The name of the version that has this tag.
pub fn find(reader: &Reader, tag: &[u8]) -> Result<Option<Vec<u8>>> {
    let (Some(group), key) = (holder(reader)?, key(tag)) else { return Ok(None) };
    if !group.read_beside(reader, |group| attributes::exists(group, &key))? {
        return Ok(None);
    }
    let stored = attributes::text(reader, &group, &key)?;
    let name = stored.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    Ok((target(reader, name)?.as_ref() == Some(&stored)).then(|| name.into()))
}

/// Each tag with its version, in the tags' order.
pub fn all(reader: &Reader) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let (Some(group), snapshot) = (holder(reader)?, reader.snapshot) else { return Ok(Vec::new()) };
    let mut found = Vec::new();
    for attribute in snapshot.object(group.address())?.attributes(snapshot)?.list(snapshot)? {
        if let Some(tag) = attribute.name().strip_prefix(PREFIX) {
            found.extend(find(reader, tag)?.map(|version| (tag.to_vec(), version)));
        }
    }
    found.sort_unstable();
    Ok(found)
}

/// Fails if a version or a tag has this name.
pub fn check_unused(reader: &Reader, name: &[u8]) -> Result<()> {
    if layout::find_version(reader, name)?.is_some() {
        return Err(Error::invalid(format!("there is already a version {}", quoted(name))));
    }
    find(reader, name)?.map_or(Ok(()), |version| {
        Err(Error::invalid(format!("{} is already a tag of the version {}", quoted(name), quoted(&version))))
    })
}

pub fn add(editor: &mut Editor, tag: &[u8], version: &[u8]) -> Result<()> {
    let reader = editor.reader()?;
    if !layout::is_version_name(tag) {
        return Err(Error::invalid(format!("{} cannot be a tag", quoted(tag))));
    }
    check_unused(&reader, tag)?;
    let missing = || Error::new(ErrorKind::NotFound, format!("there is no version {}", quoted(version)));
    let target = target(&reader, version)?.ok_or_else(missing)?;
    let group = holder(&reader)?.map_or_else(|| layout::new_group(editor, TAGS), Ok)?;
    editor.beside(&group, |group| {
        attributes::set_integer(group, FORMAT, 1)?;
        attributes::set_text(group, &key(tag), &target)
    })
}

pub fn remove(editor: &mut Editor, tag: &[u8]) -> Result<()> {
    let reader = editor.reader()?;
    if find(&reader, tag)?.is_none() {
        return Err(Error::new(ErrorKind::NotFound, format!("there is no tag {}", quoted(tag))));
    }
    editor.beside(&reader.get(TAGS)?, |group| group.delete_attribute(&key(tag)))
}
