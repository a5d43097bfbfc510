//! Chunks in B-trees (section III.A.1, and section III.A.2, record types 10 and 11).
//!
//! ```text
//! version 1 key:    stored size(4) filter mask(4) first element on each axis(8 each) zero(8)
//! version 2 record: an entry, then the chunk's position on each axis(8 each)
//! ```

use std::cmp::Ordering;

use super::{ChunkRecord, EntryFormat, STRUCTURE, Visit};
use crate::btree::{BTree1, BTree2, BTreeCursor, Side, TreeKind};
use crate::cursor::little_endian;
use crate::encoder::Encoder;
use crate::message::{Chunking, index_parameters};
use crate::{Address, Dims, Error, Result, Sink, Source, Widths};

const UNFILTERED: u8 = 10;
const FILTERED: u8 = 11;

fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks::<8>().0.iter().map(|word| u64::from_le_bytes(*word))
}

#[derive(Debug)]
pub(super) struct Tree1 {
    pub tree: BTree1,
    chunk_shape: Dims,
}

impl Tree1 {
    pub fn new(root: Address, chunk_shape: &[u64]) -> Self {
        let tree = BTree1 { root, kind: TreeKind::Chunks, key_size: Self::key_size(chunk_shape) };
        Self { tree, chunk_shape: chunk_shape.into() }
    }

    /// Writes an empty tree, and returns its root.
    pub fn create(sink: &dyn Sink, chunk_shape: &[u64]) -> Result<Address> {
        Ok(BTree1::create(sink, TreeKind::Chunks, Self::key_size(chunk_shape))?.root)
    }

    fn key_size(chunk_shape: &[u64]) -> usize {
        16 + 8 * chunk_shape.len()
    }

    fn key(size: u64, filter_mask: u32, start: &[u64], byte: u64) -> Vec<u8> {
        Encoder::new(Widths::default())
            .uint(size, 4)
            .u32(filter_mask)
            .numbers(start, 8)
            .uint(byte, 8)
            .finish()
    }

    fn compare(&self, key: &[u8], start: &[u64]) -> Ordering {
        self.starts(key).cmp(start.iter().copied())
    }

    fn record(key: &[u8], address: Address) -> ChunkRecord {
        ChunkRecord { address, size: little_endian(&key[..4]), filter_mask: little_endian(&key[4..8]) as u32 }
    }

