//! The names of the layout, and walks through it.

use std::collections::BTreeMap;
use std::sync::Arc;

use hyperslab_engine::runtime::host;
use hyperslab_engine::{Dataset, Editor, Error, ErrorKind, Node, Reader, Result, Snapshot};
use hyperslab_format::ObjectKind;
use hyperslab_format::message::Class;

pub const DATA: &[u8] = b"/_version_data";
pub const VERSIONS: &[u8] = b"/_version_data/versions";
pub const LOG: &[u8] = b"/_version_data/__log__";
pub const TAGS: &[u8] = b"/_version_data/__tags__";
pub const STAGED: &[u8] = b"/_version_data/__staged__";
/// The empty version from which every other descends.
pub const FIRST: &[u8] = b"__first_version__";
pub const DATA_VERSION: i64 = 4;
/// An empty store, whose name sorts before any other.
pub const NO_REHASHING: &[u8] = b" !rebuild_with_hyperslab";
/// What cannot be at the top of a version, because its store would be one of the objects above.
const RESERVED: [&[u8]; 6] = [b"versions", b"__log__", b"__tags__", b"__staged__", b"__tmp__", NO_REHASHING];

pub const CURRENT: &[u8] = b"current_version";
pub const PREVIOUS: &[u8] = b"prev_version";
pub const TIMESTAMP: &[u8] = b"timestamp";
pub const COMMITTED: &[u8] = b"committed";
pub const MESSAGE: &[u8] = b"hyperslab_message";
pub const CHUNKS: &[u8] = b"chunks";
pub const RAW_DATA: &[u8] = b"raw_data";
pub const HASH_TABLE: &[u8] = b"hash_table";
pub const HASH_INDEX: &[u8] = b"__hash_index__";

pub fn join(parent: &[u8], name: &[u8]) -> Vec<u8> {
    if parent.is_empty() { name.to_vec() } else { [parent, name].join(&b'/') }
}

pub fn quoted(name: &[u8]) -> String {
    format!("{:?}", String::from_utf8_lossy(name))
}

pub fn is_version_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b".") && !name.contains(&b'/') && !name.contains(&0)
}

/// The number in the name of a dataset's later store.
pub fn store_number_in(name: &[u8]) -> Option<u64> {
    str::from_utf8(name.strip_prefix(b"__store_")?.strip_suffix(b"__")?).ok()?.parse().ok()
}

pub fn find(reader: &Reader, path: &[u8]) -> Result<Option<Node>> {
    match reader.get(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound) => Ok(None),
        found => found.map(Some),
    }
}

/// `None` in place of the failure to read one of our indexes, which is then made again.
pub fn if_sound<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(error) if matches!(error.kind(), ErrorKind::Damaged | ErrorKind::WrongType) => Ok(None),
        read => read.map(Some),
    }
}

pub fn find_version(reader: &Reader, name: &[u8]) -> Result<Option<Node>> {
    if is_version_name(name) { find(reader, &join(VERSIONS, name)) } else { Ok(None) }
}

/// Like [`find_version`], for an argument that must name one.
pub fn given_version(reader: &Reader, name: &[u8]) -> Result<Node> {
    find_version(reader, name)?.ok_or_else(|| Error::invalid(format!("there is no version {}", quoted(name))))
}

/// Every version but the first, by name.
pub fn version_names(reader: &Reader) -> Result<Vec<Vec<u8>>> {
    reader.get(VERSIONS)?.read_beside(reader, |versions| {
        let names = versions.object.listing(versions.snapshot)?.by_name().map(|(name, _)| name);
        Ok(names.filter(|&name| name != FIRST).map(<[u8]>::to_vec).collect())
    })
}

/// Every version but the first.
pub fn versions(reader: &Reader) -> Result<Vec<Node>> {
    version_names(reader)?.iter().map(|name| given_version(reader, name)).collect()
}

/// The dataset that `version` has at `path`, if any.
pub fn dataset_in(reader: &Reader, version: &Node, path: &[u8]) -> Result<Option<Node>> {
    host::check_interrupt()?;
    let found = version.read_beside(reader, |version| find(version, path))?;
    Ok(found.filter(|node| node.kind() == ObjectKind::Dataset))
}

/// A dataset as its header describes it, without the work of reading its mappings.
pub fn plain_dataset(snapshot: &Snapshot, node: &Node) -> Result<Arc<Dataset>> {
    snapshot.object(node.address())?.plain_dataset(snapshot)
}

/// Removes the link at `path`, if there is one.
pub fn unlink_any(editor: &mut Editor, path: &[u8]) -> Result<()> {
    if find(&editor.reader()?, path)?.is_some() { editor.unlink(path) } else { Ok(()) }
}

