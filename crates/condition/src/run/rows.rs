//! A block of rows, as records, as the planes of a byte shuffle, or as separate columns.

/// One column of some rows, which stands for the bytes from `offset` on in each.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    pub offset: usize,
    pub size: usize,
    pub bytes: &'a [u8],
    /// For strings: where each starts in `bytes`, and where the last ends.
    pub starts: &'a [i64],
}

/// Rows in their stored type.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    /// Starts with the first byte of the first row.
    pub(super) bytes: &'a [u8],
    len: usize,
    row_size: usize,
    /// The distance between a row's bytes, if the rows are shuffled.
    pub(super) plane_len: Option<usize>,
    /// If there are any, the rows are these from `first` on, and `bytes` is empty.
    columns: &'a [Cells<'a>],
    first: usize,
}

impl<'a> Rows<'a> {
    /// Whole rows, one after another. `row_size` is not zero.
    pub fn records(bytes: &'a [u8], row_size: usize) -> Self {
        Self { bytes, len: bytes.len() / row_size, row_size, plane_len: None, columns: &[], first: 0 }
    }

    /// `columns` ascend by their offsets, and have all that is going to be read.
    pub fn columns(columns: &'a [Cells<'a>], len: usize) -> Self {
        Self { bytes: &[], len, row_size: 0, plane_len: None, columns, first: 0 }
    }

    fn cells(&self, offset: usize) -> Option<&'a Cells<'a>> {
        self.columns[..self.columns.partition_point(|cells| cells.offset <= offset)].last()
    }

    /// Records or planes that have what is at `offset`, and its offset in them.
    #[inline]
    pub(super) fn holding(self, offset: usize) -> (Self, usize) {
        self.cells(offset).map_or((self, offset), |cells| {
            let bytes = &cells.bytes[self.first * cells.size..][..self.len * cells.size];
            (Self::records(bytes, cells.size), offset - cells.offset)
        })
    }

    /// A row's string, if the rows are columns.
    pub(super) fn text(&self, row: usize, offset: usize) -> Option<&'a [u8]> {
        let (cells, row) = (self.cells(offset)?, self.first + row);
        Some(&cells.bytes[cells.starts[row] as usize..cells.starts[row + 1] as usize])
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
        Self {
            bytes: &self.bytes[rows.start * row_step..],
            len: rows.len(),
            first: self.first + rows.start,
            ..*self
        }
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
