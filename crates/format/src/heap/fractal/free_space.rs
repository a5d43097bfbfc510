//! A fractal heap's free-space manager (section III.H).
//!
//! ```text
//! header:   "FSHD" version(1) client(1) free bytes, all sections, stored sections, other sections,
//!           classes(2) shrink and expand percent(4) offset bits(2) largest size,
//!           list address, list size, list's allocated size, checksum(4)
//! list:     "FSSE" version(1) header address, then by rising size: count, size, sections; checksum(4)
//! section:  offset, class(1), and unless the class is 0: table offset, row, column, count(2 each)
//! ```
//! Only a few sections inside existing blocks are kept, so that an edit takes constant time.
//! Space that the list omits is merely not reused.

use smallvec::SmallVec;

use super::FractalHeap;
use crate::address::width_for;
use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Address, Result, Sink, Source, VisitExtent, checksum};

const STRUCTURE: &str = "free-space manager";
const IN_BLOCK: u8 = 0;
const MOST_SECTIONS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Section {
    pub size: u64,
    pub offset: u64,
}

type Sections = SmallVec<[Section; 4]>;

fn total_size(sections: &[Section]) -> u64 {
    sections.iter().fold(0, |sum, section| sum.saturating_add(section.size))
}

#[derive(Default)]
pub(super) struct FreeSpace {
    pub sections: Sections,
    /// The list's address and allocated size.
    list: Option<(Address, u64)>,
}

impl FreeSpace {
    /// Takes `size` bytes from the smallest section that has them.
    pub fn take(&mut self, size: u64) -> Option<u64> {
        let section = self.sections.iter_mut().filter(|section| section.size >= size).min()?;
        let offset = section.offset;
        *section = Section { size: section.size - size, offset: offset.saturating_add(size) };
        Some(offset)
    }

    /// Adds a section, joined with its neighbours. A block's prefix keeps it apart from other blocks.
    pub fn give(&mut self, mut freed: Section) {
        self.sections.retain(|other| {
            let (low, high) = if other.offset < freed.offset { (*other, freed) } else { (freed, *other) };
            let touches = high.offset - low.offset == low.size;
            if touches {
                freed = Section { size: low.size.saturating_add(high.size), offset: low.offset };
            }
            !touches
        });
        self.sections.push(freed);
    }
}

impl FractalHeap {
    fn manager_size(&self) -> u64 {
        (18 + 7 * self.widths.length + self.widths.offset) as u64
    }

    pub(super) fn read_free_space(&self, source: &dyn Source) -> Result<FreeSpace> {
        let Some(address) = self.free_space else { return Ok(FreeSpace::default()) };
        let bytes = source.read_checked(STRUCTURE, address, self.manager_size())?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"FSHD")?;
        cursor.version(0..=0)?;
        cursor.skip(1)?;
        let total = cursor.length()?;
        cursor.skip(self.widths.length)?;
        let stored = cursor.length()?;
        cursor.skip(self.widths.length + 6)?;
        let (offset_width, size_width) = (cursor.count(2)?.div_ceil(8), width_for(cursor.length()?));
        let Some(list) = cursor.optional_address()? else { return Ok(FreeSpace::default()) };
        let (used, allocated) = (cursor.length()?, cursor.length()?);
        source.check_range(STRUCTURE, list, allocated)?;

