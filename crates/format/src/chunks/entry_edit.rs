//! Writing chunks' entries, and changing the checksummed blocks of the arrays where they lie.

use super::entry::{EntryFormat, Page};
use super::{ChunkRecord, STRUCTURE};
use crate::address::width_for;
use crate::encoder::Encoder;
use crate::{Address, Error, Result, Sink, Source, Turn, Widths, checksum};

impl EntryFormat {
    /// The format that libhdf5 expects with a version 4 layout: a stored size has one byte more than a chunk's needs.
    pub fn for_new_index(widths: Widths, chunk_bytes: u64, is_filtered: bool) -> Self {
        let rest = if is_filtered { (width_for(chunk_bytes) + 1).min(8) + 4 } else { 0 };
        Self { size: widths.offset + rest, widths, chunk_bytes }
    }

    pub fn is_filtered(&self) -> bool {
        self.size > self.widths.offset
    }

    fn size_width(&self) -> usize {
        self.size - self.widths.offset - 4
    }

    pub fn check(&self, record: ChunkRecord) -> Result<()> {
        let fits = match self.is_filtered() {
            true => width_for(record.size) <= self.size_width(),
            false => record.size == self.chunk_bytes,
        };
        if fits {
            return Ok(());
        }
        let (stored, decoded) = (record.size, self.chunk_bytes);
        Err(Error::Unsupported(format!("storing a chunk of {decoded} bytes as {stored} in SWMR mode")))
    }

    pub fn encode(&self, record: Option<ChunkRecord>) -> Encoder {
        let mut out = Encoder::new(self.widths);
        out.address(record.map(|record| record.address));
        if self.is_filtered() {
            let (size, mask) = record.map_or((0, 0), |record| (record.size, record.filter_mask));
            out.uint(size, self.size_width()).u32(mask);
        }
        out
    }

    /// The entries of `count` chunks that were never written.
    pub fn blanks(&self, count: u64) -> Vec<u8> {
        self.encode(None).finish().repeat(count as usize)
    }

    /// The start of an array's header or block.
    pub fn start_block(&self, signature: &[u8; 4]) -> Encoder {
        let mut out = Encoder::new(self.widths);
        out.bytes(signature).u8(0).u8(self.is_filtered().into());
        out
    }
}

impl Page {
    /// Writes a page without a prefix for the first time.
    pub fn clear(&self, sink: &dyn Sink) -> Result<()> {
        let bytes =
            Encoder::new(self.format.widths).bytes(&self.format.blanks(self.count)).checksum().finish();
        sink.write_in_turn(self.address, &bytes, Turn::Entries)
    }

    /// Stores the leading `chunks` that belong here, adds the records that they replace to `replaced`, and returns
    /// the other chunks.
    pub fn set<'a>(
        &self,
        sink: &dyn Sink,
        turn: Turn,
        chunks: &'a [(u64, ChunkRecord)],
        replaced: &mut Vec<ChunkRecord>,
    ) -> Result<&'a [(u64, ChunkRecord)]> {
        let numbers = self.first..self.first + self.count;
        let (ours, rest) = chunks.split_at(chunks.iter().take_while(|it| numbers.contains(&it.0)).count());
        if ours.is_empty() {
            return Err(Error::damaged(STRUCTURE, self.address, "it has no room for all chunks"));
        }
        patch(sink, (self.address, self.size), turn, |bytes| {
            for &(number, record) in ours {
                let start = self.prefix as usize + (number - self.first) as usize * self.format.size;
                let entry = &mut bytes[start..][..self.format.size];
                replaced.extend(self.format.parse(entry)?);
                entry.copy_from_slice(&self.format.encode(Some(record)).finish());
            }
            Ok(())
        })?;
        Ok(rest)
    }
}

/// Changes a block that ends in its checksum.
pub(super) fn patch(
    sink: &dyn Sink,
    (address, size): (Address, u64),
    turn: Turn,
    change: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<()> {
    let mut bytes = (sink as &dyn Source).read_checked(STRUCTURE, address, size)?.to_vec();
    let (contents, sum) = bytes.split_at_mut(size as usize - checksum::SIZE);
    change(contents)?;
    sum.copy_from_slice(&checksum::lookup3(contents).to_le_bytes());
    sink.write_in_turn(address, &bytes, turn)
}

/// Puts `target` at byte `start` of `block`.
pub(super) fn point(sink: &dyn Sink, block: (Address, u64), start: u64, target: Address) -> Result<()> {
    let field = Encoder::new(sink.superblock().widths).address(target).finish();
    patch(sink, block, Turn::Pointers, |bytes| {
        bytes[start as usize..][..field.len()].copy_from_slice(&field);
        Ok(())
    })
}

/// Marks `page` as written, in the bitmap at byte `start` of `block`.
pub(super) fn mark(sink: &dyn Sink, block: (Address, u64), start: u64, page: u64) -> Result<()> {
    patch(sink, block, Turn::Pointers, |bytes| {
        bytes[(start + page / 8) as usize] |= 0x80 >> (page % 8);
        Ok(())
    })
}

/// Writes `out` and its checksum into new space, which has room for `pages` more bytes.
pub(super) fn add_block(sink: &dyn Sink, out: &mut Encoder, pages: u64) -> Result<(Address, u64)> {
    let bytes = out.checksum().finish();
    let size = pages.saturating_add(bytes.len() as u64);
    let address = sink.allocate(size)?;
    sink.write(address, &bytes).map(|()| (address, size))
}
