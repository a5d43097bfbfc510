//! Bringing a store into line with the versions that use it.

use std::collections::BTreeMap;

use foldhash::HashSet;
use hyperslab_engine::runtime::host;
use hyperslab_engine::{Editor, Error, Node, Reader, Result};
use hyperslab_format::Dims;

use super::catalogue::Catalogue;
use super::hash_table::Row;
use super::{Store, digest};
use crate::grid::{Grid, selection};
use crate::layout::{self, HASH_INDEX, RAW_DATA};
use crate::{rows, values};

/// How many heap objects are gathered before they are freed.
const HEAP_BATCH: usize = 1 << 20;

/// The extent of the chunk in each slot that some version uses.
pub type Usage = BTreeMap<u64, Dims>;

impl Store {
    /// What `versions` use through their datasets at `path`, or `None` if they have none.
    pub fn usage(&self, reader: &Reader, path: &[u8], versions: &[Node]) -> Result<Option<Usage>> {
        let (mut seen, mut usage) = (HashSet::default(), Usage::new());
        for version in versions {
            let Some(node) = layout::dataset_in(reader, version, path)? else { continue };
            if self.holds(reader, &node)? && seen.insert(node.address()) {
                let grid = Grid::new(&*layout::plain_dataset(reader.snapshot, &node)?, &self.chunk)?;
                for (position, slot) in grid.slots(reader.snapshot)? {
                    usage.entry(slot).or_insert_with(|| grid.extent(&position));
                }
            }
        }
        if let Some(last) = usage.keys().next_back()
            && self.slots(reader).is_ok_and(|count| *last >= count)
        {
            return Err(Error::damaged("a version maps a chunk past the end of its store"));
        }
        Ok((!seen.is_empty()).then_some(usage))
    }

    pub(super) fn read_slot(&self, reader: &Reader, slot: u64, extent: &[u64]) -> Result<Vec<u8>> {
        host::check_interrupt()?;
        let mut start = self.position(slot);
        start[0] *= self.chunk[0];
        let part = selection(&start, extent)?;
        self.raw.read_beside(reader, |raw| rows::read_selection(raw, &part))
    }

    /// Frees the variable-length values of `slots`, which no other element shares.
    fn free_values(&self, editor: &mut Editor, slots: impl Iterator<Item = u64>) -> Result<()> {
        if !self.like.datatype.holds_pointers() {
            return Ok(());
        }
        let (reader, mut objects) = (editor.reader()?, Vec::new());
        let rows = self.raw.read_beside(&reader, |raw| Ok(raw.dataset()?.shape()[0]))?;
        for slot in slots {
            let mut extent = self.chunk.clone();
            extent[0] = extent[0].min(rows - slot * self.chunk[0]);
            let elements = self.read_slot(&reader, slot, &extent)?;
            objects.extend(values::heap_objects(&reader, &self.like.datatype, &elements)?);
            if objects.len() >= HEAP_BATCH {
                editor.free_heap_objects(std::mem::take(&mut objects))?;
            }
        }
        editor.free_heap_objects(objects)
    }

    /// Frees the other slots, and makes a table with `row` for each of `usage`.
    fn keep(
        &self,
        editor: &mut Editor,
        usage: &Usage,
        mut row: impl FnMut(u64, &Dims) -> Result<Row>,
    ) -> Result<()> {
        let count = self.slots(&editor.reader()?)?;
        let unused = || (0..count).filter(|slot| !usage.contains_key(slot));
        self.free_values(editor, unused())?;
        editor.beside(&self.raw, |raw| raw.discard_chunks(unused().map(|slot| self.position(slot))))?;
        let len = usage.last_key_value().map_or(0, |(last, _)| last + 1);
        let rows = (0..len).map(|slot| match usage.get(&slot) {
            Some(extent) => row(slot, extent),
            None => Ok(Row::free(slot, self.chunk[0])),
        });
        Catalogue::replace(editor, self, &rows.collect::<Result<Vec<_>>>()?)
    }

    /// Frees the slots that are not in `usage`.
    pub fn prune(&self, editor: &mut Editor, usage: &Usage) -> Result<()> {
        let rows = self.rows(&editor.reader()?)?;
        self.keep(editor, usage, |slot, _| Ok(rows[slot as usize]))
    }

    /// Like [`prune`](Self::prune), with every hash computed again. The old table may be missing or damaged.
    pub fn rehash(&self, editor: &mut Editor, usage: &Usage) -> Result<()> {
        let (reader, mut seen) = (editor.reader()?, HashSet::default());
        self.keep(editor, usage, |slot, extent| {
            let elements = self.read_slot(&reader, slot, extent)?;
            let hash = digest::of_chunk(&reader, &self.like.datatype, &elements, extent)?;
            let hash = if seen.insert(hash) { hash } else { digest::of_duplicate(&hash, slot) };
            Ok(Row::new(hash, slot * self.chunk[0], extent[0]))
        })
    }

    /// Deletes the store, and the groups that held nothing else.
    pub fn remove(self, editor: &mut Editor) -> Result<()> {
        let reader = editor.reader()?;
        let slots = 0..self.slots(&reader)?;
        self.free_values(editor, slots.clone())?;
        if self.like.datatype.holds_pointers() {
            // Or deleting the dataset would follow their pointers again.
            editor.beside(&self.raw, |raw| raw.discard_chunks(slots.map(|slot| self.position(slot))))?;
        }
        layout::retire(editor, editor.node, &self.path_of(RAW_DATA), &self.raw)?;
        layout::unlink_any(editor, &self.table_path())?;
        layout::unlink_any(editor, &self.path_of(HASH_INDEX))?;
        layout::unlink_empty_groups(editor, &self.home)
    }

    /// Puts this store in the place of `old`, which goes.
    pub fn replace(self, editor: &mut Editor, old: Self) -> Result<()> {
        let places = [RAW_DATA, old.table_name, HASH_INDEX].map(|name| old.path_of(name));
        old.remove(editor)?;
        for (name, place) in [RAW_DATA, self.table_name, HASH_INDEX].into_iter().zip(places) {
            if let Some(node) = layout::find(&editor.reader()?, &self.path_of(name))? {
                editor.link_hard(&place, &node)?;
            }
        }
        editor.unlink(&self.home)
    }
}
