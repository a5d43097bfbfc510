//! HDF5 filters as functions on buffers.

pub mod block;
mod context;
mod error;
pub mod id;
pub mod stream;

pub use context::{ChunkContext, Number, NumberKind};
pub use error::{Error, Result};
