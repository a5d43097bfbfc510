//! Adding objects to the global heap, and removing them.

use std::collections::BTreeSet;

use hyperslab_memory as memory;

use super::global::{SOLE_USER, prefix_size};
use super::{Collection, HeapId};
use crate::encoder::Encoder;
use crate::{Address, Error, Result, Sink, Widths};

/// libhdf5 refuses a smaller collection.
const SMALLEST: u64 = 4096;
/// Reading or removing one object costs a pass over its collection, so shared ones stay small.
const LARGEST_SHARED: u64 = 32 << 10;

/// Packs objects into collections. After a rollback it must be replaced by a new one.
#[derive(Default)]
pub struct GlobalHeapWriter {
    filling: Option<Filling>,
    /// Collections that may have room.
    offered: BTreeSet<Address>,
    /// The size of the shared collections made so far, in step with which new ones grow.
    allocated: u64,
}

struct Filling {
    address: Address,
    size: u64,
    /// Where `unwritten` goes. It is 0 until a new collection is first written.
    written: u64,
    unwritten: Encoder,
    last_index: u16,
}

/// Adds the object that stands for `size` bytes of free space. Less room than a prefix goes unmarked.
fn mark_free(encoder: &mut Encoder, size: u64, widths: Widths) {
    if size >= prefix_size(widths) as u64 {
        encoder.zeros(8).length(size).align(8);
    }
}

impl Filling {
    fn create(sink: &dyn Sink, size: u64) -> Result<Self> {
        // The encoder's buffer may double for the last few bytes.
        memory::ensure((size as usize).saturating_mul(2))?;
        let mut unwritten = Encoder::new(sink.superblock().widths);
        unwritten.reserve(size as usize).bytes(Collection::SIGNATURE).u8(1).zeros(3).length(size).align(8);
        Ok(Self { address: sink.allocate(size)?, size, written: 0, unwritten, last_index: 0 })
    }

    /// Goes on after the last object of a stored collection, unless that is damaged or not worth the reading.
    fn open(sink: &dyn Sink, address: Address) -> Result<Option<Self>> {
        let widths = sink.superblock().widths;
        let read = |size| (size <= 2 * LARGEST_SHARED).then(|| Collection::read(sink, address)).transpose();
        let collection = match Collection::stored_size(sink, address).and_then(read) {
            Err(Error::Damaged { .. }) => None,
            collection => collection?,
        };
        Ok(collection.map(|collection| Self {
            address,
            size: collection.bytes.len() as u64,
            written: collection.used(widths) as u64,
            unwritten: Encoder::new(widths),
            last_index: collection.objects.last().map_or(0, |(index, _)| *index),
        }))
    }

    fn used(&self) -> u64 {
        self.written + self.unwritten.position() as u64
    }

    fn fits(&self, needed: u64) -> bool {
        self.used() + needed <= self.size && self.last_index < u16::MAX
    }

    #[inline]
    fn push(&mut self, bytes: &[u8]) -> HeapId {
        self.last_index += 1;
        let prefix = u64::from(self.last_index) | u64::from(SOLE_USER) << 16;
        // A length has at most 8 bytes, and is padded to that.
        let prefix = u128::from(prefix) | (bytes.len() as u128) << 64;
        self.unwritten.bytes(&prefix.to_le_bytes()).bytes(bytes).align(8);
        HeapId { collection: self.address, index: self.last_index.into() }
    }

    fn flush(&mut self, sink: &dyn Sink) -> Result<()> {
        let (start, used) = (self.written, self.used());
        if used == start {
            return Ok(());
        }
        mark_free(&mut self.unwritten, self.size - used, sink.superblock().widths);
        let mut bytes = self.unwritten.finish();
        if start == 0 {
            bytes.resize(self.size as usize, 0);
        }
        self.written = used;
        sink.write(self.address.plus(start), &bytes)
    }
}

impl GlobalHeapWriter {
    /// The object can be read only after a [`flush`](Self::flush).
    #[inline]
    pub fn insert(&mut self, sink: &dyn Sink, bytes: &[u8]) -> Result<HeapId> {
        let prefix = prefix_size(sink.superblock().widths) as u64;
        let needed = prefix + bytes.len().next_multiple_of(8) as u64;
        match &mut self.filling {
            Some(filling) if filling.fits(needed) => Ok(filling.push(bytes)),
            _ if prefix + needed >= SMALLEST => {
                let mut alone = Filling::create(sink, prefix + needed)?;
                let id = alone.push(bytes);
                alone.flush(sink).map(|()| id)
            }
            _ => {
                let next = self.next_filling(sink, prefix, needed)?;
                Ok(self.filling.insert(next).push(bytes))
            }
        }
    }

