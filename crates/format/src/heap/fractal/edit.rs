//! Inserting into and removing from a fractal heap without filters.
//!
//! Blocks are added strictly in order. An object that is too large for the next one is stored as
//! a huge object, whatever its size: readers go by the ID alone.

use super::free_space::{FreeSpace, Section};
use super::{
    CHECKSUMMED_BLOCKS, Counts, FractalHeap, Id, MANAGED, Place, STRUCTURE, Stored, unfiltered_header_size,
};
use crate::encoder::Encoder;
use crate::heap::doubling::DoublingTable;
use crate::{Address, Result, Sink, Source, checksum, limits};

/// The ends of full blocks are forgotten below this size, which keeps the free list short.
const USEFUL_REMNANT: u64 = 64;
/// Unused bytes that never make a heap [wasteful](FractalHeap::is_wasteful).
const TOLERATED_WASTE: u64 = 16 << 10;

impl FractalHeap {
    /// An empty heap. Its blocks stay small, because each insertion sums a whole one.
    pub fn create(sink: &dyn Sink, id_size: usize, start_size: u64) -> Result<Self> {
        let widths = sink.superblock().widths;
        let header_size = unfiltered_header_size(widths);
        // An ID is one byte of flags, the offset, and two bytes of size.
        let offset_bits = 8 * (id_size as u16 - 3);
        let mut heap = Self {
            address: sink.allocate(header_size)?,
            id_size,
            widths,
            header_size,
            flags: CHECKSUMMED_BLOCKS,
            max_managed_size: 0,
            huge_index: None,
            free_space: None,
            counts: Counts::default(),
            table: DoublingTable { width: 4, start_size, max_direct_size: 2 * start_size, offset_bits },
            start_rows: 1,
            root: None,
            root_rows: 0,
            filters: Vec::new(),
        };
        heap.max_managed_size = (start_size - heap.direct_prefix()) as u32;
        heap.write_header(sink).map(|()| heap)
    }

    /// Stores `object` and returns its ID.
    pub fn insert(&mut self, sink: &dyn Sink, object: &[u8]) -> Result<Vec<u8>> {
        let mut id = Encoder::new(self.widths);
        match self.insert_managed(sink, object)? {
            Some(offset) => {
                id.u8(MANAGED << 4)
                    .uint(offset, self.table.offset_width())
                    .uint(object.len() as u64, self.size_width());
            }
            None => self.insert_huge(sink, object, &mut id)?,
        }
        self.write_header(sink)?;
        let padding = self.id_size.saturating_sub(id.position());
        Ok(id.zeros(padding).finish())
    }

    pub fn remove(&mut self, sink: &dyn Sink, id: &[u8]) -> Result<()> {
        match self.parse_id(sink, id)? {
            Id::Managed { offset, size } => {
                self.locate(sink, offset, size)?;
                let mut space = self.read_free_space(sink)?;
                space.give(Section { size, offset });
                self.write_free_space(sink, space)?;
                self.counts.free = self.counts.free.saturating_add(size);
                self.counts.managed = self.counts.managed.saturating_sub(1);
            }
            Id::Huge(id) => self.remove_huge(sink, id)?,
            Id::Tiny(object) => {
                self.counts.tiny = self.counts.tiny.saturating_sub(1);
                self.counts.tiny_bytes = self.counts.tiny_bytes.saturating_sub(object.len() as u64);
            }
        }
        self.write_header(sink)
    }

    /// Whether so much is unused that copying the objects to a new heap is paid for by their removals.
    pub fn is_wasteful(&self) -> bool {
        let used = self.capacity().saturating_sub(self.counts.free);
        self.counts.allocated.saturating_sub(TOLERATED_WASTE).saturating_sub(self.counts.huge_bytes) / 4
            > used
    }

    /// The bytes for objects in all the direct blocks that the root could hold.
    fn capacity(&self) -> u64 {
        let prefixes = self.table.direct_blocks(self.root_rows).saturating_mul(self.direct_prefix());
        self.root.map_or(0, |_| self.table.span(self.root_rows).saturating_sub(prefixes))
    }

    /// The header holds the root's span as a length, and libhdf5 refuses the offsets past it.
    fn most_root_rows(&self) -> u32 {
        self.table.max_rows().min(self.table.rows_spanning(self.widths.largest_length()))
    }

    /// The object's offset, unless no block can take it.
    fn insert_managed(&mut self, sink: &dyn Sink, object: &[u8]) -> Result<Option<u64>> {
        let size = object.len() as u64;
        if size > self.max_managed_size.into() {
            return Ok(None);
        }
        let mut space = self.read_free_space(sink)?;
        if space.sections.iter().all(|section| section.size < size) {
            self.add_block(sink, &mut space, size)?;
        }
        let Some(offset) = space.take(size) else { return Ok(None) };
        let source: &dyn Source = sink;
        let Place { block, block_size, within } = self.locate(source, offset, size)?;
        if self.flags & CHECKSUMMED_BLOCKS != 0 {
            let mut bytes = source.read(STRUCTURE, block.address, block_size)?.to_vec();
            bytes[within as usize..][..object.len()].copy_from_slice(object);
            self.write_block_checksum(sink, block.address, bytes)?;
        }
        sink.write(block.address.plus(within), object)?;
        self.write_free_space(sink, space)?;
        self.counts.free = self.counts.free.saturating_sub(size);
        self.counts.managed = self.counts.managed.saturating_add(1);
        Ok(Some(offset))
    }

