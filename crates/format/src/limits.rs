//! Bounds on what a file may declare, set well above what real files hold.

/// The most axes of a dataspace or an array type, as in libhdf5.
pub const RANK: usize = 32;
/// The deepest nesting of compound, array, enum and variable-length types.
pub const TYPE_DEPTH: usize = 64;
/// The most filters in a pipeline: a chunk's mask has one bit for each.
pub const FILTERS: usize = 32;
/// The largest decoded chunk, in bytes.
pub const CHUNK_BYTES: u64 = 16 << 30;
/// The largest block of a fractal heap that is decoded or made, in bytes.
pub const HEAP_BLOCK_BYTES: u64 = 64 << 20;
