//! Changing a dataset's shape.

use std::sync::Arc;

use hyperslab_format::message::Dataspace;
use hyperslab_format::{Dims, MessageKind};
use hyperslab_memory as memory;

use super::{Editor, Elements};
use crate::hook::Write;
use crate::snapshot::WaitingChunk;
use crate::{Axis, Dataset, Error, Result, Selection};

impl Editor<'_> {
    /// Gives a chunked dataset a new shape. What it loses reads as the fill value if it grows again.
    pub fn resize(&mut self, shape: &[u64]) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        self.check_shape(&dataset, shape)?;
        let kept: Dims = shape.iter().zip(dataset.shape()).map(|(new, old)| *new.min(old)).collect();
        let mut lost = Vec::new();
        if *kept != *dataset.shape() && dataset.owns_values(self.writer) {
            dataset.check_storage(self.snapshot)?;
            lost = self.values_outside(&dataset, &self.chunks_past(&dataset, &kept)?, &kept)?;
        }
        self.change(true, |editor| editor.resize_checked(shape))?;
        self.release_values(lost)
    }

    fn check_shape(&self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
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
        Ok(self.snapshot.widths().check_lengths(shape.iter().copied())?)
    }

    fn resize_checked(&mut self, shape: &[u64]) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        if shape == dataset.shape() {
            return Ok(());
        }
        dataset.check_storage(self.snapshot)?;
        self.announce(&dataset, Write::Resize(shape))?;
        self.copy_up_edges(&dataset, shape)?;
        let dataset = self.editable()?;
        let dataset = self.complete_short_chunks(dataset, shape)?;
        if shape.iter().zip(dataset.shape()).all(|(new, old)| new >= old) {
            return self.set_shape(&dataset, shape);
        }
        self.shrink(&dataset, shape)
    }

    fn set_shape(&mut self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        let space = Dataspace { shape: shape.into(), ..dataset.space.clone() };
        self.txn.replace_message(
            dataset.address,
            MessageKind::DATASPACE,
            &space.encode(self.snapshot.widths()),
        )
    }

    /// Gives an overlay its own copy of the chunks that `shape` would cut or extend, so that the rest keep their extent.
    fn copy_up_edges(&mut self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        let Some(overlay) = dataset.overlay(self.snapshot) else { return Ok(()) };
        let (snapshot, chunking, old) = (self.snapshot, dataset.chunking()?, dataset.shape());
        let end = |position: &[u64], axis: usize| (position[axis] + 1) * chunking.shape[axis];
        let changes = |position: &&Dims| {
            (0..old.len()).any(|at| old[at].min(end(position, at)) != shape[at].min(end(position, at)))
        };
        // Appending rows must not visit every chunk.
        let first = if shape[1..] == old[1..] { shape[0].min(old[0]) / chunking.shape[0] } else { 0 };
        let ending: Vec<Dims> = overlay.with_map(snapshot, |map| {
            map.range(Dims::from_elem(first, 1)..)
                .map(|(position, _)| position)
                .filter(changes)
                .cloned()
                .collect()
        })?;
        let (kept, lost): (Vec<_>, Vec<_>) =
            ending.into_iter().partition(|at| dataset.starts_within(at, shape));
        let cache = &self.writer.pending().write_cache;
        for position in kept {
            if snapshot.waiting_chunk(dataset.address, &position).is_none() {
                let mut bytes = memory::recycled(dataset.chunk_bytes())?;
                self.writer.load_chunk(&*self.reader()?.dataset()?, &position, &mut bytes)?;
                let chunk = WaitingChunk { bytes: Arc::new(bytes), missing: usize::MAX };
                cache.insert((dataset.address, position.clone()), chunk);
            }
            overlay.with_map(snapshot, |map| map.remove(&position))?;
            self.txn.store(cache.due())?;
        }
        overlay.with_map(snapshot, |map| lost.iter().for_each(|position| _ = map.remove(position)))
    }

    fn shrink(&mut self, dataset: &Dataset, shape: &[u64]) -> Result<()> {
        let kept: Dims = shape.iter().zip(dataset.shape()).map(|(new, old)| *new.min(old)).collect();
        let chunks = self.chunks_past(dataset, &kept)?.into_iter();
        let (cut, lost): (Vec<_>, Vec<_>) =
            chunks.partition(|position| dataset.starts_within(position, &kept));
        let placed = self.writer.place_again(dataset, &cut, Some(&kept))?;
        self.indivisibly(|editor| {
            editor.discard_chunks(lost)?;
            editor.txn.enter(placed)?;
            editor.set_shape(dataset, shape)
        })
    }

    /// The chunks, stored or waiting, that have elements outside `kept`.
    fn chunks_past(&self, dataset: &Dataset, kept: &[u64]) -> Result<Vec<Dims>> {
        let (shape, last_rows) = (dataset.shape(), dataset.grid().tail(0, kept[0]));
        // Dropping the last rows of a long table must not walk its whole index.
        if kept[1..] == shape[1..] && last_rows.len() <= 1024 {
            let mut found = Vec::new();
            for position in last_rows.positions() {
                if self.snapshot.waiting_chunk(dataset.address, &position).is_some()
                    || dataset.locate(self.snapshot, &position)?.is_some()
                {
                    found.push(position);
                }
            }
            return Ok(found);
        }
        let is_past = |position: &[u64], axis: usize| {
            kept[axis] < shape[axis] && position[axis] >= kept[axis] / dataset.chunk_shape()[axis]
        };
        let mut positions = dataset.chunk_positions(self.snapshot)?;
        positions.retain(|at| dataset.is_in_grid(at) && (0..kept.len()).any(|axis| is_past(at, axis)));
        Ok(positions)
    }

    /// Grows `axis` by `count` and writes `elements` there.
    pub fn append(&mut self, axis: usize, count: u64, elements: Elements) -> Result<()> {
        let dataset = self.reader()?.dataset()?;
        let (old, mut shape) = (dataset.shape(), Dims::from(dataset.shape()));
        let extent =
            shape.get_mut(axis).ok_or_else(|| Error::invalid(format!("the dataset has no axis {axis}")))?;
        *extent = extent.saturating_add(count);
        let added = Selection::new(
            (0..old.len()).map(|at| Axis::range(if at == axis { old[at] } else { 0 }..shape[at])),
        )?;
        self.check_shape(&dataset, &shape)?;
        if !self.check_write(&dataset, &added, elements)? {
            return self.resize(&shape);
        }
        let ahead = self.place_ahead(&dataset, &shape, &added, elements)?;
        self.change(false, |editor| {
            editor.resize_checked(&shape)?;
            let steps = editor.writer.steps.get();
            let written = editor.write_checked(&added, elements, ahead);
            // If even this fails, the write's error is the one to tell, and nothing more is committed.
            written.inspect_err(|_| drop(editor.undo_growth(old, editor.writer.steps.get() == steps)))
        })?;
        self.store_due()
    }

    fn undo_growth(&mut self, old: &[u64], is_unwritten: bool) -> Result<()> {
        self.indivisibly(|editor| {
            editor.writer.steps.add(1);
            // Then no chunk has to be cut, for which there may be no memory.
            if is_unwritten {
                editor.set_shape(&*editor.reader()?.dataset()?, old)
            } else {
                editor.resize(old)
            }
        })
    }
}
