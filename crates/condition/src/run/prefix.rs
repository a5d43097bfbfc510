//! A fixed-length string's first bytes as a number, which vector kernels can test.

use hyperslab_format::message::Padding;
use hyperslab_memory::Instructions;

use super::load::gather;
use super::rows::Batch;
use crate::{Intervals, TextColumn};

const WIDTH: usize = size_of::<u64>();

impl TextColumn {
    /// The prefixes of the strings in `set`, and whether no other string has them. `None` if the column's
    /// bytes do not sort as its strings do.
    pub(super) fn prefixes(&self, set: &Intervals<Vec<u8>>) -> Option<(Intervals<u64>, bool)> {
        self.padding.filter(|&padding| padding != Padding::Spaces)?;
        let is_exact = self.size <= WIDTH;
        let bound = |edge: &Vec<u8>, is_end: bool| {
            let prefix = u64::from_be_bytes(std::array::from_fn(|at| edge.get(at).copied().unwrap_or(0)));
            // No string ends in a NUL, so the one with the prefix of such an edge comes before it.
            let is_past = if is_exact { edge.len() > WIDTH || edge.last() == Some(&0) } else { is_end };
            prefix.checked_add(is_past.into())
        };
        let between = |(start, end): (_, Option<_>)| {
            Some(Intervals::between(bound(start, false)?, end.and_then(|end| bound(end, true))))
        };
        Some((Intervals::union(set.iter().filter_map(between)), is_exact))
    }

    pub(super) fn load_prefix(&self, simd: Instructions, batch: &Batch<'_>, out: &mut [u64]) {
        match self.size {
            1 => self.load_bytes::<1>(simd, batch, out),
            2 => self.load_bytes::<2>(simd, batch, out),
            3 => self.load_bytes::<3>(simd, batch, out),
            4 => self.load_bytes::<4>(simd, batch, out),
            5 => self.load_bytes::<5>(simd, batch, out),
            6 => self.load_bytes::<6>(simd, batch, out),
            7 => self.load_bytes::<7>(simd, batch, out),
            _ => self.load_bytes::<WIDTH>(simd, batch, out),
        }
        let kept_anyway = if self.padding == Some(Padding::Terminated) { 0 } else { u64::MAX };
        simd.run(
            #[inline(always)]
            || {
                for word in out {
                    // The lowest bit set here is the top bit of the first NUL.
                    let nuls = word.wrapping_sub(0x0101_0101_0101_0101) & !*word & 0x8080_8080_8080_8080;
                    *word = (*word & ((nuls ^ nuls.wrapping_sub(1)) | kept_anyway)).swap_bytes();
                }
            },
        );
    }

    fn load_bytes<const N: usize>(&self, simd: Instructions, batch: &Batch<'_>, out: &mut [u64]) {
        gather(simd, batch, self.offset, out, |bytes: [u8; N]| {
            let mut word = [0; WIDTH];
            word[..N].copy_from_slice(&bytes);
            u64::from_le_bytes(word)
        });
    }
}
