//! The kernels of `hyperslab.frames`.

mod project;
mod reduce;
mod rings;
mod source;
mod split;
mod storage;

pub use project::Projection;
pub use reduce::reduce_frames;
pub use rings::Rings;
pub use source::can_fuse;
pub use split::{grid_corners, split_pixels};
pub use storage::{
    has_own_chunks, missing_frames, referrers, restore_referrers, stored_dtypes, unmapped_pixels,
};
