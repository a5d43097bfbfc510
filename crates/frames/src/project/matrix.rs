//! A sparse matrix, laid out in the order in which pixels are decoded.
//!
//! The pixels are cut into bands, which are the tasks, and those into tiles. Within a tile, each bin's entries
//! are cut into pieces of at most `LONGEST`, and the pieces are grouped by length. So a piece is summed in
//! registers by a loop of known length, whatever the matrix looks like.

use std::ops::Range;

use bytemuck::cast_slice;
use hyperslab_engine::{Error, Result};
use hyperslab_memory as memory;

use crate::simd::Real;
use crate::{TILE, tasks};

pub(super) const LONGEST: usize = 8;
pub(super) const BAND: usize = 64 * TILE;

/// A matrix with a row for each bin and a column for each pixel, in compressed sparse column form.
#[derive(Clone, Copy)]
pub struct Columns<'a, R> {
    pub bins: usize,
    /// Where each pixel's entries start, and where the last one's end.
    pub starts: &'a [u64],
    pub rows: &'a [u32],
    pub weights: &'a [R],
}

impl<R: Real> Columns<'_, R> {
    pub(crate) fn pixels(&self) -> usize {
        self.starts.len().saturating_sub(1)
    }

    pub(crate) fn check(&self) -> Result<()> {
        let sound = self.rows.len() == self.weights.len()
            && self.starts.last().is_some_and(|&end| end <= self.rows.len() as u64)
            && self.starts.is_sorted()
            && self.rows.iter().all(|&row| (row as usize) < self.bins);
        if !sound {
            return Err(Error::invalid("the sparse matrix's indices do not fit its shape"));
        }
        if !self.weights.iter().all(|weight| weight.is_finite()) {
            return Err(Error::invalid("the matrix has weights that are not finite"));
        }
        Ok(())
    }

    pub(crate) fn entries(&self, pixels: Range<usize>) -> Range<usize> {
        self.starts[pixels.start] as usize..self.starts[pixels.end] as usize
    }

    /// The bands, without zero weights and without the pixels that `used` rejects.
    pub(super) fn bands(&self, used: impl Fn(usize) -> bool + Sync) -> Result<Vec<Band<R>>> {
        self.check()?;
        let pixels = self.pixels();
        // An entry has a weight, an offset and at most a slot, and its bin is sorted meanwhile.
        memory::ensure(self.rows.len().saturating_mul(size_of::<R>() + 10))?;
        let band = |index: usize| Ok(Band::new(self, index * BAND..pixels.min((index + 1) * BAND), &used));
        let mut bands = tasks::map(pixels.div_ceil(BAND), band)?;
        bands.retain(|band| !band.tiles.is_empty());
        Ok(bands)
    }
}

pub(super) struct Band<R> {
    /// The bins that the band adds to, ascending. A bin's place here is its slot.
    pub bins: Vec<u32>,
    /// The tiles that have entries.
    tiles: Vec<Tile>,
    /// The slot of each piece.
    slots: Vec<u32>,
    /// Each entry's pixel, counted from its tile's first.
    offsets: Vec<u16>,
    weights: Vec<R>,
}

struct Tile {
    pixels: Range<usize>,
    /// The number of pieces of each length from 1.
    counts: [usize; LONGEST],
}

/// The pieces of one tile, shortest first.
#[derive(Clone, Copy)]
pub(super) struct Pieces<'a, R> {
    counts: &'a [usize; LONGEST],
    slots: &'a [u32],
    offsets: &'a [u16],
    weights: &'a [R],
}

/// Pieces of one length.
#[derive(Clone, Copy)]
pub(super) struct Group<'a, R, const N: usize> {
    slots: &'a [u32],
    offsets: &'a [[u16; N]],
    weights: &'a [[R; N]],
}

pub(super) struct Piece<'a, R, const N: usize> {
    pub slot: usize,
    pub offsets: &'a [u16; N],
    pub weights: &'a [R; N],
}

impl<'a, R: Copy, const N: usize> Group<'a, R, N> {
    #[inline(always)]
    pub fn get(self, index: usize) -> Piece<'a, R, N> {
        Piece {
            slot: self.slots[index] as usize,
            offsets: &self.offsets[index],
            weights: &self.weights[index],
        }
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Piece<'a, R, N>> {
        let entries = self.offsets.iter().zip(self.weights);
        self.slots.iter().zip(entries).map(|(&slot, (offsets, weights))| Piece {
            slot: slot as usize,
            offsets,
            weights,
        })
    }

    #[inline(always)]
    pub fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        let entries = self.offsets.chunks(size).zip(self.weights.chunks(size));
        self.slots.chunks(size).zip(entries).map(|(slots, (offsets, weights))| Self {
            slots,
            offsets,
            weights,
        })
    }
}

