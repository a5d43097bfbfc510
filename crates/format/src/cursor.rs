//! Reading little-endian fields in order, with every bound checked.

use crate::{Address, Bytes, Dims, Error, Result, UNLIMITED, Widths};

/// A position within one structure. Its errors name that structure.
pub(crate) struct Cursor<'a> {
    bytes: &'a [u8],
    position: usize,
    widths: Widths,
    structure: &'static str,
    address: Option<Address>,
}

/// The little-endian number in `bytes`. Bytes past the eighth are ignored.
#[inline]
pub(crate) fn little_endian(bytes: &[u8]) -> u64 {
    match bytes.first_chunk::<8>() {
        Some(word) => u64::from_le_bytes(*word),
        None => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

impl<'a> Cursor<'a> {
    pub fn new(structure: &'static str, bytes: &'a [u8], widths: Widths) -> Self {
        Self { bytes, position: 0, widths, structure, address: None }
    }

    /// Says where the structure lies, for error messages.
    pub fn at(self, address: Address) -> Self {
        Self { address: Some(address), ..self }
    }

    #[cold]
    pub fn damaged(&self, cause: impl Into<String>) -> Error {
        Error::damaged(self.structure, self.address, cause)
    }

    pub fn position(&self) -> usize {
        self.position
    }

    pub fn remaining(&self) -> usize {
        self.bytes.len() - self.position
    }

    #[inline]
    pub fn take(&mut self, count: usize) -> Result<&'a [u8]> {
        if count > self.remaining() {
            return Err(self.overrun(count));
        }
        self.position += count;
        Ok(&self.bytes[self.position - count..self.position])
    }

    #[cold]
    fn overrun(&self, count: usize) -> Error {
        self.damaged(format!("a field of {count} bytes starts {} bytes before its end", self.remaining()))
    }

    /// Like [`take`](Self::take), sharing the buffer of `whole`, which this cursor must be reading.
    pub fn share(&mut self, whole: &Bytes, count: usize) -> Result<Bytes> {
        self.skip(count)?;
        Ok(whole.slice(self.position - count..self.position))
    }

    #[inline]
    pub fn skip(&mut self, count: usize) -> Result<()> {
        self.take(count).map(drop)
    }

    #[inline]
    pub fn uint(&mut self, width: usize) -> Result<u64> {
        self.take(width).map(little_endian)
    }

    /// A number that counts bytes or items in memory.
    #[inline]
    pub fn count(&mut self, width: usize) -> Result<usize> {
        Ok(usize::try_from(self.uint(width)?).unwrap_or(usize::MAX))
    }

    #[inline]
    pub fn u8(&mut self) -> Result<u8> {
        Ok(self.uint(1)? as u8)
    }

    #[inline]
    pub fn u16(&mut self) -> Result<u16> {
        Ok(self.uint(2)? as u16)
    }

    #[inline]
    pub fn u32(&mut self) -> Result<u32> {
        Ok(self.uint(4)? as u32)
    }

    /// A number in which all bits set mean [`UNLIMITED`].
    #[inline]
    pub fn extent(&mut self, width: usize) -> Result<u64> {
        let bytes = self.take(width)?;
        Ok(if bytes.iter().all(|&byte| byte == 0xff) { UNLIMITED } else { little_endian(bytes) })
    }

    pub fn dims(&mut self, rank: usize, width: usize) -> Result<Dims> {
        (0..rank).map(|_| self.uint(width)).collect()
    }

    #[inline]
    pub fn length(&mut self) -> Result<u64> {
        self.uint(self.widths.length)
    }

    /// An address, or `None` for the undefined one.
    #[inline]
    pub fn optional_address(&mut self) -> Result<Option<Address>> {
        let value = self.extent(self.widths.offset)?;
        Ok((value != UNLIMITED).then_some(Address(value)))
    }

    #[inline]
    pub fn address(&mut self) -> Result<Address> {
        self.optional_address()?.ok_or_else(|| self.damaged("an address that it needs is undefined"))
    }

    pub fn signature(&mut self, expected: &[u8; 4]) -> Result<()> {
        let found = self.take(4)?;
        if found == expected {
            return Ok(());
        }
        Err(self.damaged(format!(
            "expected \"{}\", found \"{}\"",
            expected.escape_ascii(),
            found.escape_ascii()
        )))
    }

    pub fn version(&mut self, known: std::ops::RangeInclusive<u8>) -> Result<u8> {
        let version = self.u8()?;
        if known.contains(&version) {
            Ok(version)
        } else {
            Err(self.damaged(format!("unknown version {version}")))
        }
    }

    /// A byte of flags. An unknown one may change what the rest means, so libhdf5 refuses it too.
    #[inline]
    pub fn flags(&mut self, known: u8) -> Result<u8> {
        let flags = self.u8()?;
        if flags & !known == 0 { Ok(flags) } else { Err(self.damaged(format!("unknown flags {flags:#04x}"))) }
    }

    /// A string up to its NUL, after which the field is padded to a multiple of `align` bytes.
    pub fn c_string(&mut self, align: usize) -> Result<&'a [u8]> {
        let rest = &self.bytes[self.position..];
        let length =
            rest.iter().position(|&byte| byte == 0).ok_or_else(|| self.damaged("a name has no end"))?;
        self.skip((length + 1).next_multiple_of(align))?;
        Ok(&rest[..length])
    }
}

/// The bytes before the first NUL.
pub(crate) fn until_nul(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.iter().position(|&byte| byte == 0).unwrap_or(bytes.len())]
}
