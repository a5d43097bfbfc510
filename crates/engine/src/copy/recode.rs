//! Copying elements through memory, a tile at a time: to other chunks or filters, or with new pointers.

use std::collections::BTreeSet;

use hyperslab_codecs::id;
use hyperslab_convert::Conversion;
use hyperslab_format::Dims;
use hyperslab_format::message::{FillValue, Filter};
use hyperslab_memory::Scratch;

use super::copier::{Copier, is_unreadable};
use super::tiles::{grown, rereads};
use crate::runtime::{host, settings};
use crate::select::{Block, Grid, volume};
use crate::{Dataset, Elements, Error, NewDataset, NewLayout, Node, Reader, Result, Selection};

/// A tile of this many bytes for each thread keeps all of them busy.
const THREAD_BYTES: u64 = 16 << 20;
/// What is worth one read or write of a dataset without chunks.
const FLAT_UNIT_BYTES: u64 = 64 << 10;
/// Going through the staging file costs about as much as decoding the source this often.
const MOST_REREADS: u64 = 3;

/// The shape that is read or written as one.
fn unit(dataset: &Dataset) -> Dims {
    let (shape, ones) = (dataset.shape(), Dims::from_elem(1, dataset.shape().len()));
    match dataset.chunking() {
        Ok(chunking) => chunking.shape.clone(),
        Err(_) => grown(shape, &ones, &ones, shape, FLAT_UNIT_BYTES / dataset.datatype.size as u64),
    }
}

/// One dataset's elements on their way to another.
struct Flow<'a> {
    source: &'a Reader<'a>,
    dataset: &'a Dataset,
    target: &'a Node,
    /// Whether the elements then count as done.
    is_last: bool,
}