/// Removes `group` if it is empty, and likewise its parents within the history.
pub fn unlink_empty_groups(editor: &mut Editor, mut group: &[u8]) -> Result<()> {
    let reader = editor.reader()?;
    while group != DATA && link_count(&reader, &reader.get(group)?)? == 0 {
        editor.unlink(group)?;
        group = &group[..group.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    }
    Ok(())
}

pub fn new_group(editor: &mut Editor, path: &[u8]) -> Result<Node> {
    editor.place(Some(path), |editor| editor.new_group(false))
}

pub fn link_count(reader: &Reader, group: &Node) -> Result<u64> {
    group.read_beside(reader, |group| group.object.link_count(group.snapshot))
}

/// Whether `node` has just one link.
pub fn is_unshared(reader: &Reader, node: &Node) -> Result<bool> {
    node.read_beside(reader, |node| Ok(node.object.header.link_count() == 1))
}

/// Fails if a dataset at `path` that only versions which `lose` it have is also linked from outside the
/// history. That link would show whatever its slots hold next.
pub fn check_no_other_links(reader: &Reader, path: &[u8], lose: impl Fn(&[u8]) -> bool) -> Result<()> {
    // For each dataset, the links not yet found and a version that has it. `None` if it stays.
    let mut datasets = BTreeMap::new();
    for name in version_names(reader)? {
        let Some(node) = dataset_in(reader, &given_version(reader, &name)?, path)? else { continue };
        let links = node.read_beside(reader, |node| Ok(node.object.header.link_count()))?;
        let entry = datasets.entry(node.address()).or_insert(Some((links, Vec::new())));
        *entry = entry.take().filter(|_| lose(&name)).map(|(links, _)| (links.saturating_sub(1), name));
    }
    match datasets.into_values().flatten().find(|(links, _)| *links > 0) {
        Some((_, name)) => Err(Error::invalid(format!(
            "{} of the version {} has a hard link outside the history; delete that link first",
            quoted(path),
            quoted(&name)
        ))),
        None => Ok(()),
    }
}

/// Makes every node on the object fail from now on.
pub fn expire(editor: &mut Editor, node: &Node) -> Result<()> {
    editor.beside(node, |object| {
        object.expire();
        Ok(())
    })
}

/// Unlinks a dataset whose chunks are about to go. Whoever holds it gets errors rather than other values.
pub fn retire(editor: &mut Editor, group: &Node, path: &[u8], dataset: &Node) -> Result<()> {
    if is_unshared(&editor.reader()?, dataset)? {
        expire(editor, dataset)?;
    }
    editor.beside(group, |group| group.unlink(path))
}

/// The groups and datasets below `top` with their relative paths, each group before its members.
pub fn members(reader: &Reader, top: &Node) -> Result<Vec<(Vec<u8>, Node)>> {
    let (mut found, mut pending) = (Vec::new(), vec![(Vec::new(), top.clone())]);
    let mut groups = foldhash::HashSet::from_iter([top.address()]);
    while let Some((prefix, group)) = pending.pop() {
        group.read_beside(reader, |group| {
            for (name, address) in group.object.listing(group.snapshot)?.by_name() {
                let path = join(&prefix, name);
                let refuse =
                    |what| Error::wrong_type(format!("a version cannot hold {}, {what}", quoted(&path)));
                let node =
                    address.map_or_else(|| Err(refuse("a soft or external link")), |_| group.get(name))?;
                match node.kind() {
                    ObjectKind::Datatype => return Err(refuse("a named type")),
                    ObjectKind::Group if !groups.insert(node.address()) => {
                        return Err(refuse("a second link to a group"));
                    }
                    ObjectKind::Group => pending.push((path.clone(), node.clone())),
                    ObjectKind::Dataset => {}
                }
                found.push((path, node));
            }
            Ok(())
        })?;
    }
    Ok(found)
}

pub fn check_path(path: &[u8]) -> Result<()> {
    if RESERVED.contains(&path) {
        return Err(Error::invalid(format!("the name {} is reserved at the top of a version", quoted(path))));
    }
    if path.rsplit(|&byte| byte == b'/').next().and_then(store_number_in).is_some() {
        return Err(Error::invalid(format!("the name {} is reserved in a version", quoted(path))));
    }
    Ok(())
}

/// Fails unless the layout can hold such a dataset.
pub fn check_dataset(dataset: &Dataset) -> Result<()> {
    if dataset.shape().is_empty() {
        return Err(Error::wrong_type("a version cannot hold a scalar or empty dataset; use an attribute"));
    }
    if dataset.datatype.holds_references() {
        return Err(Error::wrong_type("a version cannot hold references"));
    }
    // An empty string is a count of 0 that may be followed by any address.
    let counted = if matches!(dataset.datatype.class, Class::Text { .. }) { 4 } else { usize::MAX };
    let is_set = |fill: &[u8]| fill.iter().take(counted).any(|&byte| byte != 0);
    if dataset.datatype.holds_pointers() && dataset.declared_fill()?.is_some_and(is_set) {
        return Err(Error::invalid("variable-length values in a version cannot have a fill value"));
    }
    Ok(())
}
