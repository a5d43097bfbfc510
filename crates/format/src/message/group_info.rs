//! The group info message (section IV.A.2.k).
//!
//! ```text
//! version(1) flags(1) [most compact links(2) fewest dense links(2)] [estimates(4)]
//! ```

use crate::cursor::Cursor;
use crate::{Result, Widths};

const HAS_THRESHOLDS: u8 = 0x01;
const HAS_ESTIMATES: u8 = 0x02;

pub(crate) struct GroupInfo {
    /// The most links that stay in the group's header.
    pub max_compact: usize,
}

impl GroupInfo {
    /// The message that leaves everything at its default.
    pub const DEFAULT: &[u8] = &[0, 0];

    pub fn parse(bytes: &[u8]) -> Result<Self> {
        let mut cursor = Cursor::new("group info", bytes, Widths::default());
        cursor.version(0..=0)?;
        let flags = cursor.flags(HAS_THRESHOLDS | HAS_ESTIMATES)?;
        Ok(Self { max_compact: if flags & HAS_THRESHOLDS == 0 { 8 } else { cursor.count(2)? } })
    }
}
