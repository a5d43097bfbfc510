//! The global heap, which holds variable-length values, regions and virtual mappings (section III.E).
//!
//! ```text
//! collection: "GCOL" version(1) reserved(3) size, objects
//! object:     index(2) reference count(2) reserved(4) size, data padded to 8 bytes
//! heap ID:    collection address, index(4)
//! ```
//! Index 0 is the free space, and comes last.

use std::ops::Range;

use crate::cursor::Cursor;
use crate::encoder::put_number;
use crate::{Address, Bytes, Error, Result, Source, Widths};

const STRUCTURE: &str = "global heap";
/// The reference count of an object that one element points to. libhdf5 leaves the count at 0.
pub(super) const SOLE_USER: u16 = 1;

/// The size of what precedes a collection's objects, and also each object's data.
#[inline]
pub(super) fn prefix_size(widths: Widths) -> usize {
    (8 + widths.length).next_multiple_of(8)
}

/// Where an object lies in the global heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HeapId {
    pub collection: Address,
    pub index: u32,
}

impl HeapId {
    /// The ID at the start of `bytes`, or `None` for the null one.
    pub fn parse(bytes: &[u8], widths: Widths) -> Result<Option<Self>> {
        Self::take(&mut Cursor::new("global heap ID", bytes, widths))
    }

    pub(crate) fn take(cursor: &mut Cursor) -> Result<Option<Self>> {
        let (collection, index) = (cursor.optional_address()?, cursor.u32()?);
        Ok(collection.filter(|address| address.0 != 0).map(|collection| Self { collection, index }))
    }

    /// Writes the ID at the start of `bytes`, which must have room for an address and 4 bytes more.
    #[inline]
    pub fn encode(self, widths: Widths, bytes: &mut [u8]) {
        put_number(&mut bytes[..widths.offset], self.collection.0);
        bytes[widths.offset..][..4].copy_from_slice(&self.index.to_le_bytes());
    }

    /// The object. To read many, keep their [`Collection`].
    pub fn read(self, source: &dyn Source) -> Result<Bytes> {
        Collection::read(source, self.collection)?.object(self.index).map(Bytes::from)
    }
}

/// A variable-length element as stored: `count(4)` and a heap ID.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub count: u32,
    pub id: Option<HeapId>,
}

impl Sequence {
    #[inline]
    pub fn parse(bytes: &[u8], widths: Widths) -> Result<Self> {
        // Nearly every file has addresses of this width, and millions of elements come here.
        if let (8, Some(element)) = (widths.offset, bytes.first_chunk::<16>()) {
            let all = u128::from_le_bytes(*element);
            let id = HeapId { collection: Address((all >> 32) as u64), index: (all >> 96) as u32 };
            return Ok(Self {
                count: all as u32,
                id: Some(id).filter(|id| ![0, u64::MAX].contains(&id.collection.0)),
            });
        }
        let mut cursor = Cursor::new("variable-length element", bytes, widths);
        Ok(Self { count: cursor.u32()?, id: HeapId::take(&mut cursor)? })
    }

    /// Writes the element at the start of `bytes`, which must have room for an address and 8 bytes more.
    #[inline]
    pub fn encode(self, widths: Widths, bytes: &mut [u8]) {
        bytes[..4].copy_from_slice(&self.count.to_le_bytes());
        self.id.unwrap_or(HeapId { collection: Address(0), index: 0 }).encode(widths, &mut bytes[4..]);
    }
}

/// One collection, with its objects located.
#[derive(Debug)]
pub struct Collection {
    pub(super) address: Address,
    pub(super) bytes: Bytes,
    /// Sorted by index.
    pub(super) objects: Vec<(u16, Range<usize>)>,
}

impl Collection {
    pub(crate) const SIGNATURE: &[u8; 4] = b"GCOL";

    /// The size that the collection at `address` declares.
    pub(crate) fn stored_size(source: &dyn Source, address: Address) -> Result<u64> {
        let prefix = source.read(STRUCTURE, address, prefix_size(source.widths()) as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &prefix);
        cursor.signature(Self::SIGNATURE)?;
        cursor.version(1..=1)?;
        cursor.skip(3)?;
        cursor.length()
    }

    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let prefix_size = prefix_size(source.widths());
        let bytes = source.read(STRUCTURE, address, Self::stored_size(source, address)?)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.skip(prefix_size)?;
        let mut objects = Vec::with_capacity((bytes.len() / 48).min(1024));
        while cursor.remaining() >= prefix_size {
            let mut object = source.cursor(STRUCTURE, address, cursor.take(prefix_size)?);
            let index = object.u16()?;
            object.skip(6)?;
            let (start, size) = (cursor.position(), object.count(source.widths().length)?);
            if index == 0 {
                // Free space counts its own prefix.
                cursor.skip(size.saturating_sub(prefix_size).min(cursor.remaining()))?;
                continue;
            }
            cursor.skip(size)?;
            cursor.skip((size.next_multiple_of(8) - size).min(cursor.remaining()))?;
            objects.push((index, start..start + size));
        }
        objects.sort_by_key(|(index, _)| *index);
        Ok(Self { address, bytes, objects })
    }

    #[inline]
    pub fn object(&self, index: u32) -> Result<&[u8]> {
        self.locate(index).map(|range| &self.bytes[range])
    }

    #[inline]
    fn locate(&self, index: u32) -> Result<Range<usize>> {
        // Indexes mostly count from 1 without gaps.
        let expected = self
            .objects
            .get((index as usize).wrapping_sub(1))
            .filter(|(found, _)| u32::from(*found) == index);
        let searched = || self.objects.binary_search_by_key(&index, |(found, _)| (*found).into()).ok();
        match expected.or_else(|| self.objects.get(searched()?)) {
            Some((_, range)) => Ok(range.clone()),
            None => Err(Error::damaged(STRUCTURE, self.address, format!("it has no object {index}"))),
        }
    }

    /// Whether the object exists, and its writer has promised that nothing shares it.
    pub fn has_sole_user(&self, index: u32, widths: Widths) -> bool {
        let count_of = |data: Range<usize>| &self.bytes[data.start - prefix_size(widths) + 2..][..2];
        self.locate(index).is_ok_and(|data| *count_of(data) == SOLE_USER.to_le_bytes())
    }

    /// Where its last object ends.
    pub(super) fn used(&self, widths: Widths) -> usize {
        self.objects
            .iter()
            .map(|(_, data)| data.end)
            .fold(prefix_size(widths), usize::max)
            .next_multiple_of(8)
    }

    /// The memory that this holds.
    pub fn memory_bytes(&self) -> usize {
        self.bytes.len() + size_of_val(self.objects.as_slice())
    }
}
