//! Takes one column out of a batch of rows.

use hyperslab_convert::half;
use hyperslab_memory::Instructions;

use super::BATCH;
use super::lane::{Lane, Register, with_lane};
use super::rows::{Batch, Rows};
use crate::column::Coding;
use crate::{Kind, NumberColumn};

impl NumberColumn {
    /// Appends each row's key: see `key.rs`. A NumPy time has the key of one tick less.
    pub fn keys(&self, rows: &Rows<'_>, keys: &mut Vec<u64>) {
        let mut values = Register::with_room(rows.len().min(BATCH));
        for start in (0..rows.len()).step_by(BATCH) {
            let rows = rows.slice(start..rows.len().min(start + BATCH));
            self.load(Instructions::Best, &Batch { rows, picked: None }, &mut values);
            with_lane!(self.kind, T => keys.extend(values.get::<T>(rows.len()).iter().map(|value| value.key())));
        }
    }

    pub(super) fn load(&self, simd: Instructions, batch: &Batch<'_>, out: &mut Register) {
        macro_rules! load {
            ($stored:ty, $convert:expr) => {{
                let (convert, out) = ($convert, out.get_mut(batch.len()));
                if self.big_endian {
                    gather(simd, batch, self.offset, out, |bytes| convert(<$stored>::from_be_bytes(bytes)))
                } else {
                    gather(simd, batch, self.offset, out, |bytes| convert(<$stored>::from_le_bytes(bytes)))
                }
            }};
        }
        match (self.coding, self.kind) {
            (Coding::Microseconds, _) => {
                load!(i64, |time| 1e-6 * f64::from(time as i32) + (time >> 32) as f64)
            }
            (Coding::Ticks(_), _) => load!(i64, |ticks: i64| ticks.wrapping_sub(1)),
            (_, Kind::Bool) => load!(u8, |byte| i32::from(byte != 0)),
            (_, Kind::Signed(1)) => load!(i8, i32::from),
            (_, Kind::Signed(2)) => load!(i16, i32::from),
            (_, Kind::Unsigned(1)) => load!(u8, i32::from),
            (_, Kind::Unsigned(2)) => load!(u16, i32::from),
            (_, Kind::Unsigned(4)) => load!(u32, i64::from),
            (_, Kind::Float(2)) => load!(u16, half::to_f32),
            (_, Kind::Signed(4) | Kind::Float(4)) => load!(u32, |bits: u32| bits),
            _ => load!(u64, |bits: u64| bits),
        }
    }
}

#[inline(always)]
pub(super) fn gather<const N: usize, T>(
    simd: Instructions,
    batch: &Batch<'_>,
    offset: usize,
    out: &mut [T],
    decode: impl Fn([u8; N]) -> T,
) {
    let (rows, offset) = batch.rows.holding(offset);
    let batch = Batch { rows, picked: batch.picked };
    let (bytes, size, len) = (batch.rows.bytes, batch.rows.row_size(), batch.rows.len());
    match (batch.picked, batch.rows.plane_len) {
        (Some(picked), _) => {
            for (out, &row) in out.iter_mut().zip(picked) {
                let mut value = [0; N];
                batch.rows.copy(row.into(), offset, &mut value);
                *out = decode(value);
            }
        }
        (None, None) if size == N => simd.run(
            #[inline(always)]
            || out[..len].iter_mut().zip(bytes.as_chunks().0).for_each(|(out, value)| *out = decode(*value)),
        ),
        (None, None) => {
            assert!(offset < size && N <= size - offset);
            let value = |row: &[u8]| decode(std::array::from_fn(|byte| row[offset..][..N][byte]));
            // Four rows a turn, or the loop's own steps would cost more than the loads.
            let (fours, rest) = out[..len].as_chunks_mut::<4>();
            for (out, rows) in fours.iter_mut().zip(bytes.chunks_exact(4 * size)) {
                let (first, second) = rows.split_at(2 * size);
                let ((a, b), (c, d)) = (first.split_at(size), second.split_at(size));
                *out = [value(a), value(b), value(c), value(d)];
            }
            for (out, row) in rest.iter_mut().zip(bytes[len / 4 * 4 * size..].chunks_exact(size)) {
                *out = value(row);
            }
        }
        (None, Some(plane_len)) => simd.run(
            #[inline(always)]
            || {
                let planes: [&[u8]; N] =
                    std::array::from_fn(|byte| &bytes[(offset + byte) * plane_len..][..len]);
                for (row, out) in out[..len].iter_mut().enumerate() {
                    *out = decode(std::array::from_fn(|byte| planes[byte][row]));
                }
            },
        ),
    }
}
