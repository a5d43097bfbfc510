//! A bit for each row of a batch, and the kernel that sets them.

use std::ops::{BitOrAssign, Shl};

use hyperslab_memory::Instructions;

use super::BATCH;
use super::lane::Lane;
use crate::{Intervals, NAN_KEY};

const WORD: usize = u64::BITS as usize;
/// With more intervals than this, a search for each value beats a pass for each interval.
const MOST_PASSES: usize = 16;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Mask([u64; BATCH / WORD]);

impl Mask {
    pub fn first(len: usize) -> Self {
        Self(std::array::from_fn(|word| !u64::MAX.unbounded_shl(len.saturating_sub(word * WORD) as u32)))
    }

    /// `None` if no row passes.
    pub fn of(len: usize, passes: impl Fn(usize) -> bool) -> Option<Box<Self>> {
        let mut mask: Option<Box<Self>> = None;
        (0..len).filter(|&row| passes(row)).for_each(|row| mask.get_or_insert_default().set(row));
        mask
    }

    pub fn has(&self, row: usize) -> bool {
        self.0[row / WORD] >> (row % WORD) & 1 == 1
    }

    pub fn count(&self) -> usize {
        self.0.iter().filter(|&&word| word != 0).map(|word| word.count_ones() as usize).sum()
    }

    pub fn set(&mut self, row: usize) {
        self.0[row / WORD] |= 1 << (row % WORD);
    }

    pub fn and(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & other.0[word]))
    }

    pub fn or(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub fn without(&self, other: &Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] & !other.0[word]))
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for (word, mut bits) in self.0.into_iter().enumerate() {
            while bits != 0 {
                visit(word * WORD + bits.trailing_zeros() as usize);
                bits &= bits - 1;
            }
        }
    }

    /// Also sets the bits of the values that pass.
    #[inline(always)]
    fn add<T: Copy>(&mut self, values: &[T], passes: impl Fn(T) -> bool) {
        let (whole, rest) = values.as_chunks::<WORD>();
        for (word, values) in self.0.iter_mut().zip(whole) {
            // Bits are gathered in words as wide as the values, which spares narrowing each comparison.
            *word |= match size_of::<T>() {
                4 => {
                    u64::from(bits::<_, u32>(&values[..32], &passes))
                        | u64::from(bits::<_, u32>(&values[32..], &passes)) << 32
                }
                _ => bits(values, &passes),
            };
        }
        if !rest.is_empty() {
            self.0[whole.len()] |= bits::<_, u64>(rest, &passes);
        }
    }
}

#[inline(always)]
fn bits<T: Copy, W>(values: &[T], passes: &impl Fn(T) -> bool) -> W
where
    W: From<bool> + BitOrAssign + Shl<usize, Output = W>,
{
    let mut bits = W::from(false);
    for (at, &value) in values.iter().enumerate() {
        bits |= W::from(passes(value)) << at;
    }
    bits
}

/// A set of keys, arranged for testing values.
#[derive(Clone)]
pub(super) struct Membership {
    /// Never has NaN's key, as no comparison of floats would find it.
    set: Intervals<u64>,
    inverted: bool,
}

impl Membership {
    pub fn new(set: &Intervals<u64>) -> Self {
        let inverted = set.contains(&NAN_KEY);
        Self { set: if inverted { set.clone().complement() } else { set.clone() }, inverted }
    }

    pub fn cost(&self) -> f32 {
        self.set.iter().len().min(MOST_PASSES) as f32
    }

    pub fn test<T: Lane>(&self, simd: Instructions, values: &[T]) -> Mask {
        let mut mask = Mask::default();
        if self.set.iter().len() > MOST_PASSES {
            mask.add(values, |value| self.set.contains(&value.key()));
        } else {
            for (&start, end) in self.set.iter() {
                let (low, high) = T::bounds(start, end.map_or(u64::MAX, |end| end - 1));
                simd.run(
                    #[inline(always)]
                    || mask.add(values, |value| (low <= value) & (value <= high)),
                );
            }
        }
        if self.inverted { Mask::first(values.len()).without(&mask) } else { mask }
    }
}
