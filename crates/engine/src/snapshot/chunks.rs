//! Locating stored chunks.

use hyperslab_format::message::Layout;
use hyperslab_format::{BTreeCursor, ChunkIndex, ChunkRecord, Dims};
use hyperslab_memory as memory;

use super::Dataset;
use crate::runtime::host;
use crate::{Error, ErrorKind, Result, Snapshot};

/// A chunk that is in the file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoredChunk {
    /// The chunk's first element.
    pub start: Dims,
    pub record: ChunkRecord,
}

impl Dataset {
    pub(crate) fn index(&self, snapshot: &Snapshot) -> Result<&ChunkIndex> {
        self.index
            .get_or_try_init(|| Ok(Box::new(ChunkIndex::open(snapshot, self.chunking()?, &self.space)?)))
    }

    /// The chunk at a position in the grid, with a mask that tells the filters really skipped.
    pub(crate) fn locate(&self, snapshot: &Snapshot, position: &[u64]) -> Result<Option<ChunkRecord>> {
        self.locate_near(snapshot, position, &mut BTreeCursor::default())
    }

    /// Like [`locate`](Self::locate), for one of a series.
    pub(crate) fn locate_near(
        &self,
        snapshot: &Snapshot,
        position: &[u64],
        cursor: &mut BTreeCursor,
    ) -> Result<Option<ChunkRecord>> {
        let chunking = self.chunking()?;
        let mut found = self.index(snapshot)?.find_near(snapshot, position, cursor)?;
        if let Some(record) = &mut found {
            snapshot.source().check_range("chunk", record.address, record.size)?;
            if chunking.unfiltered_edges && self.is_edge(position) {
                record.filter_mask = u32::MAX;
            }
        }
        if found.is_none() { self.locate_in_base(snapshot, position) } else { Ok(found) }
    }

    /// Whether the chunk at a position in the grid reaches past the dataset's extent.
    pub(crate) fn is_edge(&self, position: &[u64]) -> bool {
        let mut axes = position.iter().zip(self.chunk_shape()).zip(self.shape());
        axes.any(|((at, length), &extent)| (at + 1) * length > extent)
    }

    /// Whether the chunk at a position in the grid has any element within `shape`.
    pub(crate) fn starts_within(&self, position: &[u64], shape: &[u64]) -> bool {
        self.start_of(position).iter().zip(shape).all(|(start, extent)| start < extent)
    }

    pub(crate) fn is_in_grid(&self, position: &[u64]) -> bool {
        self.starts_within(position, self.shape())
    }

    /// The position in the grid of the chunk that holds `element`.
    fn position_of(&self, element: &[u64]) -> Result<Dims> {
        let chunk = &self.chunking()?.shape;
        if element.len() != chunk.len() || element.iter().zip(self.shape()).any(|(at, extent)| at >= extent) {
            return Err(Error::new(
                ErrorKind::OutOfRange,
                format!("{element:?} is outside the shape {:?}", self.shape()),
            ));
        }
        Ok(element.iter().zip(chunk).map(|(at, extent)| at / extent).collect())
    }

    /// Like [`position_of`](Self::position_of), for an element that must be a chunk's first.
    pub(crate) fn position_starting_at(&self, start: &[u64]) -> Result<Dims> {
        let (position, chunk) = (self.position_of(start)?, &self.chunking()?.shape);
        if start.iter().zip(chunk).any(|(at, extent)| at % extent != 0) {
            return Err(Error::invalid(format!("no chunk of shape {chunk:?} starts at {start:?}")));
        }
        Ok(position)
    }

    /// The first element of the chunk at a position in the grid.
    pub(crate) fn start_of(&self, position: &[u64]) -> Dims {
        position.iter().zip(self.chunk_shape()).map(|(at, extent)| at.saturating_mul(*extent)).collect()
    }

    pub fn chunk_containing(&self, snapshot: &Snapshot, element: &[u64]) -> Result<Option<StoredChunk>> {
        let position = self.position_of(element)?;
        let own = self.index(snapshot)?.find(snapshot, &position)?;
        let found = if own.is_none() { self.locate_in_base(snapshot, &position)? } else { own };
        Ok(found.map(|record| StoredChunk { start: self.start_of(&position), record }))
    }

    /// The chunk whose first element is `start`, checked to lie within the file.
    pub fn chunk_starting_at(&self, snapshot: &Snapshot, start: &[u64]) -> Result<ChunkRecord> {
        let found = self.locate(snapshot, &self.position_starting_at(start)?)?;
        found.ok_or_else(|| Error::not_found(format!("the chunk at {start:?} has not been written")))
    }

    /// Visits every stored chunk, with its position in the grid.
    pub(crate) fn for_each_chunk(
        &self,
        snapshot: &Snapshot,
        mut visit: impl FnMut(&[u64], ChunkRecord) -> Result<()>,
    ) -> Result<()> {
        let mut in_base = self.base_chunks(snapshot)?.map(|(_, in_base)| in_base).unwrap_or_default();
        self.index(snapshot)?.for_each(snapshot, &mut |position, record| {
            host::check_interrupt()?;
            in_base.remove(position);
            Ok(visit(position, record)?)
        })?;
        in_base
            .keys()
            .try_for_each(|at| self.locate_in_base(snapshot, at)?.map_or(Ok(()), |record| visit(at, record)))
    }

    /// The position of every chunk that is stored, waiting to be or in its base, in order.
    pub(crate) fn chunk_positions(&self, snapshot: &Snapshot) -> Result<Vec<Dims>> {
        let mut positions = self.own_chunk_positions(snapshot)?;
        if let Some((_, in_base)) = self.base_chunks(snapshot)? {
            memory::reserve(&mut positions, in_base.len())?;
            positions.extend(in_base.into_keys());
            positions.sort_unstable();
            positions.dedup();
        }
        Ok(positions)
    }

    /// The position of every chunk that is stored or waiting to be, in order.
    pub fn own_chunk_positions(&self, snapshot: &Snapshot) -> Result<Vec<Dims>> {
        let mut positions = snapshot.waiting_positions(self.address);
        self.index(snapshot)?.for_each(snapshot, &mut |position, _| {
            host::check_interrupt()?;
            Ok(memory::push(&mut positions, position.into())?)
        })?;
        positions.sort_unstable();
        positions.dedup();
        Ok(positions)
    }

    /// Every stored chunk. The list is kept, so that asking for chunks by number is linear in all.
    pub fn chunk_table(&self, snapshot: &Snapshot) -> Result<&[StoredChunk]> {
        let build = || {
            let mut table = Vec::new();
            self.for_each_chunk(snapshot, |position, record| {
                Ok(memory::push(&mut table, StoredChunk { start: self.start_of(position), record })?)
            })?;
            Ok(Box::new(table))
        };
        self.table.get_or_try_init(build).map(Vec::as_slice)
    }

    /// The bytes that the elements take in the file.
    pub fn storage_size(&self, snapshot: &Snapshot) -> Result<u64> {
        match &self.layout {
            Layout::Compact(bytes) => Ok(bytes.len() as u64),
            Layout::Contiguous { address, size } if address.is_some() || !self.external.is_empty() => {
                Ok(size.unwrap_or(self.decoded_bytes()))
            }
            Layout::Chunked(_) => {
                let mut total = 0_u64;
                self.for_each_chunk(snapshot, |_, record| {
                    total = total.saturating_add(record.size);
                    Ok(())
                })?;
                Ok(total)
            }
            _ => Ok(0),
        }
    }
}
