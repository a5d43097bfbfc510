//! A stored type in Rust's terms.

use hyperslab_convert::is_boolean;
use hyperslab_format::message::{Class, Datatype};

use crate::object::text;

/// What a dataset stores, for a program that has to choose the type to read it as.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ElementType {
    /// A boolean of h5py's or of PyTables'.
    Bool,
    /// A signed integer of this many bytes, or an enum of one.
    Signed(usize),
    /// An unsigned integer of this many bytes, or an enum of one.
    Unsigned(usize),
    /// A float of this many bytes.
    Float(usize),
    /// A string of at most this many bytes, or of any length.
    String(Option<usize>),
    /// An array of this shape.
    Array(Box<Self>, Vec<usize>),
    /// Named fields.
    Record(Vec<(String, Self)>),
    /// Anything else, such as a reference, a sequence or opaque bytes.
    Other,
}

impl ElementType {
    pub(crate) fn of(stored: &Datatype) -> Self {
        match (&stored.class, stored.size) {
            _ if is_boolean(stored) => Self::Bool,
            (Class::Bitfield(_), 1) => Self::Bool,
            (Class::Integer(integer), size) if integer.signed => Self::Signed(size),
            (Class::Integer(_) | Class::Bitfield(_), size) => Self::Unsigned(size),
            (Class::Enum { base, .. }, _) => Self::of(base),
            (Class::Float(_), size) => Self::Float(size),
            (Class::String { .. }, size) => Self::String(Some(size)),
            (Class::Text { .. }, _) => Self::String(None),
            (Class::Array { base, shape }, _) => {
                Self::Array(Box::new(Self::of(base)), shape.iter().map(|&length| length as usize).collect())
            }
            (Class::Compound(fields), _) => {
                Self::Record(fields.iter().map(|it| (text(&it.name), Self::of(&it.datatype))).collect())
            }
            _ => Self::Other,
        }
    }
}
