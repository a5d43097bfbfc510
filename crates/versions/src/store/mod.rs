//! The chunks of all versions of one dataset that have one type.

mod catalogue;
mod digest;
mod generations;
mod hash_index;
mod hash_table;
mod intake;
mod recast;
mod upkeep;

use std::sync::Arc;

use hyperslab_engine::{ChunkMap, Dataset, Editor, Error, NewDataset, NewLayout, Node, Reader, Result};
use hyperslab_format::message::{Class, Dataspace, FillValue};
use hyperslab_format::{Dims, UNLIMITED};

use crate::grid::Grid;
use crate::layout::{CHUNKS, HASH_TABLE, RAW_DATA, find, join, quoted};
use crate::{attributes, interop_guards, values};
pub use generations::number_of;
use hash_table::Row;
pub use intake::{Intake, Source};

/// The size in bytes of a chunk, for a dataset that arrives without chunks.
const DEFAULT_CHUNK_BYTES: u64 = 128 << 10;

pub struct Store {
    /// The group that holds it.
    pub home: Vec<u8>,
    /// The path by which versions name `raw`.
    pub raw_path: Vec<u8>,
    /// `None` unless the dataset has several stores.
    pub number: Option<u64>,
    table_name: &'static [u8],
    pub raw: Node,
    pub chunk: Dims,
    /// `raw` when it was opened: all but its length still holds.
    pub like: Arc<Dataset>,
}

/// The stored bytes of an element that was never written. Every empty variable-length value is as good as another.
fn fill_element(dataset: &Dataset) -> Result<Vec<u8>> {
    let value = dataset.declared_fill()?.filter(|_| !dataset.datatype.holds_pointers());
    Ok(value.map_or_else(|| vec![0; dataset.datatype.size], <[u8]>::to_vec))
}

fn new_like(dataset: &Dataset, shape: Dims, max_shape: Dims, layout: NewLayout) -> NewDataset {
    let value = dataset.fill.value.clone().filter(|_| !dataset.datatype.holds_pointers());
    NewDataset {
        stored: dataset.datatype.clone().into(),
        space: Dataspace { null: false, shape, max_shape },
        layout,
        fill: FillValue { value, ..FillValue::default() },
        track_order: false,
    }
}

fn chunked_like(dataset: &Dataset, chunk: &[u64]) -> NewLayout {
    NewLayout::Chunked { shape: chunk.into(), filters: dataset.filters.clone(), complete: true }
}

/// Keeps the last axes whole for as long as they fit.
fn default_chunk(dataset: &Dataset) -> Dims {
    let mut room = (DEFAULT_CHUNK_BYTES / dataset.datatype.size as u64).max(1);
    let mut chunk = Dims::from(dataset.shape());
    for length in chunk.iter_mut().rev() {
        *length = (*length).clamp(1, room);
        room /= *length;
    }
    chunk
}

impl Store {
    fn open(reader: &Reader, home: Vec<u8>, raw: Node) -> Result<Self> {
        let like = raw.read_beside(reader, |raw| raw.dataset())?;
        like.check_storage(reader.snapshot)?;
        let (raw_path, chunk) = (join(&home, RAW_DATA), like.chunking()?.shape.clone());
        Ok(Self { home, raw_path, number: None, table_name: HASH_TABLE, raw, chunk, like })
    }

