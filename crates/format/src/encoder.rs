//! Writing little-endian fields in order: the reverse of [`Cursor`](crate::cursor::Cursor).

use crate::{Address, Error, Result, Sink, UNLIMITED, Widths, checksum};

pub(crate) struct Encoder {
    bytes: Vec<u8>,
    widths: Widths,
}

impl Encoder {
    pub fn new(widths: Widths) -> Self {
        Self { bytes: Vec::with_capacity(128), widths }
    }

    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    pub fn reserve(&mut self, count: usize) -> &mut Self {
        self.bytes.reserve_exact(count);
        self
    }

    #[inline]
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn zeros(&mut self, count: usize) -> &mut Self {
        self.bytes.resize(self.bytes.len() + count, 0);
        self
    }

    /// The low `width` bytes of `value`. [`UNLIMITED`] sets all bits at any width.
    pub fn uint(&mut self, value: u64, width: usize) -> &mut Self {
        let end = self.bytes.len() + width;
        self.bytes.extend_from_slice(&value.to_le_bytes());
        self.bytes.resize(end, if value == UNLIMITED { 0xff } else { 0 });
        self
    }

    pub fn numbers(&mut self, values: &[u64], width: usize) -> &mut Self {
        values.iter().fold(self, |encoder, &value| encoder.uint(value, width))
    }

    /// Pads with zeros to a multiple of `multiple` bytes.
    #[inline]
    pub fn align(&mut self, multiple: usize) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(multiple), 0);
        self
    }

    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.bytes(&[value])
    }

    pub fn u16(&mut self, value: u16) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.bytes(&value.to_le_bytes())
    }

    pub fn length(&mut self, value: u64) -> &mut Self {
        self.uint(value, self.widths.length)
    }

    /// An address, or the undefined one for `None`.
    pub fn address(&mut self, address: impl Into<Option<Address>>) -> &mut Self {
        self.uint(address.into().map_or(UNLIMITED, |address| address.0), self.widths.offset)
    }

    /// Appends the checksum of everything so far.
    pub fn checksum(&mut self) -> &mut Self {
        self.u32(checksum::lookup3(&self.bytes))
    }

    pub fn finish(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.bytes)
    }

    /// Writes everything so far, padded with zeros to `size` bytes, into new space.
    pub fn store(&mut self, sink: &dyn Sink, size: usize) -> Result<Address> {
        let address = sink.allocate(size as u64)?;
        sink.write(address, &self.zeros(size - self.position()).finish())?;
        Ok(address)
    }
}

/// Fills `field` with a little-endian number: the reverse of [`little_endian`](crate::cursor::little_endian).
#[inline]
pub(crate) fn put_number(field: &mut [u8], value: u64) {
    if let Ok(word) = <&mut [u8; 8]>::try_from(&mut *field) {
        *word = value.to_le_bytes();
        return;
    }
    let digits = value.to_le_bytes().into_iter().chain(std::iter::repeat(0));
    field.iter_mut().zip(digits).for_each(|(byte, digit)| *byte = digit);
}

/// Refuses a name or a path that a NUL would cut short.
pub(crate) fn check_c_string(name: &[u8]) -> Result<()> {
    if name.is_empty() || name.contains(&0) {
        return Err(Error::Invalid(format!("the name \"{}\" is empty or holds a NUL", name.escape_ascii())));
    }
    Ok(())
}
