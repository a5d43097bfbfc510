//! Which elements an operation touches, and where each one is in the caller's buffer.
//!
//! A [`Selection`] is cut by a [`Plan`] into a [`Piece`] for each chunk or block, and a piece becomes
//! [`Runs`]: pairs of positions in that chunk and in the buffer. A virtual mapping is two [`Pattern`]s, through
//! which [`translate`] turns a selection into those of the source.

mod axis;
mod copy;
mod grid;
mod nest;
mod pattern;
mod plan;
mod runs;
mod selection;
#[cfg(test)]
mod tests;
mod translate;

pub use axis::Axis;
pub(crate) use axis::Numbers;
pub(crate) use copy::{copy_run, repeat_first};
pub(crate) use grid::{Block, Grid, volume};
pub(crate) use nest::Nest;
pub(crate) use pattern::{Line, MAX_ROWS, Pattern, too_many_rows};
pub(crate) use plan::{Piece, Plan};
pub use runs::{Run, Runs};
pub(crate) use selection::Points;
pub use selection::Selection;
pub(crate) use translate::{overlap, translate};
