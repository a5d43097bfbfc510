//! The coordinates selected on one axis.

use std::ops::Range;
use std::sync::Arc;

use hyperslab_memory as memory;

use crate::Result;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Numbers {
    Stepped { first: u64, step: i64 },
    Listed(Arc<[u64]>),
}

impl Numbers {
    pub const COUNTING: Self = Self::Stepped { first: 0, step: 1 };

    #[inline]
    pub fn get(&self, index: usize) -> u64 {
        match self {
            Self::Stepped { first, step } => first.wrapping_add_signed(step.wrapping_mul(index as i64)),
            Self::Listed(list) => list[index],
        }
    }
}

/// Coordinates in rising order, each with its place along an axis of the buffer.
#[derive(Clone, Debug)]
pub struct Axis {
    pub(crate) len: usize,
    pub(crate) coordinates: Numbers,
    /// No two are equal.
    pub(crate) places: Numbers,
    /// The buffer's elements from one place to the next.
    pub(crate) stride: usize,
}

impl Axis {
    /// `len` coordinates from `first` on. The step is not zero, and no coordinate is negative.
    pub fn stepped(first: u64, step: i64, len: usize) -> Self {
        let last = len.saturating_sub(1);
        let (coordinates, places) = if len <= 1 {
            (Numbers::Stepped { first, step: 1 }, Numbers::COUNTING)
        } else if step > 0 {
            (Numbers::Stepped { first, step }, Numbers::COUNTING)
        } else {
            let lowest = Numbers::Stepped { first, step }.get(last);
            (
                Numbers::Stepped { first: lowest, step: -step },
                Numbers::Stepped { first: last as u64, step: -1 },
            )
        };
        Self { len, coordinates, places, stride: 0 }
    }

    pub fn range(range: Range<u64>) -> Self {
        Self::stepped(range.start, 1, range.end.saturating_sub(range.start) as usize)
    }

    /// Coordinates in any order, with repeats.
    pub fn listed(coordinates: &[u64]) -> Result<Self> {
        if coordinates.is_sorted() {
            memory::ensure(size_of_val(coordinates))?;
            let list = Numbers::Listed(coordinates.into());
            return Ok(Self {
                len: coordinates.len(),
                coordinates: list,
                places: Numbers::COUNTING,
                stride: 0,
            });
        }
        let numbered = coordinates.iter().enumerate().map(|(place, &at)| (at, place as u64));
        let place_bits = usize::BITS - coordinates.len().leading_zeros();
        if coordinates.iter().any(|coordinate| coordinate.leading_zeros() < place_bits) {
            let mut pairs = memory::collect(numbered)?;
            pairs.sort_unstable();
            return Self::paired(pairs.into_iter(), 0);
        }
        // Sorting single words is about twice as fast as sorting pairs.
        let mut words = memory::collect(numbered.map(|(at, place)| at << place_bits | place))?;
        words.sort_unstable();
        Self::paired(words.iter().map(|word| (word >> place_bits, word & ((1 << place_bits) - 1))), 0)
    }

    /// Rising coordinates with their places.
    pub(crate) fn paired(
        pairs: impl ExactSizeIterator<Item = (u64, u64)> + Clone,
        stride: usize,
    ) -> Result<Self> {
        memory::ensure(pairs.len() * size_of::<(u64, u64)>())?;
        Ok(Self {
            len: pairs.len(),
            coordinates: Numbers::Listed(pairs.clone().map(|(coordinate, _)| coordinate).collect()),
            places: Numbers::Listed(pairs.map(|(_, place)| place).collect()),
            stride,
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many coordinates lie below `bound`.
    #[inline]
    pub(crate) fn count_below(&self, bound: u64) -> usize {
        match &self.coordinates {
            Numbers::Stepped { first, step: 1 } => bound.saturating_sub(*first).min(self.len as u64) as usize,
            Numbers::Stepped { first, step } => {
                bound.saturating_sub(*first).div_ceil(*step as u64).min(self.len as u64) as usize
            }
            Numbers::Listed(list) => list.partition_point(|&coordinate| coordinate < bound),
        }
    }

    /// Drops the coordinates from `bound` on. The rest keep their places.
    pub(crate) fn cut_at(&mut self, bound: u64) {
        self.len = self.count_below(bound);
        for numbers in [&mut self.coordinates, &mut self.places] {
            if let Numbers::Listed(list) = numbers {
                *list = list[..self.len].into();
            }
        }
    }

    /// The offset in the buffer, in elements, that the coordinate numbered `index` contributes.
    #[inline]
    pub(crate) fn offset(&self, index: usize) -> usize {
        self.places.get(index) as usize * self.stride
    }

    /// Whether the coordinates numbered `indexes` are certainly `extent` different neighbours.
    pub(crate) fn spans(&self, indexes: &Range<usize>, extent: u64) -> bool {
        indexes.len() as u64 == extent
            && match &self.coordinates {
                Numbers::Stepped { step, .. } => *step == 1 || extent == 1,
                Numbers::Listed(list) => list[indexes.clone()].windows(2).all(|pair| pair[0] + 1 == pair[1]),
            }
    }
}
