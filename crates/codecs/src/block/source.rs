//! Access to parts of a stored chunk.

use std::borrow::Cow;
use std::io;
use std::ops::Range;

use crate::Result;

/// A stored chunk, in memory or still in its file.
pub trait ChunkBytes {
    /// The stored size.
    fn size(&self) -> usize;
    /// Exactly the bytes in `range`.
    fn fetch(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>>;
}

impl ChunkBytes for [u8] {
    fn size(&self) -> usize {
        self.len()
    }

    fn fetch(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>> {
        self.get(range).map(Cow::Borrowed).ok_or_else(|| io::Error::from(io::ErrorKind::UnexpectedEof).into())
    }
}

impl ChunkBytes for &[u8] {
    fn size(&self) -> usize {
        self.len()
    }

    fn fetch(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>> {
        (**self).fetch(range)
    }
}

/// Serves the small reads that parsing makes from one larger fetch.
pub(super) struct ReadAhead<'a> {
    source: &'a dyn ChunkBytes,
    start: usize,
    window: Cow<'a, [u8]>,
}

impl<'a> ReadAhead<'a> {
    /// Enough for the headers and the offsets of about a thousand blocks.
    const WINDOW: usize = 4096;

    pub(super) fn new(source: &'a dyn ChunkBytes, start: usize) -> Result<Self> {
        let end = start.saturating_add(Self::WINDOW).min(source.size());
        let start = start.min(end);
        Ok(Self { source, start, window: source.fetch(start..end)? })
    }
}

impl ChunkBytes for ReadAhead<'_> {
    fn size(&self) -> usize {
        self.source.size()
    }

    fn fetch(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>> {
        let held =
            range.start.checked_sub(self.start).and_then(|at| self.window.get(at..)?.get(..range.len()));
        held.map_or_else(|| self.source.fetch(range), |bytes| Ok(Cow::Borrowed(bytes)))
    }
}
