//! The indexes that libhdf5 can read while they change. Each block has a checksum, by which a reader tells that it
//! has met a write.

use super::{
    Array, ChunkIndex, ChunkRecord, EntryFormat, ExtensibleArray, FixedArray, Kind, Numbering, Tree2,
};
use crate::message::index_parameters::NUMBER_BITS;
use crate::message::{Chunking, Dataspace, IndexKind};
use crate::{Address, Dims, Error, Result, Sink, UNLIMITED, Widths};

impl IndexKind {
    /// The one that libhdf5 chooses for a dataset of this largest shape.
    pub fn for_swmr(space: &Dataspace) -> Self {
        match space.max_shape.iter().filter(|&&max| max == UNLIMITED).count() {
            0 => Self::FixedArray,
            1 => Self::ExtensibleArray,
            _ => Self::BTree2,
        }
    }
}

impl ChunkIndex {
    /// Fails unless the index [for SWMR](IndexKind::for_swmr) has room for every chunk of `shape`.
    pub fn check_swmr_room(
        chunking: &Chunking,
        space: &Dataspace,
        shape: &[u64],
        widths: Widths,
    ) -> Result<()> {
        let index = IndexKind::for_swmr(space);
        let numbering = Numbering::new(&Chunking { index, ..chunking.clone() }, space, widths)?;
        let last = shape.iter().zip(&chunking.shape).map(|(extent, chunk)| extent.saturating_sub(1) / chunk);
        let needed = match index {
            IndexKind::FixedArray => numbering.count(),
            IndexKind::ExtensibleArray => numbering.number(&last.collect::<Dims>()),
            _ => 0,
        };
        if needed >> NUMBER_BITS != 0 {
            return Err(Error::Unsupported("in SWMR mode, a maxshape with room for 2^32 chunks".into()));
        }
        Ok(())
    }

    /// Writes an empty index of the kind that `chunking` names.
    pub(super) fn create_for_swmr(
        sink: &dyn Sink,
        chunking: &Chunking,
        space: &Dataspace,
        format: EntryFormat,
    ) -> Result<Address> {
        match chunking.index {
            IndexKind::FixedArray => {
                FixedArray::create(sink, format, Numbering::new(chunking, space, format.widths)?.count())
            }
            IndexKind::ExtensibleArray => ExtensibleArray::create(sink, format),
            _ => Tree2::create(sink, format, chunking.shape.len()),
        }
    }

    /// Like [`set`](Self::set), so that a reader finds each chunk as it was or as it is to be.
    pub(super) fn set_for_swmr(
        self,
        sink: &dyn Sink,
        chunks: &[(&[u64], ChunkRecord)],
    ) -> Result<Vec<ChunkRecord>> {
        let check = |format: EntryFormat| chunks.iter().try_for_each(|&(_, record)| format.check(record));
        let numbered = |numbering: Numbering| {
            let mut numbered =
                Vec::from_iter(chunks.iter().map(|&(at, record)| (numbering.number(at), record)));
            numbered.sort_by_key(|&(number, _)| number);
            numbered
        };
        match self.0 {
            Kind::Numbered(numbering, Array::Fixed(array)) => {
                check(array.format).and_then(|()| array.set(sink, &numbered(numbering)))
            }
            Kind::Numbered(numbering, Array::Extensible(array)) => {
                check(array.format).and_then(|()| array.set(sink, &numbered(numbering)))
            }
            Kind::Tree2(mut tree) => {
                check(tree.format)?;
                chunks.iter().filter_map(|&(at, record)| tree.set(sink, at, record).transpose()).collect()
            }
            _ => Err(super::edit::unconverted()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::message::Layout;
    use crate::testing::{MemorySink, Random};

    fn dataset(max_shape: [u64; 2]) -> (Chunking, Dataspace) {
        let space = Dataspace { null: false, shape: [2, 3][..].into(), max_shape: max_shape[..].into() };
        let (shape, index) = ([2, 3][..].into(), IndexKind::BTree1);
        (Chunking { shape, element_size: 50, index, address: None, unfiltered_edges: false }, space)
    }

    #[test]
    fn random_chunks_match_a_map_and_leak_nothing() {
        // The largest shape, and the grid to draw from. The long ones reach paged blocks.
        let cases = [
            ([20, 30], [10, 10]),
            ([2000, 15], [1000, 5]),
            ([UNLIMITED, 6], [300, 2]),
            ([4, UNLIMITED], [2, 80_000]),
            ([UNLIMITED; 2], [60, 60]),
        ];
        for ((max_shape, grid), (filters, offset)) in
            cases.into_iter().flat_map(|it| [(it, (0, 8)), (it, (1, 4))])
        {
            let mut sink = MemorySink::with_widths(Widths { offset, length: 8 });
            sink.is_swmr = true;
            let ((mut chunking, space), mut random, mut model) =
                (dataset(max_shape), Random(1), BTreeMap::new());
            ChunkIndex::convert(&sink, &mut chunking, &space, filters).unwrap();
            assert_eq!(chunking.index, IndexKind::for_swmr(&space));
            let (layout, widths) = (Layout::Chunked(chunking.clone()), sink.superblock.widths);
            assert_eq!(Layout::parse(&layout.encode(widths).unwrap().into(), widths).unwrap(), layout);

            for _ in 0..40 {
                let draw = |_| {
                    let (size, mask) =
                        if filters > 0 { (random.below(1 << 20), random.below(2)) } else { (300, 0) };
                    let address = Address(random.below(1 << 20));
                    (
                        grid.map(|count| random.below(count)),
                        ChunkRecord { address, size, filter_mask: mask as u32 },
                    )
                };
                let batch: BTreeMap<_, _> = (0..12).map(draw).collect();
                let chunks = batch.iter().map(|(at, record)| (&at[..], *record));
                let replaced = ChunkIndex::set(&sink, &mut chunking, &space, chunks).unwrap();
                let expected: Vec<_> =
                    batch.into_iter().filter_map(|(at, new)| model.insert(at, new)).collect();
                assert!(
                    replaced.len() == expected.len() && expected.iter().all(|old| replaced.contains(old))
                );
            }
            let (index, mut found) = (ChunkIndex::open(&sink, &chunking, &space).unwrap(), BTreeMap::new());
            let mut keep = |at: &[u64], record| {
                found.insert([at[0], at[1]], record);
                Ok(())
            };
            index.for_each(&sink, &mut keep).unwrap();
            assert_eq!(found, model);
            assert!(model.iter().all(|(at, record)| index.find(&sink, at).unwrap() == Some(*record)));
            let extents = crate::sink::collect_extents(|visit| index.for_each_extent(&sink, visit)).unwrap();
            assert_eq!(extents.iter().map(|(_, size)| size).sum::<u64>(), sink.used());
        }
    }

    #[test]
    fn a_size_that_an_entry_cannot_hold_is_refused_before_any_write() {
        for (filters, size) in [(0, 299), (1, 1 << 24)] {
            let (mut sink, (mut chunking, space)) = (MemorySink::new(), dataset([UNLIMITED, 3]));
            sink.is_swmr = true;
            ChunkIndex::convert(&sink, &mut chunking, &space, filters).unwrap();
            let (used, record) = (sink.used(), ChunkRecord { address: Address(1), size, filter_mask: 0 });
            let refused = ChunkIndex::set(&sink, &mut chunking, &space, [(&[0, 0][..], record)]);
            assert!(matches!(refused, Err(Error::Unsupported(_))) && sink.used() == used);
        }
    }
}
