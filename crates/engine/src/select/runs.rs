//! Walking a nest: the elements of some stored bytes, as evenly spaced runs.

use std::convert::Infallible;
use std::ops::ControlFlow::{self, Break, Continue};
use std::ops::Range;

use super::nest::{Level, Nest, reach};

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

    /// Itself if it is contiguous, and otherwise each element alone.
    #[inline]
    pub(crate) fn contiguous_parts(self) -> impl Iterator<Item = Self> {
        let (parts, count) = if self.is_contiguous() { (1, self.count) } else { (self.count, 1) };
        self.pairs().take(parts).map(move |(stored, place)| Self::contiguous(stored, place, count))
    }

    #[inline]
    pub(super) fn pair(&self, index: usize) -> (usize, usize) {
        (
            self.stored + index * self.stored_step,
            self.place.wrapping_add_signed(index as isize * self.place_step),
        )
    }
}

/// Elements of some stored bytes, each with its place in the caller's buffer.
#[derive(Clone, Debug)]
pub struct Runs<'a> {
    pub(super) nest: &'a Nest,
    pub(super) window: Option<Range<usize>>,
}

impl Runs<'_> {
    /// These elements as one run without gaps on either side, if they plainly are that.
    pub fn as_contiguous(&self) -> Option<Run> {
        match &self.nest.levels[..] {
            [] | [Level::Stepped(Run { stored_step: 1, place_step: 1, .. })] => self.first(),
            _ => None,
        }
    }

    pub(crate) fn is_one_run(&self) -> bool {
        matches!(self.nest.levels[..], [] | [Level::Stepped(_)])
    }

    pub(crate) fn first(&self) -> Option<Run> {
        self.walk(&mut Break).break_value()
    }

    #[inline]
    pub fn for_each(&self, mut visit: impl FnMut(Run)) {
        let Continue(()) = self.walk::<Infallible>(&mut |run| {
            visit(run);
            Continue(())
        });
    }

    #[inline]
    pub(crate) fn try_for_each<E>(&self, mut visit: impl FnMut(Run) -> Result<(), E>) -> Result<(), E> {
        self.walk(&mut |run| visit(run).map_or_else(Break, Continue)).break_value().map_or(Ok(()), Err)
    }

    fn walk<B>(&self, visit: &mut impl FnMut(Run) -> ControlFlow<B>) -> ControlFlow<B> {
        let Nest { stored, place, levels } = self.nest;
        match &self.window {
            Some(window) => walk_within(levels, *stored, *place, window, visit),
            None => walk(levels, *stored, *place, visit),
        }
    }
}

/// `stored` wraps below zero where a window's start has been taken off and a level's first offset is still to come.
fn walk<B>(
    levels: &[Level],
    stored: usize,
    place: usize,
    visit: &mut impl FnMut(Run) -> ControlFlow<B>,
) -> ControlFlow<B> {
    match levels.split_first() {
        None => visit(Run::contiguous(stored, place, 1)),
        Some((level, inner)) => walk_part(level, 0..level.len(), inner, stored, place, visit),
    }
}

#[inline]
fn walk_part<B>(
    level: &Level,
    mut indexes: Range<usize>,
    inner: &[Level],
    stored: usize,
    place: usize,
    visit: &mut impl FnMut(Run) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let at = |index| {
        let (own_stored, own_place) = level.pair(index);
        (stored.wrapping_add(own_stored), place + own_place)
    };
    match (level, inner) {
        _ if indexes.is_empty() => Continue(()),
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

fn walk_within<B>(
    levels: &[Level],
    stored: usize,
    place: usize,
    window: &Range<usize>,
    visit: &mut impl FnMut(Run) -> ControlFlow<B>,
) -> ControlFlow<B> {
    let Some((level, inner)) = levels.split_first() else {
        let inside = window.contains(&stored);
        return if inside { visit(Run::contiguous(stored - window.start, place, 1)) } else { Continue(()) };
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
