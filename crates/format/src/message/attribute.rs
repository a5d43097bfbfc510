//! The attribute message (section IV.A.2.m).
//!
//! ```text
//! version(1) flags(1) name size(2) type size(2) space size(2) [version 3: character set(1)]
//! name datatype dataspace value
//! ```
//! Version 1 has no flags, and pads the name, the type and the space to multiples of 8 bytes.

use super::Dataspace;
use crate::cursor::{Cursor, until_nul};
use crate::header::resolve;
use crate::{Bytes, Error, MessageKind, Result, Source, Widths};

const STRUCTURE: &str = "attribute";
const SHARED_TYPE: u8 = 0x01;
const SHARED_SPACE: u8 = 0x02;

/// An attribute whose parts are found but not yet parsed, so that listing names stays cheap.
#[derive(Clone, Debug)]
pub struct Attribute {
    message: Bytes,
    flags: u8,
    name: std::ops::Range<usize>,
    datatype: std::ops::Range<usize>,
    dataspace: std::ops::Range<usize>,
    value_start: usize,
    pub creation_order: u32,
}

impl Attribute {
    pub(crate) fn parse(message: Bytes, creation_order: u32) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, &message, Widths::default());
        let (version, flags) = (cursor.version(1..=3)?, cursor.u8()?);
        let sizes = [cursor.count(2)?, cursor.count(2)?, cursor.count(2)?];
        cursor.skip(usize::from(version == 3))?;
        let mut part = |size: usize| {
            let start = cursor.position();
            cursor
                .skip(if version == 1 { size.next_multiple_of(8) } else { size })
                .map(|()| start..start + size)
        };
        let (mut name, datatype, dataspace) = (part(sizes[0])?, part(sizes[1])?, part(sizes[2])?);
        name.end = name.start + until_nul(&message[name.clone()]).len();
        let (flags, value_start) = (if version == 1 { 0 } else { flags }, cursor.position());
        Ok(Self { message, flags, name, datatype, dataspace, value_start, creation_order })
    }

    pub fn name(&self) -> &[u8] {
        &self.message[self.name.clone()]
    }

    /// The datatype message, for [`Datatype::parse`](super::Datatype::parse).
    pub fn datatype(&self, source: &dyn Source) -> Result<Bytes> {
        let stored = self.message.slice(self.datatype.clone());
        if self.flags & SHARED_TYPE == 0 {
            Ok(stored)
        } else {
            resolve(source, MessageKind::DATATYPE, &stored)
        }
    }

    pub fn dataspace(&self, source: &dyn Source) -> Result<Dataspace> {
        if self.flags & SHARED_SPACE == 0 {
            return Dataspace::parse(&self.message[self.dataspace.clone()], source.widths());
        }
        let shared = resolve(source, MessageKind::DATASPACE, &self.message.slice(self.dataspace.clone()))?;
        Dataspace::parse(&shared, source.widths())
    }

    /// The stored elements, which the type and the space say are `size` bytes.
    pub fn value(&self, size: u64) -> Result<Bytes> {
        let held = self.message.len() - self.value_start;
        if size > held as u64 {
            return Err(Error::damaged(STRUCTURE, None, format!("it holds {held} of its {size} bytes")));
        }
        Ok(self.message.slice(self.value_start..self.value_start + size as usize))
    }
}
