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

mod edit;
mod extents;
mod free_space;
mod huge;
mod pass;

pub(crate) use pass::HeapPass;

use super::doubling::DoublingTable;
use crate::address::width_for;
use crate::cursor::little_endian;
use crate::encoder::Encoder;
use crate::message::Filter;
use crate::{Address, Bytes, Error, Result, Sink, Source, Widths, checksum};

const STRUCTURE: &str = "fractal heap";
const CHECKSUMMED_BLOCKS: u8 = 0x02;

const MANAGED: u8 = 0;
const HUGE: u8 = 1;
const TINY: u8 = 2;

#[derive(Clone, Debug)]
pub(crate) struct FractalHeap {
    pub address: Address,
    pub id_size: usize,
    widths: Widths,
    header_size: u64,
    flags: u8,
    max_managed_size: u32,
    huge_index: Option<Address>,
    free_space: Option<Address>,
    counts: Counts,
    table: DoublingTable,
    start_rows: u16,
    root: Option<Stored>,
    /// Zero if the root is a direct block.
    root_rows: u32,
    filters: Vec<Filter>,
}

/// The bookkeeping that only writers need.
#[derive(Clone, Copy, Debug, Default)]
struct Counts {
    last_huge_key: u64,
    /// The unused bytes of all direct blocks that the root could hold, allocated or not.
    free: u64,
    span: u64,
    allocated: u64,
    /// The offset of the next direct block. It stays zero while the root is a direct block.
    next_block: u64,
    managed: u64,
    huge_bytes: u64,
    huge: u64,
    tiny_bytes: u64,
    tiny: u64,
}

