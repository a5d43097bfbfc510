//! The filter pipeline message (section IV.A.2.l).
//!
//! ```text
//! version(1) count(1) [version 1: reserved(6)], then for each filter:
//! id(2) [name size(2)] flags(2) parameter count(2) name parameters(4 each) [version 1: padding]
//! ```
//! Version 2 has no name for the IDs below 256.

use crate::cursor::{Cursor, until_nul};
use crate::encoder::Encoder;
use crate::{Result, Widths, limits};

const FIRST_NAMED_ID: u16 = 256;
const OPTIONAL: u16 = 0x01;

/// One stage of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Filter {
    pub id: u16,
    /// Whether a writer may skip the filter for a chunk.
    pub optional: bool,
    pub name: Vec<u8>,
    pub params: Vec<u32>,
}

impl Filter {
    /// The filters in the order in which a writer applies them.
    pub fn parse_pipeline(bytes: &[u8]) -> Result<Vec<Self>> {
        let mut cursor = Cursor::new("filter pipeline", bytes, Widths::default());
        let (version, count) = (cursor.version(1..=2)?, cursor.count(1)?);
        if count > limits::FILTERS {
            return Err(cursor.damaged(format!("it has {count} filters")));
        }
        cursor.skip(if version == 1 { 6 } else { 0 })?;
        (0..count).map(|_| Self::parse(&mut cursor, version)).collect()
    }

    /// The message for at most [`limits::FILTERS`] filters.
    pub fn encode_pipeline(filters: &[Self]) -> Vec<u8> {
        let mut encoder = Encoder::new(Widths::default());
        encoder.u8(2).u8(filters.len() as u8);
        for filter in filters {
            let mut name = Vec::new();
            encoder.u16(filter.id);
            if filter.id >= FIRST_NAMED_ID {
                name.extend(&filter.name);
                name.extend((!name.is_empty()).then_some(0));
                encoder.u16(name.len() as u16);
            }
            encoder
                .u16(if filter.optional { OPTIONAL } else { 0 })
                .u16(filter.params.len() as u16)
                .bytes(&name);
            for &param in &filter.params {
                encoder.u32(param);
            }
        }
        encoder.finish()
    }

    fn parse(cursor: &mut Cursor, version: u8) -> Result<Self> {
        let id = cursor.u16()?;
        let name_size = if version == 1 || id >= FIRST_NAMED_ID { cursor.count(2)? } else { 0 };
        let (flags, count) = (cursor.u16()?, cursor.count(2)?);
        let name = until_nul(cursor.take(name_size)?).to_vec();
        let params = (0..count).map(|_| cursor.u32()).collect::<Result<_>>()?;
        cursor.skip(if version == 1 { count % 2 * 4 } else { 0 })?;
        Ok(Self { id, optional: flags & OPTIONAL != 0, name, params })
    }
}
