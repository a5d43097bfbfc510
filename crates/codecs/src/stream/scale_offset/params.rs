//! Scale-offset's 20 parameters.
//!
//! ```text
//! 0     method: 0 scales floats by a power of ten, 2 is for integers (1 is reserved, and nothing writes it)
//! 1     signed: a float's decimal digits, or the bits in an integer's code, 0 to choose them for each chunk
//! 2     elements in a chunk
//! 3     class: 0 integer, 1 float
//! 4     size of an element
//! 5     1 for a signed integer
//! 6     1 for big-endian
//! 7     1 if there is a fill value
//! 8, 9  the fill value's low and high 32 bits
//! ```

use super::NAME;
use crate::stream::{bad_options, element_count, word};
use crate::{ChunkContext, Error, NumberKind, Result};

const COUNT: usize = 20;
const DECIMAL_METHOD: u32 = 0;
const INTEGER_METHOD: u32 = 2;
const INTEGER_CLASS: u32 = 0;
const FLOAT_CLASS: u32 = 1;

#[derive(Clone, Copy)]
pub(super) enum Method {
    Integer { signed: bool, bits: u32 },
    Single { digits: i32 },
    Double { digits: i32 },
}

pub(super) struct Params {
    pub method: Method,
    pub count: u32,
    /// 1, 2, 4 or 8.
    pub size: usize,
    pub big_endian: bool,
    pub fill: Option<u64>,
}

impl Params {
    pub fn parse(params: &[u32]) -> Result<Self> {
        let invalid = || Error::damaged(NAME, format!("the parameters {params:?} are not valid"));
        let Some(&[method, factor, count, class, size, sign, order, has_fill, low, high]) =
            params.first_chunk()
        else {
            return Err(invalid());
        };
        let factor = factor.cast_signed();
        let method = match (method, class, size) {
            (INTEGER_METHOD, INTEGER_CLASS, 1 | 2 | 4 | 8) if factor <= 8 * size as i32 => {
                Method::Integer { signed: sign == 1, bits: factor.max(0) as u32 }
            }
            (DECIMAL_METHOD, FLOAT_CLASS, 4) => Method::Single { digits: factor },
            (DECIMAL_METHOD, FLOAT_CLASS, 8) => Method::Double { digits: factor },
            _ => return Err(invalid()),
        };
        let fill = (u64::from(high) << 32 | u64::from(low)) & word::low_bits(8 * size);
        Ok(Self {
            method,
            count,
            size: size as usize,
            big_endian: order == 1,
            fill: (has_fill == 1).then_some(fill),
        })
    }

    pub fn element_bits(&self) -> u32 {
        8 * self.size as u32
    }

    pub fn chunk_size(&self) -> u64 {
        u64::from(self.count) * self.size as u64
    }

    /// Asked to keep every bit of an integer, libhdf5 writes no header either.
    pub fn stores_as_is(&self) -> bool {
        matches!(self.method, Method::Integer { bits, .. } if bits == self.element_bits())
    }
}

pub(super) fn complete(options: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
    let size = context.element_size;
    let number = context
        .number
        .filter(|number| match number.kind {
            NumberKind::Float => matches!((size, number.precision), (4, 32) | (8, 64)),
            NumberKind::Signed | NumberKind::Unsigned => word::is_word_size(size),
        })
        .ok_or_else(|| {
            Error::refused(NAME, "it takes integers of 1, 2, 4 or 8 bytes and floats of 4 or 8")
        })?;
    let (method, class, expected) = match number.kind {
        NumberKind::Float => (DECIMAL_METHOD, FLOAT_CLASS, "method 0 and a number of digits for floats"),
        _ => (INTEGER_METHOD, INTEGER_CLASS, "method 2 and at most an element's bits for integers"),
    };
    let factor = match *options {
        [asked, factor, ..] if asked == method => factor,
        _ => return Err(bad_options(NAME, expected, options)),
    };
    let count =
        element_count(context).ok_or_else(|| Error::refused(NAME, "a chunk has too many elements"))?;
    // To libhdf5 the default of zeros is a fill value like any other.
    let fill = match context.fill_value {
        None => 0,
        Some(bytes) if bytes.len() != size => {
            return Err(Error::refused(NAME, "the fill value is not one element"));
        }
        Some(bytes) => {
            word::with_word_size!(size, N => word::load(&bytes.as_chunks::<N>().0[0], number.big_endian))
        }
    };
    let signed = number.kind == NumberKind::Signed;
    let mut params = vec![method, factor, count, class, size as u32, signed.into(), number.big_endian.into()];
    params.extend([1, fill as u32, (fill >> 32) as u32]);
    params.resize(COUNT, 0);
    Params::parse(&params).map_err(|_| bad_options(NAME, expected, options))?;
    Ok(params)
}