    /// An empty store for datasets like `model`.
    pub fn create(editor: &mut Editor, home: Vec<u8>, model: &Dataset) -> Result<Self> {
        let chunk = model.chunking().map_or_else(|_| default_chunk(model), |chunking| chunking.shape.clone());
        let with_rows = |rows| std::iter::once(rows).chain(chunk.iter().skip(1).copied()).collect();
        let new = new_like(model, with_rows(0), with_rows(UNLIMITED), chunked_like(model, &chunk));
        let raw = editor.place(Some(&join(&home, RAW_DATA)), |editor| editor.new_dataset(&new, None))?;
        editor.beside(&raw, |raw| {
            attributes::set_integers(raw, CHUNKS, chunk.iter().map(|&length| length as i64))
        })?;
        if find(&editor.reader()?, &join(&home, HASH_TABLE))?.is_some() {
            return Err(Error::invalid(format!("another version has an object in {}", quoted(&home))));
        }
        if model.datatype.holds_pointers() && !matches!(model.datatype.class, Class::Text { .. }) {
            interop_guards::forbid_deleting(editor)?;
        }
        hash_table::create(editor, &join(&home, HASH_TABLE), &[])?;
        Self::open(&editor.reader()?, home, raw)
    }

    fn path_of(&self, member: &[u8]) -> Vec<u8> {
        join(&self.home, member)
    }

    fn table_path(&self) -> Vec<u8> {
        self.path_of(self.table_name)
    }

    /// The number of slots, free ones included.
    fn slots(&self, reader: &Reader) -> Result<u64> {
        let rows = self.raw.read_beside(reader, |raw| Ok(raw.dataset()?.shape()[0]))?;
        Ok(rows.div_ceil(self.chunk[0]))
    }

    /// The hash table's row for each slot.
    fn rows(&self, reader: &Reader) -> Result<Vec<Row>> {
        let (table, slots) = (reader.get(&self.table_path())?, self.slots(reader)?);
        table.read_beside(reader, |table| hash_table::read_by_slot(table, slots, self.chunk[0]))
    }

    fn set_slots(&self, editor: &mut Editor, count: u64) -> Result<()> {
        let mut shape = self.chunk.clone();
        shape[0] = shape[0].saturating_mul(count);
        editor.beside(&self.raw, |raw| raw.resize(&shape))
    }

    /// A slot's position in the grid of `raw`.
    fn position(&self, slot: u64) -> Dims {
        std::iter::once(slot).chain(self.chunk.iter().skip(1).map(|_| 0)).collect()
    }

    /// Fails unless `dataset` can be another version of what this store holds.
    pub fn check_fits(&self, dataset: &Dataset) -> Result<()> {
        let (datatype, fill) = (&self.like.datatype, fill_element(&self.like)?);
        if dataset.datatype != *datatype || !values::are_same(datatype, &fill_element(dataset)?, &fill) {
            return Err(Error::invalid(
                "its fill value is not that of the other versions; use modify_metadata to change all",
            ));
        }
        Grid::new(dataset, &self.chunk).map(drop)
    }

    /// Whether the stored chunks of `dataset` can become this store's as they are.
    pub fn can_take_chunks_of(&self, dataset: &Dataset) -> bool {
        dataset.chunking().is_ok_and(|chunking| chunking.shape == self.chunk)
            && dataset.datatype == self.like.datatype
            && dataset.filters == self.like.filters
    }

    /// A dataset without chunks yet that can grow on every axis, with the type and fill value of `model`.
    pub fn new_overlay(&self, model: &Dataset) -> NewDataset {
        let unlimited = Dims::from_elem(UNLIMITED, self.chunk.len());
        new_like(model, model.shape().into(), unlimited, chunked_like(&self.like, &self.chunk))
    }

    /// A version's dataset that shows `slots`.
    pub fn new_virtual(&self, grid: &Grid, slots: &ChunkMap) -> NewDataset {
        let layout = NewLayout::Virtual(grid.mappings(&self.raw_path, slots));
        new_like(&self.like, grid.shape.clone(), grid.shape.clone(), layout)
    }

    /// Sets the attributes by which a version's dataset names its store.
    pub fn sign(&self, dataset: &mut Editor) -> Result<()> {
        attributes::set_integers(dataset, CHUNKS, self.chunk.iter().map(|&length| length as i64))?;
        attributes::set_text(dataset, RAW_DATA, &self.raw_path)
    }
}
