//! A dataset's description, its filters and its chunks.

pub(crate) mod cache;
mod chunks;
mod description;
mod pipeline;
pub(crate) mod raw_files;

pub use chunks::StoredChunk;
pub use description::Dataset;
pub(crate) use pipeline::Pipeline;
pub use pipeline::is_builtin_filter;
