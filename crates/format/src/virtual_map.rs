//! A virtual dataset's mappings, as kept in the global heap (appendix D).
//!
//! ```text
//! version(1) count, mappings, checksum(4)
//! mapping: [version 1: flags(1)] file name, dataset name, source selection, virtual selection
//! ```
//! In version 1 (HDF5 2.0) a name can be the number of an earlier mapping that has the same one.

use crate::cursor::Cursor;
use crate::encoder::{Encoder, check_c_string};
use crate::{Bytes, HeapId, Result, Source, StoredSelection, Widths, checksum};

const STRUCTURE: &str = "virtual mapping";
const EARLIER_FILE: u8 = 0x01;
const EARLIER_DATASET: u8 = 0x02;
const SAME_FILE: u8 = 0x04;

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
            let flags = if version == 0 { 0 } else { cursor.u8()? };
            let name = |cursor: &mut Cursor, earlier: bool, pick: fn(&Self) -> &Bytes| {
                if !earlier {
                    let start = cursor.position();
                    return cursor.c_string(1).map(|name| bytes.slice(start..start + name.len()));
                }
                let other = mappings.get(cursor.count(source.widths().length)?);
                other
                    .map(|other| pick(other).clone())
                    .ok_or_else(|| cursor.damaged("a name points to a later mapping"))
            };
            let file = match flags & SAME_FILE {
                0 => name(&mut cursor, flags & EARLIER_FILE != 0, |other| &other.file)?,
                _ => Bytes::from(&b"."[..]),
            };
            let dataset = name(&mut cursor, flags & EARLIER_DATASET != 0, |other| &other.dataset)?;
            let (source, target) = (StoredSelection::take(&mut cursor)?, StoredSelection::take(&mut cursor)?);
            mappings.push(Self { file, dataset, source, target });
        }
        Ok(mappings)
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
