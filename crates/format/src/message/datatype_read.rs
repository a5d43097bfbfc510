//! Parsing the datatype message (section IV.A.2.d).
//!
//! ```text
//! version and class(1) class bits(3) size(4), then by class:
//! integer, bitfield: offset(2) precision(2)          time: precision(2)       opaque: tag
//! float:    offset(2) precision(2) exponent position and size(2) mantissa position and size(2) bias(4)
//! compound: for each field: name offset [version 1: array shape(28)] type
//! enum:     base type, names, values                 variable-length, complex: base type
//! array:    rank(1) [reserved(3)] extents(4 each) [permutation(4 each)] base type
//! ```

use super::datatype::{
    ByteOrder, Charset, Class, Datatype, EnumMember, Field, Float, Integer, Normalization, Padding,
    ReferenceKind,
};
use crate::address::width_for;
use crate::cursor::{Cursor, until_nul};
use crate::{Error, Result, Widths, limits};

impl Datatype {
    pub fn parse(bytes: &[u8]) -> Result<Self> {
        parse(&mut Cursor::new("datatype", bytes, Widths::default()), 0)
    }
}

/// The fields that every class begins with.
#[derive(Clone, Copy)]
struct Head {
    version: u8,
    bits: u32,
    size: usize,
    depth: usize,
}

impl Head {
    fn order(self) -> ByteOrder {
        if self.bits & 1 == 0 { ByteOrder::Little } else { ByteOrder::Big }
    }

    fn name_alignment(self) -> usize {
        if self.version < 3 { 8 } else { 1 }
    }

    fn child(self, cursor: &mut Cursor) -> Result<Datatype> {
        parse(cursor, self.depth + 1)
    }
}

fn parse(cursor: &mut Cursor, depth: usize) -> Result<Datatype> {
    if depth > limits::TYPE_DEPTH {
        return Err(Error::Unsupported(format!("a type nested more than {} deep", limits::TYPE_DEPTH)));
    }
    let first = cursor.u8()?;
    let head = Head { version: first >> 4, bits: cursor.uint(3)? as u32, size: cursor.count(4)?, depth };
    if !(1..=5).contains(&head.version) || head.size == 0 {
        return Err(cursor.damaged(format!("version {} with a size of {}", head.version, head.size)));
    }
    let class = match first & 0x0f {
        0 => Class::Integer(integer(cursor, head, head.bits & 8 != 0)?),
        1 => Class::Float(float(cursor, head)?),
        2 => cursor.skip(2).map(|()| Class::Time(head.order()))?,
        3 => {
            Class::String { padding: padding(cursor, head.bits)?, charset: charset(cursor, head.bits >> 4)? }
        }
        4 => Class::Bitfield(integer(cursor, head, false)?),
        5 => Class::Opaque { tag: until_nul(cursor.take(head.bits as u8 as usize)?).to_vec() },
        6 => compound(cursor, head)?,
        7 => Class::Reference(match head.bits as u8 & 0x0f {
            0 => ReferenceKind::Object,
            1 => ReferenceKind::Region,
            revised @ 2..=4 => ReferenceKind::Revised(revised),
            other => return Err(cursor.damaged(format!("unknown kind of reference {other}"))),
        }),
        8 => enumeration(cursor, head)?,
        9 => match (head.child(cursor)?, head.bits & 0x0f) {
            (_, 1) => Class::Text {
                padding: padding(cursor, head.bits >> 4)?,
                charset: charset(cursor, head.bits >> 8)?,
            },
            (base, 0) => Class::Sequence(Box::new(base)),
            (_, other) => return Err(cursor.damaged(format!("unknown variable-length kind {other}"))),
        },
        10 => return array(cursor, head),
        11 => complex(cursor, head)?,
        other => return Err(cursor.damaged(format!("unknown class {other}"))),
    };
    Ok(Datatype { size: head.size, class })
}

fn bit_range(cursor: &mut Cursor, head: Head) -> Result<(u16, u16)> {
    let (offset, precision) = (cursor.u16()?, cursor.u16()?);
    if precision == 0 || (usize::from(offset) + usize::from(precision)).div_ceil(8) > head.size {
        return Err(
            cursor.damaged(format!("{precision} bits from bit {offset} do not fit {} bytes", head.size))
        );
    }
    Ok((offset, precision))
}

fn integer(cursor: &mut Cursor, head: Head, signed: bool) -> Result<Integer> {
    let (offset, precision) = bit_range(cursor, head)?;
    Ok(Integer { order: head.order(), signed, offset, precision })
}

fn float(cursor: &mut Cursor, head: Head) -> Result<Float> {
    let (offset, precision) = bit_range(cursor, head)?;
    let float = Float {
        order: match head.order() {
            order if head.version < 3 || head.bits & 0x40 == 0 => order,
            ByteOrder::Big => ByteOrder::Vax,
            _ => return Err(cursor.damaged("unknown byte order")),
        },
        offset,
        precision,
        sign_position: (head.bits >> 8) as u8,
        exponent_position: cursor.u8()?,
        exponent_size: cursor.u8()?,
        mantissa_position: cursor.u8()?,
        mantissa_size: cursor.u8()?,
        bias: cursor.u32()?,
        normalization: match head.bits >> 4 & 3 {
            0 => Normalization::None,
            1 => Normalization::Stored,
            2 => Normalization::Implied,
            _ => return Err(cursor.damaged("unknown normalization")),
        },
    };
    let fits = |position: u8, size: u8| {
        size > 0 && (usize::from(position) + usize::from(size)).div_ceil(8) <= head.size
    };
    if fits(float.sign_position, 1)
        && fits(float.exponent_position, float.exponent_size)
        && fits(float.mantissa_position, float.mantissa_size)
    {
        return Ok(float);
    }
    Err(cursor.damaged(format!("a float's parts do not fit {} bytes", head.size)))
}

