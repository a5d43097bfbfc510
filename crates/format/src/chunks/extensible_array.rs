//! The extensible array, for datasets that have one unlimited axis (appendix C.4).
//!
//! ```text
//! header:      "EAHD" version(1) client(1) entry size(1) number bits(1) entries in the index(1)
//!              smallest block(1) fewest blocks of a secondary(1) page bits(1) 6 counts, index address, checksum(4)
//! index:       "EAIB" version(1) client(1) header address, entries, block addresses, secondary addresses, checksum(4)
//! secondary:   "EASB" version(1) client(1) header address, offset [page bitmap] block addresses, checksum(4)
//! block:       "EADB" version(1) client(1) header address, offset [entries] checksum(4) [pages]
//! ```
//! Past the index's own entries the array is cut into tiers. Tier `t` has `2^(t/2)` blocks of
//! `smallest * 2^((t+1)/2)` entries. The index points at the blocks of the first tiers, and at one
//! secondary block for each later tier.

use super::entry::{Page, is_marked};
use super::{ChunkRecord, EntryFormat, VisitNumbered};
use crate::cursor::Cursor;
use crate::source::WalkBudget;
use crate::{Address, Bytes, Result, Source, VisitExtent, checksum};

pub(super) const STRUCTURE: &str = "extensible array";

#[derive(Debug)]
pub(super) struct ExtensibleArray {
    pub header: (Address, u64),
    pub format: EntryFormat,
    pub index: Option<Address>,
    pub index_entries: u64,
    pub smallest_block: u64,
    pub page_entries: u64,
    pub tiers: u32,
    pub tiers_in_index: u32,
    /// The bytes before the contents of the index, and of the other blocks.
    pub index_prefix: u64,
    pub block_prefix: u64,
    pub address_width: u64,
}

/// One tier's blocks.
pub(super) struct Tier {
    pub first: u64,
    pub blocks: u64,
    pub block_entries: u64,
    pub addresses: Bytes,
    pub secondary: Option<(Address, u64)>,
    /// Which pages are written, if the blocks are paged and a secondary block says.
    pub bitmap: Option<Bytes>,
}

impl Tier {
    pub fn block(&self, source: &dyn Source, number: u64) -> Result<Option<Address>> {
        let widths = source.widths();
        Cursor::new(STRUCTURE, &self.addresses[number as usize * widths.offset..], widths).optional_address()
    }
}

impl ExtensibleArray {
    pub fn open(source: &dyn Source, address: Address, chunk_bytes: u64) -> Result<Self> {
        let widths = source.widths();
        let bytes =
            source.read_checked(STRUCTURE, address, (16 + 6 * widths.length + widths.offset) as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"EAHD")?;
        cursor.version(0..=0)?;
        cursor.skip(1)?;
        let format = EntryFormat::new(source, address, cursor.count(1)?, chunk_bytes)?;
        let (number_bits, index_entries) = (u32::from(cursor.u8()?), cursor.uint(1)?);
        let (smallest_block, fewest_blocks, page_bits) = (cursor.uint(1)?, cursor.uint(1)?, cursor.u8()?);
        if !smallest_block.is_power_of_two()
            || !fewest_blocks.is_power_of_two()
            || !(smallest_block.ilog2() + 2 * fewest_blocks.ilog2()..=60).contains(&number_bits)
        {
            return Err(cursor.damaged("its block sizes are impossible"));
        }
        cursor.skip(6 * widths.length)?;
        let index_prefix = 6 + widths.offset as u64;
        Ok(Self {
            header: (address, bytes.len() as u64),
            format,
            index: cursor.optional_address()?,
            index_entries,
            smallest_block,
            page_entries: 1 << page_bits.min(63),
            tiers: 1 + number_bits - smallest_block.ilog2(),
            tiers_in_index: 2 * fewest_blocks.ilog2(),
            index_prefix,
            block_prefix: index_prefix + u64::from(number_bits.div_ceil(8)),
            address_width: widths.offset as u64,
        })
    }

    /// How many of the index's addresses come before those of `tier`.
    pub fn addresses_before(&self, tier: u32) -> u64 {
        (0..tier).map(|earlier| if earlier < self.tiers_in_index { 1 << (earlier / 2) } else { 1 }).sum()
    }

    pub fn index_page(&self, index: Address) -> Page {
        let addresses = self.addresses_before(self.tiers) * self.address_width;
        self.format.page(index, self.index_prefix, 0, self.index_entries).followed_by(addresses)
    }

    /// Where in the index the addresses for `tier` start.
    pub fn addresses_start(&self, tier: u32) -> u64 {
        let entries_end = self.index_prefix + self.index_entries * self.format.size as u64;
        entries_end + self.addresses_before(tier) * self.address_width
    }

    /// The tier of an entry, unless that is in the index itself.
    pub fn tier_of(&self, number: u64) -> Option<u32> {
        Some((number.checked_sub(self.index_entries)? / self.smallest_block).saturating_add(1).ilog2())
    }

