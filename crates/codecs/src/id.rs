//! The identifiers that The HDF Group has registered for the built-in filters.

pub const DEFLATE: u16 = 1;
pub const SHUFFLE: u16 = 2;
pub const FLETCHER32: u16 = 3;
pub const SZIP: u16 = 4;
pub const NBIT: u16 = 5;
pub const SCALE_OFFSET: u16 = 6;
pub const LZO: u16 = 305;
pub const BZIP2: u16 = 307;
pub const LZF: u16 = 32000;
pub const BLOSC: u16 = 32001;
pub const LZ4: u16 = 32004;
pub const BITSHUFFLE: u16 = 32008;
pub const ZSTD: u16 = 32015;
pub const BLOSC2: u16 = 32026;