    fn write_block_checksum(&self, sink: &dyn Sink, address: Address, mut bytes: Vec<u8>) -> Result<()> {
        bytes[self.block_prefix()..][..checksum::SIZE].fill(0);
        sink.write(address.plus(self.block_prefix() as u64), &checksum::lookup3(&bytes).to_le_bytes())
    }

    /// Adds the next direct block and its free space, if it has room for `needed` bytes.
    fn add_block(&mut self, sink: &dyn Sink, space: &mut FreeSpace, needed: u64) -> Result<()> {
        let offset = match (self.root, self.root_rows) {
            (None, _) => 0,
            (_, 0) => self.table.start_size,
            _ => self.counts.next_block,
        };
        if self.table.rows_spanning(offset) >= self.most_root_rows() {
            return Ok(());
        }
        let mut cell = self.table.cell(offset);
        let mut within = offset - cell.start;
        while self.table.child_rows(cell.row) > 0 {
            cell = self.table.cell(within);
            within -= cell.start;
        }
        if within != 0 || cell.size > self.table.max_direct_size {
            return Err(self.damaged(format!("its next block is at offset {offset}")));
        }
        let (size, prefix) = (cell.size, self.direct_prefix());
        if size < prefix + needed || size > limits::HEAP_BLOCK_BYTES {
            return Ok(());
        }

        let address = sink.allocate(size)?;
        let bytes = self.start_block(b"FHDB", offset).zeros(size as usize - self.block_prefix()).finish();
        sink.write(address, &bytes)?;
        if self.flags & CHECKSUMMED_BLOCKS != 0 {
            self.write_block_checksum(sink, address, bytes)?;
        }
        match self.root {
            None => self.set_root(address, 0),
            Some(root) => {
                let root = self.grow_root(sink, root.address, self.table.cell(offset).row + 1)?;
                self.attach(sink, root, offset, address)?;
                self.counts.next_block = offset + size;
            }
        }
        self.counts.allocated = self.counts.allocated.saturating_add(size);
        space.sections.retain(|section| section.size >= USEFUL_REMNANT);
        space.give(Section { size: size - prefix, offset: offset + prefix });
        Ok(())
    }

    fn start_block(&self, signature: &[u8; 4], offset: u64) -> Encoder {
        let mut out = Encoder::new(self.widths);
        out.bytes(signature).u8(0).address(self.address).uint(offset, self.table.offset_width());
        out
    }

    fn set_root(&mut self, address: Address, rows: u32) {
        let before = self.capacity();
        (self.root, self.root_rows) = (Some(Stored::plain(address)), rows);
        self.counts.free = self.counts.free.saturating_add(self.capacity().saturating_sub(before));
        self.counts.span = self.table.span(rows);
    }

    /// Writes a new indirect block whose first children are `entries`.
    fn add_table(&self, sink: &dyn Sink, offset: u64, rows: u32, entries: &[u8]) -> Result<Address> {
        let mut out = self.start_block(b"FHIB", offset);
        out.bytes(entries);
        while out.position() < self.entry_start(rows, 0) {
            out.address(None);
        }
        let address = sink.allocate(self.table_size(rows))?;
        sink.write(address, &out.checksum().finish()).map(|()| address)
    }

    /// The root, made an indirect block of at least `least_rows` rows.
    fn grow_root(&mut self, sink: &dyn Sink, root: Address, least_rows: u32) -> Result<Address> {
        if self.root_rows >= least_rows {
            return Ok(root);
        }
        let (entries, rows);
        if self.root_rows == 0 {
            entries = Encoder::new(self.widths).address(root).finish();
            rows = if self.start_rows == 0 { u32::MAX } else { self.start_rows.into() };
        } else {
            let table = self.read_table(sink, root, self.root_rows)?;
            entries = table[self.block_prefix()..table.len() - checksum::SIZE].to_vec();
            rows = 2 * self.root_rows;
            sink.free(root, table.len() as u64)?;
        }
        let rows = rows.max(least_rows).min(self.most_root_rows());
        let address = self.add_table(sink, 0, rows, &entries)?;
        self.set_root(address, rows);
        Ok(address)
    }

    /// Enters the direct block for `offset` below the root, adding the indirect blocks on its way.
    fn attach(&self, sink: &dyn Sink, root: Address, offset: u64, block: Address) -> Result<()> {
        let (mut address, mut rows, mut start) = (root, self.root_rows, 0);
        while rows > 0 {
            let cell = self.table.cell(offset - start);
            let mut table = self.read_table(sink, address, rows)?.to_vec();
            (rows, start) = (self.table.child_rows(cell.row), start + cell.start);
            address = match self.child(sink, &table, cell.row, cell.column)? {
                Some(child) if rows > 0 => child.address,
                Some(_) => return Err(self.damaged(format!("its next block, at offset {offset}, exists"))),
                None => {
                    let child = if rows == 0 { block } else { self.add_table(sink, start, rows, &[])? };
                    table.truncate(table.len() - checksum::SIZE);
                    let (before, rest) = table.split_at(self.entry_start(cell.row, cell.column));
                    let mut out = Encoder::new(self.widths);
                    out.bytes(before).address(child).bytes(&rest[self.widths.offset..]);
                    sink.write(address, &out.checksum().finish())?;
                    child
                }
            };
        }
        Ok(())
    }
}
