//! The two B-trees. Their users say what a key or a record means.

mod v1;
mod v1_edit;
mod v2;
mod v2_edit;
mod v2_node;
mod v2_shadow;

pub use v1::BTreeCursor;
pub(crate) use v1::{BTree1, TreeKind};
pub(crate) use v1_edit::Side;
pub(crate) use v2::{BTree2, NEW_PERCENTS};
pub(crate) use v2_edit::Position;

use std::cmp::Ordering;

use crate::Result;

/// A binary search over `count` items whose comparison, item against target, can fail.
pub(crate) fn search(
    count: usize,
    mut compare: impl FnMut(usize) -> Result<Ordering>,
) -> Result<std::result::Result<usize, usize>> {
    let (mut low, mut high) = (0, count);
    while low < high {
        let middle = low.midpoint(high);
        match compare(middle)? {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return Ok(Ok(middle)),
            Ordering::Greater => high = middle,
        }
    }
    Ok(Err(low))
}
