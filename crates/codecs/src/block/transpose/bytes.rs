//! Byte transposition between planes (byte `p` of every record) and packed records.
//!
//! A round of zips over `N` vectors rotates each byte's index, of `log2(N) + 4` bits, by one place.
//! So `log2(N)` rounds turn planes into records, and four more turn them back.
#![allow(unsafe_code)]

use super::dispatch::{Kernel, vector_starts};
use super::vector::{LANE, Vector};

/// `count` planes of `columns` bytes, whose starts are `stride` apart.
#[derive(Clone, Copy)]
pub(super) struct Planes {
    pub count: usize,
    pub columns: usize,
    pub stride: usize,
}

impl Planes {
    /// How many columns vectors can do within buffers of these lengths.
    #[inline(always)]
    fn vector_columns<V: Vector>(self, planes_len: usize, records_len: usize) -> usize {
        assert!(self.count > 1 && planes_len >= (self.count - 1) * self.stride + self.columns);
        assert!(records_len >= self.count * self.columns);
        // A short record of odd size is moved as a whole lane, which reaches into the next records.
        let overreach =
            if self.count < LANE && !self.count.is_power_of_two() { LANE / self.count } else { 0 };
        let columns = self.columns.saturating_sub(overreach);
        if columns < V::BYTES { 0 } else { columns }
    }

    /// The first planes of the groups of `N` that cover all planes. The last may overlap the one before.
    #[inline(always)]
    fn group_starts<const N: usize>(self) -> impl Iterator<Item = usize> {
        (0..self.count.div_ceil(N)).map(move |group| (group * N).min(self.count.saturating_sub(N)))
    }

    /// The distance, in the records, between the lanes of a group of `N` vectors.
    #[inline(always)]
    fn lane_step<const N: usize>(self) -> usize {
        if N < LANE { LANE } else { self.count }
    }
}

#[inline(always)]
fn zip_round<V: Vector, const N: usize>(vectors: [V; N]) -> [V; N] {
    let mut zipped = vectors;
    for pair in 0..N / 2 {
        (zipped[2 * pair], zipped[2 * pair + 1]) = vectors[pair].zip(vectors[pair + N / 2]);
    }
    zipped
}

#[inline(always)]
pub(super) fn zip_rounds<V: Vector, const N: usize>(vectors: [V; N], rounds: u32) -> [V; N] {
    // Written out, because the vectors stay in registers only if this is unrolled.
    let vectors = zip_round(vectors);
    let vectors = if rounds > 1 { zip_round(vectors) } else { vectors };
    let vectors = if rounds > 2 { zip_round(vectors) } else { vectors };
    if rounds > 3 { zip_round(vectors) } else { vectors }
}

/// Planes to records.
pub(super) struct Interleave<'a> {
    pub shape: Planes,
    pub planes: &'a [u8],
    pub records: &'a mut [u8],
}

impl Interleave<'_> {
    /// `N` is the number of planes if that is 2, 4 or 8, and otherwise 16.
    #[inline(always)]
    fn in_groups<V: Vector, const N: usize>(&mut self, proof: V) -> usize {
        let shape = self.shape;
        let count = if N < LANE { N } else { shape.count };
        let columns = shape.vector_columns::<V>(self.planes.len(), self.records.len());
        let (planes, records) = (self.planes.as_ptr(), self.records.as_mut_ptr());
        for column in vector_starts::<V>(columns) {
            for first in (Planes { count, ..shape }).group_starts::<N>() {
                let mut vectors = [proof; N];
                for (index, vector) in vectors.iter_mut().enumerate() {
                    let plane = (first + index).min(count - 1);
                    // SAFETY: the plane exists, and `vector_columns` checked a vector's worth from `column`.
                    *vector = unsafe { proof.load(planes.add(plane * shape.stride + column)) };
                }
                let vectors = zip_rounds(vectors, N.ilog2());
                // In ascending order, so that each store mends the overreach of the one before.
                for lane in 0..V::BYTES / LANE {
                    for (index, vector) in vectors.iter().enumerate() {
                        let at = (column + lane * LANE) * count + first + index * shape.lane_step::<N>();
                        // SAFETY: the lane lies in these records, or in the overreach left for it.
                        unsafe { vector.store_lane(lane, records.add(at)) };
                    }
                }
            }
        }
        columns
    }
}

impl Kernel for Interleave<'_> {
    #[inline(always)]
    fn vector<V: Vector>(&mut self, proof: V) -> usize {
        match self.shape.count {
            2 => self.in_groups::<V, 2>(proof),
            4 => self.in_groups::<V, 4>(proof),
            8 => self.in_groups::<V, 8>(proof),
            _ => self.in_groups::<V, LANE>(proof),
        }
    }

    fn scalar(&mut self, first: usize) {
        let Planes { count, columns, stride } = self.shape;
        for column in first..columns {
            for (plane, byte) in self.records[column * count..][..count].iter_mut().enumerate() {
                *byte = self.planes[plane * stride + column];
            }
        }
    }
}

/// Records to planes.
pub(super) struct Deinterleave<'a> {
    pub shape: Planes,
    pub records: &'a [u8],
    pub planes: &'a mut [u8],
}

impl Deinterleave<'_> {
    /// `N` is the number of planes if that is 2, 4 or 8, and otherwise 16.
    #[inline(always)]
    fn in_groups<V: Vector, const N: usize>(&mut self, proof: V) -> usize {
        let shape = self.shape;
        let count = if N < LANE { N } else { shape.count };
        let columns = shape.vector_columns::<V>(self.planes.len(), self.records.len());
        let (planes, records) = (self.planes.as_mut_ptr(), self.records.as_ptr());
        for column in vector_starts::<V>(columns) {
            for first in (Planes { count, ..shape }).group_starts::<N>() {
                let mut vectors = [proof; N];
                for (index, vector) in vectors.iter_mut().enumerate() {
                    let at = column * count + first + index * shape.lane_step::<N>();
                    // SAFETY: the lanes lie in these records, or in the overreach left for them.
                    *vector = unsafe { proof.load_lanes(records.add(at), LANE * count) };
                }
                for (index, vector) in zip_rounds(vectors, LANE.ilog2()).iter().enumerate() {
                    if index < count {
                        // SAFETY: the plane exists, and `vector_columns` checked a vector's worth from `column`.
                        unsafe { vector.store(planes.add((first + index) * shape.stride + column)) };
                    }
                }
            }
        }
        columns
    }
}

impl Kernel for Deinterleave<'_> {
    #[inline(always)]
    fn vector<V: Vector>(&mut self, proof: V) -> usize {
        match self.shape.count {
            2 => self.in_groups::<V, 2>(proof),
            4 => self.in_groups::<V, 4>(proof),
            8 => self.in_groups::<V, 8>(proof),
            _ => self.in_groups::<V, LANE>(proof),
        }
    }

    fn scalar(&mut self, first: usize) {
        let Planes { count, columns, stride } = self.shape;
        for column in first..columns {
            for (plane, &byte) in self.records[column * count..][..count].iter().enumerate() {
                self.planes[plane * stride + column] = byte;
            }
        }
    }
}
