//! The metadata cache image: structures kept in one block in place of their own addresses.
//!
//! ```text
//! message: version(1) address length
//! block:   "MDCI" version(1) flags(1) length entry count(4) entries checksum(4)
//! entry:   type, flags, ring, age(4) child counts(4) parent count(2) rank(4) address size
//!          parent addresses, the structure's bytes
//! ```

use crate::cursor::Cursor;
use crate::{Address, Bytes, MessageKind, ObjectHeader, Result, Source};

const STRUCTURE: &str = "metadata cache image";

/// The structures in the file's cache image, by address. They replace the bytes at those addresses.
pub fn read_cache_image(source: &dyn Source) -> Result<Vec<(Address, Bytes)>> {
    let Some(extension) = source.superblock().extension else { return Ok(Vec::new()) };
    let Some(message) = ObjectHeader::read(source, extension)?.body(source, MessageKind::CACHE_IMAGE)? else {
        return Ok(Vec::new());
    };
    let widths = source.widths();
    let mut cursor = Cursor::new(STRUCTURE, &message, widths);
    cursor.version(0..=0)?;
    let Some(address) = cursor.optional_address()? else { return Ok(Vec::new()) };
    let block = source.read_checked(STRUCTURE, address, cursor.length()?)?;

    let mut cursor = source.cursor(STRUCTURE, address, &block);
    cursor.signature(b"MDCI")?;
    cursor.version(0..=0)?;
    cursor.skip(1 + widths.length)?;
    let mut entries = Vec::new();
    for _ in 0..cursor.u32()? {
        cursor.skip(8)?;
        let parents = cursor.count(2)?;
        cursor.skip(4)?;
        let (home, size) = (cursor.address()?, cursor.count(widths.length)?);
        cursor.skip(parents * widths.offset)?;
        entries.push((home, cursor.share(&block, size)?));
    }
    entries.sort_by_key(|(home, _)| *home);
    Ok(entries)
}
