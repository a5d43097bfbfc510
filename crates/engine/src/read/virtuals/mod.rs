//! Virtual datasets: a read becomes reads of the datasets that they map, with the same places in the buffer.

mod adapter;
mod corner;
mod coverage;

use adapter::Adapter;
use corner::Corner;
use hyperslab_format::StoredSelection;
use smallvec::SmallVec;

use super::Consumer;
use super::schedule::{self, Order, Tasks};
use crate::file::{Relation, nested, open_needed_source};
use crate::snapshot::{Mapping, MappingList};
use crate::{Dataset, Reader, Result, Selection};

/// What finding a source costs, as bytes decoded.
const SOURCE_COST_BYTES: usize = 8 << 10;
/// How many bytes are copied from a source in the time that one is decoded.
const COPY_SPEED: usize = 5;

/// Reads sources side by side where they share no element. Otherwise the later mapping must come last, as it wins.
pub(super) fn read(
    reader: &Reader,
    dataset: &Dataset,
    list: &MappingList,
    selection: &Selection,
    consumer: &dyn Consumer,
) -> Result<()> {
    let strict = reader.node.file().options().strict;
    if !(strict && list.cover(selection)) {
        dataset.fill(selection, consumer)?;
    }
    let touching: Vec<&Mapping> = list.touching(selection).collect();
    let by_source: SmallVec<[_; 4]> = touching.chunk_by(|a, b| a.has_source_of(b)).collect();
    let bytes = selection.count().saturating_mul(dataset.datatype.size);
    let mapping_bytes = bytes / touching.len().max(1);
    let read = VirtualRead { reader, dataset, list, selection, consumer, strict, mapping_bytes };
    let mut first = 0;
    while first < by_source.len() {
        let (numbers, bytes) = (list.disjoint_from(&by_source, first), bytes / by_source.len());
        let cost = numbers.len() * (SOURCE_COST_BYTES + bytes / COPY_SPEED);
        first = numbers.end;
        Tasks { numbers, bytes, cost, order: Order::InTurn }
            .run(&schedule::each(|number| read.read_source(by_source[number])))?;
    }
    Ok(())
}

struct VirtualRead<'a> {
    reader: &'a Reader<'a>,
    dataset: &'a Dataset,
    list: &'a MappingList,
    selection: &'a Selection,
    consumer: &'a dyn Consumer,
    strict: bool,
    /// About how much comes through each mapping.
    mapping_bytes: usize,
}

impl VirtualRead<'_> {
    fn read_source(&self, mappings: &[&Mapping]) -> Result<()> {
        let Self { reader, dataset, selection, consumer, mapping_bytes: bytes, .. } = *self;
        let node = match open_needed_source(reader, Relation::VirtualSource, mappings, selection) {
            Err(error) if error.is_absence() && !self.strict => None,
            opened => opened?,
        };
        let Some(node) = node else { return Ok(()) };
        // Mappings that may overlap stay on one thread.
        let cost = if self.list.is_ordered { mappings.len() * bytes / COPY_SPEED } else { 0 };
        let tasks = Tasks { numbers: 0..mappings.len(), bytes, cost, order: Order::Lanes };
        nested(|| {
            node.read_beside(reader, |source| {
                let described = source.dataset()?;
                let adapter = Adapter::new(source, &described, reader, dataset, consumer)?;
                let consumer = adapter.as_ref().map_or(consumer, |adapter| adapter as &dyn Consumer);
                tasks.run(&schedule::each(|at| self.read_mapping(mappings[at], source, &described, consumer)))
            })
        })
    }

    fn read_mapping(
        &self,
        mapping: &Mapping,
        reader: &Reader,
        source: &Dataset,
        consumer: &dyn Consumer,
    ) -> Result<()> {
        let is_fixed = mapping.source_len.is_none() && mapping.source != StoredSelection::All;
        let corner = is_fixed.then(|| Corner::find(reader, source, &mapping.source)).flatten();
        mapping.translate(self.selection, source, self.strict, &mut |part| match &corner {
            Some(corner) => corner.read(reader, source, part, consumer),
            None => source.read(reader, part, consumer),
        })
    }
}
