//! The variable-length values of elements that are written, replaced or dropped.

use hyperslab_convert::Conversion;
use hyperslab_format::{Dims, HeapId};
use hyperslab_memory::{self as memory, Scratch};

use super::editor::Role;
use super::{Editor, Elements};
use crate::transaction::{HeapBatch, for_each_part_outside, skip_unreadable};
use crate::{Axis, Dataset, Result, Selection};

/// How many elements on either side are asked where their values are, and how many of those places are tried.
const NEIGHBOURS: u64 = 256;
const OFFERED_COLLECTIONS: usize = 16;

impl Editor<'_> {
    /// Stores one variable-length value or region.
    pub fn store_in_heap(&mut self, bytes: &[u8]) -> Result<HeapId> {
        self.fill_heap(bytes.len(), |heap| heap.store(bytes))
    }

    /// Stores any number of them, of about `bytes` in all. They can be read once `work` has returned.
    pub fn fill_heap<T>(
        &mut self,
        bytes: usize,
        work: impl FnOnce(&mut HeapBatch) -> Result<T>,
    ) -> Result<T> {
        self.txn.find_space(bytes as u64)?;
        self.writer.fill_heap(work)
    }

    /// Lets the values of a write fill the room that earlier writes left among those that it replaces.
    pub fn keep_values_among(&mut self, selection: &Selection) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        if !dataset.owns_values(self.writer) || selection.check(dataset.shape()).is_err() {
            return Ok(());
        }
        self.keep_values_near(selection.first_row())?;
        if (2..dataset.space.count()).contains(&(selection.count() as u64)) && !selection.broadcast {
            let values = self.values_in(selection)?;
            let runs = values.chunk_by(|a, b| a.collection == b.collection);
            runs.for_each(|run| self.writer.offer_collection(run[0].collection));
        }
        Ok(())
    }

    /// Lets the next values join those of the elements near `row`, or each opening would start a collection.
    pub fn keep_values_near(&mut self, row: u64) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        if !dataset.owns_values(self.writer) || !self.writer.heap_lacks_room() || dataset.space.count() == 0 {
            return Ok(());
        }
        let (mut room, mut axes) = (NEIGHBOURS, Vec::new());
        for (axis, &extent) in dataset.shape().iter().enumerate().rev() {
            let centre = if axis == 0 { row.min(extent) } else { 0 };
            axes.insert(0, Axis::range(centre.saturating_sub(room)..extent.min(centre + room)));
            room = (room / extent).max(1);
        }
        let mut collections: Vec<_> =
            self.values_in(&Selection::new(axes)?)?.into_iter().map(|id| id.collection).collect();
        collections.sort_unstable();
        collections.dedup();
        // The latest collections are the likeliest to have room.
        collections.iter().rev().take(OFFERED_COLLECTIONS).for_each(|&it| self.writer.offer_collection(it));
        Ok(())
    }

    /// The values that the selected elements own, to be [released](Self::release_values) once those are gone.
    pub fn values_in(&self, selection: &Selection) -> Result<Vec<HeapId>> {
        self.values_outlasted(&*self.reader()?.dataset()?, selection, None)
    }

    /// The values that a write of the caller's own will leave without an element. A client may be moving them.
    pub(super) fn values_replaced(
        &self,
        dataset: &Dataset,
        selection: &Selection,
        elements: Elements,
    ) -> Result<Vec<HeapId>> {
        if self.role == Role::Nested {
            Ok(Vec::new())
        } else {
            self.values_outlasted(dataset, selection, Some(elements))
        }
    }

    fn values_outlasted(
        &self,
        dataset: &Dataset,
        selection: &Selection,
        new: Option<Elements>,
    ) -> Result<Vec<HeapId>> {
        if !dataset.owns_values(self.writer) {
            return Ok(Vec::new());
        }
        let (datatype, mut values, mut kept) = (&dataset.datatype, Vec::new(), Vec::new());
        let mut find = || {
            let mut stored = memory::zeroed(selection.buffer_len.saturating_mul(datatype.size))?;
            dataset.read_into(
                &self.reader()?,
                selection,
                &Conversion::identity(datatype.size),
                &mut stored,
            )?;
            self.writer.find_values(datatype, &mut stored, &mut values)?;
            if let Some(new) = new.filter(|new| new.conversion.keeps_target()) {
                new.conversion.apply(new.bytes, &mut stored);
                self.writer.find_values(datatype, &mut stored, &mut kept)?;
            }
            // An element that was never written shows the fill value's own objects.
            self.writer.find_values(
                datatype,
                &mut dataset.fill_bytes()?.unwrap_or_default().to_vec(),
                &mut kept,
            )
        };
        if skip_unreadable(find())?.is_none() {
            return Ok(Vec::new());
        }
        if !kept.is_empty() {
            let kept: foldhash::HashSet<_> = kept.into_iter().collect();
            values.retain(|id| !kept.contains(id));
        }
        Ok(values)
    }

    /// Like [`values_replaced`](Self::values_replaced), for what lies outside `kept` in the chunks at `positions`.
    pub(super) fn values_outside(
        &self,
        dataset: &Dataset,
        positions: &[Dims],
        kept: &[u64],
    ) -> Result<Vec<HeapId>> {
        let mut values = Vec::new();
        for position in positions.iter().filter(|_| self.role != Role::Nested) {
            let mut bytes = Scratch::new(dataset.chunk_bytes())?;
            skip_unreadable(self.writer.load_chunk(dataset, position, &mut bytes).and_then(|()| {
                for_each_part_outside(dataset, position, kept, &mut bytes, |part| {
                    self.writer.find_values(&dataset.datatype, part, &mut values)
                })
            }))?;
        }
        Ok(values)
    }

    /// Gives back the space of values whose elements are gone.
    pub fn release_values(&mut self, values: Vec<HeapId>) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        self.if_memory_allows(|editor| editor.writer.release_values(values))
    }

    /// Frees heap objects that nothing will point to once the change under way is complete.
    pub fn free_heap_objects(&mut self, objects: Vec<HeapId>) -> Result<()> {
        self.txn.indivisibly(|txn| txn.writer.free_heap_objects(objects))
    }
}
