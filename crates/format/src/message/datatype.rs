//! What a datatype message describes. The same values describe elements in memory.

/// The layout of one element.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Datatype {
    /// The element's size in bytes, never zero.
    pub size: usize,
    pub class: Class,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    Integer(Integer),
    Bitfield(Integer),
    Float(Float),
    /// PyTables' times: seconds in 32 bits, or seconds above microseconds in 64.
    Time(ByteOrder),
    String {
        padding: Padding,
        charset: Charset,
    },
    Opaque {
        tag: Vec<u8>,
    },
    Compound(Vec<Field>),
    Reference(ReferenceKind),
    Enum {
        base: Box<Datatype>,
        members: Vec<EnumMember>,
    },
    /// A variable-length string, stored as a [`Sequence`](crate::Sequence).
    Text {
        padding: Padding,
        charset: Charset,
    },
    /// A variable-length list, stored as a [`Sequence`](crate::Sequence).
    Sequence(Box<Datatype>),
    Array {
        base: Box<Datatype>,
        shape: Vec<u64>,
    },
    /// A real part, then an imaginary part, of the float type given.
    Complex(Box<Datatype>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ByteOrder {
    Little,
    Big,
    /// 16-bit little-endian words, the most significant first. Floats only.
    Vax,
}

/// A number in bits `offset..offset + precision` of its element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Integer {
    pub order: ByteOrder,
    pub signed: bool,
    pub offset: u16,
    pub precision: u16,
}

/// A floating-point layout. Bit positions count from the element's lowest bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Float {
    pub order: ByteOrder,
    pub offset: u16,
    pub precision: u16,
    pub sign_position: u8,
    pub exponent_position: u8,
    pub exponent_size: u8,
    pub mantissa_position: u8,
    pub mantissa_size: u8,
    pub bias: u32,
    pub normalization: Normalization,
}

/// How the mantissa's leading bit is kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Normalization {
    None = 0,
    Stored = 1,
    Implied = 2,
}

/// What follows a string that is shorter than its element.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Padding {
    Terminated = 0,
    Nuls = 1,
    Spaces = 2,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Charset {
    Ascii,
    Utf8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ReferenceKind {
    /// An object header's address.
    Object,
    /// The [`HeapId`](crate::HeapId) of a [`Region`](crate::Region).
    Region,
    /// The general references of HDF5 1.12, by their type number. h5py reads none of them.
    Revised(u8),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Field {
    pub name: Vec<u8>,
    pub offset: usize,
    pub datatype: Datatype,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct EnumMember {
    pub name: Vec<u8>,
    /// An element of the enum's base type.
    pub value: Vec<u8>,
}

impl Class {
    /// The bytes that a file with addresses of `width` spends on a part of this class, if that depends on them.
    pub fn pointer_size(&self, width: usize) -> Option<usize> {
        match self {
            Self::Text { .. } | Self::Sequence(_) => Some(width + 8),
            Self::Reference(ReferenceKind::Object) => Some(width),
            Self::Reference(ReferenceKind::Region) => Some(width + 4),
            _ => None,
        }
    }
}

impl Datatype {
    /// Whether `test` holds for this type, or for that of a field or an item at any depth.
    pub fn contains(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match &self.class {
                Class::Compound(fields) => fields.iter().any(|field| field.datatype.contains(test)),
                Class::Array { base, .. } | Class::Sequence(base) => base.contains(test),
                _ => false,
            }
    }

    pub fn holds_references(&self) -> bool {
        self.contains(&|part| matches!(part.class, Class::Reference(_)))
    }

    pub fn holds_variable_length(&self) -> bool {
        self.contains(&|part| matches!(part.class, Class::Text { .. } | Class::Sequence(_)))
    }

    /// Whether an element points elsewhere in the file, so that its bytes mean nothing in another one.
    pub fn holds_pointers(&self) -> bool {
        self.contains(&|part| {
            matches!(part.class, Class::Reference(_) | Class::Text { .. } | Class::Sequence(_))
        })
    }
}
