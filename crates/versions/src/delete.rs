//! Deleting versions. Their chunks leave free slots, so the versions that stay are not rewritten.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Error, Node, Result};
use hyperslab_format::ObjectKind;

use crate::grid::Grid;
use crate::hashes::{self, FREE};
use crate::layout::{self, CURRENT, DATA, FIRST, PREVIOUS, RAW_DATA, VERSIONS, join};
use crate::store::Store;
use crate::{attributes, log};

pub fn delete_versions(editor: &Editor, names: &[Vec<u8>]) -> Result<()> {
    let reader = editor.reader()?;
    let mut parents = HashMap::default();
    for name in names {
        if name == FIRST {
            return Err(Error::invalid("the empty first version cannot be deleted"));
        }
        let version = layout::given_version(&reader, name)?;
        parents.insert(&name[..], version.read_beside(&reader, |it| attributes::text(it, PREVIOUS))?);
    }
    let survivor = |name: &[u8]| {
        let line = std::iter::successors(Some(name), |name| parents.get(name).map(Vec::as_slice));
        // The bound ends a loop in a damaged file.
        line.take(parents.len() + 1).find(|name| !parents.contains_key(name)).unwrap_or(FIRST).to_vec()
    };

    let mut paths = BTreeSet::new();
    for name in parents.keys() {
        host::check_interrupt()?;
        let version = layout::given_version(&reader, name)?;
        for (path, node) in layout::members(&reader, &version)?.into_iter().rev() {
            layout::retire(editor, &version, &path, &node)?;
            paths.extend((node.kind() == ObjectKind::Dataset).then_some(path));
        }
        layout::retire(editor, editor.node, &join(VERSIONS, name), &version)?;
    }
    let kept = layout::version_names(&reader)?.into_iter().map(|name| layout::given_version(&reader, &name));
    let kept = kept.collect::<Result<Vec<_>>>()?;
    for version in &kept {
        let previous = version.read_beside(&reader, |it| attributes::text(it, PREVIOUS))?;
        if parents.contains_key(&previous[..]) {
            editor
                .beside(version, |version| attributes::set_text(version, PREVIOUS, &survivor(&previous)))?;
        }
    }
    paths.iter().try_for_each(|path| free_chunks(editor, path, &kept))?;
    let current =
        reader.get(VERSIONS)?.read_beside(&reader, |versions| attributes::text(versions, CURRENT))?;
    log::rebuild(editor, &survivor(&current))
}

/// The dataset that `version` has at `path`, if any.
pub fn dataset_in(editor: &Editor, version: &Node, path: &[u8]) -> Result<Option<Node>> {
    host::check_interrupt()?;
    let found = version.read_beside(&editor.reader()?, |version| layout::find(version, path))?;
    Ok(found.filter(|node| node.kind() == ObjectKind::Dataset))
}

/// Frees the chunks of the dataset at `path` that none of `versions` uses.
fn free_chunks(editor: &Editor, path: &[u8], versions: &[Node]) -> Result<()> {
    let reader = editor.reader()?;
    let Some(store) = Store::find(&reader, path)? else { return Ok(()) };
    let (mut seen, mut used) = (HashSet::default(), HashSet::default());
    for version in versions {
        if let Some(dataset) = dataset_in(editor, version, path)?.filter(|node| seen.insert(node.address())) {
            let dataset = editor.view.object(dataset.address())?.plain_dataset(editor.view)?;
            used.extend(Grid::new(&dataset, &store.chunk)?.slots(editor.view)?.into_values());
        }
    }
    if seen.is_empty() {
        return remove_store(editor, store);
    }
    let (mut rows, _) = store.rows(&reader)?;
    let len = used.iter().max().map_or(0, |last| last + 1).min(rows.len() as u64);
    rows.truncate(len as usize);
    let unused = || (0..len).filter(|slot| !used.contains(slot));
    unused().for_each(|slot| rows[slot as usize] = hashes::row(&FREE, slot * store.chunk[0], store.chunk[0]));
    editor.beside(&store.raw, |raw| raw.discard_chunks(unused().map(|slot| store.position(slot))))?;
    store.set_slots(editor, len)?;
    hashes::write_table(editor, &store.table_path(), &rows).map(drop)
}

/// Deletes a store, and the groups that held nothing else.
pub fn remove_store(editor: &Editor, store: Store) -> Result<()> {
    layout::retire(editor, editor.node, &join(&store.home, RAW_DATA), &store.raw)?;
    editor.unlink(&store.table_path())?;
    let (reader, mut group) = (editor.reader()?, &store.home[..]);
    while group != DATA && layout::link_count(&reader, &reader.get(group)?)? == 0 {
        editor.unlink(group)?;
        group = &group[..group.iter().rposition(|&byte| byte == b'/').unwrap_or(0)];
    }
    Ok(())
}
