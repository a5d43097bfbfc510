//! A run: entries in order, as pages followed by their directory.
//!
//! ```text
//! page       the keys, then the row numbers, packed
//! directory  the number of pages; then for each its first key, its first row as a number,
//!            its number of entries (1 to 2048), and its extent
//! extent     offset and size as numbers; checksum as a word
//! ```

use std::ops::Range;

use hyperslab_engine::Result;

use super::bytes::{Cursor, checksum, malformed, put_number, put_word};
use super::packing::{pack, unpack};
use super::{Entry, Key};

pub const PAGE_ENTRIES: usize = 2048;

/// Some of a run's bytes.
#[derive(Clone, Copy)]
pub struct Extent {
    offset: u64,
    size: u64,
    checksum: u64,
}

impl Extent {
    pub fn of(bytes: &[u8], offset: u64) -> Self {
        Self { offset, size: bytes.len() as u64, checksum: checksum(bytes) }
    }

    pub fn range(&self) -> Range<u64> {
        self.offset..self.offset.saturating_add(self.size)
    }

    pub(super) fn put(&self, out: &mut Vec<u8>) {
        put_number(self.offset, out);
        put_number(self.size, out);
        put_word(self.checksum, out);
    }

    pub(super) fn take(cursor: &mut Cursor<'_>) -> Result<Self> {
        Ok(Self { offset: cursor.number()?, size: cursor.number()?, checksum: cursor.word()? })
    }
}

pub struct Page<K> {
    pub first: Entry<K>,
    pub count: usize,
    pub extent: Extent,
}

impl<K: Key> Page<K> {
    /// The keys and their rows, from the bytes of the page's extent.
    pub fn decode(&self, bytes: &[u8]) -> Result<(Vec<K>, Vec<u64>)> {
        let mut cursor = Cursor::checked(bytes, self.extent.checksum)?;
        Ok((K::unpack(&mut cursor, self.count)?, unpack(&mut cursor, self.count)?))
    }

    #[must_use]
    pub fn moved_by(mut self, distance: u64) -> Self {
        self.extent.offset += distance;
        self
    }
}

/// Encoded pages, and where each lies in `bytes`.
pub struct Pages<K> {
    pub directory: Vec<Page<K>>,
    pub bytes: Vec<u8>,
}

impl<K: Key> Pages<K> {
    pub fn encode(entries: &[Entry<K>]) -> Self {
        let mut bytes = Vec::with_capacity(8 * entries.len());
        let page = |entries: &[Entry<K>]| {
            let start = bytes.len();
            K::pack(entries, &mut bytes);
            pack(entries, |entry| entry.1, &mut bytes);
            let extent = Extent::of(&bytes[start..], start as u64);
            Page { first: entries[0].clone(), count: entries.len(), extent }
        };
        let directory = entries.chunks(PAGE_ENTRIES).map(page).collect();
        bytes.shrink_to_fit();
        Self { directory, bytes }
    }
}

pub fn encode_directory<K: Key>(pages: &[Page<K>]) -> Vec<u8> {
    let mut out = Vec::new();
    put_number(pages.len() as u64, &mut out);
    for Page { first: (key, row), count, extent } in pages {
        key.put(&mut out);
        put_number(*row, &mut out);
        put_number(*count as u64, &mut out);
        extent.put(&mut out);
    }
    out
}

pub fn decode_directory<K: Key>(bytes: &[u8], extent: Extent) -> Result<Vec<Page<K>>> {
    let mut cursor = Cursor::checked(bytes, extent.checksum)?;
    let count = cursor.number()?;
    let pages = cursor.list(count, |cursor| {
        let first = (K::take(cursor)?, cursor.number()?);
        match cursor.number()? as usize {
            count @ 1..=PAGE_ENTRIES => Ok(Page { first, count, extent: Extent::take(cursor)? }),
            _ => Err(malformed()),
        }
    })?;
    let follows = |a: &Page<K>, b: &Page<K>| a.first < b.first && a.extent.range().end <= b.extent.offset;
    if pages.is_sorted_by(follows) { Ok(pages) } else { Err(malformed()) }
}
