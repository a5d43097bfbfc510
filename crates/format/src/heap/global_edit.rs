//! Adding objects to the global heap, and removing them.

use hyperslab_memory as memory;

use super::global::prefix_size;
use super::{Collection, HeapId};
use crate::encoder::Encoder;
use crate::{Address, Result, Sink};

/// libhdf5 refuses a smaller collection.
const SMALLEST: u64 = 4096;
/// Reading or removing one object costs a pass over its collection, so shared ones stay small.
const LARGEST_SHARED: u64 = 32 << 10;

/// Packs objects into collections. After a rollback it must be replaced by a new one.
#[derive(Debug, Default)]
pub struct GlobalHeapWriter {
    filling: Option<Filling>,
    /// The size of the shared collections made so far, in step with which new ones grow.
    allocated: u64,
}

#[derive(Clone, Copy, Debug)]
struct Filling {
    address: Address,
    size: u64,
    used: u64,
    last_index: u16,
}

/// Adds the object that stands for `size` bytes of free space. Less room than a prefix goes unmarked.
fn mark_free(encoder: &mut Encoder, size: u64, prefix: usize) {
    if size >= prefix as u64 {
        encoder.zeros(8).length(size).align(8);
    }
}

impl Filling {
    fn create(sink: &dyn Sink, size: u64) -> Result<Self> {
        let mut encoder = Encoder::new(sink.superblock().widths);
        encoder.bytes(Collection::SIGNATURE).u8(1).zeros(3).length(size).align(8);
        let used = encoder.position() as u64;
        let address = encoder.store(sink, size as usize)?;
        Ok(Self { address, size, used, last_index: 0 })
    }

    fn push(&mut self, sink: &dyn Sink, bytes: &[u8]) -> Result<HeapId> {
        let widths = sink.superblock().widths;
        let mut encoder = Encoder::new(widths);
        encoder.u16(self.last_index + 1).zeros(6).length(bytes.len() as u64).align(8).bytes(bytes).align(8);
        let used = self.used + encoder.position() as u64;
        mark_free(&mut encoder, self.size - used, prefix_size(widths));
        sink.write(self.address.plus(self.used), &encoder.finish())?;
        (self.used, self.last_index) = (used, self.last_index + 1);
        Ok(HeapId { collection: self.address, index: self.last_index.into() })
    }
}

impl GlobalHeapWriter {
    pub fn insert(&mut self, sink: &dyn Sink, bytes: &[u8]) -> Result<HeapId> {
        let prefix = prefix_size(sink.superblock().widths) as u64;
        // The encoder's buffer may double for the last few bytes.
        memory::ensure(bytes.len().saturating_mul(2))?;
        let needed = prefix + bytes.len().next_multiple_of(8) as u64;
        match &mut self.filling {
            Some(filling) if filling.used + needed <= filling.size && filling.last_index < u16::MAX => {
                filling.push(sink, bytes)
            }
            _ if prefix + needed >= SMALLEST => Filling::create(sink, prefix + needed)?.push(sink, bytes),
            _ => {
                // A whole number of objects like this one, so that a run of them wastes nothing.
                let room = (self.allocated / 16).clamp(SMALLEST, LARGEST_SHARED) - prefix;
                let size = prefix + room.next_multiple_of(needed);
                self.allocated += size;
                self.filling.insert(Filling::create(sink, size)?).push(sink, bytes)
            }
        }
    }

    /// Removes an object of any collection, and frees the collection if it was the last.
    pub fn remove(&mut self, sink: &dyn Sink, id: HeapId) -> Result<()> {
        let widths = sink.superblock().widths;
        let (collection, prefix) = (Collection::read(sink, id.collection)?, prefix_size(widths));
        let (data, size) = (collection.locate(id.index)?, collection.bytes.len());
        let filling = self.filling.as_mut().filter(|filling| filling.address == id.collection);
        if collection.objects.len() == 1 {
            self.filling.take_if(|filling| filling.address == id.collection);
            // The search for unused space keeps whatever looks like a collection.
            sink.write(id.collection, &[0; 4])?;
            return sink.free(id.collection, size as u64);
        }
        // libhdf5 expects all the free space at the end, so the later objects move down.
        let end = collection.objects.iter().map(|(_, data)| data.end).fold(data.end, usize::max);
        let (start, mut encoder) = (data.start - prefix, Encoder::new(widths));
        encoder.bytes(&collection.bytes[data.end.next_multiple_of(8).min(end)..end]).align(8);
        drop(collection);
        let used = start + encoder.position();
        mark_free(&mut encoder, size.saturating_sub(used) as u64, prefix);
        let mut bytes = encoder.finish();
        bytes.resize((end.next_multiple_of(8) + prefix).min(size) - start, 0);
        if let Some(filling) = filling {
            filling.used = used as u64;
        }
        sink.write(id.collection.plus(start as u64), &bytes)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::Widths;
    use crate::testing::{MemorySink, Random};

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
                    writer.remove(&sink, id).unwrap();
                    assert!(id.read(&sink).is_err());
                }
            }
            let collections: BTreeSet<_> = model.iter().map(|(id, _)| id.collection).collect();
            sink.assert_covered_by(|visit| {
                collections
                    .iter()
                    .try_for_each(|&at| visit(at, Collection::read(&sink, at)?.bytes.len() as u64))
            });
            for (id, bytes) in model {
                assert_eq!(*id.read(&sink).unwrap(), *bytes);
                writer.remove(&sink, id).unwrap();
            }
            assert_eq!(sink.used(), 0);
        }
    }
}
