//! Variable-length values in the global heap.
//!
//! Every element has an object of its own: libhdf5 frees an element's object when it overwrites the
//! element, and would take it from any other that shared it.

use std::collections::BTreeSet;
use std::ops::Range;

use hyperslab_convert::{Conversion, Loss};
use hyperslab_format::message::{Class, Datatype, ReferenceKind};
use hyperslab_format::{Address, Collection, GlobalHeapWriter, HeapId, Sequence, VirtualMapping};
use hyperslab_memory as memory;

use super::Writer;
use crate::Result;
use crate::runtime::lock;

#[derive(Default)]
pub(super) struct Heap {
    writer: GlobalHeapWriter,
    /// The collections made since the file was opened.
    own: BTreeSet<Address>,
}

impl Heap {
    pub fn has_collection_in(&self, range: Range<Address>) -> bool {
        self.own.range(range).next().is_some()
    }

    /// Stops adding to the current collection, which a rollback may have undone.
    pub fn restart(&mut self) {
        self.writer = GlobalHeapWriter::default();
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
    pub fn store_in_heap(&self, bytes: &[u8]) -> Result<HeapId> {
        let mut heap = lock(&self.heap);
        let id = heap.writer.insert(self, bytes)?;
        heap.own.insert(id.collection);
        self.snapshot.metadata.forget(id.collection);
        Ok(id)
    }

    pub fn store_mappings(&self, mappings: &[VirtualMapping]) -> Result<HeapId> {
        self.store_in_heap(&VirtualMapping::encode_all(self.snapshot.widths(), mappings)?)
    }

    /// Gives each variable-length part of `elements` a new heap object with the same value.
    pub fn unshare(&self, datatype: &Datatype, elements: &mut [u8]) -> Result<()> {
        let widths = self.snapshot.widths();
        for_each_pointer(datatype, elements, &mut |part, bytes| {
            let copy = |id: HeapId, item: Option<&Datatype>| {
                let mut value =
                    memory::copied(self.snapshot.own_collection(id.collection)?.object(id.index)?)?;
                item.map_or(Ok(()), |item| self.unshare(item, &mut value))?;
                self.store_in_heap(&value)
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

    /// Frees a heap object that certainly has no other user.
    pub(super) fn free_heap_object(&self, id: HeapId) -> Result<()> {
        lock(&self.heap).writer.remove(self, id)?;
        self.snapshot.metadata.forget(id.collection);
        Ok(())
    }

    /// Like [`free_heap_object`](Self::free_heap_object), for many at once.
    pub fn free_heap_objects(&self, mut objects: Vec<HeapId>) -> Result<()> {
        objects.sort_unstable_by_key(|id| (id.collection, id.index));
        objects.dedup();
        for same in objects.chunk_by(|a, b| a.collection == b.collection) {
            let [others @ .., last] = same else { continue };
            let indexes: Vec<u32> = others.iter().map(|id| id.index).collect();
            Collection::remove_objects(self, last.collection, &indexes)?;
            // This frees an empty collection, and notes the room in the one that is being filled.
            self.free_heap_object(*last)?;
        }
        // Collections grow with all that has been stored. Now a few lasting values would keep a large one.
        if objects.first().map(|id| id.collection) != objects.last().map(|id| id.collection) {
            lock(&self.heap).restart();
        }
        Ok(())
    }

    /// Frees the heap objects of elements that are gone. Only our own are known to have no other user.
    pub(super) fn free_in_heap(&self, datatype: &Datatype, elements: &mut [u8]) -> Result<()> {
        for_each_pointer(datatype, elements, &mut |part, bytes| {
            if let Class::Text { .. } | Class::Sequence(_) = part.class
                && let Some(id) = Sequence::parse(bytes, self.snapshot.widths())?.id
            {
                let is_own = lock(&self.heap).own.contains(&id.collection);
                if is_own {
                    self.free_heap_object(id)?;
                }
            }
            Ok(())
        })
    }
}
