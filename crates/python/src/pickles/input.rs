//! Opcodes and their arguments. Integers are little-endian; a float is not.

use crate::prelude::*;

pub const NONE: u8 = b'N';
pub const BININT: u8 = b'J';
pub const BININT1: u8 = b'K';
pub const BININT2: u8 = b'M';
pub const BINFLOAT: u8 = b'G';
pub const SHORT_BINUNICODE: u8 = 0x8C;
pub const BINUNICODE: u8 = b'X';
pub const BINUNICODE8: u8 = 0x8D;
pub const MEMOIZE: u8 = 0x94;
pub const PUT: u8 = b'p';
pub const BINPUT: u8 = b'q';
pub const LONG_BINPUT: u8 = b'r';
pub const GET: u8 = b'g';
pub const BINGET: u8 = b'h';
pub const LONG_BINGET: u8 = b'j';
pub const FRAME: u8 = 0x95;
pub const MARK: u8 = b'(';
pub const APPEND: u8 = b'a';
pub const APPENDS: u8 = b'e';

pub fn bad(cause: &'static str) -> PyErr {
    PyValueError::new_err(cause)
}

pub struct Input<'a, 'p> {
    pub data: &'a [u8],
    pub position: &'p mut usize,
}

impl<'a> Input<'a, '_> {
    pub fn take(&mut self, count: usize) -> PyResult<&'a [u8]> {
        let taken = self.data[*self.position..].get(..count).ok_or_else(|| bad("it ends too soon"))?;
        *self.position += count;
        Ok(taken)
    }

    pub fn array<const N: usize>(&mut self) -> PyResult<[u8; N]> {
        self.take(N).map(|bytes| std::array::from_fn(|index| bytes[index]))
    }

    pub fn unsigned<const N: usize>(&mut self) -> PyResult<usize> {
        let number = self.array::<N>()?.iter().rev().fold(0, |high, &byte| high << 8 | u64::from(byte));
        Ok(usize::try_from(number).unwrap_or(usize::MAX))
    }

    /// Bytes that follow their count.
    pub fn counted<const N: usize>(&mut self) -> PyResult<&'a [u8]> {
        let count = self.unsigned::<N>()?;
        self.take(count)
    }

    pub fn line(&mut self) -> PyResult<&'a [u8]> {
        let length = self.data[*self.position..].iter().take_while(|&&byte| byte != b'\n').count();
        Ok(&self.take(length + 1)?[..length])
    }

    pub fn decimal(&mut self) -> PyResult<usize> {
        let number = str::from_utf8(self.line()?).ok().and_then(|digits| digits.parse().ok());
        number.ok_or_else(|| bad("a memo slot is not a number"))
    }
}