fn padding(cursor: &Cursor, bits: u32) -> Result<Padding> {
    match bits & 0x0f {
        0 => Ok(Padding::Terminated),
        1 => Ok(Padding::Nuls),
        2 => Ok(Padding::Spaces),
        other => Err(cursor.damaged(format!("unknown string padding {other}"))),
    }
}

fn charset(cursor: &Cursor, bits: u32) -> Result<Charset> {
    match bits & 0x0f {
        0 => Ok(Charset::Ascii),
        1 => Ok(Charset::Utf8),
        other => Err(cursor.damaged(format!("unknown character set {other}"))),
    }
}

fn compound(cursor: &mut Cursor, head: Head) -> Result<Class> {
    let mut fields = Vec::new();
    for _ in 0..head.bits as u16 {
        let name = cursor.c_string(head.name_alignment())?.to_vec();
        let offset = cursor.count(if head.version < 3 { 4 } else { width_for(head.size as u64) })?;
        let mut shape = Vec::new();
        if head.version == 1 {
            let rank = cursor.count(1)?;
            if rank > 4 {
                return Err(cursor.damaged(format!("a field has {rank} axes, and there is room for 4")));
            }
            cursor.skip(11)?;
            shape.extend(cursor.dims(4, 4)?.into_iter().take(rank));
        }
        let mut datatype = head.child(cursor)?;
        if !shape.is_empty() {
            datatype = array_of(cursor, datatype, shape)?;
        }
        if offset.saturating_add(datatype.size) > head.size {
            return Err(
                cursor.damaged(format!("the field \"{}\" lies outside its record", name.escape_ascii()))
            );
        }
        fields.push(Field { name, offset, datatype });
    }
    check_fields(cursor, &fields).map(|()| Class::Compound(fields))
}

fn check_fields(cursor: &Cursor, fields: &[Field]) -> Result<()> {
    let mut sorted: Vec<&Field> = fields.iter().collect();
    sorted.sort_unstable_by_key(|field| field.offset);
    if !sorted.is_sorted_by(|a, b| a.offset + a.datatype.size <= b.offset) {
        return Err(cursor.damaged("two fields overlap"));
    }
    sorted.sort_unstable_by_key(|field| &field.name);
    if let Some(pair) = sorted.windows(2).find(|pair| pair[0].name == pair[1].name) {
        return Err(cursor.damaged(format!("two fields are called \"{}\"", pair[0].name.escape_ascii())));
    }
    if fields.is_empty() { Err(cursor.damaged("it has no fields")) } else { Ok(()) }
}

fn enumeration(cursor: &mut Cursor, head: Head) -> Result<Class> {
    let base = head.child(cursor)?;
    if base.size != head.size || !matches!(base.class, Class::Integer(_) | Class::Bitfield(_)) {
        return Err(cursor.damaged("an enum's base is not an integer of its size"));
    }
    let names =
        (0..head.bits as u16).map(|_| cursor.c_string(head.name_alignment())).collect::<Result<Vec<_>>>()?;
    let members = names
        .iter()
        .map(|name| Ok(EnumMember { name: name.to_vec(), value: cursor.take(base.size)?.to_vec() }));
    Ok(Class::Enum { members: members.collect::<Result<_>>()?, base: Box::new(base) })
}

fn array(cursor: &mut Cursor, head: Head) -> Result<Datatype> {
    let rank = cursor.count(1)?;
    cursor.skip(if head.version < 3 { 3 } else { 0 })?;
    let shape = cursor.dims(rank, 4)?.to_vec();
    cursor.skip(if head.version < 3 { 4 * rank } else { 0 })?;
    let base = head.child(cursor)?;
    let array = array_of(cursor, base, shape)?;
    if array.size != head.size {
        return Err(cursor.damaged(format!("an array of {} bytes claims {}", array.size, head.size)));
    }
    Ok(array)
}

fn array_of(cursor: &Cursor, base: Datatype, shape: Vec<u64>) -> Result<Datatype> {
    let size = shape.iter().fold(base.size as u64, |size, &extent| size.saturating_mul(extent));
    if shape.len() > limits::RANK || size == 0 || size > u64::from(u32::MAX) {
        return Err(cursor.damaged(format!("an array type has the shape {shape:?}")));
    }
    Ok(Datatype { size: size as usize, class: Class::Array { base: Box::new(base), shape } })
}

fn complex(cursor: &mut Cursor, head: Head) -> Result<Class> {
    if head.bits & 0b111 != 1 {
        return Err(Error::Unsupported(
            "a complex type that is not two like parts in rectangular form".into(),
        ));
    }
    let part = head.child(cursor)?;
    if !matches!(part.class, Class::Float(_)) || part.size * 2 != head.size {
        return Err(cursor.damaged("a complex type's parts are not floats of half its size"));
    }
    Ok(Class::Complex(Box::new(part)))
}
