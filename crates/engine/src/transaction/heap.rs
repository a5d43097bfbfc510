//! Variable-length values in the global heap.
//!
//! Every element has an object of its own: libhdf5 frees an element's object when it overwrites the
//! element, and would take it from any other that shared it. Our objects say so in their reference count. Only
//! those are freed with their elements, because another writer's may have other users.

use std::collections::BTreeSet;
use std::ops::Range;

use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::message::{Class, Datatype, Layout, ReferenceKind};
use hyperslab_format::{Address, Collection, GlobalHeapWriter, HeapId, Sequence, VirtualMapping};
use hyperslab_memory::{self as memory, Scratch};

use super::Writer;
use super::delete::skip_damage;
use crate::runtime::lock;
use crate::{Dataset, Result};

/// How many bytes of a deleted dataset's elements are looked at before their values are freed.
const RELEASE_STEP: usize = 4 << 20;

#[derive(Default)]
pub(super) struct Heap {
    writer: GlobalHeapWriter,
    /// The collections that the writer has been given since the file was opened.
    known: BTreeSet<Address>,
}

impl Heap {
    pub fn has_collection_in(&self, range: Range<Address>) -> bool {
        self.known.range(range).next().is_some()
    }

    /// Stops adding to any collection, which a rollback may have undone.
    pub fn restart(&mut self) {
        self.writer = GlobalHeapWriter::default();
    }
}

/// Stores many values with one write for each collection.
pub struct HeapBatch<'a> {
    writer: &'a Writer,
    heap: &'a mut Heap,
    touched: Vec<Address>,
}

impl HeapBatch<'_> {
    #[inline]
    pub fn store(&mut self, bytes: &[u8]) -> Result<HeapId> {
        if self.touched.is_empty() {
            self.writer.snapshot.refuse_in_swmr("writing variable-length values")?;
        }
        let id = self.heap.writer.insert(self.writer, bytes)?;
        if self.touched.last() != Some(&id.collection) {
            self.touched.push(id.collection);
        }
        Ok(id)
    }
}

/// Visits the type and the bytes of each variable-length or reference part of some elements.
fn for_each_pointer(
    datatype: &Datatype,
    elements: &mut [u8],
    visit: &mut dyn FnMut(&Datatype, &mut [u8]) -> Result<()>,
) -> Result<()> {
    if !datatype.holds_pointers() {
        return Ok(());
    }
    for slot in Conversion::between(datatype, datatype, Loss::Allow)?.slots() {
        for element in elements.chunks_exact_mut(datatype.size) {
            slot.place
                .try_each(0, 0, &mut |at, _| visit(&slot.from, &mut element[at..][..slot.from.size]))?;
        }
    }
    Ok(())
}

impl Writer {
    /// The values that `work` stores can be read once it has returned.
    pub fn fill_heap<T>(&self, work: impl FnOnce(&mut HeapBatch) -> Result<T>) -> Result<T> {
        let heap = &mut *lock(&self.heap);
        let mut batch = HeapBatch { writer: self, heap, touched: Vec::new() };
        let result = work(&mut batch);
        let flushed = batch.heap.writer.flush(self);
        for collection in batch.touched {
            heap.known.insert(collection);
            self.snapshot.metadata.forget(collection);
        }
        result.and_then(|result| Ok(flushed.map(|()| result)?))
    }

    pub fn store_in_heap(&self, bytes: &[u8]) -> Result<HeapId> {
        self.fill_heap(|heap| heap.store(bytes))
    }

    pub fn store_mappings(&self, mappings: &[VirtualMapping]) -> Result<HeapId> {
        self.store_in_heap(&VirtualMapping::encode_all(self.snapshot.widths(), mappings)?)
    }

    pub fn heap_lacks_room(&self) -> bool {
        lock(&self.heap).writer.lacks_room()
    }

    /// Lets new values go to a collection that some element points to.
    pub fn offer_collection(&self, collection: Address) {
        let mut heap = lock(&self.heap);
        heap.known.insert(collection);
        heap.writer.offer(collection);
    }

    /// Gives each variable-length part of `elements` a new heap object with the same value.
    pub fn unshare(&self, datatype: &Datatype, elements: &mut [u8]) -> Result<()> {
        if !datatype.holds_pointers() {
            return Ok(());
        }
        // Threads fill chunks side by side. Without the lock, one could cache a collection that another is adding to.
        self.fill_heap(|heap| self.copy_values(heap, datatype, elements))
    }

