//! Comparing two versions of a dataset by their slots, without reading any element.

use std::collections::BTreeMap;

use hyperslab_engine::{Node, Result};
use hyperslab_format::Dims;

use crate::grid::Grid;
use crate::store::number_of;

/// A chunk that two versions of a dataset do not share.
pub struct Difference {
    pub start: Dims,
    pub extent: Dims,
    /// Whether each of the two stores a chunk of exactly this extent.
    pub stored: [bool; 2],
}

/// The chunks in which two versions of one dataset differ. `None` stands for a version without it.
pub fn differences(datasets: [Option<&Node>; 2]) -> Result<Vec<Difference>> {
    let mut boxes = BTreeMap::<_, [Option<(u64, u64)>; 2]>::new();
    for (side, dataset) in datasets.into_iter().enumerate() {
        let Some(dataset) = dataset else { continue };
        let (slots, grid, store) = dataset.read(|reader| {
            let grid = Grid::of_committed(reader)?;
            Ok((grid.slots(reader.snapshot)?, grid, number_of(reader, dataset)?))
        })?;
        for (position, slot) in slots {
            boxes.entry((grid.start(&position), grid.extent(&position))).or_default()[side] =
                Some((store, slot));
        }
    }
    let difference = |((start, extent), [old, new]): (_, [Option<(u64, u64)>; 2])| {
        (old != new).then_some(Difference { start, extent, stored: [old.is_some(), new.is_some()] })
    };
    Ok(boxes.into_iter().filter_map(difference).collect())
}
