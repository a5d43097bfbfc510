//! The datatypes that programs hold in memory, and those that stand for booleans and complex numbers.

use hyperslab_format::message::{
    ByteOrder, Class, Datatype, EnumMember, Field, Float, Integer, Normalization,
};

use crate::number::Number;

/// This machine's byte order.
pub const NATIVE: ByteOrder = if cfg!(target_endian = "little") { ByteOrder::Little } else { ByteOrder::Big };

/// An integer that uses all of its `size` bytes.
pub fn integer(size: u8, signed: bool, order: ByteOrder) -> Datatype {
    let precision = u16::from(size) * 8;
    Datatype { size: size.into(), class: Class::Integer(Integer { order, signed, offset: 0, precision }) }
}

/// The IEEE 754 float of 2, 4, 8 or 16 bytes.
pub fn ieee_float(size: usize, order: ByteOrder) -> Option<Datatype> {
    Some(Datatype { size, class: Class::Float(ieee_layout(size, order)?) })
}

pub(crate) const fn ieee_layout(size: usize, order: ByteOrder) -> Option<Float> {
    let (exponent_size, mantissa_size) = match size {
        2 => (5, 10),
        4 => (8, 23),
        8 => (11, 52),
        16 => (15, 112),
        _ => return None,
    };
    Some(packed_float(exponent_size, mantissa_size, Normalization::Implied, order))
}

/// The 80-bit float of x86 processors, padded to `size` bytes.
pub fn x87_float(size: usize, order: ByteOrder) -> Datatype {
    Datatype { size, class: Class::Float(packed_float(15, 64, Normalization::None, order)) }
}

pub(crate) const fn packed_float(
    exponent_size: u8,
    mantissa_size: u8,
    normalization: Normalization,
    order: ByteOrder,
) -> Float {
    let sign_position = exponent_size + mantissa_size;
    Float {
        order,
        offset: 0,
        precision: sign_position as u16 + 1,
        sign_position,
        exponent_position: mantissa_size,
        exponent_size,
        mantissa_position: 0,
        mantissa_size,
        bias: (1 << (exponent_size - 1)) - 1,
        normalization,
    }
}

/// The enum that h5py stores booleans as.
pub fn boolean() -> Datatype {
    let member = |name: &[u8], value| EnumMember { name: name.to_vec(), value: vec![value] };
    let members = vec![member(b"FALSE", 0), member(b"TRUE", 1)];
    Datatype { size: 1, class: Class::Enum { base: Box::new(integer(1, true, NATIVE)), members } }
}

/// Whether this is an enum of just FALSE = 0 and TRUE = 1, on any base.
pub fn is_boolean(datatype: &Datatype) -> bool {
    let Class::Enum { base, members } = &datatype.class else { return false };
    let has = |name: &[u8], value| {
        members.iter().any(|member| member.name == name && member_value(base, member) == Some(value))
    };
    members.len() == 2 && has(b"FALSE", 0) && has(b"TRUE", 1)
}

/// The number that an enum's member stands for, unless it is too wide.
pub fn member_value(base: &Datatype, member: &EnumMember) -> Option<i128> {
    let number = Number::of(base).filter(|number| number.size == member.value.len())?;
    number.load(&member.value).to_i128()
}

/// The offsets and types of the real and imaginary parts of a complex type, or of a record of floats `r` and `i`.
pub fn complex_parts(datatype: &Datatype) -> Option<[(usize, &Datatype); 2]> {
    let is_part =
        |field: &Field, name: &[u8]| field.name == name && matches!(field.datatype.class, Class::Float(_));
    match &datatype.class {
        Class::Complex(part) => Some([(0, part), (part.size, part)]),
        Class::Compound(fields) => match fields.as_slice() {
            [real, imaginary] if is_part(real, b"r") && is_part(imaginary, b"i") => {
                Some([real, imaginary].map(|field| (field.offset, &field.datatype)))
            }
            _ => None,
        },
        _ => None,
    }
}

/// The innermost type of nested arrays, and all their extents.
pub fn innermost(mut datatype: &Datatype) -> (&Datatype, Vec<u64>) {
    let mut extents = Vec::new();
    while let Class::Array { base, shape } = &datatype.class {
        extents.extend(shape);
        datatype = base;
    }
    (datatype, extents)
}
