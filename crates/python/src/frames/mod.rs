//! The kernels of `hyperslab.frames`.

mod project;
mod reduce;
mod source;

pub use project::Projection;
pub use reduce::reduce_frames;
pub use source::{can_fuse, missing_frames};
