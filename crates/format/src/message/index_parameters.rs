//! The parameters of the chunk indexes that we create. The layout message and each index's header both have them.

// libhdf5 always uses these for its arrays.
pub const PAGE_BITS: u8 = 10;
pub const NUMBER_BITS: u8 = 32;
pub const INDEX_ENTRIES: u8 = 4;
pub const SMALLEST_BLOCK: u8 = 16;
pub const FEWEST_BLOCKS: u8 = 4;

/// The bytes of a version 2 B-tree's node. Each change copies a node of every level, so they are small.
pub fn node_size(rank: usize) -> usize {
    if rank <= 4 { 512 } else { 2048 }
}
