//! The doubling table: how a fractal heap's offsets fall into rows of ever larger blocks (section III.G).

/// Rows 0 and 1 hold blocks of the starting size, and each later row doubles it. Blocks larger than
/// the largest direct block are tables themselves.
#[derive(Clone, Copy, Debug)]
pub(super) struct DoublingTable {
    pub width: u64,
    pub start_size: u64,
    pub max_direct_size: u64,
    /// The heap's offsets are below two to this power.
    pub offset_bits: u16,
}

/// One block of a table.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cell {
    pub row: u32,
    pub column: u64,
    /// The block's first offset, counted from the table's.
    pub start: u64,
    pub size: u64,
}

impl DoublingTable {
    pub fn is_valid(&self) -> bool {
        [self.width, self.start_size, self.max_direct_size].iter().all(|value| value.is_power_of_two())
            && self.start_size <= self.max_direct_size
            && self.max_direct_size <= 1 << 32
            && self.width > 1
            && (1..=64).contains(&self.offset_bits)
    }

    pub fn offset_width(&self) -> usize {
        usize::from(self.offset_bits).div_ceil(8)
    }

    pub fn direct_rows(&self) -> u32 {
        (self.max_direct_size / self.start_size).ilog2() + 2
    }

    /// The number of rows in a table that spans `size` bytes.
    pub fn rows_spanning(&self, size: u64) -> u32 {
        (size / (self.width * self.start_size)).checked_ilog2().map_or(0, |log| log + 1)
    }

    pub fn block_size(&self, row: u32) -> u64 {
        self.start_size << row.saturating_sub(1)
    }

    /// The number of rows of the block in `row`: zero if it is a direct block.
    pub fn child_rows(&self, row: u32) -> u32 {
        if row < self.direct_rows() { 0 } else { self.rows_spanning(self.block_size(row)) }
    }

    /// The most rows of the root. Tables that span 2^63 bytes or more are left out.
    pub fn max_rows(&self) -> u32 {
        self.rows_spanning(1 << self.offset_bits.min(62))
    }

    /// The offsets that a root of `rows` rows covers. With none it is one direct block.
    pub fn span(&self, rows: u32) -> u64 {
        if rows == 0 { self.start_size } else { self.width * self.block_size(rows) }
    }

    /// How many direct blocks such a root has when it is full.
    pub fn direct_blocks(&self, rows: u32) -> u64 {
        let mut counts = smallvec::SmallVec::<[u64; 32]>::from_slice(&[0]);
        for row in 0..rows {
            let each = counts.get(self.child_rows(row) as usize).map_or(1, |&count| count.max(1));
            counts.push(counts[row as usize] + self.width * each);
        }
        counts[rows as usize].max(1)
    }

    pub fn cell(&self, offset: u64) -> Cell {
        let row = self.rows_spanning(offset);
        let size = self.block_size(row);
        let row_start = if row == 0 { 0 } else { size * self.width };
        let column = (offset - row_start) / size;
        Cell { row, column, start: row_start + column * size, size }
    }
}
