//! The fixed array, for datasets that have no unlimited axis (appendix C.3).
//!
//! ```text
//! header: "FAHD" version(1) client(1) entry size(1) page bits(1) entry count, block address, checksum(4)
//! block:  "FADB" version(1) client(1) header address, entries or a bitmap of pages, checksum(4)
//! page:   entries checksum(4), one after another behind the block
//! ```

use super::entry::{Page, is_marked};
use super::{ChunkRecord, EntryFormat, VisitNumbered};
use crate::source::WalkBudget;
use crate::{Address, Bytes, Result, Source, VisitExtent, checksum};

pub(super) const STRUCTURE: &str = "fixed array";

#[derive(Debug)]
pub(super) struct FixedArray {
    pub header: (Address, u64),
    pub format: EntryFormat,
    pub count: u64,
    pub page_entries: u64,
    pub block: Block,
}

#[derive(Debug)]
pub(super) enum Block {
    Absent,
    Whole(Page),
    Paged { address: Address, bitmap: Bytes, first_page: Address },
}

impl FixedArray {
    pub fn open(source: &dyn Source, address: Address, chunk_bytes: u64) -> Result<Self> {
        let widths = source.widths();
        let bytes = source.read_checked(STRUCTURE, address, (12 + widths.length + widths.offset) as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"FAHD")?;
        cursor.version(0..=0)?;
        cursor.skip(1)?;
        let format = EntryFormat::new(source, address, cursor.count(1)?, chunk_bytes)?;
        let (page_entries, count) = (1 << cursor.u8()?.min(63), cursor.length()?);

        let prefix = 6 + widths.offset as u64;
        let block = match cursor.optional_address()? {
            None => Block::Absent,
            Some(block) if count <= page_entries => Block::Whole(format.page(block, prefix, 0, count)),
            Some(block) => {
                let bitmap_end = prefix + count.div_ceil(page_entries).div_ceil(8);
                let size = bitmap_end + checksum::SIZE as u64;
                let bitmap =
                    source.read_checked(STRUCTURE, block, size)?.slice(prefix as usize..bitmap_end as usize);
                Block::Paged { address: block, bitmap, first_page: block.plus(size) }
            }
        };
        Ok(Self { header: (address, bytes.len() as u64), format, count, page_entries, block })
    }

    pub fn page(&self, index: u64) -> Option<Page> {
        match &self.block {
            Block::Absent => None,
            Block::Whole(page) => Some(*page),
            Block::Paged { bitmap, first_page, .. } => {
                is_marked(bitmap, index).then(|| self.page_after(*first_page, index))
            }
        }
    }

    /// Where a page lies, written or not.
    pub fn page_after(&self, first_page: Address, index: u64) -> Page {
        let full_size = self.format.page(first_page, 0, 0, self.page_entries).size;
        let first = index * self.page_entries;
        let address = first_page.plus(index.saturating_mul(full_size));
        self.format.page(address, 0, first, self.page_entries.min(self.count - first))
    }

    pub fn size_of_pages(&self) -> u64 {
        let checksums = self.count.div_ceil(self.page_entries).saturating_mul(checksum::SIZE as u64);
        self.count.saturating_mul(self.format.size as u64).saturating_add(checksums)
    }

    pub fn get(&self, source: &dyn Source, number: u64) -> Result<Option<ChunkRecord>> {
        let page = (number < self.count).then(|| self.page(number / self.page_entries)).flatten();
        page.map_or(Ok(None), |page| page.get(source, number))
    }

    pub fn for_each(&self, source: &dyn Source, visit: &mut VisitNumbered) -> Result<()> {
        let pages =
            if matches!(self.block, Block::Absent) { 0 } else { self.count.div_ceil(self.page_entries) };
        let mut budget = WalkBudget::new(STRUCTURE, source);
        (0..pages)
            .filter_map(|index| self.page(index))
            .try_for_each(|page| page.for_each(source, &mut budget, visit))
    }

    pub fn for_each_extent(&self, visit: &mut VisitExtent) -> Result<()> {
        visit(self.header.0, self.header.1)?;
        match &self.block {
            Block::Absent => Ok(()),
            Block::Whole(page) => visit(page.address, page.size),
            Block::Paged { address, first_page, .. } => {
                visit(*address, first_page.plus(self.size_of_pages()).0 - address.0)
            }
        }
    }
}
