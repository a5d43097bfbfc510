//! Where a column's bytes are in a row, and what they mean.

use hyperslab_convert::{ieee_float, is_boolean};
use hyperslab_format::message::{ByteOrder, Class, Datatype, Field, Integer, Padding};

use crate::{Error, Kind, Result, Time};

/// A column whose values have an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Column {
    Number(NumberColumn),
    Text(TextColumn),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NumberColumn {
    pub(crate) offset: usize,
    pub(crate) size: usize,
    pub(crate) big_endian: bool,
    pub(crate) kind: Kind,
    pub(crate) coding: Coding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Coding {
    Plain,
    /// PyTables' 64-bit time: seconds above microseconds. It loads as a float.
    Microseconds,
    /// NumPy's times. They load as one tick less, which turns NaT from the least integer into the greatest.
    Ticks(Clock),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Clock {
    pub tick_nanoseconds: u64,
    pub is_duration: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextColumn {
    pub(crate) offset: usize,
    pub(crate) size: usize,
    /// `None` if the length varies, and the row only points to the string.
    pub(crate) padding: Option<Padding>,
}

impl Column {
    /// The column at a [`field`] path.
    pub fn find(row: &Datatype, path: &str) -> Result<Self> {
        let (offset, datatype) = field(row, path)?;
        Self::new(offset, datatype)
    }

    pub fn offset(self) -> usize {
        match self {
            Self::Number(column) => column.offset,
            Self::Text(column) => column.offset,
        }
    }

    pub fn new(offset: usize, datatype: &Datatype) -> Result<Self> {
        let size = datatype.size;
        let number = |order, kind, coding| {
            Self::Number(NumberColumn { offset, size, big_endian: order == ByteOrder::Big, kind, coding })
        };
        let refuse = |what| Err(Error::mistyped(format!("a column of {what} cannot be compared")));
        Ok(match &datatype.class {
            Class::Bitfield(bits) if size == 1 => number(bits.order, Kind::Bool, Coding::Plain),
            Class::Enum { .. } if size == 1 && is_boolean(datatype) => {
                number(ByteOrder::Little, Kind::Bool, Coding::Plain)
            }
            Class::Enum { base, .. } if base.size == size => return Self::new(offset, base),
            Class::Integer(layout) | Class::Bitfield(layout) if is_whole(layout, size) => {
                let kind = if layout.signed { Kind::Signed } else { Kind::Unsigned };
                number(layout.order, kind(size as u8), Coding::Plain)
            }
            Class::Float(layout)
                if size <= 8
                    && layout.order != ByteOrder::Vax
                    && ieee_float(size, layout.order).as_ref() == Some(datatype) =>
            {
                number(layout.order, Kind::Float(size as u8), Coding::Plain)
            }
            Class::Time(order) if size == 4 => number(*order, Kind::Signed(4), Coding::Plain),
            Class::Time(order) if size == 8 => number(*order, Kind::Float(8), Coding::Microseconds),
            Class::Opaque { tag } => match numpy_time(tag) {
                Some((order, clock)) if size == 8 => number(order, Kind::Signed(8), Coding::Ticks(clock)),
                _ => return refuse("opaque values"),
            },
            Class::String { padding, .. } => Self::Text(TextColumn { offset, size, padding: Some(*padding) }),
            Class::Text { .. } => Self::Text(TextColumn { offset, size, padding: None }),
            Class::Compound(_) => return refuse("records, as opposed to one of their fields,"),
            Class::Array { .. } => return refuse("arrays, as opposed to one of their elements,"),
            Class::Complex(_) => return refuse("complex numbers"),
            Class::Sequence(_) => return refuse("lists"),
            Class::Reference(_) => return refuse("references"),
            _ => return refuse("numbers with such an unusual layout"),
        })
    }
}

/// The offset and type of a field. `/` leads into a nested record, unless a name holds it.
pub fn field<'a>(row: &'a Datatype, path: &str) -> Result<(usize, &'a Datatype)> {
    descend(row, path.as_bytes()).ok_or_else(|| Error::unknown("column", path, paths(row).into_iter()))
}

pub(crate) fn descend<'a>(record: &'a Datatype, path: &[u8]) -> Option<(usize, &'a Datatype)> {
    if let Some(field) = fields(record).iter().find(|field| field.name == path) {
        return Some((field.offset, &field.datatype));
    }
    fields(record).iter().find_map(|field| {
        let rest = path.strip_prefix(&field.name[..])?.strip_prefix(b"/")?;
        descend(&field.datatype, rest).map(|(offset, datatype)| (field.offset + offset, datatype))
    })
}

/// The paths of all fields, nested ones too.
pub fn paths(record: &Datatype) -> Vec<String> {
    let mut all = Vec::new();
    for field in fields(record) {
        let name = String::from_utf8_lossy(&field.name);
        all.push(name.to_string());
        all.extend(paths(&field.datatype).iter().map(|inner| format!("{name}/{inner}")));
    }
    all
}

fn fields(datatype: &Datatype) -> &[Field] {
    if let Class::Compound(fields) = &datatype.class { fields } else { &[] }
}

fn is_whole(layout: &Integer, size: usize) -> bool {
    matches!(size, 1 | 2 | 4 | 8) && layout.offset == 0 && usize::from(layout.precision) == 8 * size
}

/// Reads a tag such as `NUMPY:<M8[ns]`, under which h5py stores NumPy's times.
fn numpy_time(tag: &[u8]) -> Option<(ByteOrder, Clock)> {
    let [order, class @ (b'M' | b'm'), b'8', b'[', unit @ .., b']'] = tag.strip_prefix(b"NUMPY:")? else {
        return None;
    };
    let tick_nanoseconds = Time::unit_nanoseconds(unit)?;
    let order = if *order == b'>' { ByteOrder::Big } else { ByteOrder::Little };
    Some((order, Clock { tick_nanoseconds, is_duration: *class == b'm' }))
}
