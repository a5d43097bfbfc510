//! A stored selection as a numbering of elements, in both directions.

use hyperslab_format::{Dims, Slab, StoredSelection, UNLIMITED};
use hyperslab_memory as memory;
use smallvec::SmallVec;

use super::grid::{unravel, volume};
use crate::{Error, Result};

/// The most rows in selections that are not products of ranges: in one, and in all of a dataset's own.
pub(crate) const MAX_ROWS: usize = 1 << 24;

/// Rising coordinates, numbered from zero.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Line {
    Regular {
        start: u64,
        stride: u64,
        block: u64,
        len: u64,
    },
    /// Each stretch's first coordinate and first number, then `(u64::MAX, len)`.
    Stretches(Vec<(u64, u64)>),
}

fn impossible() -> Error {
    Error::damaged("a virtual mapping has an impossible selection")
}

pub(crate) fn too_many_rows() -> Error {
    Error::unsupported(format!("its irregular virtual mappings have more than {MAX_ROWS} rows"))
}

impl Line {
    fn unbroken(start: u64, len: u64) -> Self {
        Self::Regular { start, stride: UNLIMITED, block: UNLIMITED, len }
    }

    /// An unlimited slab gets no coordinates until it is [resized](Pattern::resized).
    fn of_slab(slab: &Slab) -> Result<Self> {
        let Slab { start, stride, count, block } = *slab;
        let len = if count == UNLIMITED || block == UNLIMITED {
            0
        } else {
            count.checked_mul(block).ok_or_else(impossible)?
        };
        if count <= 1 || stride == block || block == 0 {
            return Ok(Self::unbroken(start, len));
        }
        if stride < block { Err(impossible()) } else { Ok(Self::Regular { start, stride, block, len }) }
    }

    fn of_range(first: u64, last: u64) -> Result<Self> {
        if last < first || last >= i64::MAX as u64 {
            return Err(impossible());
        }
        Ok(Self::unbroken(first, last - first + 1))
    }

    /// The union of ranges given by their first and last coordinates.
    fn of_ranges(mut ranges: Vec<(u64, u64)>) -> Result<Self> {
        ranges.sort_unstable();
        let (mut stretches, mut len, mut end) = (memory::with_capacity(ranges.len() + 1)?, 0_u64, 0);
        for (first, last) in ranges {
            Self::of_range(first, last)?;
            if first > end || stretches.is_empty() {
                stretches.push((first, len));
                end = first;
            }
            len += (last + 1).saturating_sub(end);
            end = end.max(last + 1);
        }
        if let [(start, _)] = stretches[..] {
            return Ok(Self::unbroken(start, len));
        }
        stretches.push((u64::MAX, len));
        Ok(Self::Stretches(stretches))
    }

    pub fn len(&self) -> u64 {
        match self {
            Self::Regular { len, .. } => *len,
            Self::Stretches(stretches) => stretches.last().map_or(0, |&(_, len)| len),
        }
    }

    /// The first coordinate, if the rest follow it without gaps.
    pub fn unbroken_start(&self) -> Option<u64> {
        match self {
            Self::Regular { start, block, len, .. } => (len <= block).then_some(*start),
            Self::Stretches(_) => None,
        }
    }

    pub fn coordinate(&self, number: u64) -> u64 {
        match self {
            Self::Regular { start, stride, block, .. } => {
                start.saturating_add((number / block).saturating_mul(*stride)).saturating_add(number % block)
            }
            Self::Stretches(stretches) => {
                let (first, first_number) =
                    stretches[stretches.partition_point(|&(_, other)| other <= number) - 1];
                first.saturating_add(number - first_number)
            }
        }
    }

    /// From the first coordinate to just past the last.
    pub fn bounds(&self) -> std::ops::Range<u64> {
        if let (Some(start), len @ 1..) = (self.unbroken_start(), self.len()) {
            return start..start.saturating_add(len);
        }
        self.len()
            .checked_sub(1)
            .map_or(0..0, |last| self.coordinate(0)..self.coordinate(last).saturating_add(1))
    }

