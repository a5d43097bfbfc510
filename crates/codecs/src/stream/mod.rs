//! Filters that turn a whole chunk into one stream.
//!
//! Every function works on the calling thread, and any number of threads may call at once.

mod bits;
mod bzip2;
mod deflate;
mod fletcher32;
mod lz4;
mod lzf;
mod lzo;
mod nbit;
mod scale_offset;
mod szip;
mod word;
mod zstd;

pub use fletcher32::strip as strip_fletcher32;
pub use zstd::decode_start as decode_zstd_start;

use crate::{ChunkContext, Error, Result, id};

/// One filter's side of the functions below, with the same contracts.
trait Filter {
    fn decode(&self, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize>;
    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool>;
    fn complete_params(&self, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>>;
}

fn find(id: u16) -> Option<&'static dyn Filter> {
    Some(match id {
        id::DEFLATE => &deflate::Deflate,
        id::FLETCHER32 => &fletcher32::Fletcher32,
        id::SZIP => &szip::Szip,
        id::NBIT => &nbit::Nbit,
        id::SCALE_OFFSET => &scale_offset::ScaleOffset,
        id::LZO => &lzo::Lzo,
        id::BZIP2 => &bzip2::Bzip2,
        id::LZF => &lzf::Lzf,
        id::LZ4 => &lz4::Lz4,
        id::ZSTD => &zstd::Zstd,
        _ => return None,
    })
}

fn require(id: u16) -> Result<&'static dyn Filter> {
    find(id).ok_or_else(|| Error::unsupported("a filter", format!("identifier {id}")))
}

/// Whether the filter with this identifier is one of this module's.
pub fn handles(id: u16) -> bool {
    find(id).is_some()
}

/// Undoes a filter, and returns how many bytes at the start of `out` are the result.
///
/// `out` may hold old bytes and be longer than needed; bytes past the result may change. If it is too short
/// the data counts as damaged. Nothing is allocated by a size read from the data.
pub fn decode(id: u16, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
    require(id)?.decode(params, stored, out)
}

/// Applies a filter, replacing the contents of `out`.
///
/// `false` means that `out` is of no use, and that the chunk must be stored without this filter and with its
/// mask bit set. LZF, LZO and szip answer so if the data does not shrink; szip and n-bit if they would drop
/// set bits; scale-offset if the values need their full precision, as a NaN does.
pub fn encode(id: u16, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
    require(id)?.encode(params, data, out)
}

/// Turns a user's options, as libhdf5's property list takes them, into the parameters to store with a new
/// dataset.
pub fn complete_params(id: u16, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
    require(id)?.complete_params(options, context)
}

/// The number of elements in a chunk, if a parameter can hold it.
fn element_count(context: &ChunkContext) -> Option<u32> {
    context.chunk_shape.iter().try_fold(1u32, |count, &extent| count.checked_mul(extent.try_into().ok()?))
}

/// The error for options that are not what `filter` takes.
fn bad_options(filter: &'static str, expected: &str, options: &[u32]) -> Error {
    Error::refused(filter, format!("it takes {expected}, not the options {options:?}"))
}
