//! A fractal heap's huge objects, which lie on their own (section III.A.2, record types 1 to 4).
//!
//! ```text
//! place:  address, stored size [filter mask(4), size]
//! record: place [key]
//! ```
//! An ID holds the place if that fits, and the records are then sorted by address. Else it holds a key.

use std::cmp::Ordering;

use super::{FractalHeap, HUGE, HeapPass, STRUCTURE, Stored};
use crate::address::width_for;
use crate::btree::BTree2;
use crate::cursor::little_endian;
use crate::encoder::Encoder;
use crate::sink::free_all;
use crate::{Address, Bytes, Error, Result, Sink, Source, VisitExtent};

/// The types of record. In a filtered heap each is one more.
const BY_KEY: u8 = 1;
const BY_ADDRESS: u8 = 3;
const KEYS_WRAPPED: u8 = 0x01;

impl FractalHeap {
    fn place_size(&self) -> usize {
        self.widths.offset + self.widths.length + if self.is_filtered() { 4 + self.widths.length } else { 0 }
    }

    fn ids_hold_places(&self) -> bool {
        self.id_size > self.place_size()
    }

    fn huge_record_kind(&self) -> u8 {
        u8::from(self.is_filtered()) + if self.ids_hold_places() { BY_ADDRESS } else { BY_KEY }
    }

    fn huge_record_size(&self) -> usize {
        self.place_size() + if self.ids_hold_places() { 0 } else { self.widths.length }
    }

    fn open_huge_index(&self, source: &dyn Source) -> Result<BTree2> {
        let address = self.huge_index.ok_or_else(|| self.damaged("it has no huge objects".into()))?;
        BTree2::read(source, address, &[self.huge_record_kind()], self.huge_record_size())
    }

    /// Compares a record with an ID after its first byte.
    fn compare_huge(&self, record: &[u8], id: &[u8]) -> Result<Ordering> {
        let (field, width) = if self.ids_hold_places() {
            (&record[..self.widths.offset], self.widths.offset)
        } else {
            (&record[self.place_size()..], self.id_size.saturating_sub(1))
        };
        Ok(little_endian(field).cmp(&little_endian(&id[..width.min(id.len())])))
    }

    fn huge_extent(&self, source: &dyn Source, place: &[u8]) -> Result<(Address, u64)> {
        let mut cursor = source.cursor(STRUCTURE, self.address, place);
        let (address, size) = (cursor.address()?, cursor.length()?);
        source.check_range(STRUCTURE, address, size).map(|()| (address, size))
    }

    fn missing_huge(&self) -> Error {
        self.damaged("a huge object is missing".into())
    }

    pub(super) fn huge(&self, pass: &mut HeapPass, id: &[u8]) -> Result<Bytes> {
        let source = pass.source;
        let place = if self.ids_hold_places() {
            id.into()
        } else {
            let record =
                self.open_huge_index(source)?.find(source, &mut |record| self.compare_huge(record, id))?;
            record.ok_or_else(|| self.missing_huge())?
        };
        let (address, size) = self.huge_extent(source, &place)?;
        if !self.is_filtered() {
            return source.read(STRUCTURE, address, size);
        }
        let mut cursor = source.cursor(STRUCTURE, self.address, &place);
        cursor.skip(self.widths.offset + self.widths.length)?;
        pass.unfilter(self, Stored { address, size, mask: cursor.u32()? }, cursor.length()?, |_| Ok(()))
    }

    pub(super) fn for_each_huge_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        if self.huge_index.is_none() {
            return Ok(());
        }
        let index = self.open_huge_index(source)?;
        index.for_each(source, &mut |record| {
            self.huge_extent(source, record).and_then(|(address, size)| visit(address, size))
        })?;
        index.for_each_extent(source, visit)
    }

    /// Stores `object` and begins its ID in `id`.
    pub(super) fn insert_huge(&mut self, sink: &dyn Sink, object: &[u8], id: &mut Encoder) -> Result<()> {
        let (size, key) = (object.len() as u64, self.counts.last_huge_key.saturating_add(1));
        let key_width = self.id_size.saturating_sub(1).min(self.widths.length);
        if self.flags & KEYS_WRAPPED != 0 || width_for(key) > key_width {
            return Err(Error::Unsupported("adding to a heap that has used all its keys".into()));
        }
        let kind = self.huge_record_kind();
        let mut index = match self.huge_index {
            Some(_) => self.open_huge_index(sink)?,
            None => BTree2::create(sink, kind, self.huge_record_size())?,
        };
        let address = sink.allocate(size)?;
        sink.write(address, object)?;
        let (mut record, mut body) = (Encoder::new(self.widths), Encoder::new(self.widths));
        record.address(address).length(size);
        if kind == BY_ADDRESS {
            body.address(address).length(size);
        } else {
            record.length(key);
            body.uint(key, key_width);
            self.counts.last_huge_key = key;
        }
        let body = body.finish();
        let position = index.seek(sink, &mut |record| self.compare_huge(record, &body))?;
        index.insert(sink, position, &record.finish())?;
        self.huge_index = Some(index.address);
        self.counts.huge = self.counts.huge.saturating_add(1);
        self.counts.huge_bytes = self.counts.huge_bytes.saturating_add(size);
        id.u8(HUGE << 4).bytes(&body);
        Ok(())
    }

    pub(super) fn remove_huge(&mut self, sink: &dyn Sink, id: &[u8]) -> Result<()> {
        let mut index = self.open_huge_index(sink)?;
        let position = index.seek(sink, &mut |record| self.compare_huge(record, id))?;
        let (address, size) =
            self.huge_extent(sink, index.record(&position).ok_or_else(|| self.missing_huge())?)?;
        index.remove(sink, position)?;
        self.counts.huge = self.counts.huge.saturating_sub(1);
        self.counts.huge_bytes = self.counts.huge_bytes.saturating_sub(size);
        if index.len == 0 {
            free_all(sink, |visit| index.for_each_extent(sink, visit))?;
            (self.huge_index, self.counts.last_huge_key) = (None, 0);
        }
        sink.free(address, size)
    }
}
