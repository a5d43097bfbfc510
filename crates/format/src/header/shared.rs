//! Messages that several objects share (sections IV.A.2 and III.I).
//!
//! ```text
//! pointer, version 1: version(1) kind(1) reserved(6) unused length, header address
//!          version 2: version(1) kind(1) header address
//!          version 3: version(1) kind(1), then a heap ID(8) for kind 1, else a header address
//! table message: version(1) address index count(1)
//! table: "SMTB", for each index: version(1) kind(1) message kinds(2) thresholds and count(10)
//!        index address, heap address; checksum(4)
//! ```

use super::{MessageKind, ObjectHeader};
use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::heap::{FractalHeap, HeapPass};
use crate::{Address, Bytes, Error, Result, Source, Widths};

const STRUCTURE: &str = "shared message";
const IN_HEAP: u8 = 1;
const IN_HEADER: u8 = 2;
const HEAP_ID: std::ops::Range<usize> = 2..10;

/// The flag of a message that only points to its body.
pub const SHARED: u8 = 0x02;

/// The flag of a message that may not be shared, which marks a named type's own.
pub const UNSHARABLE: u8 = 0x04;

/// What stands for the named type at `owner` in a dataset or an attribute.
pub fn shared_pointer(widths: Widths, owner: Address) -> Vec<u8> {
    Encoder::new(widths).u8(2).u8(IN_HEADER).address(owner).finish()
}

/// The object that `pointer` names, or `None` if it holds a heap ID.
pub(crate) fn owner(widths: Widths, pointer: &[u8]) -> Result<Option<Address>> {
    let mut cursor = Cursor::new(STRUCTURE, pointer, widths);
    let (version, place) = (cursor.version(1..=3)?, cursor.u8()?);
    if version == 3 && place == IN_HEAP {
        return cursor.skip(HEAP_ID.len()).map(|()| None);
    }
    cursor.skip(if version == 1 { 6 + widths.length } else { 0 })?;
    cursor.address().map(Some)
}

/// The message of this kind that `pointer` names.
pub(crate) fn resolve(source: &dyn Source, kind: MessageKind, pointer: &Bytes) -> Result<Bytes> {
    let Some(address) = owner(source.widths(), pointer)? else {
        return resolve_heap_id(source, kind, &pointer[HEAP_ID]);
    };
    let owner = ObjectHeader::read(source, address)?;
    match owner.find(kind) {
        Some(message) if message.flags & SHARED == 0 => Ok(message.stored.clone()),
        _ => Err(Error::damaged(STRUCTURE, owner.address, "the object that it names does not hold it")),
    }
}

/// The message with this ID in the file's heap for its kind.
pub(crate) fn resolve_heap_id(source: &dyn Source, kind: MessageKind, id: &[u8]) -> Result<Bytes> {
    let missing = || Error::damaged(STRUCTURE, None, "the file has no table for its kind");
    let extension = ObjectHeader::read(source, source.superblock().extension.ok_or_else(missing)?)?;
    let message = &extension.find(MessageKind::SHARED_TABLE).ok_or_else(missing)?.stored;
    let widths = source.widths();
    let mut cursor = Cursor::new(STRUCTURE, message, widths);
    cursor.version(0..=0)?;
    let (address, count) = (cursor.address()?, cursor.count(1)?);

    let table = source.read_checked(STRUCTURE, address, (8 + count * (14 + 2 * widths.offset)) as u64)?;
    let mut cursor = source.cursor(STRUCTURE, address, &table);
    cursor.signature(b"SMTB")?;
    let kind = if kind == MessageKind::OLD_FILL_VALUE { MessageKind::FILL_VALUE } else { kind };
    for _ in 0..count {
        cursor.skip(2)?;
        let kinds = cursor.u16()?;
        cursor.skip(10 + widths.offset)?;
        let heap = cursor.optional_address()?;
        if kinds.checked_shr(kind.0.into()).is_some_and(|bits| bits & 1 != 0) {
            return FractalHeap::read(source, heap.ok_or_else(missing)?)?
                .object(&mut HeapPass::new(source), id);
        }
    }
    Err(missing())
}
