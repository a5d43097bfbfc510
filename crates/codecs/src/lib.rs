//! HDF5 filters as functions on buffers.

pub mod block;
mod buffer;
mod context;
mod error;
pub mod id;
mod libraries;
mod lz;
pub mod stream;

pub use context::{ChunkContext, Number, NumberKind};
pub use error::{Error, Result};

/// Whether the filter with this identifier is built in.
pub fn handles(id: u16) -> bool {
    block::handles(id) || stream::handles(id)
}

/// [`block::decode`] or [`stream::decode`], whichever has the filter.
pub fn decode(id: u16, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
    (if block::handles(id) { block::decode } else { stream::decode })(id, params, stored, out)
}

/// [`block::encode`] or [`stream::encode`], whichever has the filter.
pub fn encode(id: u16, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
    (if block::handles(id) { block::encode } else { stream::encode })(id, params, data, out)
}

/// [`block::complete_params`] or [`stream::complete_params`], whichever has the filter.
pub fn complete_params(id: u16, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
    (if block::handles(id) { block::complete_params } else { stream::complete_params })(id, options, context)
}
