//! Turning a staged tree into a version.

use std::sync::Arc;

use hyperslab_engine::{ChunkMap, Editor, Error, Node, Reader, Result};
use hyperslab_format::{Dims, ObjectKind};

use crate::grid::Grid;
use crate::layout::{self, COMMITTED, MESSAGE, PREVIOUS, TIMESTAMP, VERSIONS, join, quoted};
use crate::references::{self, Moves};
use crate::stage::{Overlay, Stage, check_new_name};
use crate::store::{Intake, Source, Store};
use crate::{attributes, interop_guards, log, values};

/// An untouched dataset of more chunks is linked into the new version, not described again.
const MOST_CHUNKS_COPIED: u64 = 64;

struct StagedDataset {
    path: Vec<u8>,
    node: Node,
    /// `None` for the first version of a dataset, or of a type of it.
    store: Option<Store>,
}

/// The members of a staged version, of which none will be refused.
pub struct Commit {
    groups: Vec<Node>,
    datasets: Vec<StagedDataset>,
}

impl Commit {
    pub fn check(reader: &Reader, stage: &Stage) -> Result<Self> {
        check_new_name(reader, &stage.name)?;
        let (mut groups, mut datasets) = (Vec::new(), Vec::new());
        for (path, node) in layout::members(reader, &stage.group)? {
            layout::check_path(&path)?;
            if node.kind() == ObjectKind::Dataset {
                let store = fitting_store(reader, stage, &path, &node)
                    .map_err(|error| error.during(quoted(&path)))?;
                datasets.push(StagedDataset { path, node, store });
            } else if layout::is_unshared(reader, &node)? {
                groups.push(node);
            } else {
                return Err(Error::invalid(format!(
                    "the group {} has a link outside the version",
                    quoted(&path)
                )));
            }
        }
        Ok(Self { groups, datasets })
    }

    pub fn apply(self, editor: &mut Editor, mut stage: Stage, time: &[u8], make_current: bool) -> Result<()> {
        let overlays: Vec<_> =
            self.datasets.iter().map(|it| stage.overlays.remove(&it.node.address())).collect();
        // The addresses of the datasets that end as other objects, with their paths.
        let mut replaced: Vec<_> = stage.overlays.iter().map(|(&at, gone)| (at, gone.path.clone())).collect();
        stage.expire_overlays(editor)?;
        let mut unsigned = Vec::new();
        for (staged, overlay) in self.datasets.into_iter().zip(overlays) {
            let (address, path) = (staged.node.address(), staged.path.clone());
            match staged.commit(editor, &stage.group, overlay).map_err(|error| error.during(quoted(&path)))? {
                Some(kept) => unsigned.push(kept),
                None => replaced.push((address, path)),
            }
        }
        let successor = |(address, path): (_, Vec<u8>)| {
            let found = layout::dataset_in(&editor.reader()?, &stage.group, &path)?;
            Ok((address, found.map(|node| node.address())))
        };
        let moves: Moves = replaced.into_iter().map(successor).collect::<Result<_>>()?;
        references::redirect_within(editor, &stage.group, &moves)?;
        // Lists of mappings pack well in the heap only with no string between them.
        for (node, store) in unsigned {
            editor.beside(&node, |dataset| store.sign(dataset))?;
        }
        editor.beside(&stage.group, |group| {
            attributes::set_text(group, PREVIOUS, &stage.previous)?;
            attributes::set_text(group, TIMESTAMP, time)?;
            if let Some(message) = &stage.message {
                attributes::set_text(group, MESSAGE, message)?;
            }
            attributes::set_true(group, COMMITTED)
        })?;
        log::add(editor, &stage.name, &stage.previous, time, make_current, |editor| {
            editor.link_hard(&join(VERSIONS, &stage.name), &stage.group)
        })?;
        stage.unlink(editor)?;
        self.groups.iter().chain([&stage.group]).for_each(Node::freeze);
        Ok(())
    }
}

fn fitting_store(reader: &Reader, stage: &Stage, path: &[u8], node: &Node) -> Result<Option<Store>> {
    let dataset = node.read_beside(reader, |staged| staged.dataset())?;
    layout::check_dataset(&dataset)?;
    let store = match stage.overlays.get(&node.address()).filter(|overlay| overlay.path == path) {
        Some(overlay) => Some(Store::numbered(reader, path, overlay.store)?),
        None => Store::fitting(reader, path, &dataset)?,
    };
    store.map(|store| store.check_fits(&dataset).map(|()| store)).transpose()
}

