//! A piece as offsets: in the C-ordered chunk or block that holds it, and in the caller's buffer.

use std::ops::Range;

use hyperslab_format::Dims;
use smallvec::SmallVec;

use super::{Numbers, Piece, Run, Runs, Selection};
use crate::{Error, Result};

/// One loop of a nest. Its stored offsets never fall.
#[derive(Clone, Debug)]
pub(super) enum Level {
    Stepped(Run),
    Listed(Vec<(usize, usize)>),
}

impl Level {
    pub fn len(&self) -> usize {
        match self {
            Self::Stepped(run) => run.count,
            Self::Listed(pairs) => pairs.len(),
        }
    }

    #[inline]
    pub fn pair(&self, index: usize) -> (usize, usize) {
        match self {
            Self::Stepped(run) => run.pair(index),
            Self::Listed(pairs) => pairs[index],
        }
    }

    pub fn count_below(&self, bound: usize) -> usize {
        match self {
            Self::Stepped(run) => bound.saturating_sub(run.stored).div_ceil(run.stored_step).min(run.count),
            Self::Listed(pairs) => pairs.partition_point(|&(stored, _)| stored < bound),
        }
    }
}

/// The loops that visit a piece.
#[derive(Clone, Debug)]
pub(crate) struct Nest {
    pub(super) stored: usize,
    pub(super) place: usize,
    pub(super) levels: SmallVec<[Level; 3]>,
}

impl Selection {
    /// The places of all elements, for when no stored bytes are involved. The stored offsets mean nothing.
    pub(crate) fn places(&self) -> Nest {
        let mut nest = Nest { stored: 0, place: self.base, levels: SmallVec::new() };
        let points = self.points.iter().map(|points| (points.len, &points.places, points.stride));
        let mut stored_step = self.count();
        for (count, places, stride) in
            points.chain(self.axes.iter().map(|axis| (axis.len, &axis.places, axis.stride)))
        {
            let place = |index| places.get(index) as usize * stride;
            stored_step /= count;
            match places {
                _ if count == 1 => nest.place += place(0),
                Numbers::Stepped { step, .. } => {
                    nest.push(Run {
                        stored: 0,
                        stored_step,
                        place: place(0),
                        place_step: *step as isize * stride as isize,
                        count,
                    });
                }
                Numbers::Listed(_) => {
                    nest.levels.push(Level::Listed((0..count).map(|index| (0, place(index))).collect()))
                }
            }
        }
        nest
    }
}

impl Piece<'_> {
    /// This piece within a whole dataset that is stored as one array.
    pub fn nest_in(&self, shape: &[u64]) -> Result<Nest> {
        if shape.iter().try_fold(1_i64, |count, &extent| count.checked_mul(extent as i64)).is_none() {
            return Err(Error::damaged(format!("no file can hold an array of shape {shape:?}")));
        }
        Ok(self.nest(&Dims::from_elem(0, shape.len()), shape))
    }

    /// This piece within the array of `shape` whose first element is at `origin`.
    pub fn nest(&self, origin: &[u64], shape: &[u64]) -> Nest {
        let selection = self.selection;
        let mut nest = Nest { stored: 0, place: selection.base, levels: SmallVec::new() };
        let mut strides = SmallVec::<[usize; 4]>::from_elem(1, shape.len());
        for axis in (1..shape.len()).rev() {
            strides[axis - 1] = strides[axis] * shape[axis] as usize;
        }
        let stored = |axis: usize, coordinate: u64| (coordinate - origin[axis]) as usize * strides[axis];

        if let Some(points) = &selection.points {
            let pair = |number| {
                let parts = points.get(number).iter().zip(&points.axes).map(|(&at, &axis)| stored(axis, at));
                (parts.sum(), points.offset(number))
            };
            let mut pairs: Vec<(usize, usize)> = self.point_numbers(points).into_iter().map(pair).collect();
            // Stable, so that the last of repeated points is written last.
            pairs.sort_by_key(|&(stored, _)| stored);
            nest.levels.push(Level::Listed(pairs));
        }
        for (at, (axis, indexes)) in selection.axes.iter().zip(&self.indexes).enumerate() {
            let (first, stride) = (origin[at], strides[at]);
            let pair = |index| ((axis.coordinates.get(index) - first) as usize * stride, axis.offset(index));
            if selection.is_indexed(at) {
                continue;
            }
            if indexes.len() == 1 {
                let (stored, place) = pair(indexes.start);
                (nest.stored, nest.place) = (nest.stored + stored, nest.place + place);
            } else if let (Numbers::Stepped { step, .. }, Numbers::Stepped { step: place_step, .. }) =
                (&axis.coordinates, &axis.places)
            {
                let (stored, place) = pair(indexes.start);
                let (stored_step, place_step) =
                    (*step as usize * stride, *place_step as isize * axis.stride as isize);
                nest.push(Run { stored, stored_step, place, place_step, count: indexes.len() });
            } else if let Numbers::Listed(list) = &axis.coordinates
                && axis.places == Numbers::COUNTING
            {
                // A sorted list, which may be long, needs no look at the kinds of number for each pair.
                let pair =
                    |(&at, index): (&u64, usize)| ((at - first) as usize * stride, index * axis.stride);
                nest.levels.push(Level::Listed(
                    list[indexes.clone()].iter().zip(indexes.clone()).map(pair).collect(),
                ));
            } else {
                nest.levels.push(Level::Listed(indexes.clone().map(pair).collect()));
            }
        }
        nest
    }
}

