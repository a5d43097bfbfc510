//! Which slot holds each chunk of a dataset in one version, to and from its virtual mappings.

use hyperslab_engine::{Axis, ChunkMap, Dataset, Error, Node, Reader, Result, Selection, Snapshot};
use hyperslab_format::message::Layout;
use hyperslab_format::{Bytes, Dims, HeapId, Slab, StoredSelection, VirtualMapping};

use crate::layout::CHUNKS;
use crate::{attributes, rows};

#[derive(Clone)]
pub struct Grid {
    pub shape: Dims,
    pub chunk: Dims,
    /// Where the mappings are, if this is a committed dataset that has any.
    mappings: Option<HeapId>,
}

/// The first element and the extent of a selection that is one box.
fn as_box(selection: &StoredSelection, whole: &[u64]) -> Option<(Dims, Dims)> {
    match selection {
        StoredSelection::All => Some((Dims::from_elem(0, whole.len()), whole.into())),
        StoredSelection::Blocks { rank, corners } if corners.len() == 2 * rank => {
            let (first, last) = corners.split_at(*rank);
            let extents =
                first.iter().zip(last).map(|(first, last)| last.checked_sub(*first)?.checked_add(1));
            Some((first.into(), extents.collect::<Option<_>>()?))
        }
        StoredSelection::Regular(slabs) => {
            let extent = |slab: &Slab| {
                slab.count.checked_mul(slab.block).filter(|_| slab.count == 1 || slab.stride == slab.block)
            };
            Some((
                slabs.iter().map(|slab| slab.start).collect(),
                slabs.iter().map(extent).collect::<Option<_>>()?,
            ))
        }
        _ => None,
    }
}

fn stored_box(start: &[u64], extent: &[u64]) -> StoredSelection {
    let slab = |(&start, &block)| Slab { start, stride: 1, count: 1, block };
    StoredSelection::Regular(start.iter().zip(extent).map(slab).collect())
}

pub fn selection(start: &[u64], extent: &[u64]) -> Result<Selection> {
    Selection::new(start.iter().zip(extent).map(|(&start, &extent)| Axis::range(start..start + extent)))
}

impl Grid {
    pub fn new(dataset: &Dataset, chunk: &[u64]) -> Result<Self> {
        if chunk.len() != dataset.shape().len() || chunk.is_empty() || chunk.contains(&0) {
            return Err(Error::invalid(format!(
                "the shape {:?} does not fit the chunks {chunk:?} of the other versions",
                dataset.shape()
            )));
        }
        let mappings = if let Layout::Virtual(id) = dataset.layout { id } else { None };
        Ok(Self { shape: dataset.shape().into(), chunk: chunk.into(), mappings })
    }

    /// The grid of a committed dataset, without the work of reading its mappings.
    pub fn of_committed(reader: &Reader) -> Result<Self> {
        let chunk: Dims =
            attributes::integers(reader, CHUNKS)?.iter().map(|&length| length.max(0) as u64).collect();
        Self::new(&*reader.object.plain_dataset(reader.snapshot)?, &chunk)
    }

    pub fn start(&self, position: &[u64]) -> Dims {
        position.iter().zip(&self.chunk).map(|(at, length)| at * length).collect()
    }

    /// The shape of the chunk at `position`, cut at the dataset's edge.
    pub fn extent(&self, position: &[u64]) -> Dims {
        let lengths = self.start(position).into_iter().zip(&self.chunk).zip(&self.shape);
        lengths.map(|((start, &length), extent)| extent.saturating_sub(start).min(length)).collect()
    }

    /// The stored elements that `dataset` has in the chunk at `position`.
    pub fn read_chunk(&self, reader: &Reader, dataset: &Node, position: &[u64]) -> Result<Vec<u8>> {
        let part = selection(&self.start(position), &self.extent(position))?;
        dataset.read_beside(reader, |dataset| rows::read_selection(dataset, &part))
    }

    /// The first element of a slot.
    pub fn slot_start(&self, slot: u64) -> Dims {
        let mut start = Dims::from_elem(0, self.chunk.len());
        start[0] = slot * self.chunk[0];
        start
    }

    /// The number of chunks, stored or not.
    pub fn len(&self) -> u64 {
        self.counts().fold(1, u64::saturating_mul)
    }

    fn counts(&self) -> impl DoubleEndedIterator<Item = u64> {
        self.shape.iter().zip(&self.chunk).map(|(extent, length)| extent.div_ceil(*length))
    }

    pub fn positions(&self) -> impl Iterator<Item = Dims> {
        (0..self.len()).map(|mut number| {
            let digit = |count| {
                let digit = number % count;
                number /= count;
                digit
            };
            let mut position: Dims = self.counts().rev().map(digit).collect();
            position.reverse();
            position
        })
    }

    fn slot_of(&self, mapping: &VirtualMapping) -> Option<(Dims, u64)> {
        let (start, extent) = as_box(&mapping.target, &self.shape)?;
        let (source, source_extent) = as_box(&mapping.source, &extent)?;
        let position: Dims = start.iter().zip(&self.chunk).map(|(at, length)| at / length).collect();
        let slot = source.first()? / self.chunk[0];
        let is_chunk = start.len() == self.chunk.len()
            && start == self.start(&position)
            && source == self.slot_start(slot)
            && extent == self.extent(&position)
            && extent == source_extent;
        is_chunk.then_some((position, slot))
    }

    /// The slot of each stored chunk of a committed dataset.
    pub fn slots(&self, snapshot: &Snapshot) -> Result<ChunkMap> {
        let mappings =
            self.mappings.map(|id| VirtualMapping::read_all(snapshot, id)).transpose()?.unwrap_or_default();
        let slots = mappings.iter().map(|mapping| self.slot_of(mapping)).collect::<Option<_>>();
        slots.ok_or_else(|| Error::damaged("a version's dataset maps something other than whole chunks"))
    }

    pub fn mappings(&self, raw_path: &[u8], slots: &ChunkMap) -> Vec<VirtualMapping> {
        let escaped = raw_path.split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..]);
        let (file, dataset) = (Bytes::from(&b"."[..]), Bytes::from(escaped));
        let mapping = |(position, &slot): (&Dims, &u64)| {
            let extent = self.extent(position);
            VirtualMapping {
                file: file.clone(),
                dataset: dataset.clone(),
                source: stored_box(&self.slot_start(slot), &extent),
                target: stored_box(&self.start(position), &extent),
            }
        };
        slots.iter().map(mapping).collect()
    }
}
