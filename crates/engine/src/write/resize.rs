//! Changing a dataset's shape.

use std::sync::atomic::Ordering::Relaxed;

use hyperslab_format::message::Dataspace;
use hyperslab_format::{Dims, MessageKind};

use super::{Editor, Elements};
use crate::runtime::buffer::Scratch;
use crate::{Axis, Dataset, Error, Result, Selection};

impl Editor<'_> {
    /// Gives a chunked dataset a new shape. What it loses reads as the fill value if it grows again.
    pub fn resize(&self, shape: &[u64]) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        let max_shape = &dataset.space.max_shape;
        dataset.chunking().map_err(|_| Error::wrong_type("only a chunked dataset can be resized"))?;
        if shape.len() != max_shape.len()
            || shape.iter().zip(max_shape).any(|(&new, &max)| new > max.min(i64::MAX as u64))
        {
            let max_shape: Vec<_> = max_shape
                .iter()
                .map(|&max| if max == u64::MAX { "None".into() } else { max.to_string() })
                .collect();
            return Err(Error::invalid(format!(
                "the shape {shape:?} does not fit the maximum [{}]",
                max_shape.join(", ")
            )));
        }
        if shape == dataset.shape() {
            return Ok(());
        }
        self.snapshot.widths().check_lengths(shape.iter().copied())?;
        dataset.check_storage(self.snapshot)?;
        self.note_rows(&dataset, || (shape[0].min(dataset.shape()[0])..u64::MAX).into())?;
        self.settle_loans(&dataset, shape)?;
        let dataset = self.editable(self.reader()?.dataset()?)?;
        let dataset = self.complete_short_chunks(dataset, shape)?;
        if shape.iter().zip(dataset.shape()).all(|(new, old)| new >= old) {
            return self.set_shape(&dataset, shape);
        }
        self.shrink(&dataset, shape)
    }

    fn set_shape(&self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        let message =
            Dataspace { shape: shape.into(), ..dataset.space.clone() }.encode(self.snapshot.widths());
        self.snapshot.update(self.address(), |header| {
            Ok(header.replace(self.snapshot, MessageKind::DATASPACE, &message)?)
        })
    }

    fn shrink(&self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        let (snapshot, chunking) = (self.snapshot, dataset.chunking()?);
        let kept: Dims = shape.iter().zip(dataset.shape()).map(|(new, old)| *new.min(old)).collect();
        let (mut lost, mut cut) = (Vec::new(), Vec::new());
        for position in self.chunks_past(dataset, &kept)? {
            let is_lost =
                dataset.start_of(&position)?.iter().zip(&kept).any(|(start, extent)| start >= extent);
            if is_lost { lost.push(position) } else { cut.push(position) }
        }
        let chunk_bytes = chunking.chunk_bytes() as usize;
        let placed = snapshot.place_batches(cut.len(), chunk_bytes, |number, batch| {
            let (position, mut bytes) = (&cut[number], Scratch::new(chunk_bytes)?);
            snapshot.load_chunk(dataset, position, &mut bytes)?;
            snapshot.fill_outside(dataset, position, &kept, &mut bytes)?;
            batch.encode((dataset.address, position.clone()), dataset, &bytes)
        })?;
        self.indivisibly(|| {
            self.discard_chunks(lost)?;
            snapshot.enter(placed)?;
            self.set_shape(dataset, shape)
        })
    }

    /// The chunks, stored or waiting, that have elements outside `kept`.
    fn chunks_past(&self, dataset: &Dataset, kept: &[u64]) -> Result<Vec<Dims>> {
        let chunking = dataset.chunking()?;
        let grid = dataset.grid(chunking);
        let is_past = |position: &[u64], axis: usize| {
            kept[axis] < dataset.shape()[axis] && position[axis] >= kept[axis] / chunking.shape[axis]
        };
        // Dropping the last rows of a long table must not walk its whole index.
        let first = kept[0] / chunking.shape[0];
        if kept[1..] == dataset.shape()[1..]
            && grid[1..].iter().all(|&count| count == 1)
            && grid[0] - first <= 1024
        {
            let mut found = Vec::new();
            for row in first..grid[0] {
                let position: Dims = std::iter::once(row).chain(grid[1..].iter().map(|_| 0)).collect();
                if self.writer.changed_chunk(dataset.address, &position).is_some()
                    || dataset.locate(self.snapshot, &position)?.is_some()
                {
                    found.push(position);
                }
            }
            return Ok(found);
        }
        let mut positions = dataset.chunk_positions(self.snapshot)?;
        positions.retain(|position| {
            dataset.is_in_grid(position) && (0..kept.len()).any(|axis| is_past(position, axis))
        });
        Ok(positions)
    }

    /// Grows `axis` by `count` and writes `elements` there.
    pub fn append(&self, axis: usize, count: u64, elements: Elements) -> Result<()> {
        let old = Dims::from(self.reader()?.dataset()?.shape());
        let mut shape = old.clone();
        let extent =
            shape.get_mut(axis).ok_or_else(|| Error::invalid(format!("the dataset has no axis {axis}")))?;
        *extent = extent.saturating_add(count);
        let added = Selection::new(
            (0..old.len()).map(|at| Axis::range(if at == axis { old[at] } else { 0 }..shape[at])),
        )?;
        self.resize(&shape)?;
        let steps = self.writer.structure_writes.load(Relaxed);
        self.write(&added, elements).inspect_err(|_| {
            // Then no chunk has to be cut, for which there may be no memory.
            let is_unwritten = self.writer.structure_writes.load(Relaxed) == steps;
            // If even this fails, the write's error is the one to tell, and nothing more is committed.
            drop(self.indivisibly(|| {
                self.writer.note_step();
                if is_unwritten {
                    self.set_shape(&*self.reader()?.dataset()?, &old)
                } else {
                    self.resize(&old)
                }
            }));
        })
    }
}
