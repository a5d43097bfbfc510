//! Changing which chunks a dataset has. Outside SWMR mode, only the version 1 B-tree is written.

use super::{ChunkIndex, ChunkRecord, EntryFormat, STRUCTURE, Tree1, check_rank};
use crate::message::{Chunking, Dataspace, IndexKind, narrow_chunk_size};
use crate::sink::collect_extents;
use crate::{Dims, Error, Result, Sink, Source};

/// How many chunks are prepared at a time.
const BATCH: usize = 1024;

pub(super) fn unconverted() -> Error {
    Error::Invalid("a chunk index must be converted before it is edited".into())
}

/// Checks that the index can be edited, and returns the first element of the chunk at `position`.
fn editable_start(chunking: &Chunking, space: &Dataspace, position: &[u64]) -> Result<Dims> {
    check_rank(chunking, space)?;
    if chunking.index != IndexKind::BTree1 {
        return Err(unconverted());
    }
    let start = position.iter().zip(&chunking.shape).map(|(at, extent)| at.checked_mul(*extent));
    start
        .collect::<Option<Dims>>()
        .filter(|_| position.len() == chunking.shape.len())
        .ok_or_else(|| Error::Invalid(format!("no chunk can lie at {position:?}")))
}

impl ChunkIndex {
    /// Whether chunks can be [set](Self::set) without [converting](Self::convert) it.
    pub fn is_editable(sink: &dyn Sink, chunking: &Chunking, space: &Dataspace) -> bool {
        if !sink.is_swmr() {
            return chunking.index == IndexKind::BTree1;
        }
        chunking.index == IndexKind::for_swmr(space)
            && chunking.address.is_some()
            && !chunking.unfiltered_edges
    }

    /// Stores each record at its position, quickest if those rise. Returns the records that they replace, whose
    /// space the caller frees. The first chunk gives `chunking` its address.
    pub fn set<'a>(
        sink: &dyn Sink,
        chunking: &mut Chunking,
        space: &Dataspace,
        chunks: impl IntoIterator<Item = (&'a [u64], ChunkRecord)>,
    ) -> Result<Vec<ChunkRecord>> {
        if sink.is_swmr() {
            return Self::open(sink, chunking, space)?.set_for_swmr(sink, &Vec::from_iter(chunks));
        }
        let (mut chunks, mut replaced) = (chunks.into_iter().peekable(), Vec::new());
        while chunks.peek().is_some() {
            let checked = chunks.by_ref().take(BATCH).map(|(position, record)| {
                narrow_chunk_size(record.size)?;
                Ok((editable_start(chunking, space, position)?, record))
            });
            let batch = checked.collect::<Result<Vec<_>>>()?;
            let root = match chunking.address {
                Some(root) => root,
                None => *chunking.address.insert(Tree1::create(sink, &chunking.shape)?),
            };
            let (tree, mut done) = (Tree1::new(root, &chunking.shape), 0);
            while done < batch.len() {
                let (count, old) = tree.set(sink, &batch[done..], chunking.element_size)?;
                done += count;
                replaced.extend(old);
            }
        }
        Ok(replaced)
    }

    /// Forgets a chunk, and returns its record, whose space the caller frees.
    pub fn remove(
        sink: &dyn Sink,
        chunking: &Chunking,
        space: &Dataspace,
        position: &[u64],
    ) -> Result<Option<ChunkRecord>> {
        let start = editable_start(chunking, space, position)?;
        chunking.address.map_or(Ok(None), |root| Tree1::new(root, &chunking.shape).remove(sink, &start))
    }