    /// How many coordinates would lie below `bound` if the line had no end.
    pub fn count_below(&self, bound: u64) -> u64 {
        match self {
            Self::Regular { start, stride, block, .. } => {
                let past = bound.saturating_sub(*start);
                past / stride * block + (past % stride).min(*block)
            }
            Self::Stretches(stretches) => {
                match stretches.partition_point(|&(first, _)| first < bound).checked_sub(1) {
                    Some(at) => (stretches[at].1 + (bound - stretches[at].0)).min(stretches[at + 1].1),
                    None => 0,
                }
            }
        }
    }

    /// Whether no coordinate is on both lines, as far as that is plain: they lie apart, or they take turns.
    fn is_apart_from(&self, other: &Self) -> bool {
        let (own, others) = (self.bounds(), other.bounds());
        match (self, other) {
            _ if own.end <= others.start || others.end <= own.start => true,
            (Self::Regular { stride, block, .. }, Self::Regular { stride: same, block: other_block, .. }) => {
                let lag =
                    (i128::from(others.start) - i128::from(own.start)).rem_euclid((*stride).into()) as u64;
                stride == same && lag >= *block && stride - lag >= *other_block
            }
            _ => false,
        }
    }

    pub fn number(&self, coordinate: u64) -> Option<u64> {
        let number = self.count_below(coordinate);
        (number < self.len() && self.coordinate(number) == coordinate).then_some(number)
    }
}

/// Elements numbered in C order.
#[derive(Clone, Debug)]
pub(crate) enum Pattern {
    Product(SmallVec<[Line; 2]>),
    /// Offsets in a C-ordered array of this shape.
    Scattered(Line, Dims),
}

impl Pattern {
    /// `shape` is that of the dataset, which a selection of everything needs.
    pub fn new(selection: &StoredSelection, shape: &[u64]) -> Result<Self> {
        let pattern = match selection {
            StoredSelection::All => {
                Self::Product(shape.iter().map(|&extent| Line::unbroken(0, extent)).collect())
            }
            StoredSelection::None => Self::Scattered(Line::unbroken(0, 0), shape.into()),
            StoredSelection::Regular(slabs) => {
                Self::Product(slabs.iter().map(Line::of_slab).collect::<Result<_>>()?)
            }
            StoredSelection::Blocks { rank, corners } if corners.len() == 2 * rank => {
                let line = |axis| Line::of_range(corners[axis], corners[rank + axis]);
                Self::Product((0..*rank).map(line).collect::<Result<_>>()?)
            }
            StoredSelection::Blocks { rank, corners } => Self::of_blocks(*rank, corners)?,
            StoredSelection::Points { .. } => {
                return Err(Error::unsupported("a virtual mapping selects points"));
            }
        };
        if pattern.rank() != shape.len() {
            return Err(Error::damaged(format!(
                "a virtual mapping has {} axes for the shape {shape:?}",
                pattern.rank()
            )));
        }
        Ok(pattern)
    }

    /// Old files list every block even of a regular selection, so a product is recognised first.
    fn of_blocks(rank: usize, corners: &[u64]) -> Result<Self> {
        let blocks = || corners.chunks_exact(2 * rank).map(|block| block.split_at(rank));
        let line = |axis: usize| {
            Line::of_ranges(memory::collect(blocks().map(|(first, last)| (first[axis], last[axis])))?)
        };
        let product = Self::Product((0..rank).map(line).collect::<Result<_>>()?);
        let extents =
            |first: &[u64], last: &[u64]| Dims::from_iter(first.iter().zip(last).map(|(a, b)| b - a + 1));
        // How many elements the blocks have on this many leading axes.
        let total = |axes| {
            blocks().map(|(first, last)| volume(&extents(&first[..axes], last))).fold(0, u64::saturating_add)
        };
        // Blocks never overlap, so they fill their product exactly if they are as many elements.
        if total(rank) == product.count() {
            return Ok(product);
        }
        let shape: Dims = (0..rank).map(|axis| product.bounds(axis).end).collect();
        shape.iter().try_fold(1_u64, |count, &extent| count.checked_mul(extent)).ok_or_else(impossible)?;
        let count = total(rank - 1);
        if count > MAX_ROWS as u64 {
            return Err(too_many_rows());
        }
        let mut rows = memory::with_capacity(count as usize)?;
        for (first, last) in blocks() {
            let extents = extents(&first[..rank - 1], last);
            for row in 0..extents.iter().product() {
                let within = unravel(row, &extents);
                let start = ravel(
                    first.iter().enumerate().map(|(axis, at)| at + within.get(axis).unwrap_or(&0)),
                    &shape,
                );
                rows.push((start, start + last[rank - 1] - first[rank - 1]));
            }
        }
        Ok(Self::Scattered(Line::of_ranges(rows)?, shape))
    }

