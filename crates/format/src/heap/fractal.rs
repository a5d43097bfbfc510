//! The fractal heap, which holds dense links, dense attributes and shared messages (section III.G).
//!
//! ```text
//! header:   "FRHP" version(1) ID size(2) filters size(2) flags(1) largest managed object(4)
//!           next huge ID, huge index address, free bytes, free-space manager address, 8 counts,
//!           width(2) starting size, largest direct size, offset bits(2) starting rows(2)
//!           root address, root rows(2) [root's stored size, mask(4), filters] checksum(4)
//! indirect: "FHIB" version(1) heap address, offset, children (address [stored size, mask(4)]) checksum(4)
//! direct:   "FHDB" version(1) heap address, offset [checksum(4)] objects
//! ID:       kind(1), then managed: offset size; tiny: the object; huge: a key, or address and size
//! ```

use super::doubling::DoublingTable;
use crate::address::width_for;
use crate::btree::BTree2;
use crate::cursor::{Cursor, little_endian};
use crate::message::Filter;
use crate::{Address, Bytes, Error, Result, Source, checksum, limits};

const STRUCTURE: &str = "fractal heap";
const CHECKSUMMED_BLOCKS: u8 = 0x02;

#[derive(Clone, Debug)]
pub(crate) struct FractalHeap {
    address: Address,
    id_size: usize,
    flags: u8,
    max_managed_size: u32,
    huge_index: Option<Address>,
    table: DoublingTable,
    root: Option<Stored>,
    /// Zero if the root is a direct block.
    root_rows: u32,
    filters: Vec<Filter>,
}

/// Where a block or a huge object lies. The size and the mask matter only in a filtered heap.
#[derive(Clone, Copy, Debug)]
struct Stored {
    address: Address,
    size: u64,
    mask: u32,
}

