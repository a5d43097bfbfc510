//! Cutting a selection along a grid of chunks or blocks.

use std::ops::Range;

use hyperslab_format::Dims;
use smallvec::SmallVec;

use super::{Axis, Numbers, Points, Selection};

/// The part of a selection within a box.
#[derive(Clone, Debug)]
pub(crate) struct Piece<'a> {
    pub selection: &'a Selection,
    /// On each axis, the numbers of the coordinates within the box.
    pub indexes: SmallVec<[Range<usize>; 4]>,
    /// The numbers of the points within the box, or `None` for all.
    pub points: Option<&'a [usize]>,
}

impl<'a> Piece<'a> {
    pub fn whole(selection: &'a Selection) -> Self {
        Self { selection, indexes: selection.axes.iter().map(|axis| 0..axis.len).collect(), points: None }
    }

    pub fn point_numbers(&self, points: &Points) -> Vec<usize> {
        self.points.map_or_else(|| (0..points.len).collect(), <[usize]>::to_vec)
    }

    /// Whether this certainly has every element of the cell at `origin` that lies within `shape`.
    pub fn covers(&self, origin: &[u64], cell: &[u64], shape: &[u64]) -> bool {
        self.selection.points.is_none()
            && (self.selection.axes.iter().zip(&self.indexes).enumerate())
                .all(|(at, (axis, indexes))| axis.spans(indexes, cell[at].min(shape[at] - origin[at])))
    }
}

/// The cells that one axis touches, in order.
#[derive(Debug)]
struct Cuts {
    cells: Numbers,
    len: usize,
}

impl Cuts {
    fn new(axis: &Axis, indexes: &Range<usize>, origin: u64, extent: u64) -> Self {
        let cell_of = |index| (axis.coordinates.get(index) - origin) / extent;
        let first = cell_of(indexes.start);
        let last = if indexes.len() == 1 { first } else { cell_of(indexes.end - 1) };
        if last - first < 2
            || matches!(axis.coordinates, Numbers::Stepped { step, .. } if step as u64 <= extent)
        {
            // Every cell in a range needs no list, however long it is.
            return Self { cells: Numbers::Stepped { first, step: 1 }, len: (last - first + 1) as usize };
        }
        let after =
            |&cell: &u64| (cell < last).then(|| cell_of(axis.count_below(origin + (cell + 1) * extent)));
        let cells: Vec<u64> = std::iter::successors(Some(first), after).collect();
        Self { len: cells.len(), cells: Numbers::Listed(cells.into()) }
    }
}

/// The cells of a grid that a piece touches, numbered in C order.
#[derive(Debug)]
pub(crate) struct Plan<'a> {
    piece: Piece<'a>,
    origin: Dims,
    cell: &'a [u64],
    cuts: SmallVec<[Cuts; 4]>,
    /// The points' numbers, sorted by cell, and where each cell's begin and end.
    points: Vec<usize>,
    point_groups: Vec<Range<usize>>,
}

impl<'a> Plan<'a> {
    /// Cuts a selection that is not empty into chunks of shape `cell`.
    pub fn new(selection: &'a Selection, cell: &'a [u64]) -> Self {
        Self::within(Piece::whole(selection), Dims::from_elem(0, cell.len()), cell)
    }

    /// Cuts a piece that is not empty along a grid that starts at `origin`.
    pub fn within(piece: Piece<'a>, origin: Dims, cell: &'a [u64]) -> Self {
        let selection = piece.selection;
        let cut = |(at, axis)| match selection.is_indexed(at) {
            true => Cuts { cells: Numbers::COUNTING, len: 1 },
            false => Cuts::new(axis, &piece.indexes[at], origin[at], cell[at]),
        };
        let cuts = selection.axes.iter().enumerate().map(cut).collect();
        let mut plan = Self { piece, origin, cell, cuts, points: Vec::new(), point_groups: Vec::new() };
        if let Some(points) = &selection.points {
            plan.group(points);
        }
        plan
    }

    fn group(&mut self, points: &Points) {
        let (origin, cell) = (&self.origin, self.cell);
        let cells = |number| {
            points.get(number).iter().zip(&points.axes).map(|(at, &axis)| (at - origin[axis]) / cell[axis])
        };
        let mut largest = Dims::from_elem(0, points.axes.len());
        for point in points.coordinates.chunks_exact(points.axes.len().max(1)) {
            largest.iter_mut().zip(point).for_each(|(largest, &at)| *largest = at.max(*largest));
        }
        let counts: Dims = largest.iter().zip(&points.axes).map(|(at, &axis)| at / cell[axis] + 1).collect();
        let mut numbers = self.piece.point_numbers(points);
        let mut end = 0;
        let mut group = |size| {
            end += size;
            end - size..end
        };
        if counts.iter().try_fold(1_u64, |total, &count| total.checked_mul(count)).is_some() {
            let key = |number| cells(number).zip(&counts).fold(0, |key, (at, count)| key * count + at);
            let mut keyed: Vec<(u64, usize)> = numbers.iter().map(|&number| (key(number), number)).collect();
            keyed.sort_unstable();
            numbers = keyed.iter().map(|&(_, number)| number).collect();
            self.point_groups = keyed.chunk_by(|a, b| a.0 == b.0).map(|same| group(same.len())).collect();
        } else {
            numbers.sort_by(|&a, &b| cells(a).cmp(cells(b)));
            let groups = numbers.chunk_by(|&a, &b| cells(a).eq(cells(b)));
            self.point_groups = groups.map(|same| group(same.len())).collect();
        }
        self.points = numbers;
    }

    pub fn len(&self) -> usize {
        self.cuts.iter().fold(self.point_groups.len().max(1), |count, cuts| count.saturating_mul(cuts.len))
    }

    /// The position in the grid of the cell numbered `number`, and the piece within it.
    pub fn get(&self, mut number: usize) -> (Dims, Piece<'_>) {
        let selection = self.piece.selection;
        let mut position = Dims::from_elem(0, self.cuts.len());
        let mut piece = Piece { selection, indexes: self.piece.indexes.clone(), points: None };
        for (at, cuts) in self.cuts.iter().enumerate().rev() {
            if cuts.len == 1 {
                position[at] = cuts.cells.get(0);
                continue;
            }
            position[at] = cuts.cells.get(number % cuts.len);
            number /= cuts.len;
            let (axis, indexes) = (&selection.axes[at], &mut piece.indexes[at]);
            let start = self.origin[at] + position[at] * self.cell[at];
            *indexes = axis.count_below(start).max(indexes.start)
                ..axis.count_below(start + self.cell[at]).min(indexes.end);
        }
        if let Some(points) = &selection.points {
            let numbers = &self.points[self.point_groups[number].clone()];
            for (coordinate, &at) in points.get(numbers[0]).iter().zip(&points.axes) {
                position[at] = (coordinate - self.origin[at]) / self.cell[at];
            }
            piece.points = Some(numbers);
        }
        (position, piece)
    }

    /// The first element of the cell at `position`.
    pub fn origin_of(&self, position: &[u64]) -> Dims {
        position
            .iter()
            .zip(self.cell)
            .zip(&self.origin)
            .map(|((at, extent), origin)| origin + at * extent)
            .collect()
    }
}