    /// Replaces an index that cannot be edited by one that can. Call it before the dataset's shape changes.
    pub fn convert(
        sink: &dyn Sink,
        chunking: &mut Chunking,
        space: &Dataspace,
        filter_count: usize,
    ) -> Result<()> {
        if Self::is_editable(sink, chunking, space) {
            return Ok(());
        }
        narrow_chunk_size(chunking.chunk_bytes())?;
        let old = Self::open(sink, chunking, space)?;
        let all_skipped = ((1_u64 << filter_count.min(32)) - 1) as u32;
        let (mut chunks, mut unneeded) = (Vec::new(), Vec::new());
        old.for_each(sink, &mut |position, mut record| {
            narrow_chunk_size(record.size)?;
            let mut axes = position.iter().zip(&chunking.shape).zip(&space.shape);
            if axes.clone().any(|((&at, &chunk), extent)| at >= extent.div_ceil(chunk)) {
                // An implicit index has room for the largest shape, which holds no fill values yet.
                unneeded.push((record.address, record.size));
                return Ok(());
            }
            if chunking.unfiltered_edges && axes.any(|((&at, chunk), extent)| at >= extent / chunk) {
                record.filter_mask = all_skipped;
            }
            chunks.push((Dims::from(position), record));
            Ok(())
        })?;
        unneeded.extend(collect_extents(|visit| old.for_each_extent(sink, visit))?);
        drop(old);
        for &(address, size) in &unneeded {
            (sink as &dyn Source).check_range(STRUCTURE, address, size)?;
        }

        let mut new =
            Chunking { index: IndexKind::BTree1, address: None, unfiltered_edges: false, ..chunking.clone() };
        if sink.is_swmr() {
            let format =
                EntryFormat::for_new_index(sink.superblock().widths, new.chunk_bytes(), filter_count > 0);
            new.index = IndexKind::for_swmr(space);
            new.address = Some(Self::create_for_swmr(sink, &new, space, format)?);
        }
        chunks.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Self::set(sink, &mut new, space, chunks.iter().map(|(position, record)| (&position[..], *record)))?;
        *chunking = new;
        unneeded.into_iter().try_for_each(|(address, size)| sink.free(address, size))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::testing::{MemorySink, Random};
    use crate::{Address, UNLIMITED, Widths};

    fn dataset() -> (Chunking, Dataspace) {
        let (shape, index) = (Dims::from_slice(&[3, 2]), IndexKind::BTree1);
        let space = Dataspace {
            null: false,
            shape: Dims::from_elem(100, 2),
            max_shape: Dims::from_elem(UNLIMITED, 2),
        };
        (Chunking { shape, element_size: 4, index, address: None, unfiltered_edges: false }, space)
    }

    fn listed(sink: &MemorySink, index: &ChunkIndex) -> Vec<(Vec<u64>, ChunkRecord)> {
        let mut all = Vec::new();
        let mut keep = |position: &[u64], record| {
            all.push((position.to_vec(), record));
            Ok(())
        };
        index.for_each(sink, &mut keep).unwrap();
        all
    }

    #[test]
    fn random_edits_match_a_map_and_leak_nothing() {
        for (seed, offset, k) in [(1, 8, 32), (2, 4, 1), (3, 8, 2)] {
            let mut sink = MemorySink::with_widths(Widths { offset, length: 8 });
            sink.superblock.chunk_node_k = k;
            let ((mut chunking, space), mut random, mut model) = (dataset(), Random(seed), BTreeMap::new());
            for round in 0..30 {
                for _ in 0..500 {
                    let at = vec![random.below(20), random.below(10)];
                    let (address, size) = (Address(random.below(1 << 20)), random.below(999));
                    let record = ChunkRecord { address, size, filter_mask: random.below(4) as u32 };
                    if random.below(10) < [9, 5, 0, 0, 0][round % 5] {
                        let old = ChunkIndex::set(&sink, &mut chunking, &space, [(&at[..], record)]).unwrap();
                        assert_eq!(old, Vec::from_iter(model.insert(at, record)));
                    } else {
                        assert_eq!(
                            ChunkIndex::remove(&sink, &chunking, &space, &at).unwrap(),
                            model.remove(&at)
                        );
                    }
                }
                let index = ChunkIndex::open(&sink, &chunking, &space).unwrap();
                assert_eq!(listed(&sink, &index), Vec::from_iter(model.clone()));
                assert!(model.iter().all(|(at, record)| index.find(&sink, at).unwrap() == Some(*record)));
                Tree1::new(chunking.address.unwrap(), &chunking.shape).tree.assert_consistent(&sink);
                sink.assert_covered_by(|visit| index.for_each_extent(&sink, visit));
            }
        }
    }

    #[test]
    fn chunks_set_together_give_the_bytes_of_chunks_set_singly() {
        for k in [1, 2, 32] {
            let (mut random, mut row) = (Random(k.into()), 0);
            let mut next = |number: u64| {
                // Mostly onwards, with some repeats and returns.
                row = if random.below(40) == 0 { random.below(row + 1) } else { number + random.below(2) };
                ([row, 0], ChunkRecord { address: Address(number), size: number + 1, filter_mask: 0 })
            };
            let chunks: Vec<_> = (0..3000).map(&mut next).collect();
            let [together, singly] = [chunks.len(), 1].map(|size| {
                let (mut sink, (mut chunking, space), mut replaced) =
                    (MemorySink::new(), dataset(), Vec::new());
                sink.superblock.chunk_node_k = k;
                for batch in chunks.chunks(size) {
                    let batch = batch.iter().map(|(position, record)| (&position[..], *record));
                    replaced.extend(ChunkIndex::set(&sink, &mut chunking, &space, batch).unwrap());
                }
                (sink.fetch(Address(0), sink.end().0 as usize).unwrap(), replaced)
            });
            assert!(together == singly && !singly.1.is_empty());
        }
    }

    #[test]
    fn appends_fill_their_nodes() {
        let (sink, (mut chunking, space)) = (MemorySink::new(), dataset());
        let record = ChunkRecord { address: Address(1), size: 1, filter_mask: 0 };
        for row in 0..20_000 {
            ChunkIndex::set(&sink, &mut chunking, &space, [(&[row, 0][..], record)]).unwrap();
        }
        let entry_size = 40;
        assert!(sink.used() < 20_000 * entry_size * 11 / 10);
    }

    #[test]
    fn converting_keeps_the_chunks_within_the_shape() {
        let (sink, (mut chunking, mut space)) = (MemorySink::new(), dataset());
        (space.shape, space.max_shape) = (Dims::from_slice(&[4, 2]), Dims::from_slice(&[9, 4]));
        let first = sink.allocate(6 * 24).unwrap();
        (chunking.index, chunking.address, chunking.unfiltered_edges) =
            (IndexKind::Implicit, Some(first), true);
        ChunkIndex::convert(&sink, &mut chunking, &space, 2).unwrap();
        let record = |number: u64, filter_mask| ChunkRecord {
            address: first.plus(number * 24),
            size: 24,
            filter_mask,
        };
        let index = ChunkIndex::open(&sink, &chunking, &space).unwrap();
        assert_eq!(listed(&sink, &index), [(vec![0, 0], record(0, 0)), (vec![1, 0], record(2, 0b11))]);
    }

    #[test]
    fn a_chunk_of_4_gib_is_refused_before_any_write() {
        let (sink, (mut chunking, space)) = (MemorySink::new(), dataset());
        let record = ChunkRecord { address: Address(1), size: 1 << 32, filter_mask: 0 };
        let refused = ChunkIndex::set(&sink, &mut chunking, &space, [(&[0, 0][..], record)]);
        assert!(matches!(refused, Err(Error::Unsupported(_))));
        assert_eq!(sink.used(), 0);
    }
}