impl FractalHeap {
    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let widths = source.widths();
        let prefix = source.read(STRUCTURE, address, 9)?;
        let filters_size = little_endian(&prefix[7..]) as usize;
        let filtered_part = if filters_size == 0 { 0 } else { widths.length + 4 + filters_size };
        let size = 26 + 12 * widths.length + 3 * widths.offset + filtered_part;
        let bytes = source.read_checked(STRUCTURE, address, size as u64)?;

        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"FRHP")?;
        cursor.version(0..=0)?;
        let id_size = cursor.count(2)?;
        cursor.skip(2)?;
        let (flags, max_managed_size) = (cursor.u8()?, cursor.u32()?);
        cursor.skip(widths.length)?;
        let huge_index = cursor.optional_address()?;
        cursor.skip(9 * widths.length + widths.offset)?;
        let table = DoublingTable {
            width: cursor.uint(2)?,
            start_size: cursor.length()?,
            max_direct_size: cursor.length()?,
            offset_bits: cursor.u16()?,
        };
        if !table.is_valid() {
            return Err(cursor.damaged("its block sizes are impossible"));
        }
        cursor.skip(2)?;
        let (root, root_rows) = (cursor.optional_address()?, cursor.u16()?.into());
        let (mut size, mut mask, mut filters) = (0, 0, Vec::new());
        if filters_size > 0 {
            (size, mask) = (cursor.length()?, cursor.u32()?);
            filters = Filter::parse_pipeline(cursor.take(filters_size)?)?;
        }
        let root = root.map(|address| Stored { address, size, mask });
        Ok(Self { address, id_size, flags, max_managed_size, huge_index, table, root, root_rows, filters })
    }

    pub fn object(&self, source: &dyn Source, id: &[u8]) -> Result<Bytes> {
        let mut cursor = source.cursor(STRUCTURE, self.address, id);
        let first = cursor.u8()?;
        match first >> 4 {
            0 => {
                let offset = cursor.uint(self.table.offset_width())?;
                self.managed(source, offset, cursor.uint(self.size_width())?)
            }
            1 => self.huge(source, &mut cursor),
            2 => {
                let low = usize::from(first & 0x0f);
                let size = if self.id_size > 18 { low << 8 | cursor.count(1)? } else { low };
                cursor.take(size + 1).map(Bytes::from)
            }
            _ => Err(cursor.damaged(format!("an ID begins with {first:#04x}"))),
        }
    }

    /// The width of the size in a managed object's ID.
    fn size_width(&self) -> usize {
        (self.table.max_direct_size.ilog2() as usize).div_ceil(8).min(width_for(self.max_managed_size.into()))
    }

    fn damaged(&self, cause: String) -> Error {
        Error::damaged(STRUCTURE, self.address, cause)
    }

    fn managed(&self, source: &dyn Source, offset: u64, size: u64) -> Result<Bytes> {
        let missing = || self.damaged(format!("it has no object of {size} bytes at offset {offset}"));
        let mut block = self.root.ok_or_else(missing)?;
        let (mut rows, mut within, mut block_size) = (self.root_rows, offset, self.table.start_size);
        // A child table always has fewer rows than its parent, so this ends.
        while rows > 0 {
            let cell = self.table.cell(within);
            if cell.row >= rows {
                return Err(missing());
            }
            block = self.child(source, block.address, rows, cell.row, cell.column)?.ok_or_else(missing)?;
            (within, block_size) = (within - cell.start, cell.size);
            rows = if cell.row < self.table.direct_rows() { 0 } else { self.table.rows_spanning(cell.size) };
        }
        if within.saturating_add(size) > block_size {
            return Err(missing());
        }
        if self.filters.is_empty() {
            let whole = || source.read(STRUCTURE, block.address, block_size);
            source.check_once(block.address, block_size, &|| {
                self.check_direct(source, block.address, &whole()?)
            })?;
            return source.read(STRUCTURE, block.address.plus(within), size);
        }
        let bytes = self.unfilter(source, block, block_size)?;
        self.check_direct(source, block.address, &bytes)?;
        Ok(bytes.slice(within as usize..(within + size) as usize))
    }

    fn block_prefix(&self, source: &dyn Source) -> usize {
        5 + source.widths().offset + self.table.offset_width()
    }

    fn child(
        &self,
        source: &dyn Source,
        table: Address,
        rows: u32,
        row: u32,
        column: u64,
    ) -> Result<Option<Stored>> {
        let widths = source.widths();
        let filtered = !self.filters.is_empty();
        let direct_entry = (widths.offset + if filtered { widths.length + 4 } else { 0 }) as u64;
        let position = |row: u32, column: u64| {
            let index = u64::from(row) * self.table.width + column;
            let direct = index.min(u64::from(self.table.direct_rows()) * self.table.width);
            self.block_prefix(source) as u64 + direct * direct_entry + (index - direct) * widths.offset as u64
        };
        let bytes = source.read_checked(STRUCTURE, table, position(rows, 0) + checksum::SIZE as u64)?;
        let mut cursor = source.cursor(STRUCTURE, table, &bytes);
        cursor.signature(b"FHIB")?;
        cursor.skip(position(row, column) as usize - 4)?;
        let Some(address) = cursor.optional_address()? else { return Ok(None) };
        let sized = filtered && row < self.table.direct_rows();
        let (size, mask) = if sized { (cursor.length()?, cursor.u32()?) } else { (0, 0) };
        Ok(Some(Stored { address, size, mask }))
    }

    fn check_direct(&self, source: &dyn Source, address: Address, bytes: &[u8]) -> Result<()> {
        let mut cursor = source.cursor(STRUCTURE, address, bytes);
        cursor.signature(b"FHDB")?;
        if self.flags & CHECKSUMMED_BLOCKS == 0 {
            return Ok(());
        }
        let place = self.block_prefix(source);
        cursor.skip(place - 4)?;
        let stored = cursor.u32()?;
        // The sum covers the whole block, with its own place zeroed.
        let mut block = bytes.to_vec();
        block[place..place + checksum::SIZE].fill(0);
        checksum::compare(STRUCTURE, address, &block, stored)
    }

    fn unfilter(&self, source: &dyn Source, stored: Stored, size: u64) -> Result<Bytes> {
        if size > limits::FILTERED_HEAP_BYTES {
            return Err(Error::Unsupported(format!("a compressed heap block of {size} bytes")));
        }
        let bytes = source.read(STRUCTURE, stored.address, stored.size)?;
        source.unfilter(&self.filters, stored.mask, &bytes, size as usize)
    }

    fn huge(&self, source: &dyn Source, id: &mut Cursor) -> Result<Bytes> {
        let widths = source.widths();
        let filtered = !self.filters.is_empty();
        let place_size = widths.offset + widths.length + if filtered { 4 + widths.length } else { 0 };
        let fetch = |place: &mut Cursor| {
            let (address, size) = (place.address()?, place.length()?);
            if !filtered {
                return source.read(STRUCTURE, address, size);
            }
            self.unfilter(source, Stored { address, size, mask: place.u32()? }, place.length()?)
        };
        if self.id_size > place_size {
            return fetch(id);
        }
        let key = id.uint(self.id_size.saturating_sub(1).min(8))?;
        let missing = || self.damaged(format!("it has no huge object {key}"));
        let index = BTree2::read(source, self.huge_index.ok_or_else(missing)?, place_size + widths.length)?;
        let record = index.find(source, &mut |record| Ok(little_endian(&record[place_size..]).cmp(&key)))?;
        fetch(&mut source.cursor(STRUCTURE, self.address, &record.ok_or_else(missing)?))
    }
}
