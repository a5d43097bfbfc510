//! Turning a selection of a virtual dataset into selections of one source.
//!
//! A mapping pairs the elements of two patterns by number. Where the patterns end in axes of equal
//! length, those translate one by one. Any axes before them are enumerated, and become points.

use std::ops::Range;

use hyperslab_format::Dims;
use hyperslab_memory as memory;
use smallvec::SmallVec;

use super::grid::unravel;
use super::pattern::{Line, Pattern};
use super::{Axis, Numbers, Points, Selection};
use crate::{Error, Result};

/// How many points go to a source at a time.
const POINTS_PER_BATCH: usize = 1 << 16;

/// On each axis, the numbers of the selection's coordinates within the pattern's bounds, if there are any.
pub(crate) fn overlap(selection: &Selection, target: &Pattern) -> Option<SmallVec<[Range<usize>; 4]>> {
    let within = |(at, axis): (usize, &Axis)| {
        let bounds = target.bounds(at);
        let indexes = if selection.is_indexed(at) {
            0..1
        } else {
            axis.count_below(bounds.start)..axis.count_below(bounds.end)
        };
        (!indexes.is_empty()).then_some(indexes)
    };
    selection.axes.iter().enumerate().map(within).collect::<Option<_>>().filter(|_| target.count() > 0)
}

/// The coordinates numbered `indexes` that lie on `target`, moved to their counterparts on `source`.
fn translate_axis(axis: &Axis, indexes: &Range<usize>, target: &Line, source: &Line) -> Result<Axis> {
    if let (Numbers::Stepped { step, .. }, Numbers::Stepped { step: place_step, .. }, Some(from), Some(to)) =
        (&axis.coordinates, &axis.places, target.unbroken_start(), source.unbroken_start())
    {
        let first = (axis.coordinates.get(indexes.start) - from).saturating_add(to);
        let places = Numbers::Stepped { first: axis.places.get(indexes.start), step: *place_step };
        return Ok(Axis {
            len: indexes.len(),
            coordinates: Numbers::Stepped { first, step: *step },
            places,
            stride: axis.stride,
        });
    }
    let pair = |index| {
        Some((source.coordinate(target.number(axis.coordinates.get(index))?), axis.places.get(index)))
    };
    let pairs = memory::try_collect(indexes.clone().filter_map(pair).map(Result::Ok))?;
    Axis::paired(pairs.iter().copied(), axis.stride)
}

/// Calls `visit` with selections of the source that together hold the mapped part of `selection`.
pub(crate) fn translate(
    selection: &Selection,
    target: &Pattern,
    source: &Pattern,
    visit: &mut dyn FnMut(&Selection) -> Result<()>,
) -> Result<()> {
    let Some(indexes) = overlap(selection, target) else { return Ok(()) };
    if source.count() != target.count() {
        let (from, to) = (source.count(), target.count());
        return Err(Error::damaged(format!(
            "a virtual mapping pairs {from} elements of its source with {to}"
        )));
    }
    let mut axes: SmallVec<[Axis; 4]> = (0..source.rank()).map(|_| Axis::range(0..1)).collect();
    let (mut leading, mut source_leading) = (target.rank(), source.rank());
    // Axes of one coordinate that have no partner.
    let mut unpaired = SmallVec::<[usize; 4]>::new();
    while let (Pattern::Product(_), Pattern::Product(_)) = (target, source) {
        let line =
            leading.checked_sub(1).filter(|&at| !selection.is_indexed(at)).map(|at| &target.lines()[at]);
        match (line, source_leading.checked_sub(1).map(|at| &source.lines()[at])) {
            (Some(line), Some(partner)) if line.len() == partner.len() => {
                (leading, source_leading) = (leading - 1, source_leading - 1);
                axes[source_leading] =
                    translate_axis(&selection.axes[leading], &indexes[leading], line, partner)?;
            }
            (_, Some(partner)) if partner.len() == 1 => {
                source_leading -= 1;
                axes[source_leading] = Axis::stepped(partner.coordinate(0), 1, 1);
            }
            (Some(line), _) if line.len() == 1 && indexes[leading - 1].len() == 1 => {
                leading -= 1;
                unpaired.push(leading);
            }
            _ => break,
        }
    }
    let base: usize = unpaired.iter().map(|&at| selection.axes[at].offset(indexes[at].start)).sum();
    let points = selection.points.as_ref();
    let batch = |coordinates: &[u64], places: &[u64]| {
        let points = Points {
            axes: (0..source_leading).collect(),
            coordinates: coordinates.into(),
            len: places.len(),
            places: Numbers::Listed(places.into()),
            stride: 1,
        };
        selection.redirected(axes.clone(), Some(points), base)
    };
    if leading == 0 && source_leading == 0 && points.is_none() {
        return visit(&selection.redirected(axes, None, base));
    }

    let counts: Dims = indexes[..leading].iter().map(|indexes| indexes.len() as u64).collect();
    let (mut coordinates, mut places) = (Vec::new(), Vec::new());
    for combination in 0..counts.iter().product() {
        let numbers = unravel(combination, &counts);
        let picked =
            || (0..leading).map(|at| (&selection.axes[at], indexes[at].start + numbers[at] as usize));
        let mut element: Dims = picked().map(|(axis, index)| axis.coordinates.get(index)).collect();
        let offset: usize = picked().map(|(axis, index)| axis.offset(index)).sum();
        for point in 0..points.map_or(1, |points| points.len) {
            if let Some(points) = points {
                points.axes.iter().zip(points.get(point)).for_each(|(&axis, &at)| element[axis] = at);
            }
            let Some(number) = target.number(&element) else { continue };
            coordinates.extend(source.element(number, source_leading));
            places.push((offset + points.map_or(0, |points| points.offset(point))) as u64);
            if places.len() == POINTS_PER_BATCH {
                visit(&batch(&std::mem::take(&mut coordinates), &std::mem::take(&mut places)))?;
            }
        }
    }
    if places.is_empty() { Ok(()) } else { visit(&batch(&coordinates, &places)) }
}
