//! Turning a staged tree into a version.

use std::sync::Arc;

use foldhash::HashMap;
use hyperslab_engine::{Editor, Error, Loans, Node, Result};
use hyperslab_format::ObjectKind;

use crate::absorb::{Intake, Source};
use crate::grid::Grid;
use crate::hashes::Hashes;
use crate::layout::{self, COMMITTED, DATA, PREVIOUS, STAGED, TIMESTAMP, VERSIONS, join, quoted};
use crate::stage::{Stage, StandIn, check_new_name};
use crate::store::{Store, fill_element, raw_path};
use crate::{attributes, log};

/// An untouched dataset of more chunks is linked into the new version, not described again.
const MOST_CHUNKS_COPIED: u64 = 64;
/// versioned-hdf5's `modify_metadata` rewrites only one of a dataset's links, which would leave the other
/// versions with wrong values. It stops before any change if this group exists.
const REWRITE_BARRIER: &[u8] = b"/_version_data/__tmp__/__tmp_parent__";

/// The hints for each store, by the path of its datasets.
pub type KnownHashes = HashMap<Vec<u8>, Hashes>;

struct Commit<'a> {
    editor: &'a Editor<'a>,
    top: &'a Node,
    known: &'a mut KnownHashes,
}

pub fn commit(
    editor: &Editor,
    stage: Stage,
    time: &[u8],
    make_current: bool,
    known: &mut KnownHashes,
) -> Result<()> {
    let Stage { group, name, previous, mut stand_ins } = stage;
    check_new_name(editor, &name)?;
    let mut commit = Commit { editor, top: &group, known };
    let (mut own, mut groups) = (Vec::new(), Vec::new());
    for (path, node) in layout::members(&editor.reader()?, &group)? {
        layout::check_path(&path)?;
        let stand_in = stand_ins.remove(&node.address()).filter(|stand_in| stand_in.path == path);
        match node.kind() {
            ObjectKind::Group => groups.push((path, node)),
            _ => own.push((path, node, stand_in)),
        }
    }
    // What was deleted while staging must not outlast its loans.
    for StandIn { node, .. } in stand_ins.into_values() {
        editor.beside(&node, |deleted| {
            let reader = deleted.reader()?;
            if reader.object.header.link_count() > 0 && reader.path()?.is_some() {
                return Err(Error::invalid("a staged dataset cannot be linked or moved out of its version"));
            }
            deleted.expire();
            Ok(())
        })?;
    }
    for (path, node, stand_in) in own {
        commit.dataset(&path, node, stand_in).map_err(|error| error.during(quoted(&path)))?;
    }
    for (path, node) in groups {
        if !layout::is_unshared(&editor.reader()?, &node)? {
            return Err(Error::invalid(format!(
                "the group {} has a link outside the version",
                quoted(&path)
            )));
        }
        node.freeze();
    }

    editor.beside(&group, |group| {
        attributes::set_text(group, PREVIOUS, &previous)?;
        attributes::set_text(group, TIMESTAMP, time)?;
        attributes::set_true(group, COMMITTED)
    })?;
    log::add(editor, &name, &previous, time, make_current, || {
        editor.link_hard(&join(VERSIONS, &name), &group)
    })?;
    editor.unlink(&join(STAGED, &name))?;
    let reader = editor.reader()?;
    if layout::link_count(&reader, &reader.get(STAGED)?)? == 0 {
        editor.unlink(STAGED)?;
    }
    group.freeze();
    Ok(())
}

impl Commit<'_> {
    fn dataset(&mut self, path: &[u8], node: Node, stand_in: Option<StandIn>) -> Result<()> {
        let (editor, view, reader) = (self.editor, self.editor.view, self.editor.reader()?);
        let (object, dataset) =
            node.read_beside(&reader, |staged| Ok((staged.object.clone(), staged.dataset()?)))?;
        layout::check_dataset(&dataset)?;
        let store = match Store::find(&reader, path)? {
            Some(store) => store,
            None => Store::create(editor, join(DATA, path), &dataset)?,
        };
        if dataset.datatype != store.like.datatype || fill_element(&dataset)? != fill_element(&store.like)? {
            return Err(Error::invalid(
                "its dtype or fill value is not that of the other versions; use modify_metadata to change all",
            ));
        }
        let grid = Grid::new(&dataset, &store.chunk)?;
        let is_own = store.can_take_chunks_of(&dataset) && object.header.link_count() == 1;
        let changed = if is_own { dataset.own_chunk_positions(view)? } else { Vec::new() };

        let untouched =
            stand_in.filter(|it| is_own && changed.is_empty() && Arc::ptr_eq(&it.pristine, &object));
        if let Some(original) = untouched.map(|stand_in| stand_in.original)
            && grid.len() > MOST_CHUNKS_COPIED
            && !node.has_twin()
        {
            drop(node);
            return self.share(path, &original);
        }

        let loans = dataset.loans(view)?;
        let is_in_place = is_own && loans.as_ref().is_none_or(|(lender, _)| *lender == store.raw.address());
        // Borrowed strings that were written again share their heap objects with the lender.
        let gives_up_chunks = is_in_place && !(loans.is_some() && dataset.datatype.holds_pointers());
        let mut slots = loans.filter(|_| is_in_place).map(|(_, loans)| loans).unwrap_or_default();
        if !(is_in_place && changed.is_empty()) {
            let source = Source { node: &node, grid: &grid, gives_up_chunks };
            let mut intake = Intake::new(editor, &store, self.known.remove(path))?;
            match is_in_place {
                true => intake.absorb(editor, &source, changed.into_iter(), &mut slots)?,
                false => intake.absorb(editor, &source, grid.positions(), &mut slots)?,
            }
            self.known.insert(path.into(), intake.hashes);
        }
        if !is_in_place {
            return replace_dataset(editor, self.top, path, &node, &store, &grid, &slots).map(drop);
        }
        node.freeze();
        editor.beside(&node, |staged| {
            staged.make_virtual(&grid.mappings(&raw_path(path), &slots))?;
            store.sign(staged, path)
        })
    }

    fn share(&self, path: &[u8], original: &Node) -> Result<()> {
        self.editor.beside(self.top, |top| {
            top.unlink(path)?;
            top.link_hard(path, original)
        })?;
        if layout::find(&self.editor.reader()?, REWRITE_BARRIER)?.is_none() {
            layout::new_group(self.editor, REWRITE_BARRIER)?;
        }
        Ok(())
    }
}

/// Puts a dataset that shows `slots` in place of `old`, with its attributes.
pub fn replace_dataset(
    editor: &Editor,
    version: &Node,
    path: &[u8],
    old: &Node,
    store: &Store,
    grid: &Grid,
    slots: &Loans,
) -> Result<Node> {
    let object = old.read_beside(&editor.reader()?, |old| Ok(old.object.clone()))?;
    let new = editor.place(None, |editor| editor.new_dataset(&store.new_virtual(path, grid, slots), None))?;
    editor.beside(&new, |new| {
        new.inherit_attributes(&object, &[layout::CHUNKS, layout::RAW_DATA])?;
        store.sign(new, path)
    })?;
    layout::retire(editor, version, path, old)?;
    editor.beside(version, |version| version.link_hard(path, &new))?;
    Ok(new)
}
