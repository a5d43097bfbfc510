//! Where a dataset's chunks are (appendix C). Callers never learn which of the six indexes answered.

mod edit;
mod entry;
mod entry_edit;
mod extensible_array;
mod extensible_array_edit;
mod fixed_array;
mod fixed_array_edit;
mod numbering;
mod swmr;
mod trees;

use entry::EntryFormat;
use extensible_array::ExtensibleArray;
use fixed_array::FixedArray;
use numbering::Numbering;
use trees::{Tree1, Tree2};

use crate::message::{Chunking, Dataspace, IndexKind};
use crate::{Address, BTreeCursor, Error, Result, Source, VisitExtent};

const STRUCTURE: &str = "chunk index";

/// One stored chunk.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChunkRecord {
    pub address: Address,
    pub size: u64,
    /// Bit `i` is set if filter `i` was skipped for this chunk.
    pub filter_mask: u32,
}

/// Called with a chunk's position in the grid of chunks.
type Visit<'a> = dyn FnMut(&[u64], ChunkRecord) -> Result<()> + 'a;
/// Called with a chunk's number in an array.
type VisitNumbered<'a> = dyn FnMut(u64, ChunkRecord) -> Result<()> + 'a;

/// The index of one dataset. A chunk's position counts chunks, not elements, on each axis.
#[derive(Debug)]
pub struct ChunkIndex(Kind);

#[derive(Debug)]
enum Kind {
    Empty,
    Tree1(Tree1),
    Tree2(Tree2),
    Numbered(Numbering, Array),
}

#[derive(Debug)]
enum Array {
    /// Chunks of one size, one after another. A single chunk is such a run of one.
    Run {
        first: ChunkRecord,
        count: u64,
    },
    Fixed(FixedArray),
    Extensible(ExtensibleArray),
}

fn check_rank(chunking: &Chunking, space: &Dataspace) -> Result<()> {
    if chunking.shape.len() != space.shape.len() {
        let cause = format!("chunks of shape {:?} in a dataset of shape {:?}", chunking.shape, space.shape);
        return Err(Error::damaged(STRUCTURE, chunking.address, cause));
    }
    Ok(())
}

impl ChunkIndex {
    pub fn open(source: &dyn Source, chunking: &Chunking, space: &Dataspace) -> Result<Self> {
        check_rank(chunking, space)?;
        let Some(address) = chunking.address else { return Ok(Self(Kind::Empty)) };
        let chunk_bytes = chunking.chunk_bytes();
        let numbering = Numbering::new(chunking, space, source.widths())?;
        let array = match chunking.index {
            IndexKind::BTree1 => return Ok(Self(Kind::Tree1(Tree1::new(address, &chunking.shape)))),
            IndexKind::BTree2 => return Ok(Self(Kind::Tree2(Tree2::open(source, address, chunking)?))),
            IndexKind::Single(filtered) => {
                let (size, filter_mask) = filtered.unwrap_or((chunk_bytes, 0));
                Array::Run { first: ChunkRecord { address, size, filter_mask }, count: 1 }
            }
            IndexKind::Implicit => {
                let count = numbering.count();
                source.check_range(STRUCTURE, address, count.saturating_mul(chunk_bytes.max(1)))?;
                Array::Run { first: ChunkRecord { address, size: chunk_bytes, filter_mask: 0 }, count }
            }
            IndexKind::FixedArray => Array::Fixed(FixedArray::open(source, address, chunk_bytes)?),
            IndexKind::ExtensibleArray => {
                Array::Extensible(ExtensibleArray::open(source, address, chunk_bytes)?)
            }
        };
        Ok(Self(Kind::Numbered(numbering, array)))
    }

    /// The chunk at `position`, or `None` if it was never written.
    pub fn find(&self, source: &dyn Source, position: &[u64]) -> Result<Option<ChunkRecord>> {
        self.find_near(source, position, &mut BTreeCursor::default())
    }

    /// Like [`find`](Self::find), and quicker if `cursor` was last used for a neighbour.
    pub fn find_near(
        &self,
        source: &dyn Source,
        position: &[u64],
        cursor: &mut BTreeCursor,
    ) -> Result<Option<ChunkRecord>> {
        match &self.0 {
            Kind::Empty => Ok(None),
            Kind::Tree1(tree) => tree.find(source, position, cursor),
            Kind::Tree2(tree) => tree.find(source, position),
            Kind::Numbered(numbering, array) => array.get(source, numbering.number(position)),
        }
    }

    /// Visits every stored chunk, in the index's own order.
    pub fn for_each(&self, source: &dyn Source, visit: &mut Visit) -> Result<()> {
        match &self.0 {
            Kind::Empty => Ok(()),
            Kind::Tree1(tree) => tree.for_each(source, visit),
            Kind::Tree2(tree) => tree.for_each(source, visit),
            Kind::Numbered(numbering, array) => {
                array.for_each(source, &mut |number, record| visit(&numbering.position(number), record))
            }
        }
    }

    /// Visits the index's own structures, without the chunks.
    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        match &self.0 {
            Kind::Empty | Kind::Numbered(_, Array::Run { .. }) => Ok(()),
            Kind::Tree1(index) => index.tree.for_each_extent(source, visit),
            Kind::Tree2(index) => index.tree.for_each_extent(source, visit),
            Kind::Numbered(_, Array::Fixed(array)) => array.for_each_extent(visit),
            Kind::Numbered(_, Array::Extensible(array)) => array.for_each_extent(source, visit),
        }
    }
}

impl Array {
    fn get(&self, source: &dyn Source, number: u64) -> Result<Option<ChunkRecord>> {
        match self {
            Self::Run { first, count } => Ok((number < *count)
                .then(|| ChunkRecord { address: first.address.plus(number * first.size), ..*first })),
            Self::Fixed(array) => array.get(source, number),
            Self::Extensible(array) => array.get(source, number),
        }
    }

    fn for_each(&self, source: &dyn Source, visit: &mut VisitNumbered) -> Result<()> {
        match self {
            Self::Run { count, .. } => (0..*count).try_for_each(|number| {
                self.get(source, number)?.map_or(Ok(()), |record| visit(number, record))
            }),
            Self::Fixed(array) => array.for_each(source, visit),
            Self::Extensible(array) => array.for_each(source, visit),
        }
    }
}
