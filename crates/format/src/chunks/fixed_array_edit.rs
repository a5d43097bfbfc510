//! Entering chunks in a fixed array. Nothing in it ever moves.

use super::entry_edit::{add_block, mark, point};
use super::fixed_array::{Block, FixedArray, STRUCTURE};
use super::{ChunkRecord, EntryFormat};
use crate::message::index_parameters::PAGE_BITS;
use crate::{Address, Error, Result, Sink, Turn, checksum};

impl FixedArray {
    /// Writes the header of an empty array of `count` entries.
    pub fn create(sink: &dyn Sink, format: EntryFormat, count: u64) -> Result<Address> {
        let mut out = format.start_block(b"FAHD");
        out.u8(format.size as u8).u8(PAGE_BITS).length(count).address(None);
        Ok(add_block(sink, &mut out, 0)?.0)
    }

    /// Stores each record under its number, and returns those that they replace.
    pub fn set(mut self, sink: &dyn Sink, mut chunks: &[(u64, ChunkRecord)]) -> Result<Vec<ChunkRecord>> {
        let mut replaced = Vec::new();
        while let Some(&(number, _)) = chunks.first() {
            if number >= self.count {
                return Err(Error::damaged(STRUCTURE, self.header.0, "it has no room for all chunks"));
            }
            let index = number / self.page_entries;
            if let Some(page) = self.page(index) {
                chunks = page.set(sink, Turn::Entries, chunks, &mut replaced)?;
                continue;
            }
            match self.block {
                Block::Paged { address, first_page, .. } => {
                    self.page_after(first_page, index).clear(sink)?;
                    let prefix = 6 + self.format.widths.offset as u64;
                    mark(sink, (address, first_page.0 - address.0), prefix, index)?;
                }
                _ => self.add_block(sink)?,
            }
            self = Self::open(sink, self.header.0, self.format.chunk_bytes)?;
        }
        Ok(replaced)
    }

    fn add_block(&self, sink: &dyn Sink) -> Result<()> {
        let (mut out, pages) = (self.format.start_block(b"FADB"), self.count.div_ceil(self.page_entries));
        out.address(self.header.0);
        let (block, _) = match pages {
            1 => add_block(sink, out.bytes(&self.format.blanks(self.count)), 0)?,
            _ => add_block(sink, out.zeros(pages.div_ceil(8) as usize), self.size_of_pages())?,
        };
        point(sink, self.header, self.header.1 - (self.format.widths.offset + checksum::SIZE) as u64, block)
    }
}
