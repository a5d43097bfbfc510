//! Bit transposition between a run of bytes and eight rows, of which row `i` holds bit `i` of every byte.
//!
//! A column is eight bytes of the run and one byte of each row. Zeros, which fill the upper bytes of small
//! numbers, skip the arithmetic.
#![allow(unsafe_code)]

use super::bytes::zip_rounds;
use super::dispatch::{Kernel, vector_starts};
use super::vector::{LANE, Vector};

/// The number of columns, if vectors can do them. The rows' starts are `stride` apart.
#[inline(always)]
fn vector_columns<V: Vector>(bytes: &[u8], rows: &[u8], stride: usize) -> usize {
    let columns = bytes.len() / 8;
    assert!(rows.len() >= 7 * stride + columns);
    if columns < V::BYTES { 0 } else { columns }
}

#[inline(always)]
fn all_zero<V: Vector>(vectors: &[V; 8]) -> bool {
    let mut any = vectors[0];
    for vector in &vectors[1..] {
        any = any.or(*vector);
    }
    any.is_zero()
}

/// In each byte position, bit `j` of vector `i` becomes bit `i` of vector `j`.
#[inline(always)]
fn transpose<V: Vector>(mut vectors: [V; 8]) -> [V; 8] {
    swap_quarters::<V, 4>(&mut vectors, 0x0f);
    swap_quarters::<V, 2>(&mut vectors, 0x33);
    swap_quarters::<V, 1>(&mut vectors, 0x55);
    vectors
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

fn transpose_column(column: [u8; 8]) -> [u8; 8] {
    let mut square = u64::from_le_bytes(column);
    for (shift, mask) in [(7, 0x00aa_00aa_00aa_00aa), (14, 0x0000_cccc_0000_cccc), (28, 0xf0f0_f0f0)] {
        let flip = (square ^ (square >> shift)) & mask;
        square ^= flip | (flip << shift);
    }
    square.to_le_bytes()
}

/// Bytes to rows.
pub(super) struct SplitBits<'a> {
    pub bytes: &'a [u8],
    pub rows: &'a mut [u8],
    pub stride: usize,
}

impl Kernel for SplitBits<'_> {
    #[inline(always)]
    fn vector<V: Vector>(&mut self, proof: V) -> usize {
        let columns = vector_columns::<V>(self.bytes, self.rows, self.stride);
        let (bytes, rows, stride) = (self.bytes.as_ptr(), self.rows.as_mut_ptr(), self.stride);
        for column in vector_starts::<V>(columns) {
            let mut vectors = [proof; 8];
            for (index, vector) in vectors.iter_mut().enumerate() {
                // SAFETY: the lanes are the bytes of a vector's worth of columns, all below `columns`.
                *vector = unsafe { proof.load_lanes(bytes.add(8 * column + index * LANE), 8 * LANE) };
            }
            if !all_zero(&vectors) {
                vectors = transpose(zip_rounds(vectors, LANE.ilog2()));
            }
            for (row, vector) in vectors.iter().enumerate() {
                // SAFETY: the vector ends within `columns`, which `vector_columns` checked for all rows.
                unsafe { vector.store(rows.add(row * stride + column)) };
            }
        }
        columns
    }

    fn scalar(&mut self, first: usize) {
        for (column, bytes) in self.bytes.as_chunks().0.iter().enumerate().skip(first) {
            for (row, byte) in transpose_column(*bytes).into_iter().enumerate() {
                self.rows[row * self.stride + column] = byte;
            }
        }
    }
}

/// Rows to bytes.
pub(super) struct JoinBits<'a> {
    pub rows: &'a [u8],
    pub stride: usize,
    pub bytes: &'a mut [u8],
}

impl Kernel for JoinBits<'_> {
    #[inline(always)]
    fn vector<V: Vector>(&mut self, proof: V) -> usize {
        let columns = vector_columns::<V>(self.bytes, self.rows, self.stride);
        let (bytes, rows, stride) = (self.bytes.as_mut_ptr(), self.rows.as_ptr(), self.stride);
        for column in vector_starts::<V>(columns) {
            let mut vectors = [proof; 8];
            for (row, vector) in vectors.iter_mut().enumerate() {
                // SAFETY: the vector ends within `columns`, which `vector_columns` checked for all rows.
                *vector = unsafe { proof.load(rows.add(row * stride + column)) };
            }
            if all_zero(&vectors) {
                for index in 0..8 {
                    // SAFETY: these are the bytes of a vector's worth of columns, all below `columns`.
                    unsafe { vectors[0].store(bytes.add(8 * column + index * V::BYTES)) };
                }
                continue;
            }
            let vectors = zip_rounds(transpose(vectors), 3);
            for lane in 0..V::BYTES / LANE {
                for (index, vector) in vectors.iter().enumerate() {
                    // SAFETY: the same bytes as for zeros.
                    unsafe { vector.store_lane(lane, bytes.add(8 * (column + lane * LANE) + index * LANE)) };
                }
            }
        }
        columns
    }

    fn scalar(&mut self, first: usize) {
        for (column, bytes) in self.bytes.as_chunks_mut().0.iter_mut().enumerate().skip(first) {
            *bytes = transpose_column(std::array::from_fn(|row| self.rows[row * self.stride + column]));
        }
    }
}
