//! The description of a type in n-bit's parameters. Sizes are in bytes.
//!
//! ```text
//! number     1, size, byte order (1 is big-endian), precision, bit offset
//! array      2, size, the item's type
//! compound   3, size, number of members, then each member's byte offset and type
//! other      4, size
//! ```

use std::ops::Range;

use super::NAME;
use crate::stream::word::is_word_size;
use crate::{Error, Number, Result};

const NUMBER: u32 = 1;
const ARRAY: u32 = 2;
const COMPOUND: u32 = 3;
const OTHER: u32 = 4;

const MAX_DEPTH: usize = 64;
const MAX_NUMBER_SIZE: usize = 256;

/// Where the significant bits of an item are. An array is a run of its items, so it needs no variant.
pub(super) enum Layout {
    Word(Field),
    /// Members are in packing order. Each range lies within `size` and holds whole items.
    Record {
        size: usize,
        members: Vec<(Range<usize>, Layout)>,
    },
}

/// At least one bit, all within a word of 1, 2, 4 or 8 bytes.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub size: usize,
    pub big_endian: bool,
    pub precision: u32,
    pub offset: u32,
}

impl Layout {
    /// The size and layout of an element.
    pub fn parse(mut description: &[u32]) -> Result<(usize, Self)> {
        parse_type(&mut description, 0)
    }

    fn item_size(&self) -> usize {
        match *self {
            Self::Word(Field { size, .. }) | Self::Record { size, .. } => size,
        }
    }

    fn byte(bits: Range<u32>) -> Self {
        Self::Word(Field { size: 1, big_endian: false, precision: bits.end - bits.start, offset: bits.start })
    }
}

pub(super) fn describe(size: usize, number: Number) -> [u32; 5] {
    let size = size.try_into().unwrap_or(u32::MAX);
    [NUMBER, size, number.big_endian.into(), number.precision.into(), number.bit_offset.into()]
}

fn invalid(fault: &str) -> Error {
    Error::damaged(NAME, format!("the type in the parameters {fault}"))
}

fn next(rest: &mut &[u32]) -> Result<u32> {
    rest.split_off_first().copied().ok_or_else(|| invalid("is cut short"))
}

fn parse_type(rest: &mut &[u32], depth: usize) -> Result<(usize, Layout)> {
    if depth > MAX_DEPTH {
        return Err(invalid("is nested too deeply"));
    }
    let (class, size) = (next(rest)?, next(rest)? as usize);
    let layout = match class {
        NUMBER => parse_number(rest, size)?,
        ARRAY => parse_array(rest, depth)?,
        COMPOUND => parse_compound(rest, size, depth)?,
        OTHER => Layout::byte(0..8),
        _ => return Err(invalid(&format!("has the unknown class {class}"))),
    };
    if size == 0 || size % layout.item_size() != 0 {
        return Err(invalid(&format!("has the impossible size {size}")));
    }
    Ok((size, layout))
}

fn parse_number(rest: &mut &[u32], size: usize) -> Result<Layout> {
    let (order, precision, offset) = (next(rest)?, next(rest)?, next(rest)?);
    let end = offset.saturating_add(precision);
    if order > 1 || precision == 0 || size > MAX_NUMBER_SIZE || end as usize > 8 * size {
        return Err(invalid(&format!(
            "has {precision} bits from bit {offset} of {size} bytes in order {order}"
        )));
    }
    let big_endian = order == 1;
    if is_word_size(size) {
        return Ok(Layout::Word(Field { size, big_endian, precision, offset }));
    }
    let members = (offset / 8..end.div_ceil(8)).rev().map(|byte| {
        let place = if big_endian { size - 1 - byte as usize } else { byte as usize };
        (place..place + 1, Layout::byte(offset.saturating_sub(8 * byte)..(end - 8 * byte).min(8)))
    });
    Ok(Layout::Record { size, members: members.collect() })
}

fn parse_array(rest: &mut &[u32], depth: usize) -> Result<Layout> {
    let nested = matches!(rest.first(), Some(&(ARRAY | COMPOUND)));
    let (_, item) = parse_type(rest, depth + 1)?;
    // After such an array libhdf5 loses its place in the parameters, and packs other bits than they describe.
    if nested && !rest.is_empty() {
        return Err(Error::unsupported(NAME, "a member after an array of arrays or compounds"));
    }
    Ok(item)
}

fn parse_compound(rest: &mut &[u32], size: usize, depth: usize) -> Result<Layout> {
    let mut members = Vec::new();
    // Members that add up to no more than the whole keep the work in proportion to the chunk.
    let mut unused = size;
    for _ in 0..next(rest)? {
        let start = next(rest)? as usize;
        let (length, member) = parse_type(rest, depth + 1)?;
        if length > unused || start > size - length {
            return Err(invalid("has a member that does not fit"));
        }
        unused -= length;
        members.push((start..start + length, member));
    }
    Ok(Layout::Record { size, members })
}
