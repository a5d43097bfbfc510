//! The attribute message (section IV.A.2.m).
//!
//! ```text
//! version(1) flags(1) name size(2) type size(2) space size(2) [version 3: character set(1)]
//! name datatype dataspace value
//! ```
//! Version 1 has no flags, and pads the name, the type and the space to multiples of 8 bytes.

use hyperslab_memory as memory;

use super::Dataspace;
use crate::cursor::{Cursor, until_nul};
use crate::encoder::{Encoder, check_c_string};
use crate::header::{owner, resolve};
use crate::{Address, Bytes, Error, MessageKind, Result, Source, Widths};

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

/// An attribute to store.
#[derive(Clone, Copy, Debug)]
pub struct NewAttribute<'a> {
    pub name: &'a [u8],
    /// A datatype message, or with `shared_type` a [`shared_pointer`](crate::shared_pointer).
    pub datatype: &'a [u8],
    pub shared_type: bool,
    pub dataspace: &'a Dataspace,
    pub value: &'a [u8],
}

impl NewAttribute<'_> {
    pub(crate) fn encode(&self, widths: Widths) -> Result<Vec<u8>> {
        check_c_string(self.name)?;
        self.dataspace.check_fits(widths)?;
        let dataspace = self.dataspace.encode(widths);
        // The message and its way into a heap take a copy each, and a buffer may double.
        memory::ensure(self.value.len().saturating_mul(3))?;
        let mut out = Encoder::new(widths);
        out.u8(3).u8(if self.shared_type { SHARED_TYPE } else { 0 });
        for (part, size) in
            [("name", self.name.len() + 1), ("type", self.datatype.len()), ("shape", dataspace.len())]
        {
            let too_long =
                |_| Error::Invalid(format!("an attribute's {part} has {size} bytes, and at most 65535 fit"));
            out.u16(size.try_into().map_err(too_long)?);
        }
        out.u8((!self.name.is_ascii()).into()).bytes(self.name).u8(0);
        Ok(out.bytes(self.datatype).bytes(&dataspace).bytes(self.value).finish())
    }
}

impl Attribute {
    pub(crate) fn parse(message: Bytes, creation_order: u32) -> Result<Self> {
        let mut cursor = Cursor::new(STRUCTURE, &message, Widths::default());
        let version = cursor.version(1..=3)?;
        let flags =
            if version == 1 { cursor.skip(1).map(|()| 0) } else { cursor.flags(SHARED_TYPE | SHARED_SPACE) }?;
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
        let value_start = cursor.position();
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

    /// The named type that this attribute uses, if any.
    pub fn shared_owner(&self, widths: Widths) -> Result<Option<Address>> {
        if self.flags & SHARED_TYPE == 0 {
            Ok(None)
        } else {
            owner(widths, &self.message[self.datatype.clone()])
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
