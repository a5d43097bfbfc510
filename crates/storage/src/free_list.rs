//! The stored free list: the largest unused ranges after a commit, so that the next writer need not look for them.
//! It lies just before the change map, and only if it has an entry.
//!
//! ```text
//! 0    16n  ranges, as start and end: the free ones, then the pages shared by metadata, then those shared by raw data
//! 16n  48   a stamp with the magic `HSLABFL`: those three counts, and XXH64 of the ranges and the commit record,
//!           seeded with the record's offset
//! ```
//!
//! It counts only while that record ends the file. Other libraries never use space that was free when they opened a
//! file, so until one adds to the end, the list can only lack what they have freed.

use std::io;
use std::ops::Range;

use twox_hash::XxHash64;

use crate::Storage;
use crate::backend::read_padded;
use crate::stamp::Stamp;

const STAMP: Stamp<4> = Stamp(*b"HSLABFL");
const RANGE_SIZE: u64 = 16;
/// Of each kind. Every commit writes the list again.
pub(crate) const MOST_RANGES: usize = 256;
pub(crate) const MAX_LIST_SIZE: u64 = 3 * MOST_RANGES as u64 * RANGE_SIZE + STAMP.size() as u64;

#[derive(Default)]
pub(crate) struct StoredFreeList {
    pub(crate) free: Vec<Range<u64>>,
    pub(crate) shared_pages: [Vec<Range<u64>>; 2],
}

fn checksum(ranges: &[u8], (record_offset, record): (u64, &[u8])) -> u64 {
    XxHash64::oneshot(record_offset, &[ranges, record].concat())
}

impl StoredFreeList {
    fn parts(&self) -> [&[Range<u64>]; 3] {
        [&self.free, &self.shared_pages[0], &self.shared_pages[1]]
    }

    pub(crate) fn size(&self) -> u64 {
        match self.parts().iter().map(|part| part.len() as u64).sum::<u64>() {
            0 => 0,
            count => count * RANGE_SIZE + STAMP.size() as u64,
        }
    }

    /// `record` is the commit record's offset and its bytes.
    pub(crate) fn encode(&self, record: (u64, &[u8])) -> Vec<u8> {
        let edges = self.parts().into_iter().flatten().flat_map(|range| [range.start, range.end]);
        let mut bytes: Vec<u8> = edges.flat_map(u64::to_le_bytes).collect();
        if !bytes.is_empty() {
            let [free, metadata, raw] = self.parts().map(|part| part.len() as u64);
            bytes.extend(STAMP.encode([free, metadata, raw, checksum(&bytes, record)]));
        }
        bytes
    }

    /// The list that ends at `end`, or an empty one.
    pub(crate) fn read(storage: &dyn Storage, end: u64, record: (u64, &[u8])) -> io::Result<Self> {
        let Some(stamp_offset) = end.checked_sub(STAMP.size() as u64) else { return Ok(Self::default()) };
        let fields = STAMP.decode(&read_padded::<{ STAMP.size() }>(storage, stamp_offset)?);
        let fields = fields.filter(|fields| fields[..3].iter().all(|&count| count <= MOST_RANGES as u64));
        let Some([free, metadata, raw, stored_checksum]) = fields else { return Ok(Self::default()) };
        let mut bytes = vec![0; ((free + metadata + raw) * RANGE_SIZE) as usize];
        let Some(start) = stamp_offset.checked_sub(bytes.len() as u64) else { return Ok(Self::default()) };
        storage.read_at(start, &mut bytes)?;
        if checksum(&bytes, record) != stored_checksum {
            return Ok(Self::default());
        }
        let pairs = bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter();
        let mut ranges = pairs.map(|&[start, end]| u64::from_le_bytes(start)..u64::from_le_bytes(end));
        let mut take = |count| ranges.by_ref().take(count as usize).collect();
        Ok(Self { free: take(free), shared_pages: [take(metadata), take(raw)] })
    }
}
