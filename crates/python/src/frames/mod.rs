//! The kernels of `hyperslab.frames`.

mod project;
mod reduce;
mod rings;
mod source;
mod storage;

pub use project::Projection;
pub use reduce::reduce_frames;
pub use rings::{Rings, split_pixels};
pub use source::can_fuse;
pub use storage::{missing_frames, referrers, restore_referrers, stored_dtypes, unmapped_pixels};
