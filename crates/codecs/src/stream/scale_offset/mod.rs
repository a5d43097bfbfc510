//! Scale-offset. Each element becomes a code: its distance from the chunk's minimum, for a float in steps of
//! a power of ten. If the dataset has a fill value, the code of all ones stands for it.
//!
//! ```text
//! u32       bits in a code, little-endian
//! u8        size of the minimum: 8
//! 16 bytes  the minimum, little-endian, then zeros
//! ...       the codes, highest bit first, in `bits / 8 + 1` bytes;
//!           or, if a code is as wide as an element, the elements themselves, little-endian
//! ```

mod float;
mod integer;
mod params;

use self::params::{Method, Params};
use hyperslab_memory as memory;

use super::Filter;
use super::bits::{BitReader, BitWriter};
use super::word::{self, with_word_size};
use crate::{ChunkContext, Error, Result, buffer};

const NAME: &str = "scale-offset";
const HEADER_SIZE: usize = 21;

pub(super) struct ScaleOffset;

/// How one chunk's codes are to be read.
#[derive(Clone, Copy)]
struct Header {
    bits: u32,
    minimum: u64,
}

impl Header {
    fn parse(bytes: &[u8; HEADER_SIZE]) -> Self {
        let &[a, b, c, d, size, ref minimum @ ..] = bytes;
        let minimum =
            minimum[..usize::from(size.min(8))].iter().rfold(0, |high, &low| high << 8 | u64::from(low));
        Self { bits: u32::from_le_bytes([a, b, c, d]), minimum }
    }
}

impl Filter for ScaleOffset {
    fn decode(&self, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let params = Params::parse(params)?;
        if params.stores_as_is() {
            return buffer::copy(NAME, stored, out);
        }
        let cut_short = || Error::cut_short(NAME);
        let out = buffer::claim(NAME, out, params.chunk_size())?;
        let (header, body) = stored.split_first_chunk().ok_or_else(cut_short)?;
        let header = Header::parse(header);
        if header.bits > params.element_bits() {
            let cause = format!("codes of {} bits are wider than an element", header.bits);
            return Err(Error::damaged(NAME, cause));
        }
        if (u64::from(params.count) * u64::from(header.bits)).div_ceil(8) > body.len() as u64 {
            return Err(cut_short());
        }
        match params.method {
            _ if header.bits == params.element_bits() => copy_elements(&params, body, out),
            Method::Integer { .. } => with_word_size!(params.size, N => {
                unpack::<N>(&params, header, body, out, |code| code.wrapping_add(header.minimum));
            }),
            Method::Single { digits } => float::decode::<f32, 4>(&params, digits, header, body, out),
            Method::Double { digits } => float::decode::<f64, 8>(&params, digits, header, body, out),
        }
        Ok(out.len())
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let params = Params::parse(params)?;
        if params.stores_as_is() {
            return buffer::keep(data, out);
        }
        if data.len() as u64 != params.chunk_size() {
            let cause = format!("it is set up for {} bytes, not {}", params.chunk_size(), data.len());
            return Err(Error::refused(NAME, cause));
        }
        out.clear();
        memory::reserve(out, HEADER_SIZE + data.len() + 1)?;
        // A chunk that needs every bit skips the filter. libhdf5 would write it with codes as wide as the
        // elements, which is longer, and which its own releases 1.14.4 and 1.14.6 refuse to read.
        Ok(match params.method {
            Method::Integer { signed, bits } => {
                with_word_size!(params.size, N => integer::encode::<N>(&params, signed, bits, data, out))
            }
            Method::Single { digits } => float::encode::<f32, 4>(&params, digits, data, out),
            Method::Double { digits } => float::encode::<f64, 8>(&params, digits, data, out),
        })
    }

    fn complete_params(&self, options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
        params::complete(options, context)
    }
}

/// Copies little-endian elements into the dataset's byte order.
fn copy_elements(params: &Params, body: &[u8], out: &mut [u8]) {
    out.copy_from_slice(&body[..out.len()]);
    if params.big_endian {
        with_word_size!(params.size, N => out.as_chunks_mut::<N>().0.iter_mut().for_each(|bytes| bytes.reverse()));
    }
}

/// Fills `out` with the fill value or the `value` of each code.
#[inline(always)]
fn unpack<const N: usize>(
    params: &Params,
    header: Header,
    body: &[u8],
    out: &mut [u8],
    value: impl Fn(u64) -> u64,
) {
    // Codes are narrower than 64 bits, so without a fill value none matches.
    let (fill_code, fill) = params.fill.map_or((u64::MAX, 0), |fill| (word::low_bits(header.bits), fill));
    let mut reader = BitReader::new(body);
    for element in out.as_chunks_mut::<N>().0 {
        let code = reader.read_wide(header.bits);
        let bits = std::hint::select_unpredictable(code == fill_code, fill, value(code));
        *element = word::store(bits, params.big_endian);
    }
}

/// The bits needed for codes up to `largest` and for the fill value's, if that is less than an element has.
fn code_bits(params: &Params, largest: u64) -> Option<u32> {
    let bits = u64::BITS - largest.checked_add(params.fill.is_some().into())?.leading_zeros();
    (bits < params.element_bits()).then_some(bits)
}

/// Fills `out`, which is empty and has room, with a chunk of these codes.
#[inline(always)]
fn pack(header: Header, codes: impl ExactSizeIterator<Item = u64>, out: &mut Vec<u8>) {
    let size = codes.len() as u64 * u64::from(header.bits) / 8 + 1;
    out.extend(header.bits.to_le_bytes());
    out.push(8);
    out.extend(header.minimum.to_le_bytes());
    out.resize(HEADER_SIZE + size as usize, 0);
    let mut writer = BitWriter::new(&mut out[HEADER_SIZE..]);
    for code in codes {
        writer.write_wide(code, header.bits);
    }
}
