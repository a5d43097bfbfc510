//! Numbers, strings and checksums.
//!
//! ```text
//! number  unsigned LEB128: 7 bits a byte, lowest first, the high bit set on all bytes but the last
//! word    8 bytes, little-endian
//! string  its length as a number, then its bytes
//! ```

use hyperslab_engine::{Error, Result};
use twox_hash::XxHash64;

pub fn checksum(bytes: &[u8]) -> u64 {
    XxHash64::oneshot(0, bytes)
}

pub fn put_number(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn put_word(word: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&word.to_le_bytes());
}

pub fn put_string(string: &[u8], out: &mut Vec<u8>) {
    put_number(string.len() as u64, out);
    out.extend_from_slice(string);
}

pub fn malformed() -> Error {
    Error::damaged("a part of the index is malformed")
}

/// The bytes not yet read.
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    pub fn checked(bytes: &'a [u8], expected: u64) -> Result<Self> {
        // A fuzzer cannot forge checksums, and would get no further.
        if !cfg!(fuzzing) && checksum(bytes) != expected {
            return Err(Error::damaged("a part of the index does not match its checksum"));
        }
        Ok(Self(bytes))
    }

    pub fn take(&mut self, size: usize) -> Result<&'a [u8]> {
        self.0.split_off(..size).ok_or_else(malformed)
    }

    pub fn byte(&mut self) -> Result<u8> {
        self.0.split_off_first().copied().ok_or_else(malformed)
    }

    pub fn number(&mut self) -> Result<u64> {
        let mut number = 0;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(malformed())
    }

    pub fn word(&mut self) -> Result<u64> {
        self.take(8)?.try_into().map(u64::from_le_bytes).map_err(|_| malformed())
    }

    pub fn string(&mut self) -> Result<&'a [u8]> {
        let size = self.number()?;
        self.take(size.try_into().map_err(|_| malformed())?)
    }

    /// `count` items, each of which takes at least a byte.
    pub fn list<T>(&mut self, count: u64, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        if count > self.0.len() as u64 {
            return Err(malformed());
        }
        (0..count).map(|_| item(self)).collect()
    }
}