    fn starts<'a>(&self, key: &'a [u8]) -> impl Iterator<Item = u64> + use<'a> {
        words(&key[8..key.len() - 8])
    }

    pub fn find(
        &self,
        source: &dyn Source,
        position: &[u64],
        cursor: &mut BTreeCursor,
    ) -> Result<Option<ChunkRecord>> {
        let start: Dims =
            position.iter().zip(&self.chunk_shape).map(|(at, extent)| at.saturating_mul(*extent)).collect();
        let compare = |key: &[u8]| self.compare(key, &start);
        let found = self.tree.find(source, &mut |key| Ok(compare(key)), cursor)?;
        Ok(found
            .filter(|(key, _)| compare(key) == Ordering::Equal)
            .map(|(key, address)| Self::record(key, address)))
    }

    pub fn for_each(&self, source: &dyn Source, visit: &mut Visit) -> Result<()> {
        self.tree.for_each(source, &mut |key, address| {
            let position =
                self.starts(key).zip(&self.chunk_shape).map(|(start, extent)| match start % extent {
                    0 => Ok(start / extent),
                    _ => Err(Error::damaged(
                        STRUCTURE,
                        self.tree.root,
                        format!("a chunk starts off the grid, at {start}"),
                    )),
                });
            visit(&position.collect::<Result<Dims>>()?, Self::record(key, address))
        })
    }

    /// Stores the first of `chunks`, each given by its first element, and any more that can be appended to the
    /// same node. Returns how many that are, and the chunk that was replaced.
    pub fn set(
        &self,
        sink: &dyn Sink,
        chunks: &[(Dims, ChunkRecord)],
        element_size: u64,
    ) -> Result<(usize, Option<ChunkRecord>)> {
        let key_of =
            |(start, record): &(Dims, ChunkRecord)| Self::key(record.size, record.filter_mask, start, 0);
        let ((start, record), key) = (&chunks[0], key_of(&chunks[0]));
        let path = self.tree.seek(sink, &mut |key| Ok(self.compare(key, start)))?;
        // To libhdf5 an element's bytes are one more axis, so this is the least key past the chunk.
        let bound = |start| Self::key(0, 0, start, element_size);
        let Some(child) = path.child() else {
            return path.start(&key, record.address, &bound(start)).map(|()| (1, None));
        };
        let nearest = path.key(Side::Left)?;
        match self.compare(&nearest, start) {
            Ordering::Equal => {
                path.replace(&key, record.address)?;
                Ok((1, Some(Self::record(&nearest, child))))
            }
            Ordering::Greater => {
                path.replace(&key, record.address)?;
                path.insert_after(&nearest, child).map(|()| (1, None))
            }
            Ordering::Less => {
                let pairs = chunks.windows(2).take(path.room_at_end().saturating_sub(1));
                let count = 1 + pairs.take_while(|pair| pair[0].0 < pair[1].0).count();
                let last = &chunks[count - 1].0;
                if self.compare(&path.key(Side::Right)?, last).is_le() {
                    path.set_key(Side::Right, &bound(last))?;
                }
                match count {
                    1 => path.insert_after(&key, record.address)?,
                    _ => path.append(chunks[..count].iter().map(|chunk| (key_of(chunk), chunk.1.address)))?,
                }
                Ok((count, None))
            }
        }
    }

    pub fn remove(&self, sink: &dyn Sink, start: &[u64]) -> Result<Option<ChunkRecord>> {
        let path = self.tree.seek(sink, &mut |key| Ok(self.compare(key, start)))?;
        let Some(child) = path.child() else { return Ok(None) };
        let key = path.key(Side::Left)?;
        if self.compare(&key, start).is_ne() {
            return Ok(None);
        }
        path.remove()?;
        Ok(Some(Self::record(&key, child)))
    }
}

#[derive(Debug)]
pub(super) struct Tree2 {
    pub tree: BTree2,
    pub format: EntryFormat,
}

impl Tree2 {
    pub fn open(source: &dyn Source, address: Address, chunking: &Chunking) -> Result<Self> {
        let position_size = 8 * chunking.shape.len();
        let tree = BTree2::read(source, address, &[UNFILTERED, FILTERED], position_size)?;
        let format =
            EntryFormat::new(source, address, tree.record_size - position_size, chunking.chunk_bytes())?;
        Ok(Self { tree, format })
    }

    /// Writes an empty tree.
    pub fn create(sink: &dyn Sink, format: EntryFormat, rank: usize) -> Result<Address> {
        let (kind, size) = (if format.is_filtered() { FILTERED } else { UNFILTERED }, format.size + 8 * rank);
        Ok(BTree2::create_with_nodes(sink, kind, index_parameters::node_size(rank), size)?.address)
    }

    fn compare(&self, record: &[u8], position: &[u64]) -> Result<Ordering> {
        Ok(words(&record[self.format.size..]).cmp(position.iter().copied()))
    }

    pub fn find(&self, source: &dyn Source, position: &[u64]) -> Result<Option<ChunkRecord>> {
        let found = self.tree.find(source, &mut |record| self.compare(record, position))?;
        found.map_or(Ok(None), |record| self.format.parse(&record))
    }

    /// Stores a chunk's record, and returns the one that it replaces.
    pub fn set(&mut self, sink: &dyn Sink, at: &[u64], chunk: ChunkRecord) -> Result<Option<ChunkRecord>> {
        let position = self.tree.seek(sink, &mut |record| self.compare(record, at))?;
        let old = self.tree.record(&position).map_or(Ok(None), |record| self.format.parse(record))?;
        let record = self.format.encode(Some(chunk)).numbers(at, 8).finish();
        self.tree.put_shadowed(sink, position, &record).map(|()| old)
    }

    pub fn for_each(&self, source: &dyn Source, visit: &mut Visit) -> Result<()> {
        self.tree.for_each(source, &mut |record| match self.format.parse(record)? {
            Some(chunk) => visit(&words(&record[self.format.size..]).collect::<Dims>(), chunk),
            None => Ok(()),
        })
    }
}
