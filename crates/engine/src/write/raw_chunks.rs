//! Changes to a dataset's storage that leave its elements to the caller: what a store of chunks is built on.

use std::sync::Arc;

use hyperslab_format::message::{Dataspace, Datatype, Layout};
use hyperslab_format::{Address, ChunkIndex, Dims, MessageKind, Sink, VirtualMapping};
use hyperslab_memory::Scratch;

use super::Editor;
use crate::hook::Write;
use crate::transaction::Writer;
use crate::{ChunkMap, Dataset, Error, Node, Result, Snapshot};

impl Writer {
    pub(super) fn virtual_layout(&self, mappings: &[VirtualMapping]) -> Result<Layout> {
        Ok(Layout::Virtual((!mappings.is_empty()).then(|| self.store_mappings(mappings)).transpose()?))
    }
}

impl Editor<'_> {
    /// The dataset, with its chunks in an index that we can edit.
    pub(super) fn editable(&mut self) -> Result<Arc<Dataset>> {
        let dataset = self.reader()?.dataset()?;
        if ChunkIndex::is_editable(self.writer, dataset.chunking()?, &dataset.space) {
            return Ok(dataset);
        }
        self.txn.convert_index(&dataset)?;
        self.reader()?.dataset()
    }

    /// Stores bytes that are already encoded as the chunk whose first element is `start`.
    pub fn write_chunk(&mut self, start: &[u64], stored: &[u8], filter_mask: u32) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        let (position, chunk_bytes) = (dataset.position_starting_at(start)?, dataset.chunk_bytes());
        if dataset.pipeline().is_raw(filter_mask) && stored.len() != chunk_bytes {
            let message = format!("an unfiltered chunk has {chunk_bytes} bytes, not {}", stored.len());
            return Err(Error::invalid(message));
        }
        self.change(false, |editor| {
            editor.announce(&dataset, Write::Chunk(start))?;
            editor.editable()?;
            editor.txn.find_space(stored.len() as u64)?;
            let writer = editor.writer;
            editor.txn.enter(writer.place_batches(1, stored.len(), |_, batch| {
                let key = (dataset.address, position.clone());
                if !dataset.datatype.holds_variable_length() {
                    return batch.add_stored(key, &[stored.into()], filter_mask);
                }
                // The chunk was read from some dataset, which still owns its values.
                let mut bytes = Scratch::new(chunk_bytes)?;
                dataset.pipeline().decode(filter_mask, stored, &mut bytes)?;
                writer.unshare(&dataset.datatype, &mut bytes)?;
                batch.encode(key, &dataset, &bytes)
            })?)
        })
    }

    /// Makes this dataset an overlay on `base`, which has the same type, chunk shape and filters, and no chunk
    /// waiting. `load` is called when the first chunk is needed.
    pub fn overlay_on(
        &mut self,
        base: Address,
        load: impl Fn(&Snapshot) -> Result<ChunkMap> + Send + Sync + 'static,
    ) {
        self.writer.pending().overlays.insert(self.address(), base, Box::new(load));
    }

    /// Takes chunks of its own from `source`, which has the same type, chunk shape and filters, without
    /// encoding any again. Each move is from a position in its grid to one in this dataset's.
    pub fn take_chunks(&mut self, source: &Node, moves: &[(Dims, Dims)]) -> Result<()> {
        let (writer, cache) = (self.writer, &self.writer.pending().write_cache);
        let (target, source) = (self.editable()?, self.beside(source, |source| source.editable())?);
        let waiting: Vec<_> =
            moves.iter().map(|(from, _)| cache.get(&(source.address, from.clone()))).collect();
        self.txn.find_space(waiting.iter().flatten().map(|chunk| chunk.bytes.len() as u64).sum())?;
        let mut placed = writer.place_batches(moves.len(), target.chunk_bytes(), |number, batch| {
            let key = (target.address, moves[number].1.clone());
            waiting[number].as_ref().map_or(Ok(()), |chunk| batch.encode_padded(key, &target, &chunk.bytes))
        })?;
        self.txn.indivisibly(|txn| {
            for ((from, to), _) in moves.iter().zip(&waiting).filter(|(_, waiting)| waiting.is_none()) {
                let record = ChunkIndex::remove(writer, source.chunking()?, &source.space, from)?;
                let record =
                    record.ok_or_else(|| Error::invalid(format!("there is no chunk at {from:?}")))?;
                placed.chunks.push(((target.address, to.clone()), record));
            }
            txn.enter(placed)
        })?;
        // The next version will want buffers of the same size.
        for ((from, _), chunk) in moves.iter().zip(waiting) {
            cache.remove(&(source.address, from.clone()));
            drop(chunk.and_then(|chunk| Arc::into_inner(chunk.bytes)).map(Scratch::from));
        }
        Ok(())
    }

    /// Frees the chunks at these positions in the grid, which then read as the fill value.
    pub fn discard_chunks(&mut self, positions: impl IntoIterator<Item = Dims>) -> Result<()> {
        let dataset = self.editable()?;
        self.txn.change_index(&dataset, |writer, chunking| {
            for position in positions {
                let removed = ChunkIndex::remove(writer, chunking, &dataset.space, &position)?;
                removed.map_or(Ok(()), |old| writer.release(old.address, old.size))?;
                writer.pending().write_cache.remove(&(dataset.address, position));
            }
            Ok(())
        })
    }

    /// Frees a chunked dataset's storage and makes it a virtual dataset that cannot grow.
    pub fn make_virtual(&mut self, mappings: &[VirtualMapping]) -> Result<()> {
        let (snapshot, dataset) = (self.snapshot, self.reader()?.dataset()?);
        let (index, mut extents) = (dataset.index(snapshot)?, Vec::new());
        let mut note = |address, size| {
            extents.push((address, size));
            Ok(())
        };
        index.for_each(snapshot, &mut |_, chunk| note(chunk.address, chunk.size))?;
        index.for_each_extent(snapshot, &mut note)?;
        let space = Dataspace { max_shape: dataset.space.shape.clone(), ..dataset.space.clone() };
        self.txn.update(dataset.address, |writer, header| {
            writer.pending().discard_chunks(dataset.address);
            extents.into_iter().try_for_each(|(address, size)| writer.free(address, size))?;
            header.remove(writer, MessageKind::FILTERS)?;
            header.replace(writer, MessageKind::DATASPACE, &space.encode(snapshot.widths()))?;
            let layout = writer.virtual_layout(mappings)?.encode(snapshot.widths())?;
            Ok(header.replace(writer, MessageKind::LAYOUT, &layout)?)
        })
    }

    /// Gives each variable-length part of stored `elements` a heap object of its own, so that they can be
    /// stored a second time.
    pub fn unshare(&mut self, datatype: &Datatype, elements: &mut [u8]) -> Result<()> {
        self.txn.indivisibly(|txn| txn.writer.unshare(datatype, elements))
    }
}