    /// How many rows it keeps room for. The file's size is no bound, as one block stands for many.
    pub fn listed_rows(&self) -> usize {
        match self {
            Self::Scattered(Line::Stretches(stretches), _) => stretches.capacity() - 1,
            _ => 0,
        }
    }

    /// This pattern with `count` coordinates on its unlimited axis.
    pub fn resized(mut self, axis: usize, count: u64) -> Self {
        if let Self::Product(lines) = &mut self
            && let Line::Regular { len, .. } = &mut lines[axis]
        {
            *len = count;
        }
        self
    }

    /// The length of the first axis at which a whole source has the shape of `target`, apart from axes of 1.
    pub fn rows_to_match(&self, target: &Self) -> Option<u64> {
        let row = self.lines().get(1..)?.iter().map(Line::len).filter(|&len| len != 1);
        let mut lens = target.lines().iter().map(Line::len).filter(|&len| len != 1).rev();
        if target.lines().is_empty() || !row.rev().all(|len| lens.next() == Some(len)) {
            return None;
        }
        let rows = lens.next().unwrap_or(1);
        lens.next().is_none().then_some(rows)
    }

    pub fn rank(&self) -> usize {
        match self {
            Self::Product(lines) => lines.len(),
            Self::Scattered(_, shape) => shape.len(),
        }
    }

    /// The line of each axis, or none if this is not a product.
    pub fn lines(&self) -> &[Line] {
        match self {
            Self::Product(lines) => lines,
            Self::Scattered(..) => &[],
        }
    }

    pub fn count(&self) -> u64 {
        match self {
            Self::Product(lines) => lines.iter().fold(1, |count, line| count.saturating_mul(line.len())),
            Self::Scattered(line, _) => line.len(),
        }
    }

    pub fn bounds(&self, axis: usize) -> std::ops::Range<u64> {
        match self {
            Self::Product(lines) => lines[axis].bounds(),
            Self::Scattered(_, shape) => 0..shape[axis],
        }
    }

    /// Whether the two certainly share no element.
    pub fn is_apart_from(&self, other: &Self) -> bool {
        self.lines().iter().zip(other.lines()).any(|(own, others)| own.is_apart_from(others))
    }

    /// The number of an element, counting only the leading axes that `element` has.
    pub fn number(&self, element: &[u64]) -> Option<u64> {
        match self {
            Self::Product(lines) => (lines.iter().zip(element)).try_fold(0_u64, |number, (line, &at)| {
                number.checked_mul(line.len())?.checked_add(line.number(at)?)
            }),
            Self::Scattered(line, shape) => {
                let inside = element.iter().zip(shape).all(|(at, extent)| at < extent);
                inside.then(|| line.number(ravel(element.iter().copied(), shape))).flatten()
            }
        }
    }

    /// The element with this number among the first `rank` axes.
    pub fn element(&self, number: u64, rank: usize) -> Dims {
        match self {
            Self::Product(lines) => {
                let lens: Dims = lines[..rank].iter().map(Line::len).collect();
                unravel(number, &lens)
                    .iter()
                    .zip(lines)
                    .map(|(&number, line)| line.coordinate(number))
                    .collect()
            }
            Self::Scattered(line, shape) => unravel(line.coordinate(number), shape),
        }
    }
}

fn ravel(element: impl Iterator<Item = u64>, shape: &[u64]) -> u64 {
    element.zip(shape).fold(0, |offset, (at, extent)| offset * extent + at)
}
