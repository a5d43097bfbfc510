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
use crate::file::{Relation, open_needed_source};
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
    let read_source = |mappings: &[&Mapping]| {
        let node = match open_needed_source(reader, Relation::VirtualSource, mappings, selection) {
            Err(error) if error.is_absence() && !strict => None,
            opened => opened?,
        };
        let Some(node) = node else { return Ok(()) };
        // Mappings that may overlap stay on one thread.
        let cost = if list.is_ordered { mappings.len() * mapping_bytes / COPY_SPEED } else { 0 };
        let tasks = Tasks { numbers: 0..mappings.len(), bytes: mapping_bytes, cost, order: Order::Lanes };
        node.read_as_source(reader, |source| {
            let described = source.dataset()?;
            let adapter = Adapter::new(source, &described, reader, dataset, consumer)?;
            let consumer = adapter.as_ref().map_or(consumer, |adapter| adapter as &dyn Consumer);
            let read =
                |at: usize| read_mapping(mappings[at], source, &described, selection, strict, consumer);
            tasks.run(&schedule::each(read))
        })
    };
    let mut first = 0;
    while first < by_source.len() {
        let (numbers, bytes) = (list.disjoint_from(&by_source, first), bytes / by_source.len());
        let cost = numbers.len() * (SOURCE_COST_BYTES + bytes / COPY_SPEED);
        first = numbers.end;
        Tasks { numbers, bytes, cost, order: Order::InTurn }
            .run(&schedule::each(|number| read_source(by_source[number])))?;
    }
    Ok(())
}

fn read_mapping(
    mapping: &Mapping,
    reader: &Reader,
    source: &Dataset,
    selection: &Selection,
    strict: bool,
    consumer: &dyn Consumer,
) -> Result<()> {
    let is_fixed = mapping.source_len.is_none() && mapping.source != StoredSelection::All;
    let corner = is_fixed.then(|| Corner::find(reader, source, &mapping.source)).flatten();
    mapping.translate(selection, source, strict, &mut |part| match &corner {
        Some(corner) => corner.read(reader, source, part, consumer),
        None => source.read(reader, part, consumer),
    })
}
