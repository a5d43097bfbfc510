//! What the byte-oriented LZ formats share, and the two of them that run inside blocks.

pub(crate) mod blosclz;
mod copy;
mod length;
pub(crate) mod lz4;
mod search;
mod writer;

pub(crate) use copy::{copy_literals, copy_match, extend_period};
pub(crate) use search::{Match, Search};
pub(crate) use writer::Writer;