    pub fn empty_tier(&self, number: u32) -> Tier {
        Tier {
            first: self.index_entries + ((1 << number) - 1) * self.smallest_block,
            blocks: 1 << (number / 2),
            block_entries: self.smallest_block << number.div_ceil(2),
            addresses: Vec::new().into(),
            secondary: None,
            bitmap: None,
        }
    }

    pub fn tier(&self, source: &dyn Source, index: Address, number: u32) -> Result<Option<Tier>> {
        let bytes = source.read_checked(STRUCTURE, index, self.index_page(index).size)?;
        let addresses = bytes.slice(self.addresses_start(number) as usize..bytes.len());
        let mut tier = Tier { addresses, ..self.empty_tier(number) };
        if number < self.tiers_in_index {
            return Ok(Some(tier));
        }
        let Some(secondary) = source.cursor(STRUCTURE, index, &tier.addresses).optional_address()? else {
            return Ok(None);
        };
        let pages = self.pages_in_block(&tier);
        let bitmap_end = self.block_prefix + self.bitmap_size(&tier);
        let size = bitmap_end + tier.blocks * self.address_width + checksum::SIZE as u64;
        let bytes = source.read_checked(STRUCTURE, secondary, size)?;
        tier.secondary = Some((secondary, size));
        tier.addresses = bytes.slice(bitmap_end as usize..bytes.len());
        tier.bitmap = (pages > 1).then(|| bytes.slice(self.block_prefix as usize..bitmap_end as usize));
        Ok(Some(tier))
    }

    pub fn pages_in_block(&self, tier: &Tier) -> u64 {
        tier.block_entries.div_ceil(self.page_entries)
    }

    pub fn bitmap_size(&self, tier: &Tier) -> u64 {
        let pages = self.pages_in_block(tier);
        if pages > 1 { tier.blocks * pages.div_ceil(8) } else { 0 }
    }

    pub fn page_size(&self) -> u64 {
        self.format.page(Address(0), 0, 0, self.page_entries).size
    }

    /// The number, over all of a tier's blocks, of the page with this entry.
    pub fn page_of(&self, tier: &Tier, number: u64) -> u64 {
        (number - tier.first) / tier.block_entries.min(self.page_entries)
    }

    /// Where a page lies in its paged block, written or not.
    pub fn page_in(&self, block: Address, tier: &Tier, page: u64) -> Page {
        let before = page % self.pages_in_block(tier) * self.page_size();
        let address = block.plus(self.block_prefix + checksum::SIZE as u64 + before);
        self.format.page(address, 0, tier.first + page * self.page_entries, self.page_entries)
    }

    /// The page numbered `page` over all of a tier's blocks, if it is written.
    pub fn page(&self, source: &dyn Source, tier: &Tier, page: u64) -> Result<Option<Page>> {
        let pages = self.pages_in_block(tier);
        let Some(block) = tier.block(source, page / pages)? else { return Ok(None) };
        if pages == 1 {
            let first = tier.first + page * tier.block_entries;
            return Ok(Some(self.format.page(block, self.block_prefix, first, tier.block_entries)));
        }
        if tier.bitmap.as_ref().is_some_and(|bitmap| !is_marked(bitmap, page)) {
            return Ok(None);
        }
        Ok(Some(self.page_in(block, tier, page)))
    }

    pub fn get(&self, source: &dyn Source, number: u64) -> Result<Option<ChunkRecord>> {
        let Some(index) = self.index else { return Ok(None) };
        let Some(tier) = self.tier_of(number) else { return self.index_page(index).get(source, number) };
        if tier >= self.tiers {
            return Ok(None);
        }
        let Some(tier) = self.tier(source, index, tier)? else { return Ok(None) };
        let page = self.page(source, &tier, self.page_of(&tier, number))?;
        page.map_or(Ok(None), |page| page.get(source, number))
    }

    pub fn for_each(&self, source: &dyn Source, visit: &mut VisitNumbered) -> Result<()> {
        let Some(index) = self.index else { return Ok(()) };
        let mut budget = WalkBudget::new(STRUCTURE, source);
        self.index_page(index).for_each(source, &mut budget, visit)?;
        for tier in 0..self.tiers {
            let Some(tier) = self.tier(source, index, tier)? else { continue };
            for page in 0..tier.blocks * self.pages_in_block(&tier) {
                if let Some(page) = self.page(source, &tier, page)? {
                    page.for_each(source, &mut budget, visit)?;
                }
            }
        }
        Ok(())
    }

    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        visit(self.header.0, self.header.1)?;
        let Some(index) = self.index else { return Ok(()) };
        visit(index, self.index_page(index).size)?;
        for tier in 0..self.tiers {
            let Some(tier) = self.tier(source, index, tier)? else { continue };
            tier.secondary.map_or(Ok(()), |(address, size)| visit(address, size))?;
            let pages = self.pages_in_block(&tier);
            let checksums = if pages > 1 { pages * checksum::SIZE as u64 } else { 0 };
            for number in 0..tier.blocks {
                let Some(block) = tier.block(source, number)? else { continue };
                let whole = self.format.page(block, self.block_prefix, 0, tier.block_entries);
                visit(block, whole.followed_by(checksums).size)?;
            }
        }
        Ok(())
    }
}