    fn next_filling(&mut self, sink: &dyn Sink, prefix: u64, needed: u64) -> Result<Filling> {
        self.flush(sink)?;
        while let Some(address) = self.offered.pop_first() {
            if let Some(filling) = Filling::open(sink, address)?.filter(|filling| filling.fits(needed)) {
                return Ok(filling);
            }
        }
        // A whole number of objects like this one, so that a run of them wastes nothing.
        let room = (self.allocated / 16).clamp(SMALLEST, LARGEST_SHARED) - prefix;
        let size = sink.footprint(prefix + room.next_multiple_of(needed))?;
        self.allocated += size;
        Filling::create(sink, size)
    }

    pub fn flush(&mut self, sink: &dyn Sink) -> Result<()> {
        self.filling.as_mut().map_or(Ok(()), |filling| filling.flush(sink))
    }

    /// Whether the next object would start a collection.
    pub fn lacks_room(&self) -> bool {
        self.filling.is_none() && self.offered.is_empty()
    }

    /// Lets new objects go to a collection that is in use.
    pub fn offer(&mut self, collection: Address) {
        self.offered.insert(collection);
    }

    /// Makes the next new collections small again, or a few lasting values would keep a large one.
    pub fn start_small(&mut self) {
        self.allocated = 0;
    }

    /// Removes the objects that `is_gone` picks by their indexes, and frees the collection if that leaves none.
    pub fn remove(
        &mut self,
        sink: &dyn Sink,
        collection: &Collection,
        is_gone: impl Fn(u32) -> bool,
    ) -> Result<()> {
        let (widths, address, size) = (sink.superblock().widths, collection.address, collection.bytes.len());
        let (gone, mut kept): (Vec<_>, Vec<_>) =
            collection.objects.iter().partition(|(index, _)| is_gone((*index).into()));
        let Some(first) = gone.iter().map(|(_, data)| data.start).min() else { return Ok(()) };
        self.filling.take_if(|filling| filling.address == address);
        if kept.is_empty() {
            self.offered.remove(&address);
            // The search for unused space keeps whatever looks like a collection.
            sink.write(address, &[0; 4])?;
            return sink.free(address, size as u64);
        }
        // libhdf5 expects all the free space at the end, so the later objects move down.
        let (prefix, mut encoder) = (prefix_size(widths), Encoder::new(widths));
        kept.retain(|(_, data)| data.start > first);
        kept.sort_unstable_by_key(|(_, data)| data.start);
        memory::ensure(2 * (size - first))?;
        for (_, data) in kept {
            encoder.bytes(&collection.bytes[data.start - prefix..data.end]).align(8);
        }
        let start = first - prefix;
        let free = size.saturating_sub(start + encoder.position());
        mark_free(&mut encoder, free as u64, widths);
        let mut bytes = encoder.finish();
        bytes.resize((collection.used(widths) + prefix).min(size) - start, 0);
        self.offered.insert(address);
        sink.write(address.plus(start as u64), &bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{MemorySink, Random};

    fn remove(writer: &mut GlobalHeapWriter, sink: &MemorySink, id: HeapId) {
        writer.flush(sink).unwrap();
        writer
            .remove(sink, &Collection::read(sink, id.collection).unwrap(), |index| index == id.index)
            .unwrap();
    }

    #[test]
    fn random_edits_keep_every_object_and_leak_nothing() {
        for (seed, sink) in
            [(1, MemorySink::new()), (2, MemorySink::with_widths(Widths { offset: 4, length: 4 }))]
        {
            let (mut writer, mut random, mut model) = (GlobalHeapWriter::default(), Random(seed), Vec::new());
            for step in 0..4000 {
                if model.is_empty() || random.below(5) < 3 {
                    let limit = if random.below(30) == 0 { 9000 } else { 40 };
                    let bytes = vec![step as u8; random.below(limit) as usize];
                    model.push((writer.insert(&sink, &bytes).unwrap(), bytes));
                } else {
                    let (id, _) = model.swap_remove(random.below(model.len() as u64) as usize);
                    remove(&mut writer, &sink, id);
                    assert!(id.read(&sink).is_err());
                }
            }
            writer.flush(&sink).unwrap();
            let collections: BTreeSet<_> = model.iter().map(|(id, _)| id.collection).collect();
            sink.assert_covered_by(|visit| {
                collections
                    .iter()
                    .try_for_each(|&at| visit(at, Collection::read(&sink, at)?.bytes.len() as u64))
            });
            for (id, bytes) in model {
                assert_eq!(*id.read(&sink).unwrap(), *bytes);
                remove(&mut writer, &sink, id);
            }
            assert_eq!(sink.used(), 0);
        }
    }
}
