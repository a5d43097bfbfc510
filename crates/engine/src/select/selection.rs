//! A set of a dataset's elements, laid out in a buffer.

use std::ops::Range;
use std::sync::Arc;

use hyperslab_format::Dims;
use hyperslab_memory as memory;
use smallvec::SmallVec;

use super::{Axis, Numbers};
use crate::{Error, ErrorKind, Result};

/// Coordinates that pick one element on several axes at once.
#[derive(Clone, Debug)]
pub(crate) struct Points {
    pub axes: SmallVec<[usize; 4]>,
    /// For each point, a coordinate on each of `axes`.
    pub coordinates: Arc<[u64]>,
    pub len: usize,
    pub places: Numbers,
    pub stride: usize,
}

impl Points {
    pub fn get(&self, index: usize) -> &[u64] {
        &self.coordinates[index * self.axes.len()..][..self.axes.len()]
    }

    pub fn offset(&self, index: usize) -> usize {
        self.places.get(index) as usize * self.stride
    }
}

/// Every combination of one coordinate from each axis and, if there are points, one point.
///
/// Unless it is broadcast, each combination has its own element of the buffer. Threads rely on that
/// to fill one buffer together.
#[derive(Clone, Debug)]
pub struct Selection {
    /// One for each of the dataset's axes. Those that the points index hold only coordinate 0.
    pub(crate) axes: SmallVec<[Axis; 4]>,
    pub(crate) points: Option<Points>,
    /// The buffer's axes in order: a dataset axis, or `None` for the points.
    order: SmallVec<[Option<u8>; 8]>,
    /// What is added to every place.
    pub(crate) base: usize,
    /// The number of elements in the buffer.
    pub(crate) buffer_len: usize,
    pub(crate) broadcast: bool,
}

impl Selection {
    /// The product of `axes`, in C order.
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Result<Self> {
        let axes: SmallVec<_> = axes.into_iter().collect();
        let order = (0..axes.len() as u8).map(Some).collect();
        Self { axes, points: None, order, base: 0, buffer_len: 0, broadcast: false }.laid_out(None)
    }

