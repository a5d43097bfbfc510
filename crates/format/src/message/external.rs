//! The external data files message (section IV.A.2.h).
//!
//! ```text
//! version(1) reserved(3) slots(2) used(2) local heap address, then for each: name offset, offset, size
//! ```

use crate::cursor::Cursor;
use crate::heap::LocalHeap;
use crate::{Result, Source};

/// A stretch of a raw file. A dataset's bytes are its stretches, one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExternalFile {
    pub name: Vec<u8>,
    pub offset: u64,
    /// A count of bytes, or [`UNLIMITED`](crate::UNLIMITED).
    pub size: u64,
}

impl ExternalFile {
    pub fn parse_list(source: &dyn Source, bytes: &[u8]) -> Result<Vec<Self>> {
        let mut cursor = Cursor::new("external file list", bytes, source.widths());
        cursor.version(1..=1)?;
        cursor.skip(5)?;
        let used = cursor.u16()?;
        let heap = LocalHeap::read(source, cursor.address()?)?;
        let parse = |_| {
            let name = heap.string(source, cursor.length()?)?.to_vec();
            Ok(Self { name, offset: cursor.length()?, size: cursor.extent(source.widths().length)? })
        };
        (0..used).map(parse).collect()
    }
}