impl<'a, R: Real> Pieces<'a, R> {
    /// Takes the pieces of length `N`. Shorter ones must have been taken.
    #[inline(always)]
    pub fn take<const N: usize>(&mut self) -> Group<'a, R, N> {
        let (slots, offsets, weights) = self.advance(self.counts[N - 1], self.counts[N - 1] * N);
        Group { slots, offsets: offsets.as_chunks().0, weights: weights.as_chunks().0 }
    }

    pub fn bytes(&self) -> [&'a [u8]; 3] {
        [cast_slice(self.slots), cast_slice(self.offsets), cast_slice(self.weights)]
    }

    #[inline(always)]
    fn advance(&mut self, pieces: usize, entries: usize) -> (&'a [u32], &'a [u16], &'a [R]) {
        let (slots, offsets, weights);
        (slots, self.slots) = self.slots.split_at(pieces);
        (offsets, self.offsets) = self.offsets.split_at(entries);
        (weights, self.weights) = self.weights.split_at(entries);
        (slots, offsets, weights)
    }
}

impl<R: Real> Band<R> {
    fn new(matrix: &Columns<R>, pixels: Range<usize>, used: &impl Fn(usize) -> bool) -> Self {
        let rows = &matrix.rows[matrix.entries(pixels.clone())];
        let (offsets, weights) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len()));
        // Neighbouring pixels share their bins, so most repeats need not be sorted.
        let mut recent = [None; TILE];
        let is_new = |&bin: &u32| recent[bin as usize % TILE].replace(bin) != Some(bin);
        let mut bins: Vec<_> = rows.iter().copied().filter(is_new).collect();
        bins.sort_unstable();
        bins.dedup();
        bins.shrink_to_fit();
        let mut band = Self { bins, tiles: Vec::new(), slots: Vec::new(), offsets, weights };
        let mut entries = Vec::new();
        for start in pixels.clone().step_by(TILE) {
            let tile = start..pixels.end.min(start + TILE);
            entries.clear();
            for pixel in tile.clone().filter(|&pixel| used(pixel)) {
                let column = matrix.entries(pixel..pixel + 1).filter(|&at| matrix.weights[at] != R::ZERO);
                entries
                    .extend(column.map(|at| (matrix.rows[at], (pixel - start) as u16, matrix.weights[at])));
            }
            if !entries.is_empty() {
                band.add_tile(tile, &mut entries);
            }
        }
        band
    }

    fn add_tile(&mut self, pixels: Range<usize>, entries: &mut [(u32, u16, R)]) {
        sort_by_bin(entries);
        let mut by_length: [Vec<_>; LONGEST] = Default::default();
        for row in entries.chunk_by(|left, right| left.0 == right.0) {
            let slot = self.bins.partition_point(|&bin| bin < row[0].0) as u32;
            row.chunks(LONGEST).for_each(|piece| by_length[piece.len() - 1].push((slot, piece)));
        }
        for &(slot, piece) in by_length.iter().flatten() {
            self.slots.push(slot);
            self.offsets.extend(piece.iter().map(|&(_, offset, _)| offset));
            self.weights.extend(piece.iter().map(|&(.., weight)| weight));
        }
        self.tiles.push(Tile { pixels, counts: by_length.map(|pieces| pieces.len()) });
    }

    /// Each tile's pixels and pieces.
    pub fn tiles(&self) -> impl Iterator<Item = (Range<usize>, Pieces<'_, R>)> {
        let (slots, offsets, weights) = (&self.slots[..], &self.offsets[..], &self.weights[..]);
        let mut rest = Pieces { counts: &[0; LONGEST], slots, offsets, weights };
        self.tiles.iter().map(move |Tile { pixels, counts }| {
            let entries = counts.iter().zip(1..).map(|(count, length)| count * length).sum();
            let (slots, offsets, weights) = rest.advance(counts.iter().sum(), entries);
            (pixels.clone(), Pieces { counts, slots, offsets, weights })
        })
    }
}

/// Keeps the order within each bin. The bins of a tile are mostly close together, and can then be counted.
fn sort_by_bin<R: Copy>(entries: &mut [(u32, u16, R)]) {
    let (low, high) = entries.iter().fold((u32::MAX, 0), |(low, high), it| (low.min(it.0), high.max(it.0)));
    let span = high.saturating_sub(low) as usize + 1;
    if span > 4 * entries.len() {
        return entries.sort_by_key(|&(bin, ..)| bin);
    }
    let (unsorted, mut next) = (entries.to_vec(), vec![0; span + 1]);
    unsorted.iter().for_each(|entry| next[(entry.0 - low) as usize + 1] += 1);
    (1..span).for_each(|at| next[at] += next[at - 1]);
    for entry in unsorted {
        let place = &mut next[(entry.0 - low) as usize];
        entries[*place] = entry;
        *place += 1;
    }
}
