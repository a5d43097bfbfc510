//! Why a conversion is refused.

use hyperslab_format::message::{Class, Datatype};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No value of the one type has a meaning in the other.
    #[error("{0}")]
    Impossible(String),
    /// A value would change by more than rounding.
    #[error("{0}")]
    Lossy(String),
    /// The kind of loss in which a number is out of an integer's range.
    #[error("{0}")]
    Overflow(String),
}

impl Error {
    pub(crate) fn no_path(from: &Datatype, to: &Datatype) -> Self {
        Self::Impossible(format!("cannot convert {} to {}", describe(from), describe(to)))
    }

    pub(crate) fn in_field(self, name: &[u8]) -> Self {
        let located = |message| format!("{message}, in the field {:?}", String::from_utf8_lossy(name));
        match self {
            Self::Impossible(message) => Self::Impossible(located(message)),
            Self::Lossy(message) => Self::Lossy(located(message)),
            Self::Overflow(message) => Self::Overflow(located(message)),
        }
    }
}

pub(crate) fn describe(datatype: &Datatype) -> String {
    let size = datatype.size;
    match &datatype.class {
        Class::Integer(int) | Class::Bitfield(int) => {
            format!("{}int{}", if int.signed { "" } else { "u" }, int.precision)
        }
        Class::Float(float) => format!("float{}", float.precision),
        Class::Time(_) => format!("time{}", size * 8),
        Class::String { .. } => format!("a string of {size} bytes"),
        Class::Opaque { tag } if tag.is_empty() => format!("{size} opaque bytes"),
        Class::Opaque { tag } => format!("{size} opaque bytes tagged \"{}\"", tag.escape_ascii()),
        Class::Compound(fields) => {
            let names: Vec<_> = fields.iter().map(|field| String::from_utf8_lossy(&field.name)).collect();
            format!("a record of ({})", names.join(", "))
        }
        Class::Reference(kind) => format!("a reference ({kind:?})").to_lowercase(),
        Class::Enum { .. } if crate::is_boolean(datatype) => "bool".into(),
        Class::Enum { base, .. } => format!("an enum of {}", describe(base)),
        Class::Text { .. } => "a variable-length string".into(),
        Class::Sequence(base) => format!("a sequence of {}", describe(base)),
        Class::Array { base, shape } => format!("an array {shape:?} of {}", describe(base)),
        Class::Complex(_) => format!("complex{}", size * 8),
    }
}