impl Nest {
    /// `count` elements in a row, on both sides.
    pub fn contiguous(place: usize, count: usize) -> Self {
        Self {
            stored: 0,
            place,
            levels: [Level::Stepped(Run::contiguous(0, 0, count))].into_iter().collect(),
        }
    }

    /// Adds an inner loop, joined with the one outside it if together they are evenly spaced.
    fn push(&mut self, inner: Run) {
        match self.levels.last_mut() {
            Some(Level::Stepped(outer))
                if outer.stored_step == inner.stored_step * inner.count
                    && outer.place_step == inner.place_step * inner.count as isize =>
            {
                let (stored, place) = (outer.stored + inner.stored, outer.place + inner.place);
                *outer = Run { stored, place, count: outer.count * inner.count, ..inner };
            }
            _ => self.levels.push(Level::Stepped(inner)),
        }
    }

    pub fn count(&self) -> usize {
        self.levels.iter().map(Level::len).product()
    }

    /// From the lowest stored offset to just past the highest.
    pub fn span(&self) -> Range<usize> {
        let (low, high) = reach(&self.levels);
        self.stored + low..self.stored + high + 1
    }

    pub fn runs(&self) -> Runs<'_> {
        Runs { nest: self, window: None }
    }

    /// The elements whose stored offsets lie in `window`, counted from its start.
    pub fn within(&self, window: Range<usize>) -> Runs<'_> {
        Runs { nest: self, window: Some(window) }
    }

    /// The [touched](Self::touched) stretches as stored offsets, cut to the span.
    pub fn windows(&self, unit: usize) -> Vec<Range<usize>> {
        let span = self.span();
        let window = |number: usize| (number * unit).max(span.start)..((number + 1) * unit).min(span.end);
        self.touched(unit).into_iter().map(window).collect()
    }

    /// The numbers of the stretches of `unit` stored elements that hold any of these, in order.
    pub fn touched(&self, unit: usize) -> Vec<usize> {
        let span = self.span();
        let candidates = span.start / unit..span.end.div_ceil(unit);
        if self.runs().as_contiguous().is_some() {
            return candidates.collect();
        }
        if candidates.len() <= self.count() {
            let is_touched =
                |number: &usize| self.within(number * unit..(number + 1) * unit).first().is_some();
            return candidates.filter(is_touched).collect();
        }
        let mut numbers = Vec::new();
        self.runs().for_each(|run| numbers.extend(run.pairs().map(|(stored, _)| stored / unit)));
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }
}

/// The lowest and the highest stored offset that these loops add up to.
pub(super) fn reach(levels: &[Level]) -> (usize, usize) {
    levels
        .iter()
        .fold((0, 0), |(low, high), level| (low + level.pair(0).0, high + level.pair(level.len() - 1).0))
}