impl Copier<'_> {
    pub(super) fn recode(&mut self, source: &Reader, dataset: &Dataset, target: &Dataset) -> Result<()> {
        let (shape, from, to) = (dataset.shape(), unit(dataset), unit(target));
        let size = dataset.datatype.size as u64;
        let most = (settings::cache_bytes() as u64).max(FLAT_UNIT_BYTES) / size;
        let tile = grown(shape, &to, &to, &from, most);
        let target = &self.editor.reader()?.dereference(target.address)?;
        let flow = Flow { source, dataset, target, is_last: true };
        let staging =
            self.repack.staging.as_ref().filter(|staging| {
                !dataset.datatype.holds_pointers() && !staging.shares_file_with(source.node)
            });
        if let Some(positions) = self.sparse_tiles(source, dataset, &tile)? {
            self.copy_tiles(&flow, &tile, positions.into_iter())?;
        } else if let Some(staging) = staging.filter(|_| rereads(shape, &from, &tile) > MOST_REREADS) {
            self.copy_through(staging, &flow, &grown(shape, &from, &from, &to, most), &tile)?;
        } else {
            let threads = settings::threads() as u64;
            let busy = (THREAD_BYTES / size).max(volume(&to).saturating_mul(4)).saturating_mul(threads);
            self.copy_all_tiles(&flow, &grown(shape, &tile, &to, shape, busy.min(most)))?;
        }
        self.editor.beside(target, |target| target.store_waiting_chunks())
    }

    /// The tiles that hold anything, unless all do.
    fn sparse_tiles(
        &mut self,
        source: &Reader,
        dataset: &Dataset,
        tile: &[u64],
    ) -> Result<Option<BTreeSet<Dims>>> {
        let Ok(chunks) = dataset.chunking().map(|_| dataset.grid()) else { return Ok(None) };
        let mut count = 0;
        let listed = dataset.for_each_chunk(source.snapshot, |position, _| {
            count += u64::from(dataset.is_in_grid(position));
            Ok(())
        });
        if listed.is_ok() && count == chunks.len() {
            return Ok(None);
        }
        let mut tiles = BTreeSet::new();
        self.visit_chunks(source.snapshot, dataset, |_, (position, _)| {
            tiles.extend(Grid::over(chunks.block_at(&position), tile).positions());
            Ok(())
        })?;
        let is_sparse = listed.is_err() || (tiles.len() as u64) < Grid::covering(dataset.shape(), tile).len();
        Ok(is_sparse.then_some(tiles))
    }

    /// Decodes the source once, into chunks that both the `first` and the `second` tiles take whole.
    fn copy_through(&mut self, staging: &Node, flow: &Flow, first: &[u64], second: &[u64]) -> Result<()> {
        let filter = Filter { id: id::LZ4, optional: true, name: Vec::new(), params: Vec::new() };
        let shape = first.iter().zip(second).map(|(a, b)| *a.min(b)).collect();
        let new = NewDataset {
            stored: flow.dataset.datatype.clone().into(),
            space: flow.dataset.space.clone(),
            layout: NewLayout::Chunked { shape, filters: vec![filter], complete: false },
            fill: FillValue::clone(&flow.dataset.fill),
            track_order: false,
        };
        let staged = staging.place(None, |editor| editor.new_dataset(&new, None))?;
        self.copy_all_tiles(&Flow { target: &staged, is_last: false, ..*flow }, first)?;
        staged.read(|source| {
            self.copy_all_tiles(&Flow { source, dataset: &*source.dataset()?, ..*flow }, second)
        })
    }

    fn copy_all_tiles(&mut self, flow: &Flow, tile: &[u64]) -> Result<()> {
        self.copy_tiles(flow, tile, Grid::covering(flow.dataset.shape(), tile).positions())
    }

    fn copy_tiles(&mut self, flow: &Flow, tile: &[u64], positions: impl Iterator<Item = Dims>) -> Result<()> {
        let (tiles, unit) = (Grid::covering(flow.dataset.shape(), tile), unit(flow.dataset));
        let mut buffer =
            Scratch::new(volume(tile).saturating_mul(flow.dataset.datatype.size as u64) as usize)?;
        for position in positions {
            host::check_interrupt()?;
            let block = tiles.block_at(&position);
            match self.copy_block(flow, &block, &mut buffer) {
                Err(error) if self.repack.salvage && is_unreadable(&error) => {
                    self.salvage_block(flow, &Grid::over(block, &unit), &mut buffer)?;
                }
                result => result?,
            }
        }
        Ok(())
    }

    /// Copies what it can of a block, by the source's own units.
    fn salvage_block(&mut self, flow: &Flow, pieces: &Grid, buffer: &mut [u8]) -> Result<()> {
        let mut losses: Vec<(Block, Error)> = Vec::new();
        for piece in pieces.positions().map(|position| pieces.block_at(&position)) {
            host::check_interrupt()?;
            match (self.copy_block(flow, &piece, buffer), losses.last_mut()) {
                (Ok(()), _) => {}
                (Err(error), _) if !is_unreadable(&error) => return Err(error),
                (Err(_), Some((last, _))) if last[0].end == piece[0].start && last[1..] == piece[1..] => {
                    last[0].end = piece[0].end;
                }
                (Err(error), _) => losses.push((piece, error)),
            }
        }
        losses
            .into_iter()
            .try_for_each(|(block, error)| self.lose(format_args!("the elements {block:?}"), error))
    }

    fn copy_block(&mut self, flow: &Flow, block: &Block, buffer: &mut [u8]) -> Result<()> {
        let Flow { source, dataset, target, is_last } = *flow;
        let selection = Selection::of_block(block)?;
        let (from, to) = (&dataset.datatype, &target.dataset_beside(&self.editor.reader()?)?.datatype);
        let elements = &mut buffer[..selection.count() * from.size];
        dataset.read_into(source, &selection, &Conversion::identity(from.size), elements)?;
        let translated =
            from.holds_pointers().then(|| self.translated(source, from, to, elements)).transpose()?;
        let bytes = translated.as_deref().unwrap_or(elements);
        let given = Elements { conversion: &Conversion::identity(to.size), bytes };
        self.editor.beside(target, |target| target.write(&selection, given))?;
        if is_last { self.report(elements.len() as u64) } else { Ok(()) }
    }
}
