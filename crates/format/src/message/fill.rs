//! The fill value messages (sections IV.A.2.e and f).
//!
//! ```text
//! old:           size(4) value
//! versions 1, 2: version(1) allocation time(1) write time(1) defined(1) [size(4) value]
//! version 3:     version(1) flags(1) [size(4) value]
//! ```

use super::{Datatype, Layout};
use crate::cursor::Cursor;
use crate::encoder::Encoder;
use crate::{Bytes, MessageKind, ObjectHeader, Result, Source, Widths};

const STRUCTURE: &str = "fill value";
const TIMES: u8 = 0x0f;
const UNDEFINED: u8 = 0x10;
const HAS_VALUE: u8 = 0x20;

/// When libhdf5 writes the fill value into newly allocated space.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FillTime {
    OnAllocation = 0,
    Never = 1,
    #[default]
    IfSet = 2,
}

/// What unwritten elements read as.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FillValue {
    /// One stored element, or `None` for zero bytes.
    pub value: Option<Bytes>,
    pub time: FillTime,
}

impl FillValue {
    pub fn read(source: &dyn Source, header: &ObjectHeader) -> Result<Self> {
        if let Some(bytes) = header.body(source, MessageKind::FILL_VALUE)? {
            let mut cursor = Cursor::new(STRUCTURE, &bytes, source.widths());
            let (time, has_value) = match cursor.version(1..=3)? {
                3 => match cursor.flags(TIMES | UNDEFINED | HAS_VALUE)? {
                    flags if flags & UNDEFINED != 0 && flags & HAS_VALUE != 0 => {
                        return Err(cursor.damaged("it is both undefined and given"));
                    }
                    flags => (flags >> 2 & 3, flags & HAS_VALUE != 0),
                },
                _ => cursor.take(3).map(|fields| (fields[1], fields[2] != 0))?,
            };
            let time = match time {
                0 => FillTime::OnAllocation,
                1 => FillTime::Never,
                _ => FillTime::IfSet,
            };
            return Ok(Self { value: if has_value { value(&mut cursor, &bytes)? } else { None }, time });
        }
        let Some(bytes) = header.body(source, MessageKind::OLD_FILL_VALUE)? else {
            return Ok(Self::default());
        };
        Ok(Self {
            value: value(&mut Cursor::new(STRUCTURE, &bytes, source.widths()), &bytes)?,
            ..Self::default()
        })
    }

    /// Whether libhdf5 leaves old bytes in the space that it allocates for elements of this type, and then
    /// takes them for heap addresses. It never makes such a dataset itself.
    pub fn leaves_stray_pointers(&self, datatype: &Datatype) -> bool {
        let is_written =
            self.time == FillTime::OnAllocation || self.time == FillTime::IfSet && self.value.is_some();
        !is_written && datatype.holds_variable_length()
    }

    /// The fill value to store for elements of this type. Unwritten ones read as they do with `self`.
    #[must_use]
    pub fn for_type(&self, datatype: &Datatype) -> Self {
        match self.leaves_stray_pointers(datatype) {
            true => Self { value: None, time: FillTime::OnAllocation },
            false => self.clone(),
        }
    }

    /// The message, with the allocation time that libhdf5 gives a dataset of this layout.
    pub fn encode(&self, layout: &Layout) -> Vec<u8> {
        let allocation = match layout {
            Layout::Compact(_) => 1,
            Layout::Contiguous { .. } => 2,
            Layout::Chunked(_) | Layout::Virtual(_) => 3,
        };
        let (mut encoder, flags) = (Encoder::new(Widths::default()), allocation | (self.time as u8) << 2);
        match &self.value {
            Some(value) => encoder.u8(3).u8(flags | HAS_VALUE).u32(value.len() as u32).bytes(value).finish(),
            None => encoder.u8(3).u8(flags).finish(),
        }
    }
}

fn value(cursor: &mut Cursor, bytes: &Bytes) -> Result<Option<Bytes>> {
    // Early writers store a size of -1 for an undefined value.
    let size = cursor.u32()? as i32;
    (size > 0).then(|| cursor.share(bytes, size as usize)).transpose()
}
