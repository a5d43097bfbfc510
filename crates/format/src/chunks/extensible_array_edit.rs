//! Entering chunks in an extensible array. Blocks are added as they are needed, and never move.

use super::entry::Page;
use super::entry_edit::{add_block, mark, patch, point};
use super::extensible_array::{ExtensibleArray, STRUCTURE, Tier};
use super::{ChunkRecord, EntryFormat};
use crate::cursor::little_endian;
use crate::encoder::{Encoder, put_number};
use crate::message::index_parameters::{
    FEWEST_BLOCKS, INDEX_ENTRIES, NUMBER_BITS, PAGE_BITS, SMALLEST_BLOCK,
};
use crate::{Address, Error, Result, Sink, Turn, checksum};

const COUNTS_START: usize = 12;

/// The header's counts, in order.
#[derive(Clone, Copy)]
enum Count {
    Secondaries,
    SecondaryBytes,
    Blocks,
    BlockBytes,
    /// libhdf5 takes every entry from this one on for unwritten.
    End,
    Entries,
}

impl ExtensibleArray {
    /// Writes the header of an empty array.
    pub fn create(sink: &dyn Sink, format: EntryFormat) -> Result<Address> {
        let mut out = format.start_block(b"EAHD");
        out.bytes(&[format.size as u8, NUMBER_BITS, INDEX_ENTRIES, SMALLEST_BLOCK, FEWEST_BLOCKS, PAGE_BITS]);
        Ok(add_block(sink, out.zeros(6 * format.widths.length).address(None), 0)?.0)
    }

    /// Stores each record under its number, and returns those that they replace.
    pub fn set(mut self, sink: &dyn Sink, mut chunks: &[(u64, ChunkRecord)]) -> Result<Vec<ChunkRecord>> {
        let Some(last) = chunks.iter().map(|&(number, _)| number).max() else { return Ok(Vec::new()) };
        let (index, mut replaced) = (self.index.map_or_else(|| self.add_index(sink), Ok)?, Vec::new());
        while let Some(&(number, _)) = chunks.first() {
            chunks = match self.tier_of(number) {
                None => self.index_page(index).set(sink, Turn::Pointers, chunks, &mut replaced)?,
                Some(tier) => {
                    self.reach(sink, index, tier, number)?.set(sink, Turn::Entries, chunks, &mut replaced)?
                }
            };
        }
        self.update(sink, Count::End, |end| end.max(last + 1))?;
        Ok(replaced)
    }

    /// The page with the entry `number`, after adding what is missing on the way to it.
    fn reach(&self, sink: &dyn Sink, index: Address, tier_number: u32, number: u64) -> Result<Page> {
        if tier_number >= self.tiers {
            return Err(Error::damaged(STRUCTURE, self.header.0, "it has no room for all chunks"));
        }
        let (in_index, start) = ((index, self.index_page(index).size), self.addresses_start(tier_number));
        // A secondary block, a block, a page, and the look that finds it.
        for _ in 0..4 {
            let Some(tier) = self.tier(sink, index, tier_number)? else {
                point(sink, in_index, start, self.add_secondary(sink, &self.empty_tier(tier_number))?)?;
                continue;
            };
            let (page, pages) = (self.page_of(&tier, number), self.pages_in_block(&tier));
            if let Some(page) = self.page(sink, &tier, page)? {
                return Ok(page);
            }
            match (tier.block(sink, page / pages)?, tier.secondary) {
                (Some(block), Some(secondary)) => {
                    self.page_in(block, &tier, page).clear(sink)?;
                    mark(sink, secondary, self.block_prefix, page)?;
                }
                // No bitmap says which pages of such a block are written.
                (_, None) if pages > 1 => break,
                (_, secondary) => {
                    let (parent, start) = secondary
                        .map_or((in_index, start), |it| (it, self.block_prefix + self.bitmap_size(&tier)));
                    let block = self.add_data_block(sink, &tier, page / pages)?;
                    point(sink, parent, start + page / pages * self.address_width, block)?;
                }
            }
        }
        Err(Error::damaged(STRUCTURE, self.header.0, "its blocks do not fit together"))
    }

    fn add_index(&mut self, sink: &dyn Sink) -> Result<Address> {
        let mut out = self.format.start_block(b"EAIB");
        out.address(self.header.0).bytes(&self.format.blanks(self.index_entries));
        let (index, _) =
            add_block(sink, self.without_blocks(&mut out, self.addresses_before(self.tiers)), 0)?;
        point(sink, self.header, self.header.1 - self.address_width - checksum::SIZE as u64, index)?;
        self.add(sink, &[(Count::Entries, self.index_entries)])?;
        Ok(*self.index.insert(index))
    }

    fn add_secondary(&self, sink: &dyn Sink, tier: &Tier) -> Result<Address> {
        let mut out = self.start_block(b"EASB", tier.first);
        out.zeros(self.bitmap_size(tier) as usize);
        let (address, size) = add_block(sink, self.without_blocks(&mut out, tier.blocks), 0)?;
        self.add(sink, &[(Count::Secondaries, 1), (Count::SecondaryBytes, size)]).map(|()| address)
    }

    fn add_data_block(&self, sink: &dyn Sink, tier: &Tier, number: u64) -> Result<Address> {
        let mut out = self.start_block(b"EADB", tier.first + number * tier.block_entries);
        let (address, size) = match self.pages_in_block(tier) {
            1 => add_block(sink, out.bytes(&self.format.blanks(tier.block_entries)), 0)?,
            pages => add_block(sink, &mut out, pages * self.page_size())?,
        };
        self.add(
            sink,
            &[(Count::Blocks, 1), (Count::BlockBytes, size), (Count::Entries, tier.block_entries)],
        )?;
        Ok(address)
    }

    /// The prefix of a block whose entries start with the number `first`.
    fn start_block(&self, signature: &[u8; 4], first: u64) -> Encoder {
        let mut out = self.format.start_block(signature);
        let width = (self.block_prefix - self.index_prefix) as usize;
        out.address(self.header.0).uint(first - self.index_entries, width);
        out
    }

    fn without_blocks<'a>(&self, out: &'a mut Encoder, count: u64) -> &'a mut Encoder {
        (0..count).fold(out, |out, _| out.address(None))
    }

    fn add(&self, sink: &dyn Sink, amounts: &[(Count, u64)]) -> Result<()> {
        amounts.iter().try_for_each(|&(count, more)| self.update(sink, count, |old| old.saturating_add(more)))
    }

    fn update(&self, sink: &dyn Sink, count: Count, new: impl FnOnce(u64) -> u64) -> Result<()> {
        let width = self.format.widths.length;
        patch(sink, self.header, Turn::Pointers, |bytes| {
            let field = &mut bytes[COUNTS_START + count as usize * width..][..width];
            put_number(field, new(little_endian(field)));
            Ok(())
        })
    }
}
