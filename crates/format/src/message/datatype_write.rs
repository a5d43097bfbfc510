//! Encoding the datatype message, whose layout [`datatype_read`](super::datatype_read) gives.

use super::datatype::{ByteOrder, Charset, Class, Datatype, Float, Integer, Padding, ReferenceKind};
use crate::address::width_for;
use crate::encoder::{Encoder, check_c_string};
use crate::{Error, Result, Widths, limits};

const LONGEST_TAG: usize = 248;
/// The base type of a variable-length string.
const CHARACTER: Datatype = Datatype {
    size: 1,
    class: Class::Integer(Integer { order: ByteOrder::Little, signed: false, offset: 0, precision: 8 }),
};

impl Datatype {
    /// The message. HDF5 1.8 reads it, unless it holds a native complex type or a revised reference.
    pub fn encode(&self) -> Result<Vec<u8>> {
        let mut encoder = Encoder::new(Widths::default());
        encode(&mut encoder, self, 0)?;
        let bytes = encoder.finish();
        // The parser knows which sizes, offsets and bit ranges are impossible.
        match Self::parse(&bytes) {
            Err(Error::Damaged { cause, .. }) => Err(invalid(cause)),
            parsed => parsed.map(|_| bytes),
        }
    }
}

fn invalid(cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("this type cannot be stored: {cause}"))
}

/// libhdf5 wants a type's version to be no lower than those of its parts.
fn version(datatype: &Datatype, depth: usize) -> Result<u8> {
    if depth > limits::TYPE_DEPTH {
        return Err(invalid(format_args!("it is nested more than {} deep", limits::TYPE_DEPTH)));
    }
    Ok(match &datatype.class {
        Class::Complex(part) => version(part, depth + 1)?.max(5),
        Class::Reference(ReferenceKind::Revised(_)) => 4,
        Class::Float(Float { order: ByteOrder::Vax, .. }) => 3,
        Class::Compound(fields) => fields
            .iter()
            .try_fold(3, |most, field| version(&field.datatype, depth + 1).map(|one| one.max(most)))?,
        Class::Array { base, .. } | Class::Enum { base, .. } => version(base, depth + 1)?.max(3),
        Class::Sequence(base) => version(base, depth + 1)?,
        _ => 1,
    })
}

fn order_bits(order: ByteOrder) -> u32 {
    match order {
        ByteOrder::Little => 0,
        ByteOrder::Big => 0x01,
        ByteOrder::Vax => 0x41,
    }
}

fn string_bits(padding: Padding, charset: Charset) -> u32 {
    padding as u32 | u32::from(charset == Charset::Utf8) << 4
}

fn float_bits(float: &Float) -> u32 {
    order_bits(float.order) | (float.normalization as u32) << 4 | u32::from(float.sign_position) << 8
}

fn member_count(count: usize) -> Result<u32> {
    u16::try_from(count).map(u32::from).map_err(|_| invalid(format_args!("it has {count} members")))
}

/// The class's number and its bits.
fn class_and_bits(class: &Class) -> Result<(u8, u32)> {
    Ok(match class {
        Class::Integer(integer) => (0, order_bits(integer.order) | u32::from(integer.signed) << 3),
        Class::Float(float) => (1, float_bits(float)),
        Class::Time(order) => (2, order_bits(*order)),
        Class::String { padding, charset } => (3, string_bits(*padding, *charset)),
        Class::Bitfield(integer) => (4, order_bits(integer.order)),
        Class::Opaque { tag } if tag.len() > LONGEST_TAG || tag.contains(&0) => {
            return Err(invalid(format_args!("its tag holds a NUL or passes {LONGEST_TAG} bytes")));
        }
        Class::Opaque { tag } => (5, tag.len().next_multiple_of(8) as u32),
        Class::Compound(fields) => (6, member_count(fields.len())?),
        Class::Reference(ReferenceKind::Object) => (7, 0),
        Class::Reference(ReferenceKind::Region) => (7, 1),
        Class::Reference(ReferenceKind::Revised(kind)) => (7, 0x10 | u32::from(*kind)),
        Class::Enum { members, .. } => (8, member_count(members.len())?),
        Class::Sequence(_) => (9, 0),
        Class::Text { padding, charset } => (9, 1 | string_bits(*padding, *charset) << 4),
        Class::Array { .. } => (10, 0),
        Class::Complex(_) => (11, 1),
    })
}

fn name(encoder: &mut Encoder, name: &[u8]) -> Result<()> {
    check_c_string(name)?;
    encoder.bytes(name).u8(0);
    Ok(())
}

fn encode(encoder: &mut Encoder, datatype: &Datatype, depth: usize) -> Result<()> {
    let size = u32::try_from(datatype.size).map_err(|_| invalid("an element has 4 GiB or more"))?;
    let (class, bits) = class_and_bits(&datatype.class)?;
    encoder.u8(version(datatype, depth)? << 4 | class).uint(bits.into(), 3).u32(size);
    match &datatype.class {
        Class::Integer(integer) | Class::Bitfield(integer) => {
            encoder.u16(integer.offset).u16(integer.precision);
        }
        Class::Float(float) => {
            encoder.u16(float.offset).u16(float.precision);
            encoder.u8(float.exponent_position).u8(float.exponent_size);
            encoder.u8(float.mantissa_position).u8(float.mantissa_size).u32(float.bias);
        }
        Class::Time(_) => {
            encoder.uint(u64::from(size) * 8, 2);
        }
        Class::String { .. } | Class::Reference(_) => {}
        Class::Opaque { tag } => {
            encoder.bytes(tag).zeros(bits as usize - tag.len());
        }
        Class::Compound(fields) => {
            for field in fields {
                name(encoder, &field.name)?;
                encoder.uint(field.offset.min(datatype.size) as u64, width_for(size.into()));
                encode(encoder, &field.datatype, depth + 1)?;
            }
        }
        Class::Enum { base, members } => {
            encode(encoder, base, depth + 1)?;
            members.iter().try_for_each(|member| name(encoder, &member.name))?;
            for member in members {
                if member.value.len() != base.size {
                    return Err(invalid("an enum's value does not have the size of its base"));
                }
                encoder.bytes(&member.value);
            }
        }
        Class::Text { .. } => encode(encoder, &CHARACTER, depth + 1)?,
        Class::Sequence(base) | Class::Complex(base) => encode(encoder, base, depth + 1)?,
        Class::Array { base, shape } => {
            if !(1..=limits::RANK).contains(&shape.len()) || shape.iter().any(|&extent| extent > size.into())
            {
                return Err(invalid(format_args!("an array has the shape {shape:?}")));
            }
            encoder.u8(shape.len() as u8).numbers(shape, 4);
            encode(encoder, base, depth + 1)?;
        }
    }
    Ok(())
}
