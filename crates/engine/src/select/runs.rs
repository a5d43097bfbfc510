//! A piece as offsets: in the C-ordered chunk or block that holds it, and in the caller's buffer.

use std::ops::{ControlFlow, Range};

use hyperslab_format::Dims;
use smallvec::SmallVec;

use super::{Numbers, Piece, Selection};
use crate::{Error, Result};

/// Evenly spaced elements. Offsets and steps count elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    pub stored: usize,
    pub stored_step: usize,
    pub place: usize,
    pub place_step: isize,
    pub count: usize,
}

impl Run {
    pub fn contiguous(stored: usize, place: usize, count: usize) -> Self {
        Self { stored, stored_step: 1, place, place_step: 1, count }
    }

    #[inline]
    pub fn is_contiguous(&self) -> bool {
        self.count == 1 || (self.stored_step == 1 && self.place_step == 1)
    }

    /// From the first stored element to the end of the last, in bytes.
    #[inline]
    pub fn stored_bytes(&self, size: usize) -> Range<usize> {
        self.stored * size..(self.pair(self.count - 1).0 + 1) * size
    }

    /// From the lowest place to the end of the highest, in bytes.
    #[inline]
    pub fn place_bytes(&self, size: usize) -> Range<usize> {
        let last = self.pair(self.count - 1).1;
        self.place.min(last) * size..(self.place.max(last) + 1) * size
    }

    /// The stored offset and the place of each element.
    #[inline]
    pub fn pairs(self) -> impl Iterator<Item = (usize, usize)> {
        (0..self.count).map(move |index| self.pair(index))
    }

    #[inline]
    fn pair(&self, index: usize) -> (usize, usize) {
        (
            self.stored + index * self.stored_step,
            self.place.wrapping_add_signed(index as isize * self.place_step),
        )
    }
}

/// One loop of a nest. Its stored offsets never fall.
#[derive(Clone, Debug)]
enum Level {
    Stepped(Run),
    Listed(Vec<(usize, usize)>),
}

impl Level {
    fn len(&self) -> usize {
        match self {
            Self::Stepped(run) => run.count,
            Self::Listed(pairs) => pairs.len(),
        }
    }

    #[inline]
    fn pair(&self, index: usize) -> (usize, usize) {
        match self {
            Self::Stepped(run) => run.pair(index),
            Self::Listed(pairs) => pairs[index],
        }
    }

    fn count_below(&self, bound: usize) -> usize {
        match self {
            Self::Stepped(run) => bound.saturating_sub(run.stored).div_ceil(run.stored_step).min(run.count),
            Self::Listed(pairs) => pairs.partition_point(|&(stored, _)| stored < bound),
        }
    }
}

