//! Runs a kernel with the widest vectors that the processor and the data allow.
#![allow(unsafe_code)]

use super::vector::{self, Vector};

/// Work on the columns of a byte matrix.
pub(super) trait Kernel {
    /// Does the leading columns and returns their number: 0 when a vector is too wide for the matrix.
    /// Must be `#[inline(always)]`, to be compiled with its caller's instruction set.
    fn vector<V: Vector>(&mut self, proof: V) -> usize;

    /// Does the columns from `first` on.
    fn scalar(&mut self, first: usize);
}

/// The widest vectors to use, if the processor has them.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(super) struct Width(pub(super) usize);

impl Width {
    pub(super) const WIDEST: Self = Self(32);

    pub(super) fn run(self, mut kernel: impl Kernel) {
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if self.0 >= vector::Avx2::BYTES && is_x86_feature_detected!("avx2") {
            // SAFETY: AVX2 was just detected.
            done = unsafe { run_avx2(&mut kernel) };
        }
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if done == 0 && self.0 >= vector::Baseline::BYTES {
            done = kernel.vector(vector::Baseline::new());
        }
        kernel.scalar(done);
    }
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2")]
fn run_avx2(kernel: &mut impl Kernel) -> usize {
    kernel.vector(vector::Avx2::new())
}

/// The first columns of the vectors that cover `columns`. The last may overlap the one before.
#[inline(always)]
pub(super) fn vector_starts<V: Vector>(columns: usize) -> impl Iterator<Item = usize> {
    (0..columns.div_ceil(V::BYTES)).map(move |index| (index * V::BYTES).min(columns - V::BYTES))
}