enum Id<'a> {
    Managed { offset: u64, size: u64 },
    Huge(&'a [u8]),
    Tiny(&'a [u8]),
}

/// A place in a direct block.
struct Place {
    block: Stored,
    block_size: u64,
    within: u64,
}

/// Where a block or a huge object lies. The size and the mask matter only in a filtered heap.
#[derive(Clone, Copy, Debug)]
struct Stored {
    address: Address,
    size: u64,
    mask: u32,
}

impl Stored {
    fn plain(address: Address) -> Self {
        Self { address, size: 0, mask: 0 }
    }
}

fn unfiltered_header_size(widths: Widths) -> u64 {
    (26 + 12 * widths.length + 3 * widths.offset) as u64
}

impl FractalHeap {
    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let widths = source.widths();
        let prefix = source.read(STRUCTURE, address, 9)?;
        let filters_size = little_endian(&prefix[7..]) as usize;
        let filtered_part = if filters_size == 0 { 0 } else { widths.length + 4 + filters_size };
        let header_size = unfiltered_header_size(widths) + filtered_part as u64;
        let bytes = source.read_checked(STRUCTURE, address, header_size)?;

        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"FRHP")?;
        cursor.version(0..=0)?;
        let id_size = cursor.count(2)?;
        cursor.skip(2)?;
        let (flags, max_managed_size) = (cursor.u8()?, cursor.u32()?);
        let (last_huge_key, huge_index) = (cursor.length()?, cursor.optional_address()?);
        let (free, free_space) = (cursor.length()?, cursor.optional_address()?);
        let counts = Counts {
            last_huge_key,
            free,
            span: cursor.length()?,
            allocated: cursor.length()?,
            next_block: cursor.length()?,
            managed: cursor.length()?,
            huge_bytes: cursor.length()?,
            huge: cursor.length()?,
            tiny_bytes: cursor.length()?,
            tiny: cursor.length()?,
        };
        let table = DoublingTable {
            width: cursor.uint(2)?,
            start_size: cursor.length()?,
            max_direct_size: cursor.length()?,
            offset_bits: cursor.u16()?,
        };
        let (start_rows, root, root_rows) = (cursor.u16()?, cursor.optional_address()?, cursor.u16()?.into());
        if !table.is_valid() || root_rows > table.max_rows() {
            return Err(cursor.damaged("its block sizes are impossible"));
        }
        let (mut size, mut mask, mut filters) = (0, 0, Vec::new());
        if filters_size > 0 {
            (size, mask) = (cursor.length()?, cursor.u32()?);
            filters = Filter::parse_pipeline(cursor.take(filters_size)?)?;
        }
        let root = root.map(|address| Stored { address, size, mask });
        Ok(Self {
            address,
            id_size,
            widths,
            header_size,
            flags,
            max_managed_size,
            huge_index,
            free_space,
            counts,
            table,
            start_rows,
            root,
            root_rows,
            filters,
        })
    }

    /// Writes the header of a heap without filters.
    fn write_header(&self, sink: &dyn Sink) -> Result<()> {
        let (counts, table) = (&self.counts, &self.table);
        let mut out = Encoder::new(self.widths);
        out.bytes(b"FRHP").u8(0).u16(self.id_size as u16).u16(0).u8(self.flags).u32(self.max_managed_size);
        out.length(counts.last_huge_key)
            .address(self.huge_index)
            .length(counts.free)
            .address(self.free_space);
        out.length(counts.span).length(counts.allocated).length(counts.next_block).length(counts.managed);
        out.length(counts.huge_bytes).length(counts.huge).length(counts.tiny_bytes).length(counts.tiny);
        out.u16(table.width as u16)
            .length(table.start_size)
            .length(table.max_direct_size)
            .u16(table.offset_bits);
        out.u16(self.start_rows).address(self.root.map(|root| root.address)).u16(self.root_rows as u16);
        sink.write(self.address, &out.checksum().finish())
    }

    pub fn is_filtered(&self) -> bool {
        !self.filters.is_empty()
    }

    pub fn object(&self, pass: &mut HeapPass, id: &[u8]) -> Result<Bytes> {
        match self.parse_id(pass.source, id)? {
            Id::Managed { offset, size } => self.managed(pass, offset, size),
            Id::Huge(key) => self.huge(pass, key),
            Id::Tiny(object) => Ok(object.into()),
        }
    }

    fn parse_id<'a>(&self, source: &dyn Source, id: &'a [u8]) -> Result<Id<'a>> {
        let mut cursor = source.cursor(STRUCTURE, self.address, id);
        let first = cursor.u8()?;
        match first >> 4 {
            MANAGED => Ok(Id::Managed {
                offset: cursor.uint(self.table.offset_width())?,
                size: cursor.uint(self.size_width())?,
            }),
            HUGE => Ok(Id::Huge(&id[1..])),
            TINY => {
                let low = usize::from(first & 0x0f);
                let size = if self.id_size > 18 { low << 8 | cursor.count(1)? } else { low };
                cursor.take(size + 1).map(Id::Tiny)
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

    fn locate(&self, source: &dyn Source, offset: u64, size: u64) -> Result<Place> {
        let missing = || self.damaged(format!("it has no object of {size} bytes at offset {offset}"));
        let mut block = self.root.ok_or_else(missing)?;
        let (mut rows, mut within, mut block_size) = (self.root_rows, offset, self.table.start_size);
        // A child table always has fewer rows than its parent, so this ends.
        while rows > 0 {
            let cell = self.table.cell(within);
            if cell.row >= rows {
                return Err(missing());
            }
            let table = self.read_table(source, block.address, rows)?;
            block = self.child(source, &table, cell.row, cell.column)?.ok_or_else(missing)?;
            (within, block_size, rows) = (within - cell.start, cell.size, self.table.child_rows(cell.row));
        }
        if within < self.direct_prefix() || within.saturating_add(size) > block_size {
            return Err(missing());
        }
        if !self.is_filtered() {
            let whole = || source.read(STRUCTURE, block.address, block_size);
            source.check_once(block.address, block_size, &|| {
                self.check_direct(source, block.address, &whole()?)
            })?;
        }
        Ok(Place { block, block_size, within })
    }

    fn managed(&self, pass: &mut HeapPass, offset: u64, size: u64) -> Result<Bytes> {
        let source = pass.source;
        let Place { block, block_size, within } = self.locate(source, offset, size)?;
        if !self.is_filtered() {
            return source.read(STRUCTURE, block.address.plus(within), size);
        }
        let bytes =
            pass.unfilter(self, block, block_size, |bytes| self.check_direct(source, block.address, bytes))?;
        Ok(bytes.slice(within as usize..(within + size) as usize))
    }

    fn block_prefix(&self) -> usize {
        5 + self.widths.offset + self.table.offset_width()
    }

    fn direct_prefix(&self) -> u64 {
        (self.block_prefix() + if self.flags & CHECKSUMMED_BLOCKS == 0 { 0 } else { checksum::SIZE }) as u64
    }

    /// Where an indirect block keeps one child.
    fn entry_start(&self, row: u32, column: u64) -> usize {
        let index = u64::from(row) * self.table.width + column;
        let sized = if self.is_filtered() {
            index.min(u64::from(self.table.direct_rows()) * self.table.width)
        } else {
            0
        };
        self.block_prefix() + index as usize * self.widths.offset + sized as usize * (self.widths.length + 4)
    }

    fn table_size(&self, rows: u32) -> u64 {
        (self.entry_start(rows, 0) + checksum::SIZE) as u64
    }

    fn read_table(&self, source: &dyn Source, address: Address, rows: u32) -> Result<Bytes> {
        let bytes = source.read_checked(STRUCTURE, address, self.table_size(rows))?;
        source.cursor(STRUCTURE, address, &bytes).signature(b"FHIB")?;
        Ok(bytes)
    }

    fn child(&self, source: &dyn Source, table: &[u8], row: u32, column: u64) -> Result<Option<Stored>> {
        let mut cursor = source.cursor(STRUCTURE, self.address, table);
        cursor.skip(self.entry_start(row, column))?;
        let Some(address) = cursor.optional_address()? else { return Ok(None) };
        let sized = self.is_filtered() && row < self.table.direct_rows();
        let (size, mask) = if sized { (cursor.length()?, cursor.u32()?) } else { (0, 0) };
        Ok(Some(Stored { address, size, mask }))
    }

    fn check_direct(&self, source: &dyn Source, address: Address, bytes: &[u8]) -> Result<()> {
        let mut cursor = source.cursor(STRUCTURE, address, bytes);
        cursor.signature(b"FHDB")?;
        if self.flags & CHECKSUMMED_BLOCKS == 0 {
            return Ok(());
        }
        let place = self.block_prefix();
        cursor.skip(place - 4)?;
        let stored = cursor.u32()?;
        // The sum covers the whole block, with its own place zeroed.
        let mut block = bytes.to_vec();
        block[place..place + checksum::SIZE].fill(0);
        checksum::compare(STRUCTURE, address, &block, stored)
    }
}
