//! A chunk's entry in an array or a version 2 B-tree, and checksummed runs of them.
//!
//! ```text
//! unfiltered: address            filtered: address, stored size(1 to 8) filter mask(4)
//! ```

use super::{ChunkRecord, STRUCTURE, VisitNumbered};
use crate::cursor::Cursor;
use crate::source::WalkBudget;
use crate::{Address, Error, Result, Source, Widths, checksum};

#[derive(Clone, Copy, Debug)]
pub(super) struct EntryFormat {
    pub size: usize,
    pub widths: Widths,
    pub chunk_bytes: u64,
}

impl EntryFormat {
    /// The format of the entries of `size` bytes in the index at `address`.
    pub fn new(source: &dyn Source, address: Address, size: usize, chunk_bytes: u64) -> Result<Self> {
        let widths = source.widths();
        if size != widths.offset && size <= widths.offset + 4 {
            return Err(Error::damaged(STRUCTURE, address, format!("its entries have {size} bytes")));
        }
        Ok(Self { size, widths, chunk_bytes })
    }

    pub fn parse(&self, entry: &[u8]) -> Result<Option<ChunkRecord>> {
        let mut cursor = Cursor::new(STRUCTURE, entry, self.widths);
        let Some(address) = cursor.optional_address()? else { return Ok(None) };
        let (size, filter_mask) = match self.size - self.widths.offset {
            0 => (self.chunk_bytes, 0),
            rest => (cursor.uint(rest - 4)?, cursor.u32()?),
        };
        Ok(Some(ChunkRecord { address, size, filter_mask }))
    }

    /// The entries in a block that has `prefix` bytes before them and its checksum after.
    pub fn page(&self, address: Address, prefix: u64, first: u64, count: u64) -> Page {
        let size = count.saturating_mul(self.size as u64).saturating_add(prefix + checksum::SIZE as u64);
        Page { format: *self, address, size, prefix, first, count }
    }
}

/// The entries numbered `first..first + count`, within one checksummed block.
#[derive(Clone, Copy, Debug)]
pub(super) struct Page {
    pub format: EntryFormat,
    pub address: Address,
    pub size: u64,
    pub prefix: u64,
    pub first: u64,
    pub count: u64,
}

impl Page {
    /// The same entries, in a block that has `bytes` more between them and its checksum.
    pub fn followed_by(self, bytes: u64) -> Self {
        Self { size: self.size.saturating_add(bytes), ..self }
    }

    pub fn get(&self, source: &dyn Source, number: u64) -> Result<Option<ChunkRecord>> {
        source.verify(STRUCTURE, self.address, self.size)?;
        let size = self.format.size as u64;
        let address = self.address.plus(self.prefix + (number - self.first) * size);
        self.format.parse(&source.read(STRUCTURE, address, size)?)
    }

    pub fn for_each(
        &self,
        source: &dyn Source,
        budget: &mut WalkBudget,
        visit: &mut VisitNumbered,
    ) -> Result<()> {
        let bytes = source.read_checked(STRUCTURE, self.address, self.size)?;
        budget.spend(self.address, self.size)?;
        let entries = bytes[self.prefix as usize..].chunks_exact(self.format.size).take(self.count as usize);
        for (number, entry) in (self.first..).zip(entries) {
            if let Some(record) = self.format.parse(entry)? {
                visit(number, record)?;
            }
        }
        Ok(())
    }
}

/// Whether `page` is marked as written. The first page has the highest bit.
pub(super) fn is_marked(bitmap: &[u8], page: u64) -> bool {
    bitmap.get((page / 8) as usize).is_some_and(|byte| byte & 0x80 >> (page % 8) != 0)
}
