//! Filling a buffer with an encoded stream.

use super::copy_literals;

/// Each method gives `None` if there is no room, and may scribble on the bytes after those it writes.
pub(crate) struct Writer<'a> {
    pub out: &'a mut [u8],
    pub len: usize,
}

impl Writer<'_> {
    #[inline(always)]
    pub fn put<const N: usize>(&mut self, bytes: [u8; N]) -> Option<()> {
        *self.out.get_mut(self.len..)?.first_chunk_mut()? = bytes;
        self.len += N;
        Some(())
    }

    /// Writes the first `count` bytes of `data`.
    #[inline(always)]
    pub fn put_literals(&mut self, data: &[u8], count: usize) -> Option<()> {
        copy_literals(data, self.out.get_mut(self.len..)?, count)?;
        self.len += count;
        Some(())
    }

    /// The same in runs of up to 32, each after its length less one, as LZF and BloscLZ have them.
    #[inline(always)]
    pub fn put_literal_runs(&mut self, data: &[u8], count: usize) -> Option<()> {
        const LONGEST_RUN: usize = 32;
        let (full, rest) = data[..count].as_chunks::<LONGEST_RUN>();
        for run in full {
            self.put([LONGEST_RUN as u8 - 1])?;
            self.put(*run)?;
        }
        if !rest.is_empty() {
            self.put([rest.len() as u8 - 1])?;
            self.put_literals(&data[count - rest.len()..], rest.len())?;
        }
        Some(())
    }
}
