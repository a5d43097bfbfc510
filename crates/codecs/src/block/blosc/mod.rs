//! The Blosc filter, which stores a bare chunk, and the Blosc2 filter, which stores a frame of chunks.

mod chunk;
mod compressed;
mod decoder;
mod encoder;
mod filters;
mod frame;
mod header;
mod msgpack;
mod params;
mod streams;
mod tiling;

pub(super) use decoder::{Blocks, decode};
pub(super) use encoder::Encoder;
pub(super) use params::complete_params;

use crate::Error;

const NAME: &str = "Blosc";
const FRAME_NAME: &str = "Blosc2";
const LARGEST_CHUNK: usize = i32::MAX as usize - header::EXTENDED_LEN;

fn cut_short() -> Error {
    Error::cut_short(NAME)
}
