//! A block of rows, as records or as the planes of a byte shuffle.

/// Rows in their stored type.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Starts with the first byte of the first row.
    pub(super) bytes: &'a [u8],
    len: usize,
    row_size: usize,
    /// The distance between a row's bytes, if the rows are shuffled.
    pub(super) plane_len: Option<usize>,
}

impl<'a> Rows<'a> {
    /// Whole rows, one after another. `row_size` is not zero.
    pub fn records(bytes: &'a [u8], row_size: usize) -> Self {
        Self { bytes, len: bytes.len() / row_size, row_size, plane_len: None }
    }

    /// Byte 0 of every row, then byte 1, and so on.
    pub fn planes(bytes: &'a [u8], row_size: usize) -> Self {
        Self { plane_len: Some(bytes.len() / row_size), ..Self::records(bytes, row_size) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn row_size(&self) -> usize {
        self.row_size
    }

    /// The bytes, if the rows are records.
    pub fn as_records(&self) -> Option<&'a [u8]> {
        self.plane_len.is_none().then(|| &self.bytes[..self.len * self.row_size])
    }

    /// Panics unless the range is within the rows.
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        assert!(rows.end <= self.len);
        let row_step = if self.plane_len.is_some() { 1 } else { self.row_size };
        Self { bytes: &self.bytes[rows.start * row_step..], len: rows.len(), ..*self }
    }

    /// Fills `out` with a row's bytes from `offset` on.
    #[inline]
    pub fn copy(&self, row: usize, offset: usize, out: &mut [u8]) {
        match self.plane_len {
            None => out.copy_from_slice(&self.bytes[row * self.row_size + offset..][..out.len()]),
            Some(plane_len) => {
                for (plane, byte) in (offset..).zip(out) {
                    *byte = self.bytes[plane * plane_len + row];
                }
            }
        }
    }
}

/// The rows of a batch that are still in question.
#[derive(Clone, Copy)]
pub(super) struct Batch<'a> {
    pub rows: Rows<'a>,
    /// `None` for all of them.
    pub picked: Option<&'a [u16]>,
}

impl Batch<'_> {
    pub fn len(&self) -> usize {
        self.picked.map_or(self.rows.len, <[u16]>::len)
    }

    pub fn row(&self, at: usize) -> usize {
        self.picked.map_or(at, |picked| picked[at].into())
    }
}
