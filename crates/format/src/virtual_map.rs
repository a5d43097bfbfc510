//! A virtual dataset's mappings, as kept in the global heap (section III.F).
//!
//! ```text
//! version(1) count, mappings, checksum(4)
//! mapping: [version 1: flags(1)] file name, dataset name, source selection, virtual selection
//! ```
//! In version 1 (HDF5 2.0) a name can be the number of an earlier mapping that has the same one.

use hyperslab_memory as memory;

use crate::cursor::Cursor;
use crate::encoder::{Encoder, check_c_string};
use crate::{Address, Bytes, Collection, HeapId, Result, Source, StoredSelection, Widths, checksum};

const STRUCTURE: &str = "virtual mapping";
const EARLIER_FILE: u8 = 0x01;
const EARLIER_DATASET: u8 = 0x02;
const SAME_FILE: u8 = 0x04;
const KNOWN_FLAGS: u8 = EARLIER_FILE | EARLIER_DATASET | SAME_FILE;

/// Which elements of a source appear where in a virtual dataset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VirtualMapping {
    /// `.` is the virtual dataset's own file. In both names `%b` is a block's number and `%%` is `%`.
    pub file: Bytes,
    pub dataset: Bytes,
    pub source: StoredSelection,
    pub target: StoredSelection,
}

impl VirtualMapping {
    pub fn read_all(source: &dyn Source, id: HeapId) -> Result<Vec<Self>> {
        let bytes = id.read(source)?;
        checksum::verify(STRUCTURE, id.collection, &bytes)?;
        let mut cursor = source.cursor(STRUCTURE, id.collection, &bytes);
        let version = cursor.version(0..=1)?;
        let mut mappings: Vec<Self> = Vec::new();
        for _ in 0..cursor.length()? {
            let flags = if version == 0 { 0 } else { cursor.flags(KNOWN_FLAGS)? };
            let mapping = Self::take(&mut cursor, &bytes, source.widths(), flags, &mappings)?;
            memory::push(&mut mappings, mapping)?;
        }
        Ok(mappings)
    }

    /// The mapping at `cursor`, which is reading `bytes`.
    fn take(cursor: &mut Cursor, bytes: &Bytes, widths: Widths, flags: u8, earlier: &[Self]) -> Result<Self> {
        let name = |cursor: &mut Cursor, is_earlier: bool, pick: fn(&Self) -> &Bytes| {
            if !is_earlier {
                let start = cursor.position();
                return cursor.c_string(1).map(|name| bytes.slice(start..start + name.len()));
            }
            let other = earlier.get(cursor.count(widths.length)?);
            other
                .map(|other| pick(other).clone())
                .ok_or_else(|| cursor.damaged("a name points to a later mapping"))
        };
        let file = match flags & SAME_FILE {
            0 => name(cursor, flags & EARLIER_FILE != 0, |other| &other.file)?,
            _ => Bytes::from(&b"."[..]),
        };
        let dataset = name(cursor, flags & EARLIER_DATASET != 0, |other| &other.dataset)?;
        let (source, target) = (StoredSelection::take(cursor)?, StoredSelection::take(cursor)?);
        let is_numbered = target.unlimited().is_some() && source.unlimited().is_none();
        let [file, dataset] = [file, dataset].map(|name| as_pattern(name, is_numbered));
        Ok(Self { file, dataset, source, target })
    }

    /// The heap object that holds these mappings.
    pub fn encode_all(widths: Widths, mappings: &[Self]) -> Result<Vec<u8>> {
        let mut encoder = Encoder::new(widths);
        encoder.u8(0).length(mappings.len() as u64);
        for mapping in mappings {
            for name in [&mapping.file, &mapping.dataset] {
                check_c_string(name)?;
                encoder.bytes(name).u8(0);
            }
            mapping.source.put(&mut encoder);
            mapping.target.put(&mut encoder);
        }
        Ok(encoder.checksum().finish())
    }
}

/// Releases up to 0.3.0 stored names unescaped. One that libhdf5 refuses as a pattern means just what it says.
fn as_pattern(name: Bytes, is_numbered: bool) -> Bytes {
    let mut rest = name.iter();
    while rest.any(|&byte| byte == b'%') {
        match rest.next() {
            Some(b'%') => {}
            Some(b'b') if is_numbered => {}
            _ => return name.split(|&byte| byte == b'%').collect::<Vec<_>>().join(&b"%%"[..]).into(),
        }
    }
    name
}

/// Mappings that may all have one size, so that each can be read alone. That leaves the checksum unchecked,
/// and any doubt gives `None`, for [`VirtualMapping::read_all`] to explain.
pub struct MappingRecords {
    start: Address,
    size: u64,
    count: u64,
}

impl MappingRecords {
    /// A long list is the first object of its collection.
    pub fn open(source: &dyn Source, id: HeapId) -> Option<Self> {
        let length = source.widths().length;
        let (prefix, head) = ((8 + length).next_multiple_of(8), 1 + length);
        let bytes = source.read(STRUCTURE, id.collection, (2 * prefix + head) as u64).ok()?;
        let number =
            |at: usize, width| source.cursor(STRUCTURE, id.collection, &bytes[at..]).uint(width).ok();
        let (index, object_size) = (number(prefix, 2)?, number(prefix + 8, length)?);
        let (version, count) = (number(2 * prefix, 1)?, number(2 * prefix + 1, length)?);
        let total = object_size.checked_sub((head + checksum::SIZE) as u64)?;
        let is_even = version == 0 && count > 0 && total >= count && total.is_multiple_of(count);
        let is_whole = bytes.starts_with(Collection::SIGNATURE) && object_size <= source.end().0;
        (is_whole && index == u64::from(id.index) && is_even).then(|| Self {
            start: id.collection.plus(bytes.len() as u64),
            size: total / count,
            count,
        })
    }

    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn get(&self, source: &dyn Source, number: u64) -> Option<VirtualMapping> {
        let address = (number < self.count).then(|| self.start.plus(number * self.size))?;
        let bytes = source.read(STRUCTURE, address, self.size).ok()?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        VirtualMapping::take(&mut cursor, &bytes, source.widths(), 0, &[])
            .ok()
            .filter(|_| cursor.remaining() == 0)
    }
}
