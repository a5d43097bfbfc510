//! Positions in a file.

use std::fmt;

use crate::cursor::Cursor;
use crate::encoder::put_number;
use crate::{Error, Result, UNLIMITED};

/// A position counted from the superblock, which a user block may precede.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address(pub u64);

impl Address {
    /// Writes an object reference over `bytes`.
    pub fn encode_reference(self, bytes: &mut [u8]) {
        put_number(bytes, self.0);
    }

    /// The object that a stored object reference names, or `None` if it is null.
    pub fn parse_reference(bytes: &[u8], widths: Widths) -> Result<Option<Self>> {
        let address = Cursor::new("reference", bytes, widths).optional_address()?;
        Ok(address.filter(|address| address.0 != 0))
    }

    /// The position `bytes` further on. It saturates, so that an overflow fails as a read past the end.
    #[must_use]
    pub fn plus(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

/// How many bytes a file spends on each address and each length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Widths {
    pub offset: usize,
    pub length: usize,
}

impl Widths {
    /// The length with all bits set. Below 8 bytes, libhdf5 stores both this number and [`UNLIMITED`] so.
    pub(crate) fn largest_length(self) -> u64 {
        u64::MAX >> (64 - 8 * self.length.min(8))
    }

    /// Refuses lengths that this file has too few bytes for. All bits set are kept for [`UNLIMITED`].
    pub fn check_lengths(self, lengths: impl IntoIterator<Item = u64>) -> Result<()> {
        let too_long = |&length: &u64| length != UNLIMITED && width_for(length + 1) > self.length;
        lengths.into_iter().find(too_long).map_or(Ok(()), |length| {
            Err(Error::Invalid(format!("{length} does not fit the file's lengths of {} bytes", self.length)))
        })
    }
}

impl Default for Widths {
    fn default() -> Self {
        Self { offset: 8, length: 8 }
    }
}

/// The fewest bytes that hold every number up to `limit`.
pub(crate) fn width_for(limit: u64) -> usize {
    limit.checked_ilog2().unwrap_or(0) as usize / 8 + 1
}
