//! Bit transposition across eight rows: in each column, bit `j` of row `i` becomes bit `i` of row `j`.
#![allow(unsafe_code)]

use super::dispatch::{Kernel, vector_starts};
use super::vector::Vector;

/// Each side is eight rows of `columns` bytes, whose starts are a stride apart.
pub(super) struct TransposeBits<'a> {
    pub columns: usize,
    pub input: &'a [u8],
    pub input_stride: usize,
    pub out: &'a mut [u8],
    pub out_stride: usize,
}

/// Swaps the off-diagonal quarters of every square of side `2 * SIDE`.
#[inline(always)]
fn swap_quarters<V: Vector, const SIDE: i32>(rows: &mut [V; 8], mask: u8) {
    let side = SIDE as usize;
    for pair in 0..4 {
        let upper = pair / side * 2 * side + pair % side;
        (rows[upper], rows[upper + side]) = rows[upper].swap_bits::<SIDE>(rows[upper + side], mask);
    }
}

impl Kernel for TransposeBits<'_> {
    #[inline(always)]
    fn vector<V: Vector>(&mut self, proof: V) -> usize {
        let Self { columns, input_stride, out_stride, .. } = *self;
        if columns < V::BYTES {
            return 0;
        }
        assert!(self.input.len() >= 7 * input_stride + columns && self.out.len() >= 7 * out_stride + columns);
        let (input, out) = (self.input.as_ptr(), self.out.as_mut_ptr());
        for column in vector_starts::<V>(columns) {
            let mut rows = [proof; 8];
            for (index, row) in rows.iter_mut().enumerate() {
                // SAFETY: the vector ends within `columns`, and the assertion covers all eight rows.
                *row = unsafe { proof.load(input.add(index * input_stride + column)) };
            }
            swap_quarters::<V, 4>(&mut rows, 0x0f);
            swap_quarters::<V, 2>(&mut rows, 0x33);
            swap_quarters::<V, 1>(&mut rows, 0x55);
            for (index, row) in rows.iter().enumerate() {
                // SAFETY: as for the loads.
                unsafe { row.store(out.add(index * out_stride + column)) };
            }
        }
        columns
    }

    fn scalar(&mut self, first: usize) {
        for column in first..self.columns {
            let mut square =
                u64::from_le_bytes(std::array::from_fn(|row| self.input[row * self.input_stride + column]));
            for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0xf0f0_f0f0)]
            {
                let flip = (square ^ (square >> shift)) & mask;
                square ^= flip | (flip << shift);
            }
            for (row, byte) in square.to_le_bytes().into_iter().enumerate() {
                self.out[row * self.out_stride + column] = byte;
            }
        }
    }
}
