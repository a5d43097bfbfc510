//! Changes to a dataset's storage that leave its elements to the caller: what a store of chunks is built on.

use std::sync::Arc;

use hyperslab_format::message::{Dataspace, Datatype, Layout};
use hyperslab_format::{ChunkIndex, Dims, HeapId, MessageKind, VirtualMapping};

use super::Editor;
use crate::runtime::buffer::Scratch;
use crate::{Error, Node, Result, Snapshot};

impl Snapshot {
    pub(crate) fn store_mappings(&self, mappings: &[VirtualMapping]) -> Result<HeapId> {
        self.store_in_heap(&VirtualMapping::encode_all(self.widths(), mappings)?)
    }

    pub(super) fn virtual_layout(&self, mappings: &[VirtualMapping]) -> Result<Layout> {
        Ok(Layout::Virtual((!mappings.is_empty()).then(|| self.store_mappings(mappings)).transpose()?))
    }
}

impl Editor<'_> {
    /// Takes chunks of its own from `source`, which has the same type, chunk shape and filters, without
    /// encoding any again. Each move is from a position in its grid to one in this dataset's.
    pub fn take_chunks(&self, source: &Node, moves: &[(Dims, Dims)]) -> Result<()> {
        let (snapshot, changed) = (self.snapshot, &self.writer.changed);
        let target = self.editable(self.reader()?.dataset()?)?;
        let source = self.beside(source, |source| source.editable(source.reader()?.dataset()?))?;
        let waiting: Vec<_> =
            moves.iter().map(|(from, _)| changed.get(&(source.address, from.clone()))).collect();
        snapshot.find_space(waiting.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum())?;
        let chunk_bytes = target.chunking()?.chunk_bytes() as usize;
        let mut placed = snapshot.place_batches(moves.len(), chunk_bytes, |number, batch| {
            let key = (target.address, moves[number].1.clone());
            waiting[number].as_ref().map_or(Ok(()), |chunk| batch.encode_padded(key, &target, &chunk.bytes))
        })?;
        self.indivisibly(|| {
            for ((from, to), _) in moves.iter().zip(&waiting).filter(|(_, waiting)| waiting.is_none()) {
                let record = ChunkIndex::remove(snapshot, source.chunking()?, &source.space, from)?;
                let record =
                    record.ok_or_else(|| Error::invalid(format!("there is no chunk at {from:?}")))?;
                placed.push(((target.address, to.clone()), record));
            }
            snapshot.enter(placed)
        })?;
        // The next version will want buffers of the same size.
        for ((from, _), chunk) in moves.iter().zip(waiting) {
            changed.remove(&(source.address, from.clone()));
            drop(chunk.and_then(|chunk| Arc::into_inner(chunk.bytes)).map(Scratch::from));
        }
        Ok(())
    }

    /// Frees the chunks at these positions in the grid, which then read as the fill value.
    pub fn discard_chunks(&self, positions: impl IntoIterator<Item = Dims>) -> Result<()> {
        let (snapshot, dataset) = (self.snapshot, self.editable(self.reader()?.dataset()?)?);
        snapshot.change_index(&dataset, |chunking| {
            for position in positions {
                let removed = ChunkIndex::remove(snapshot, chunking, &dataset.space, &position)?;
                removed.map_or(Ok(()), |old| snapshot.release(old.address, old.size))?;
                self.writer.changed.remove(&(dataset.address, position));
            }
            Ok(())
        })
    }

    /// Frees a chunked dataset's storage and makes it a virtual dataset that cannot grow.
    pub fn make_virtual(&self, mappings: &[VirtualMapping]) -> Result<()> {
        let (snapshot, dataset) = (self.snapshot, self.reader()?.dataset()?);
        let (index, mut extents) = (dataset.index(snapshot)?, Vec::new());
        let mut note = |address, size| {
            extents.push((address, size));
            Ok(())
        };
        index.for_each(snapshot, &mut |_, chunk| note(chunk.address, chunk.size))?;
        index.for_each_extent(snapshot, &mut note)?;
        let space = Dataspace { max_shape: dataset.space.shape.clone(), ..dataset.space.clone() };
        snapshot.update(self.address(), |header| {
            self.writer.changed.discard(dataset.address);
            self.writer.borrowers.close_account(dataset.address);
            for (address, size) in extents {
                hyperslab_format::Sink::free(snapshot, address, size)?;
            }
            header.remove(snapshot, MessageKind::FILTERS)?;
            header.replace(snapshot, MessageKind::DATASPACE, &space.encode(snapshot.widths()))?;
            Ok(header.replace(
                snapshot,
                MessageKind::LAYOUT,
                &snapshot.virtual_layout(mappings)?.encode(snapshot.widths())?,
            )?)
        })
    }

    /// Gives each variable-length part of stored `elements` a heap object of its own, so that they can be
    /// stored a second time.
    pub fn unshare(&self, datatype: &Datatype, elements: &mut [u8]) -> Result<()> {
        self.indivisibly(|| self.snapshot.unshare(datatype, elements))
    }
}