impl StagedDataset {
    /// Stores the chunks, and returns the dataset that shows them if it is still to be [signed](Store::sign).
    fn commit(
        self,
        editor: &mut Editor,
        top: &Node,
        overlay: Option<Overlay>,
    ) -> Result<Option<(Node, Store)>> {
        let (Self { path, node, store }, snapshot) = (self, editor.snapshot);
        let (object, dataset) =
            node.read_beside(&editor.reader()?, |staged| Ok((staged.object.clone(), staged.dataset()?)))?;
        let store = store.map_or_else(|| Store::add(editor, &path, &dataset), Ok)?;
        let grid = Grid::new(&dataset, &store.chunk)?;
        let is_own = store.can_take_chunks_of(&dataset) && object.header.link_count() == 1;
        let changed = if is_own { dataset.own_chunk_positions(snapshot)? } else { Vec::new() };

        let origin = overlay.filter(|it| it.path == path).map(|it| (it.original, it.pristine));
        if let Some((original, pristine)) = &origin
            && (is_own && changed.is_empty() && Arc::ptr_eq(pristine, &object))
            && grid.len() > MOST_CHUNKS_COPIED
            && !node.has_twin()
        {
            drop(node);
            return share(editor, top, &path, original).map(|()| None);
        }

        let in_base = dataset.base_chunks(snapshot)?;
        let (borrows, has_values) = (in_base.is_some(), dataset.datatype.holds_pointers());
        if !is_own || in_base.as_ref().is_some_and(|(base, _)| *base != store.raw.address()) {
            let (source, mut slots) =
                (Source { node: &node, grid: &grid, gives_up_chunks: false }, ChunkMap::new());
            let mut intake = Intake::open(editor, &store)?;
            intake.absorb(editor, &source, grid.positions(), &mut slots)?;
            intake.close(editor)?;
            return replace_dataset(editor, top, &path, &node, &store, &grid, &slots).map(|_| None);
        }

        let mut slots = in_base.map(|(_, in_base)| in_base).unwrap_or_default();
        if !changed.is_empty() {
            // A borrowed chunk that was written again shares its other values with the base.
            let source = Source { node: &node, grid: &grid, gives_up_chunks: !(borrows && has_values) };
            let mut intake = Intake::open(editor, &store)?;
            let new = intake.absorb(editor, &source, changed.iter().cloned(), &mut slots)?;
            intake.close(editor)?;
            if has_values && borrows == origin.is_some() {
                let is_left = |at: &Dims| !(source.gives_up_chunks && new.binary_search(at).is_ok());
                let left: Vec<_> = changed.into_iter().filter(is_left).collect();
                let original = origin.as_ref().map(|(original, _)| original);
                values::free_written(editor, &node, original, &left)?;
            }
        }
        node.freeze();
        editor.beside(&node, |staged| staged.make_virtual(&grid.mappings(&store.raw_path, &slots)))?;
        Ok(Some((node, store)))
    }
}

fn share(editor: &mut Editor, top: &Node, path: &[u8], original: &Node) -> Result<()> {
    editor.beside(top, |top| {
        top.unlink(path)?;
        top.link_hard(path, original)
    })?;
    interop_guards::forbid_rewriting(editor)
}

/// Puts a dataset that shows `slots` in place of `old`, with its attributes.
pub fn replace_dataset(
    editor: &mut Editor,
    version: &Node,
    path: &[u8],
    old: &Node,
    store: &Store,
    grid: &Grid,
    slots: &ChunkMap,
) -> Result<Node> {
    let object = old.read_beside(&editor.reader()?, |old| Ok(old.object.clone()))?;
    let new = editor.place(None, |editor| editor.new_dataset(&store.new_virtual(grid, slots), None))?;
    editor.beside(&new, |new| {
        new.inherit_attributes(&object, &[layout::CHUNKS, layout::RAW_DATA])?;
        store.sign(new)
    })?;
    references::hand_over_scales(editor, old)?;
    layout::retire(editor, version, path, old)?;
    editor.beside(version, |version| version.link_hard(path, &new))?;
    Ok(new)
}
