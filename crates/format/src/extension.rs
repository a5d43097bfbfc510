//! The messages of the superblock extension that bear on editing (sections IV.A.2.t, u and x).
//!
//! ```text
//! B-tree sizes:         version(1) chunk K(2) group node K(2) group leaf K(2)
//! file space, version 0: version(1) strategy(1) ...
//! file space, version 1: version(1) strategy(1) persistent(1) threshold page size page-end threshold(2) address ...
//! ```

use std::ops::RangeInclusive;

use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{
    Address, HeaderOptions, MessageKind, NewMessage, ObjectHeader, Result, Sink, Source, Superblock,
};

const STRUCTURE: &str = "superblock extension";
const TREE_SIZES: MessageKind = MessageKind(0x13);
const DRIVER_INFO: MessageKind = MessageKind(0x14);
const FILE_SPACE: MessageKind = MessageKind(0x17);

const EARLY_PERSISTENT: u8 = 1;
const PAGED: u8 = 1;
/// Asks a library that does not know the message to note in it that it has changed the file.
const MARK_IF_UNKNOWN: u8 = 0x10;

/// The sizes that libhdf5 allows.
pub const PAGE_SIZES: RangeInclusive<u64> = 512..=1 << 30;

fn extension(source: &dyn Source) -> Result<Option<ObjectHeader>> {
    source.superblock().extension.map(|address| ObjectHeader::read(source, address)).transpose()
}

impl Superblock {
    /// The superblock of `source` with the node sizes that its extension sets. Editing needs them.
    pub fn apply_extension(source: &dyn Source) -> Result<Self> {
        let mut superblock = source.superblock().clone();
        if let Some(message) = extension(source)?.as_ref().and_then(|header| header.find(TREE_SIZES)) {
            let mut cursor = Cursor::new(STRUCTURE, &message.stored, superblock.widths);
            cursor.version(0..=0)?;
            superblock.chunk_node_k = cursor.u16()?;
            superblock.group_node_k = cursor.u16()?;
            superblock.group_leaf_k = cursor.u16()?;
        }
        Ok(superblock)
    }
}

/// The size of the pages into which the file's space is divided, if it is.
pub fn page_size(source: &dyn Source) -> Result<Option<u64>> {
    let extension = extension(source)?;
    let Some(message) = extension.as_ref().and_then(|header| header.find(FILE_SPACE)) else {
        return Ok(None);
    };
    let mut cursor = Cursor::new(STRUCTURE, &message.stored, source.widths());
    if (cursor.u8()?, cursor.u8()?) != (1, PAGED) {
        return Ok(None);
    }
    cursor.skip(1 + source.widths().length)?;
    match cursor.length()? {
        size if PAGE_SIZES.contains(&size) => Ok(Some(size)),
        size => Err(cursor.damaged(format!("pages of {size} bytes"))),
    }
}

/// Makes the extension of a new file with pages of `size`, which keeps no record of its free space for libhdf5.
pub fn create_paged_extension(sink: &dyn Sink, size: u64) -> Result<Address> {
    let mut encoder = Encoder::new(sink.superblock().widths);
    let body = encoder.bytes(&[1, PAGED, 0]).length(1).length(size).u16(0).address(None).finish();
    let message = NewMessage { kind: FILE_SPACE, flags: MARK_IF_UNKNOWN, body: &body };
    Ok(ObjectHeader::create(sink, &[message], HeaderOptions { track_order: false, links: 1 })?.address)
}

/// Why this file cannot be edited safely, as a clause that begins with "it", or `None` if it can.
pub fn refusal_to_edit(source: &dyn Source) -> Result<Option<String>> {
    const SPLIT: &str = "it is a part of a file that a driver has split";
    if source.superblock().driver_info.is_some() {
        return Ok(Some(SPLIT.into()));
    }
    for message in extension(source)?.iter().flat_map(|header| &header.messages) {
        let reason = match message.kind {
            DRIVER_INFO => Some(SPLIT),
            MessageKind::SHARED_TABLE => Some("it has a table of shared messages"),
            MessageKind::CACHE_IMAGE => Some("it has a metadata cache image"),
            FILE_SPACE => space_refusal(Cursor::new(STRUCTURE, &message.stored, source.widths()))?,
            kind if !kind.is_known() => Some("it has an unknown message in its superblock extension"),
            _ => None,
        };
        if let Some(reason) = reason {
            return Ok(Some(reason.into()));
        }
    }
    Ok(None)
}

fn space_refusal(mut cursor: Cursor) -> Result<Option<&'static str>> {
    let (version, strategy) = (cursor.version(0..=1)?, cursor.u8()?);
    let persistent = if version == 0 { strategy == EARLY_PERSISTENT } else { cursor.u8()? != 0 };
    Ok(persistent.then_some("it keeps persistent records of its free space"))
}
