//! Stored selections as plain tuples: kind, rank and numbers, with -1 for unlimited.

use format::{Slab, StoredSelection};

use crate::prelude::*;

pub type SelectionTuple = (String, usize, Vec<i64>);

pub fn to_tuple(selection: &StoredSelection) -> SelectionTuple {
    let (kind, rank, numbers) = match selection {
        StoredSelection::None => ("none", 0, Vec::new()),
        StoredSelection::All => ("all", 0, Vec::new()),
        StoredSelection::Points { rank, coordinates } => ("points", *rank, coordinates.clone()),
        StoredSelection::Blocks { rank, corners } => ("blocks", *rank, corners.clone()),
        StoredSelection::Regular(slabs) => (
            "regular",
            slabs.len(),
            slabs.iter().flat_map(|slab| [slab.start, slab.stride, slab.count, slab.block]).collect(),
        ),
    };
    (kind.into(), rank, numbers.into_iter().map(u64::cast_signed).collect())
}

pub fn from_tuple((kind, rank, numbers): SelectionTuple) -> PyResult<StoredSelection> {
    let numbers: Vec<u64> = numbers.into_iter().map(i64::cast_unsigned).collect();
    let slab = |&[start, stride, count, block]: &[u64; 4]| Slab { start, stride, count, block };
    Ok(match (kind.as_str(), rank) {
        ("none", _) => StoredSelection::None,
        ("all", _) | ("regular", 0) => StoredSelection::All,
        ("points", 1..) if numbers.len().is_multiple_of(rank) => {
            StoredSelection::Points { rank, coordinates: numbers }
        }
        ("blocks", 1..) if numbers.len().is_multiple_of(2 * rank) => {
            StoredSelection::Blocks { rank, corners: numbers }
        }
        ("regular", _) if numbers.len() == 4 * rank => {
            StoredSelection::Regular(numbers.as_chunks().0.iter().map(slab).collect())
        }
        _ => {
            return Err(PyValueError::new_err(format!(
                "a selection of kind {kind} cannot have {} numbers",
                numbers.len()
            )));
        }
    })
}