/// The loops that visit a piece.
#[derive(Clone, Debug)]
pub(crate) struct Nest {
    stored: usize,
    place: usize,
    levels: SmallVec<[Level; 3]>,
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
            let pair = |index| (stored(at, axis.coordinates.get(index)), axis.offset(index));
            if selection.points.as_ref().is_some_and(|points| points.axes.contains(&at)) {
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
                    (*step as usize * strides[at], *place_step as isize * axis.stride as isize);
                nest.push(Run { stored, stored_step, place, place_step, count: indexes.len() });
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

    /// The numbers of the stretches of `unit` stored elements that hold any of these, in order.
    pub fn touched(&self, unit: usize) -> Vec<usize> {
        let span = self.span();
        let candidates = span.start / unit..span.end.div_ceil(unit);
        if self.runs().as_contiguous().is_some() {
            return candidates.collect();
        }
        if candidates.len() <= self.count() {
            let is_touched = |number: &usize| {
                self.within(number * unit..(number + 1) * unit)
                    .walk(&mut |_| ControlFlow::Break(()))
                    .is_break()
            };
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
fn reach(levels: &[Level]) -> (usize, usize) {
    levels
        .iter()
        .fold((0, 0), |(low, high), level| (low + level.pair(0).0, high + level.pair(level.len() - 1).0))
}

/// Elements of some stored bytes, each with its place in the caller's buffer.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    nest: &'a Nest,
    window: Option<Range<usize>>,
}

impl Runs<'_> {
    /// These elements as one run without gaps on either side, if they plainly are that.
    pub fn as_contiguous(&self) -> Option<Run> {
        if !matches!(&self.nest.levels[..], [] | [Level::Stepped(Run { stored_step: 1, place_step: 1, .. })])
        {
            return None;
        }
        let mut only = None;
        self.for_each(|run| only = Some(run));
        only
    }

    /// The stored offset of the first element visited.
    pub(crate) fn first_stored(&self) -> usize {
        let mut first = 0;
        let _ = self.walk(&mut |run| {
            first = run.stored;
            ControlFlow::Break(())
        });
        first
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Run)) {
        let _ = self.walk(&mut |run| {
            visit(run);
            ControlFlow::Continue(())
        });
    }

    fn walk(&self, visit: &mut impl FnMut(Run) -> ControlFlow<()>) -> ControlFlow<()> {
        let Nest { stored, place, levels } = self.nest;
        match &self.window {
            Some(window) => walk_within(levels, *stored, *place, window, visit),
            None => walk(levels, *stored, *place, visit),
        }
    }
}

/// `stored` wraps below zero where a window's start has been taken off and a level's first offset is still to come.
fn walk(
    levels: &[Level],
    stored: usize,
    place: usize,
    visit: &mut impl FnMut(Run) -> ControlFlow<()>,
) -> ControlFlow<()> {
    match levels.split_first() {
        None => visit(Run::contiguous(stored, place, 1)),
        Some((level, inner)) => walk_part(level, 0..level.len(), inner, stored, place, visit),
    }
}

#[inline]
fn walk_part(
    level: &Level,
    mut indexes: Range<usize>,
    inner: &[Level],
    stored: usize,
    place: usize,
    visit: &mut impl FnMut(Run) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let at = |index| {
        let (own_stored, own_place) = level.pair(index);
        (stored.wrapping_add(own_stored), place + own_place)
    };
    match (level, inner) {
        _ if indexes.is_empty() => ControlFlow::Continue(()),
        (Level::Stepped(run), []) => {
            let (stored, place) = at(indexes.start);
            visit(Run { stored, place, count: indexes.len(), ..*run })
        }
        (_, []) => indexes.map(at).try_for_each(|(stored, place)| visit(Run::contiguous(stored, place, 1))),
        (_, [Level::Stepped(run)]) => indexes.try_for_each(|index| {
            let (stored, place) = at(index);
            visit(Run { stored: stored.wrapping_add(run.stored), place: place + run.place, ..*run })
        }),
        _ => indexes.map(at).try_for_each(|(stored, place)| walk(inner, stored, place, visit)),
    }
}

fn walk_within(
    levels: &[Level],
    stored: usize,
    place: usize,
    window: &Range<usize>,
    visit: &mut impl FnMut(Run) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let Some((level, inner)) = levels.split_first() else {
        let inside = window.contains(&stored);
        return if inside {
            visit(Run::contiguous(stored - window.start, place, 1))
        } else {
            ControlFlow::Continue(())
        };
    };
    let (low, high) = reach(inner);
    let below = |bound: usize, reach: usize| level.count_below(bound.saturating_sub(stored + reach));
    let touching = below(window.start, high)..below(window.end, low);
    let inside_start = below(window.start, low).min(touching.end).max(touching.start);
    let inside = inside_start..below(window.end, high).max(inside_start);

    let clipped = |indexes: Range<usize>, visit: &mut _| {
        indexes
            .map(|index| level.pair(index))
            .try_for_each(|pair| walk_within(inner, stored + pair.0, place + pair.1, window, visit))
    };
    clipped(touching.start..inside.start, visit)?;
    walk_part(level, inside.clone(), inner, stored.wrapping_sub(window.start), place, visit)?;
    clipped(inside.end..touching.end, visit)
}
