//! Which elements an operation touches, and where each one is in the caller's buffer.
//!
//! A [`Selection`] is cut by a [`Plan`] into a [`Piece`] for each chunk or block, and a piece becomes
//! [`Runs`]: pairs of positions in that chunk and in the buffer.

mod axis;
mod copy;
mod nest;
mod plan;
mod runs;
mod selection;
#[cfg(test)]
mod tests;

pub use axis::Axis;
pub(crate) use axis::Numbers;
pub(crate) use copy::copy_run;
pub(crate) use nest::Nest;
pub(crate) use plan::{Piece, Plan};
pub use runs::{Run, Runs};
pub(crate) use selection::Points;
pub use selection::Selection;
