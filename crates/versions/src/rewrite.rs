//! Giving every version of a dataset another type, fill value, chunk shape or compression.

use foldhash::HashMap;
use hyperslab_engine::{ChunkMap, Dataset, Editor, Node, Result};
use hyperslab_format::Dims;

use crate::commit::replace_dataset;
use crate::grid::Grid;
use crate::layout::{self, STAGED};
use crate::references::{self, Moves};
use crate::store::{Intake, Source, Store};

/// Stores every version of the dataset at `path` that is in `old` again, the way that `model` is stored.
pub fn rewrite(editor: &mut Editor, path: &[u8], old: Store, model: &Dataset) -> Result<()> {
    let reader = editor.reader()?;
    let mut new = Store::create(editor, STAGED.into(), model)?;
    new.raw_path.clone_from(&old.raw_path);
    let mut intake = Intake::open(editor, &new)?;
    // What has become of each old dataset, and of each old slot if the chunks keep their shape.
    let (mut replaced, mut moved) = (HashMap::<_, Node>::default(), HashMap::<u64, Option<u64>>::default());
    for version in layout::versions(&reader)? {
        let Some(node) = layout::dataset_in(&reader, &version, path)? else { continue };
        if !old.holds(&reader, &node)? {
            continue;
        }
        let moved_to = |new: &Node| Moves::from_iter([(node.address(), Some(new.address()))]);
        if let Some(replacement) = replaced.get(&node.address()) {
            layout::retire(editor, &version, path, &node)?;
            editor.beside(&version, |version| version.link_hard(path, replacement))?;
            references::redirect_within(editor, &version, &moved_to(replacement))?;
            continue;
        }
        let grid = Grid::new(&*layout::plain_dataset(editor.snapshot, &node)?, &new.chunk)?;
        let (source, mut slots) =
            (Source { node: &node, grid: &grid, gives_up_chunks: false }, ChunkMap::new());
        if old.chunk == new.chunk {
            let old_slots = grid.slots(editor.snapshot)?;
            let unseen = old_slots.iter().filter(|(_, slot)| !moved.contains_key(slot));
            let unseen: Vec<Dims> = unseen.map(|(position, _)| position.clone()).collect();
            intake.absorb(editor, &source, unseen.into_iter(), &mut slots)?;
            for (position, old_slot) in old_slots {
                let slot = *moved.entry(old_slot).or_insert_with(|| slots.get(&position).copied());
                slots.extend(slot.map(|slot| (position, slot)));
            }
        } else {
            intake.absorb(editor, &source, grid.positions(), &mut slots)?;
        }
        let replacement = replace_dataset(editor, &version, path, &node, &new, &grid, &slots)?;
        references::redirect_within(editor, &version, &moved_to(&replacement))?;
        replaced.insert(node.address(), replacement);
    }
    intake.close(editor)?;
    new.replace(editor, old)
}