    fn copy_values(&self, heap: &mut HeapBatch, datatype: &Datatype, elements: &mut [u8]) -> Result<()> {
        let widths = self.snapshot.widths();
        for_each_pointer(datatype, elements, &mut |part, bytes| {
            let mut copy = |id: HeapId, item: Option<&Datatype>| {
                let mut value =
                    memory::copied(self.snapshot.own_collection(id.collection)?.object(id.index)?)?;
                item.map_or(Ok(()), |item| self.copy_values(heap, item, &mut value))?;
                heap.store(&value)
            };
            match &part.class {
                Class::Reference(ReferenceKind::Region) => {
                    if let Some(id) = HeapId::parse(bytes, widths)? {
                        copy(id, None)?.encode(widths, bytes);
                    }
                }
                Class::Reference(_) => {}
                class => {
                    let item = if let Class::Sequence(item) = class { Some(&**item) } else { None };
                    let Sequence { count, id } = Sequence::parse(bytes, widths)?;
                    Sequence { count, id: id.map(|id| copy(id, item)).transpose()? }.encode(widths, bytes);
                }
            }
            Ok(())
        })
    }

    /// Adds to `found` the heap objects that `elements` use.
    pub fn find_values(
        &self,
        datatype: &Datatype,
        elements: &mut [u8],
        found: &mut Vec<HeapId>,
    ) -> Result<()> {
        let widths = self.snapshot.widths();
        for_each_pointer(datatype, elements, &mut |part, bytes| {
            let id = match &part.class {
                Class::Reference(ReferenceKind::Region) => HeapId::parse(bytes, widths)?,
                Class::Reference(_) => None,
                _ => Sequence::parse(bytes, widths)?.id,
            };
            let Some(id) = id else { return Ok(()) };
            if let Class::Sequence(item) = &part.class
                && item.holds_pointers()
                && let collection = self.snapshot.own_collection(id.collection)?
                && collection.has_sole_user(id.index, widths)
            {
                self.find_values(item, &mut memory::copied(collection.object(id.index)?)?, found)?;
            }
            Ok(memory::push(found, id)?)
        })
    }

    /// Frees heap objects that certainly have no other user.
    pub fn free_heap_objects(&self, objects: Vec<HeapId>) -> Result<()> {
        self.remove_objects(objects, |_, _| true)
    }

    /// Frees those of the values, whose elements are gone, that say they have no other user.
    pub fn release_values(&self, values: Vec<HeapId>) -> Result<()> {
        self.remove_objects(values, |collection, index| {
            collection.has_sole_user(index, self.snapshot.widths())
        })
    }

    fn remove_objects(
        &self,
        mut objects: Vec<HeapId>,
        may_go: impl Fn(&Collection, u32) -> bool,
    ) -> Result<()> {
        objects.sort_unstable_by_key(|id| (id.collection, id.index));
        let mut heap = lock(&self.heap);
        for same in objects.chunk_by(|a, b| a.collection == b.collection) {
            let address = same[0].collection;
            let Some(collection) = skip_damage(self.snapshot.own_collection(address))? else { continue };
            let is_listed = |index| same.binary_search_by_key(&index, |id| id.index).is_ok();
            heap.known.insert(address);
            self.snapshot.metadata.forget(address);
            heap.writer.remove(self, &collection, |index| is_listed(index) && may_go(&collection, index))?;
        }
        if objects.first().map(|id| id.collection) != objects.last().map(|id| id.collection) {
            heap.writer.start_small();
        }
        Ok(())
    }

    /// Releases the values of all elements of a dataset that is being deleted.
    pub(super) fn release_all_values(&self, dataset: &Dataset) -> Result<()> {
        let (snapshot, datatype, mut found) = (&*self.snapshot, &dataset.datatype, Vec::new());
        dataset.check_storage(snapshot)?;
        let mut release = |bytes: &mut [u8]| {
            self.find_values(datatype, bytes, &mut found)?;
            let is_due = size_of_val(&found[..]) >= RELEASE_STEP;
            if is_due { self.release_values(std::mem::take(&mut found)) } else { Ok(()) }
        };
        match &dataset.layout {
            Layout::Chunked(_) => {
                let mut bytes = Scratch::new(dataset.chunk_bytes())?;
                for position in dataset.own_chunk_positions(snapshot)? {
                    self.load_chunk(dataset, &position, &mut bytes)?;
                    release(&mut bytes)?;
                }
            }
            Layout::Contiguous { address: Some(address), .. } => {
                let (total, step) = (dataset.decoded_bytes(), RELEASE_STEP.next_multiple_of(datatype.size));
                for start in (0..total).step_by(step) {
                    let mut bytes = Scratch::new((total - start).min(step as u64) as usize)?;
                    snapshot.disk.read_exact(address.plus(start), &mut bytes)?;
                    release(&mut bytes)?;
                }
            }
            Layout::Compact(bytes) => release(&mut bytes.to_vec())?,
            Layout::Contiguous { address: None, .. } | Layout::Virtual(_) => {}
        }
        self.release_values(found)
    }
}

impl Dataset {
    /// Whether its elements point into the heap, at values that go when they do. An overlay's may be its base's.
    pub(crate) fn owns_values(&self, writer: &Writer) -> bool {
        self.datatype.holds_pointers() && !self.is_virtual() && self.overlay(&writer.snapshot).is_none()
    }
}