        let bytes = source.read_checked(STRUCTURE, list, used)?;
        let mut cursor = source.cursor(STRUCTURE, list, &bytes[..bytes.len().saturating_sub(checksum::SIZE)]);
        cursor.signature(b"FSSE")?;
        cursor.skip(1 + self.widths.offset)?;
        // Previews of libhdf5 1.8 wrote narrower sizes. A list that does not add up is ignored.
        let sections = self.parse_sections(&mut cursor, stored, offset_width, size_width).ok();
        let sections = sections.filter(|sections| total_size(sections) <= total).unwrap_or_default();
        Ok(FreeSpace { sections, list: Some((list, allocated)) })
    }

    fn parse_sections(
        &self,
        cursor: &mut Cursor,
        stored: u64,
        offset_width: usize,
        size_width: usize,
    ) -> Result<Sections> {
        let (mut sections, mut seen) = (Sections::new(), 0);
        while seen < stored {
            let (count, size) = (cursor.uint(width_for(stored))?, cursor.uint(size_width)?);
            for _ in 0..count {
                match (cursor.uint(offset_width)?, cursor.u8()?) {
                    (offset, IN_BLOCK) => sections.push(Section { size, offset }),
                    _ => cursor.skip(self.table.offset_width() + 6)?,
                }
            }
            seen += count;
        }
        Ok(sections)
    }

    pub(super) fn for_each_free_space_extent(
        &self,
        source: &dyn Source,
        visit: &mut VisitExtent,
    ) -> Result<()> {
        let list = self.read_free_space(source)?.list;
        let header = self.free_space.map(|address| (address, self.manager_size()));
        header.into_iter().chain(list).try_for_each(|(address, size)| visit(address, size))
    }

    pub(super) fn write_free_space(&mut self, sink: &dyn Sink, mut space: FreeSpace) -> Result<()> {
        space.sections.retain(|section| section.size > 0);
        space.sections.sort_unstable();
        let sections = &space.sections[space.sections.len().saturating_sub(MOST_SECTIONS)..];
        let count = sections.len() as u64;
        let header = self.free_space.map_or_else(|| sink.allocate(self.manager_size()), Ok)?;
        self.free_space = Some(header);

        let mut out = Encoder::new(self.widths);
        out.bytes(b"FSSE").u8(0).address(header);
        for alike in sections.chunk_by(|a, b| a.size == b.size) {
            out.uint(alike.len() as u64, width_for(count))
                .uint(alike[0].size, width_for(self.table.max_direct_size));
            for section in alike {
                out.uint(section.offset, self.table.offset_width()).u8(IN_BLOCK);
            }
        }
        let bytes = out.checksum().finish();
        // libhdf5 takes the list to fill its allocation exactly, and an empty one to have none.
        let size = if count == 0 { 0 } else { bytes.len() as u64 };
        if let Some((address, allocated)) = space.list.take_if(|(_, allocated)| *allocated != size) {
            sink.free(address, allocated)?;
        }
        let mut list = None;
        if size > 0 {
            let address = space.list.map_or_else(|| sink.allocate(size), |(address, _)| Ok(address))?;
            sink.write(*list.insert(address), &bytes)?;
        }

        let mut out = Encoder::new(self.widths);
        out.bytes(b"FSHD").u8(0).u8(0).length(total_size(sections)).length(count).length(count).length(0);
        out.u16(4).u16(80).u16(120).u16(self.table.offset_bits).length(self.table.max_direct_size);
        sink.write(header, &out.address(list).length(size).length(size).checksum().finish())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heap::HeapPass;
    use crate::testing::MemorySink;

    #[test]
    fn a_list_with_other_widths_is_ignored() {
        let sink = MemorySink::new();
        let mut heap = FractalHeap::create(&sink, 7, 512).unwrap();
        let first = heap.insert(&sink, b"first").unwrap();
        // Raising the largest size makes readers expect three bytes where the list has two.
        let manager = heap.free_space.unwrap();
        let mut out = Encoder::new(heap.widths);
        out.bytes(&sink.fetch(manager, 46).unwrap())
            .length(1 << 16)
            .bytes(&sink.fetch(manager.plus(54), 24).unwrap());
        sink.write(manager, &out.checksum().finish()).unwrap();
        assert!(heap.read_free_space(&sink).unwrap().sections.is_empty());

        let second = heap.insert(&sink, b"second").unwrap();
        assert_eq!(*heap.object(&mut HeapPass::new(&sink), &first).unwrap(), *b"first");
        assert_eq!(*heap.object(&mut HeapPass::new(&sink), &second).unwrap(), *b"second");
        sink.assert_covered_by(|visit| heap.for_each_extent(&sink, visit));
    }
}
