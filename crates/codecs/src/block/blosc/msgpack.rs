//! The little of msgpack that frames use: a marker byte, then a big-endian number of a fixed width.

use super::FRAME_NAME;
use crate::{Error, Result};

/// Plus the number of items.
pub(super) const ARRAY: u8 = 0x90;
/// Plus the number of bytes.
pub(super) const STR: u8 = 0xa0;
pub(super) const FALSE: u8 = 0xc2;
pub(super) const EXT16: u8 = 0xd8;

/// A marker, and the width of the number that follows it.
#[derive(Clone, Copy)]
pub(super) struct Marker(u8, usize);

pub(super) const BIN32: Marker = Marker(0xc6, 4);
pub(super) const U16: Marker = Marker(0xcd, 2);
pub(super) const U32: Marker = Marker(0xce, 4);
pub(super) const U64: Marker = Marker(0xcf, 8);
pub(super) const I16: Marker = Marker(0xd1, 2);
pub(super) const I32: Marker = Marker(0xd2, 4);
pub(super) const I64: Marker = Marker(0xd3, 8);
pub(super) const STR32: Marker = Marker(0xdb, 4);
pub(super) const ARRAY16: Marker = Marker(0xdc, 2);
pub(super) const MAP16: Marker = Marker(0xde, 2);

pub(super) fn put(out: &mut Vec<u8>, Marker(marker, width): Marker, number: usize) {
    out.push(marker);
    out.extend_from_slice(&(number as u64).to_be_bytes()[8 - width..]);
}

/// The bytes that are still to be read.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    pub(super) fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| Error::damaged(FRAME_NAME, "the frame's header is cut short"))
    }

    pub(super) fn bytes<const N: usize>(&mut self) -> Result<[u8; N]> {
        let bytes = self.take(N)?;
        Ok(std::array::from_fn(|at| bytes[at]))
    }

    /// Reads a number as unsigned, so a negative one comes out too large for any size.
    pub(super) fn number(&mut self, Marker(marker, width): Marker) -> Result<usize> {
        let [found] = self.bytes()?;
        if found != marker {
            let cause = format!("the frame's header has the marker {found:#x} in place of {marker:#x}");
            return Err(Error::damaged(FRAME_NAME, cause));
        }
        let number = self.take(width)?.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
        Ok(usize::try_from(number).unwrap_or(usize::MAX))
    }
}
