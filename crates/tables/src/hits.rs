//! What a search has found.

use hyperslab_convert::Conversion;
use hyperslab_engine::Result;
use hyperslab_engine::runtime::pool;

use crate::Projection;

/// How much one thread copies at a time.
const TASK_BYTES: usize = 1 << 20;

/// What to keep of each matching row.
#[derive(Clone, Copy)]
pub enum Keep<'a> {
    Count,
    /// The row's number, as a native `u64`.
    Numbers,
    Records(&'a Projection),
    /// Records, and their [`rows`](Hits::rows) beside them.
    NumberedRecords(&'a Projection),
}

impl Keep<'_> {
    pub(crate) fn size(self) -> usize {
        match self {
            Self::Count => 0,
            Self::Numbers => size_of::<u64>(),
            Self::Records(projection) | Self::NumberedRecords(projection) => projection.datatype.size,
        }
    }
}

/// The matches in one block of rows.
pub(crate) struct Piece {
    pub first_row: u64,
    pub count: u64,
    pub bytes: Vec<u8>,
    pub rows: Vec<u64>,
}

/// What was kept of the matching rows, in their order.
#[derive(Default)]
pub struct Hits {
    count: u64,
    /// Each with the number of hits before it.
    pieces: Vec<(u64, Vec<u8>)>,
    /// The number of each, if [`Keep::NumberedRecords`] asked for it.
    pub rows: Vec<u64>,
}

impl Hits {
    pub fn count(&self) -> u64 {
        self.count
    }

    /// What [`Keep::Numbers`] has kept.
    pub fn numbers(&self) -> Result<Vec<u64>> {
        let mut numbers = hyperslab_memory::with_capacity(self.count as usize)?;
        for (_, bytes) in &self.pieces {
            numbers.extend(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes));
        }
        Ok(numbers)
    }

    /// Adds later rows, until there are `limit` in all.
    pub(crate) fn extend(&mut self, mut pieces: Vec<Piece>, limit: u64) {
        pieces.sort_unstable_by_key(|piece| piece.first_row);
        for Piece { count, mut bytes, rows, .. } in pieces {
            let taken = count.min(limit - self.count);
            bytes.truncate(bytes.len() / count as usize * taken as usize);
            self.pieces.extend((!bytes.is_empty()).then_some((self.count, bytes)));
            self.rows.extend(rows.into_iter().take(taken as usize));
            self.count += taken;
        }
    }

    /// Puts every hit through `conversion` into `out`, which has room for exactly all.
    pub fn convert_into(&self, conversion: &Conversion, out: &mut [u8]) -> Result<()> {
        let (from_size, to_size) = (conversion.from_size(), conversion.to_size());
        let task_rows = (TASK_BYTES / to_size).max(1);
        pool::for_each_part(out, task_rows * to_size, |task, mut out| {
            let mut next = (task * task_rows) as u64;
            for (before, bytes) in
                &self.pieces[self.pieces.partition_point(|(before, _)| *before <= next) - 1..]
            {
                let rest = &bytes[(next - before) as usize * from_size..];
                let rows = (rest.len() / from_size).min(out.len() / to_size);
                let (now, later) = out.split_at_mut(rows * to_size);
                conversion.apply(&rest[..rows * from_size], now);
                (out, next) = (later, next + rows as u64);
                if out.is_empty() {
                    break;
                }
            }
            Ok(())
        })
    }
}