    /// Ranges that hold every row which a selection of one dimension picks. Past `most` of them, it is one.
    pub fn row_ranges(&self, most: usize) -> Box<dyn Iterator<Item = Range<u64>> + '_> {
        let (axis, one) = (&self.axes[0], |row| row..row + 1);
        match (&self.points, &axis.coordinates) {
            (Some(points), _) => Box::new((0..self.count()).map(move |at| one(points.get(at)[0]))),
            (None, numbers) if axis.len > most || matches!(numbers, Numbers::Stepped { step: 1, .. }) => {
                Box::new(std::iter::once(numbers.get(0)..numbers.get(axis.len - 1) + 1))
            }
            (None, numbers) => Box::new((0..axis.len).map(move |at| one(numbers.get(at)))),
        }
    }

    /// A row of the first axis that has a selected element, or 0.
    pub(crate) fn first_row(&self) -> u64 {
        self.axes.first().filter(|axis| axis.len > 0).map_or(0, |axis| axis.coordinates.get(0))
    }

    pub fn all(shape: &[u64]) -> Result<Self> {
        Self::new(shape.iter().map(|&extent| Axis::range(0..extent)))
    }

    pub(crate) fn of_block(block: &[Range<u64>]) -> Result<Self> {
        Self::new(block.iter().cloned().map(Axis::range))
    }

    /// The axes that are `None` are indexed together by `coordinates`, a row for each point. The buffer
    /// has the other axes in order, and the points' axis inserted at `position`.
    pub fn with_points(axes: Vec<Option<Axis>>, coordinates: &[u64], position: usize) -> Result<Self> {
        let indexed: SmallVec<_> = (0..axes.len()).filter(|&axis| axes[axis].is_none()).collect();
        let mut order: SmallVec<_> =
            (0..axes.len() as u8).filter(|&axis| axes[axis as usize].is_some()).map(Some).collect();
        if indexed.is_empty() || !coordinates.len().is_multiple_of(indexed.len()) || position > order.len() {
            return Err(Error::invalid("the points do not fit the axes that they index"));
        }
        order.insert(position, None);
        let len = coordinates.len() / indexed.len();
        memory::ensure(size_of_val(coordinates))?;
        let points = Points {
            axes: indexed,
            coordinates: coordinates.into(),
            len,
            places: Numbers::COUNTING,
            stride: 0,
        };
        let axes = axes.into_iter().map(|axis| axis.unwrap_or_else(|| Axis::range(0..1))).collect();
        Self { axes, points: Some(points), order, base: 0, buffer_len: 0, broadcast: false }.laid_out(None)
    }

    /// Whether the points give the coordinates on this axis.
    #[inline]
    pub(super) fn is_indexed(&self, axis: usize) -> bool {
        self.points.as_ref().is_some_and(|points| points.axes.contains(&axis))
    }

    /// Other coordinates for some of the places of this selection's buffer.
    pub(crate) fn redirected(&self, axes: SmallVec<[Axis; 4]>, points: Option<Points>, shift: usize) -> Self {
        Self { axes, points, base: self.base + shift, order: SmallVec::new(), ..*self }
    }

    /// The elements that lie within `shape`, at the same places.
    pub(crate) fn clipped(&self, shape: &[u64]) -> Self {
        let mut axes = self.axes.clone();
        axes.iter_mut().zip(shape).for_each(|(axis, &extent)| axis.cut_at(extent));
        let points = self.points.as_ref().map(|points| {
            let is_inside = |&index: &usize| {
                points.get(index).iter().zip(&points.axes).all(|(&at, &axis)| at < shape[axis])
            };
            let kept: Vec<usize> = (0..points.len).filter(is_inside).collect();
            Points {
                coordinates: kept.iter().flat_map(|&index| points.get(index)).copied().collect(),
                len: kept.len(),
                places: Numbers::Listed(kept.iter().map(|&index| points.places.get(index)).collect()),
                ..points.clone()
            }
        });
        self.redirected(axes, points, 0)
    }

    /// Sets the strides for a C-ordered buffer of the selection's shape, or of another whose extents of 1 repeat.
    fn laid_out(mut self, buffer: Option<&[u64]>) -> Result<Self> {
        let own = self.shape();
        let shape = buffer.unwrap_or(&own);
        let too_many = || {
            Error::new(
                ErrorKind::OutOfMemory,
                format!("a selection of shape {shape:?} has too many elements"),
            )
        };
        let mut size = usize::from(!shape.contains(&0));
        for (axis, &extent) in self.order.iter().zip(shape).rev() {
            let stride = if extent == 1 { 0 } else { size };
            match (axis, &mut self.points) {
                (Some(axis), _) => self.axes[usize::from(*axis)].stride = stride,
                (None, Some(points)) => points.stride = stride,
                (None, None) => {}
            }
            size = size
                .checked_mul(extent as usize)
                .filter(|&size| isize::try_from(size).is_ok())
                .ok_or_else(too_many)?;
        }
        Ok(Self { buffer_len: size, ..self })
    }

    /// The same elements, taken from a buffer of `shape`, where an extent of 1 repeats.
    pub fn broadcast_from(mut self, shape: &[u64]) -> Result<Self> {
        let own = self.shape();
        if shape.len() != own.len()
            || shape.iter().zip(&own).any(|(&given, &needed)| given != needed && given != 1)
        {
            return Err(Error::wrong_type(format!("cannot broadcast {shape:?} to {own:?}")));
        }
        self.broadcast = *own != *shape;
        self.laid_out(Some(shape))
    }

    /// The shape of the buffer, before any broadcasting.
    pub fn shape(&self) -> Dims {
        let points = self.points.as_ref().map_or(1, |points| points.len);
        self.order
            .iter()
            .map(|axis| axis.map_or(points, |axis| self.axes[usize::from(axis)].len) as u64)
            .collect()
    }

    /// The number of elements selected.
    pub fn count(&self) -> usize {
        let points = self.points.as_ref().map_or(1, |points| points.len);
        self.axes.iter().fold(points, |count, axis| count.saturating_mul(axis.len))
    }

    /// Fails unless every element lies within a dataset of `shape`.
    pub(crate) fn check(&self, shape: &[u64]) -> Result<()> {
        let outside = || {
            Error::new(ErrorKind::OutOfRange, format!("the selection reaches outside the shape {shape:?}"))
        };
        if shape.len() != self.axes.len() {
            return Err(outside());
        }
        let axes_fit =
            self.axes.iter().zip(shape).all(|(axis, &extent)| axis.count_below(extent) == axis.len);
        let points_fit = self.points.iter().all(|points| {
            points.coordinates.iter().zip(points.axes.iter().cycle()).all(|(&at, &axis)| at < shape[axis])
        });
        if axes_fit && points_fit || self.count() == 0 { self.check_memory() } else { Err(outside()) }
    }

    /// Fails unless there is room to cut the lists along a grid, which cannot fail by itself.
    #[inline]
    fn check_memory(&self) -> Result<()> {
        const COORDINATE_BYTES: usize = 24;
        const POINT_BYTES: usize = 48;
        let listed = self.axes.iter().filter(|axis| matches!(axis.coordinates, Numbers::Listed(_)));
        let points = self.points.as_ref().map_or(0, |points| points.len * POINT_BYTES);
        Ok(memory::ensure(points + listed.map(|axis| axis.len * COORDINATE_BYTES).sum::<usize>())?)
    }
}
