//! Adding strings to a local heap, and removing them.
//!
//! ```text
//! free block: offset of the next one, size
//! ```
//! An edit looks only at the first few free blocks. The first is the heap's reserve: it is used last,
//! and freed blocks go behind it.

use smallvec::SmallVec;

use super::LocalHeap;
use super::local::{NO_BLOCK, STRUCTURE};
use crate::encoder::Encoder;
use crate::{Error, Result, Sink, Source};

const WINDOW: usize = 8;
const COPY_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Block {
    offset: u64,
    size: u64,
}

impl Block {
    fn end(self) -> u64 {
        self.offset + self.size
    }
}

/// The start of the free list, and the offset at which it goes on.
struct FreeList {
    blocks: SmallVec<[Block; WINDOW + 1]>,
    rest: u64,
}

fn smallest_block(source: &dyn Source) -> u64 {
    2 * source.widths().length as u64
}

fn stored_size(string: &[u8]) -> u64 {
    (string.len() as u64 + 1).next_multiple_of(8)
}

impl LocalHeap {
    fn free_list(&self, source: &dyn Source, most: usize) -> Result<FreeList> {
        source.check_range(STRUCTURE, self.data, self.size)?;
        let (mut list, mut total) = (FreeList { blocks: SmallVec::new(), rest: self.first_free }, 0_u64);
        while list.rest != NO_BLOCK && list.blocks.len() < most {
            let bytes = source.read(STRUCTURE, self.data.plus(list.rest), smallest_block(source))?;
            let mut cursor = source.cursor(STRUCTURE, self.address, &bytes);
            let (next, size) = (cursor.length()?, cursor.length()?);
            total = total.saturating_add(size);
            if size < smallest_block(source) || total > self.size || list.rest > self.size - size {
                return Err(cursor.damaged("its free blocks do not fit in it"));
            }
            list.blocks.push(Block { offset: list.rest, size });
            list.rest = next;
        }
        Ok(list)
    }

    fn write_free_list(&mut self, sink: &dyn Sink, list: &FreeList) -> Result<()> {
        let (widths, mut next) = (sink.superblock().widths, list.rest);
        for block in list.blocks.iter().rev() {
            sink.write(
                self.data.plus(block.offset),
                &Encoder::new(widths).length(next).length(block.size).finish(),
            )?;
            next = block.offset;
        }
        self.first_free = next;
        sink.write(self.address, &self.encode_prefix(widths))
    }

    /// Stores a string without a NUL, and returns its offset.
    pub fn insert(&mut self, sink: &dyn Sink, string: &[u8]) -> Result<u64> {
        let (size, smallest) = (stored_size(string), smallest_block(sink));
        let mut list = self.free_list(sink, WINDOW)?;
        let fits = |&index: &usize| {
            list.blocks.get(index).is_some_and(|block| block.size == size || block.size >= size + smallest)
        };
        let index = match (1..WINDOW).chain([0]).find(fits) {
            Some(index) => index,
            None => {
                list = self.make_reserve(sink, size + smallest)?;
                0
            }
        };
        let block = list.blocks[index];
        if block.size == size {
            list.blocks.remove(index);
        } else {
            list.blocks[index] = Block { offset: block.offset + size, size: block.size - size };
        }
        let padded = Encoder::new(sink.superblock().widths).bytes(string).u8(0).align(8).finish();
        sink.write(self.data.plus(block.offset), &padded)?;
        self.write_free_list(sink, &list)?;
        Ok(block.offset)
    }

    /// The whole free list, merged, with a first block of at least `needed` bytes. That block is also a
    /// fixed share of the heap, which pays for this pass.
    fn make_reserve(&mut self, sink: &dyn Sink, needed: u64) -> Result<FreeList> {
        let mut list = self.free_list(sink, usize::MAX)?;
        let blocks = &mut list.blocks;
        blocks.sort_unstable();
        if blocks.iter().all(|block| block.size < needed.max(self.size / 8)) {
            let offset = self.size.next_multiple_of(8);
            self.grow(sink, offset + offset.max(needed).next_multiple_of(8))?;
            blocks.push(Block { offset, size: self.size - offset });
        }
        blocks.dedup_by(|later, earlier| {
            let adjacent = earlier.end() == later.offset;
            earlier.size += if adjacent { later.size } else { 0 };
            adjacent
        });
        blocks.sort_by_key(|block| std::cmp::Reverse(block.size));
        Ok(list)
    }

    fn grow(&mut self, sink: &dyn Sink, size: u64) -> Result<()> {
        // A soft link gives its path's offset in 32 bits.
        if size >> (8 * sink.superblock().widths.length).min(32) != 0 {
            return Err(Error::Unsupported(format!("an old-style group with {size} bytes of names")));
        }
        let (data, source) = (sink.allocate(size)?, sink as &dyn Source);
        for start in (0..size).step_by(COPY_BYTES as usize) {
            let (piece, old) =
                (COPY_BYTES.min(size - start), COPY_BYTES.min(self.size.saturating_sub(start)));
            let mut bytes = match old {
                0 => Vec::new(),
                _ => source.read(STRUCTURE, self.data.plus(start), old)?.to_vec(),
            };
            bytes.resize(piece as usize, 0);
            sink.write(data.plus(start), &bytes)?;
        }
        sink.free(self.data, self.size)?;
        (self.data, self.size) = (data, size);
        Ok(())
    }

    /// Frees the string at `offset`. As in libhdf5, a lone gap too small to describe itself is lost.
    pub fn remove(&mut self, sink: &dyn Sink, offset: u64) -> Result<()> {
        let size = stored_size(&self.string(sink, offset)?).min(self.size - offset);
        let (mut freed, mut list) = (Block { offset, size }, self.free_list(sink, WINDOW)?);
        if offset == 0 {
            // The empty string stays: it is the first key, and libhdf5 refuses a free block here.
            return Ok(());
        }
        sink.write(self.data.plus(offset), &vec![0; size as usize])?;
        list.blocks.retain(|block| {
            let adjacent = block.end() == freed.offset || freed.end() == block.offset;
            if adjacent {
                freed = Block { offset: freed.offset.min(block.offset), size: freed.size + block.size };
            }
            !adjacent
        });
        if freed.size >= smallest_block(sink) {
            let behind_reserve = list.blocks.first().is_some_and(|first| first.size > freed.size);
            list.blocks.insert(behind_reserve.into(), freed);
        }
        self.write_free_list(sink, &list)
    }
}
