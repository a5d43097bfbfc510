//! Sparse products and reductions over stacks of detector frames.
//!
//! A [`Stack`] lends its frames a round at a time. The frames of a round stay compressed where their filter
//! has blocks, and each task decodes the blocks that it needs just before it uses them. The order of every
//! floating-point sum is fixed by the frame's shape, so no result depends on threads, rounds or the processor.

mod corners;
mod missing;
mod project;
mod reduce;
mod rings;
mod screen;
mod simd;
mod split;
mod stack;
mod tasks;
mod window;

pub use corners::{Corners, Grid, Point, Radius};
pub use hyperslab_reduce::{Invalid, ScalarType};
pub use missing::{Missing, has_own_chunks, missing_frames};
pub use project::{Columns, Corrections, Projection};
pub use reduce::{Along, Statistic, reduce};
pub use rings::{Average, ErrorModel, Peak, Pick, RING_ROWS, Rings};
pub use screen::Screen;
pub use simd::Real;
pub use split::{Split, Splitting};
pub use stack::{Numbers, Stack};

/// The pixels that are decoded and used at a time: what bitshuffle puts in a block of 32-bit numbers.
const TILE: usize = 2048;
