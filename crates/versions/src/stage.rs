//! A version that is being staged: a copy of another's tree, whose datasets borrow that one's chunks.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use hyperslab_engine::{Editor, Error, Node, Object, Reader, Result};
use hyperslab_format::{Address, ObjectKind};

use crate::grid::Grid;
use crate::layout::{self, CHUNKS, RAW_DATA, STAGED, join, quoted};
use crate::references::{self, Moves};
use crate::store::Store;
use crate::{attributes, tags, values};

/// A staged dataset that stands for one of the previous version.
pub(crate) struct Overlay {
    pub path: Vec<u8>,
    pub original: Node,
    pub node: Node,
    /// The number of the store that it borrows from.
    pub store: u64,
    /// Its state when staging began. Any change but one to a waiting chunk replaces that.
    pub pristine: Arc<Object>,
}

pub struct Stage {
    pub group: Node,
    /// Why the version was made.
    pub message: Option<Vec<u8>>,
    pub(crate) name: Vec<u8>,
    pub(crate) previous: Vec<u8>,
    pub(crate) overlays: HashMap<Address, Overlay>,
}

pub(crate) fn check_new_name(reader: &Reader, name: &[u8]) -> Result<()> {
    if !layout::is_version_name(name) {
        return Err(Error::invalid(format!("{} cannot be the name of a version", quoted(name))));
    }
    tags::check_unused(reader, name)
}

/// Fails while a version is being staged, as it borrows chunks that must stay.
pub(crate) fn check_none_staged(reader: &Reader) -> Result<()> {
    match layout::find(reader, STAGED)? {
        Some(_) => Err(Error::invalid("the history cannot be changed while a version is being staged")),
        None => Ok(()),
    }
}

/// Frees the variable-length values that were written to a staged dataset.
fn free_values(editor: &mut Editor, staged: &Node, original: Option<&Node>) -> Result<()> {
    let (snapshot, dataset) = (editor.snapshot, layout::plain_dataset(editor.snapshot, staged)?);
    let has_values = dataset.datatype.holds_pointers() && dataset.chunking().is_ok();
    if has_values && dataset.base_chunks(snapshot)?.is_some() == original.is_some() {
        let positions = dataset.own_chunk_positions(snapshot)?;
        values::free_written(editor, staged, original, &positions)?;
        // Or deleting the dataset would follow their pointers again.
        editor.beside(staged, |staged| staged.discard_chunks(positions))?;
    }
    Ok(())
}

impl Stage {
    /// The members of `previous`, if the version `name` can start from it.
    pub(crate) fn check(reader: &Reader, name: &[u8], previous: &[u8]) -> Result<Vec<(Vec<u8>, Node)>> {
        check_new_name(reader, name)?;
        if layout::find(reader, &join(STAGED, name))?.is_some() {
            return Err(Error::invalid(format!("the version {} is already being staged", quoted(name))));
        }
        let base = layout::given_version(reader, previous)?;
        attributes::check_committed(reader, &base, previous)?;
        layout::members(reader, &base)
    }

    pub(crate) fn begin(
        editor: &mut Editor,
        name: &[u8],
        previous: &[u8],
        members: Vec<(Vec<u8>, Node)>,
    ) -> Result<Self> {
        let group = layout::new_group(editor, &join(STAGED, name))?;
        let mut stage = Self {
            group,
            message: None,
            name: name.into(),
            previous: previous.into(),
            overlays: HashMap::default(),
        };
        let (mut moves, mut copies) = (Moves::default(), Vec::new());
        for (path, original) in members {
            let (address, object) = (original.address(), editor.snapshot.object(original.address())?);
            let copy = if original.kind() == ObjectKind::Group {
                let ordered = object.links(editor.snapshot)?.tracks_order();
                let copy = editor
                    .beside(&stage.group, |top| top.place(Some(&path), |top| top.new_group(ordered)))?;
                editor.beside(&copy, |copy| copy.inherit_attributes(&object, &[]))?;
                copy
            } else {
                stage.add_overlay(editor, path, original, &object)?
            };
            moves.insert(address, Some(copy.address()));
            copies.push(copy);
        }
        let base = layout::given_version(&editor.reader()?, previous)?;
        moves.insert(base.address(), Some(stage.group.address()));
        references::redirect(editor, copies.iter(), &moves)?;
        Ok(stage)
    }

    fn add_overlay(
        &mut self,
        editor: &mut Editor,
        path: Vec<u8>,
        original: Node,
        object: &Object,
    ) -> Result<Node> {
        let (store, model) = (
            Store::of_committed(&editor.reader()?, &path, &original)?,
            object.plain_dataset(editor.snapshot)?,
        );
        if model.datatype != store.like.datatype || model.chunking().is_ok() {
            return Err(Error::damaged(format!("{} does not fit its stored chunks", quoted(&path))));
        }
        let (grid, new) = (Grid::new(&model, &store.chunk)?, store.new_overlay(&model));
        let node =
            editor.beside(&self.group, |top| top.place(Some(&path), |top| top.new_dataset(&new, None)))?;
        let pristine = editor.beside(&node, |overlay| {
            overlay.inherit_attributes(object, &[CHUNKS, RAW_DATA])?;
            overlay.overlay_on(store.raw.address(), move |snapshot| grid.slots(snapshot));
            Ok(overlay.reader()?.object)
        })?;
        let store = store.number.unwrap_or(0);
        self.overlays.insert(node.address(), Overlay { path, original, node: node.clone(), store, pristine });
        Ok(node)
    }

    /// Ends the overlays that are left, which are no longer in the tree and must not outlast their base.
    pub(crate) fn expire_overlays(&mut self, editor: &mut Editor) -> Result<()> {
        self.overlays.drain().try_for_each(|(_, Overlay { node, .. })| {
            let is_linked = |it: &Reader| Ok(it.object.header.link_count() > 0 && it.path()?.is_some());
            if node.read_beside(&editor.reader()?, is_linked)? {
                return Err(Error::invalid("a staged dataset cannot be linked or moved out of its version"));
            }
            layout::expire(editor, &node)
        })
    }

    /// Takes the tree out of the group of staged versions, and that away if it is the last.
    pub(crate) fn unlink(&self, editor: &mut Editor) -> Result<()> {
        editor.unlink(&join(STAGED, &self.name))?;
        let reader = editor.reader()?;
        if layout::link_count(&reader, &reader.get(STAGED)?)? == 0 { editor.unlink(STAGED) } else { Ok(()) }
    }

    /// Deletes the tree, and nothing else. Whoever holds a part of it gets errors.
    pub(crate) fn discard(mut self, editor: &mut Editor) -> Result<()> {
        let (reader, mut pending, mut seen) =
            (editor.reader()?, vec![self.group.clone()], HashSet::default());
        while let Some(node) = pending.pop() {
            // What has another link may be the user's, and stays.
            if !layout::is_unshared(&reader, &node)? || !seen.insert(node.address()) {
                continue;
            }
            if node.kind() == ObjectKind::Group {
                let group = editor.snapshot.object(node.address())?;
                for (_, address) in group.listing(editor.snapshot)?.by_name() {
                    pending.extend(address.map(|address| reader.dereference(address)).transpose()?);
                }
            }
            let original = self.overlays.remove(&node.address()).map(|overlay| overlay.original);
            if node.kind() == ObjectKind::Dataset {
                free_values(editor, &node, original.as_ref())?;
            }
            layout::expire(editor, &node)?;
        }
        self.unlink(editor)?;
        self.expire_overlays(editor)
    }
}
