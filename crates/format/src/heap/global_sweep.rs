//! Removing many objects of the global heap at once.

use super::Collection;
use super::global::prefix_size;
use crate::encoder::Encoder;
use crate::{Address, Result, Sink};

impl Collection {
    /// Removes the objects with these rising `indexes`, in one pass. A [writer](super::GlobalHeapWriter) that
    /// may be filling the collection learns where its objects end by removing one more itself.
    pub fn remove_objects(sink: &dyn Sink, address: Address, indexes: &[u32]) -> Result<()> {
        if indexes.is_empty() {
            return Ok(());
        }
        let (widths, mut collection) = (sink.superblock().widths, Self::read(sink, address)?);
        indexes.iter().try_for_each(|&index| collection.locate(index).map(drop))?;
        collection.objects.retain(|(index, _)| indexes.binary_search(&u32::from(*index)).is_err());
        let (prefix, size, mut encoder) = (prefix_size(widths), collection.bytes.len(), Encoder::new(widths));
        for (_, data) in &collection.objects {
            encoder.bytes(&collection.bytes[data.start - prefix..data.end]).align(8);
        }
        // Object 0 is the free space, to which each object removed has given at least a prefix.
        let free = size.saturating_sub(prefix + encoder.position());
        encoder.zeros(8).length(free as u64);
        let mut bytes = encoder.finish();
        bytes.resize(size - prefix, 0);
        sink.write(address.plus(prefix as u64), &bytes)
    }
}
