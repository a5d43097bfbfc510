//! Arrow's types as stored ones, and back.

use arrow_schema::{DataType, TimeUnit};
use hyperslab_convert::{NATIVE, boolean, ieee_float, integer, is_boolean};
use hyperslab_engine::{Error, Result};
use hyperslab_format::message::{Class, Datatype, EnumMember};

/// The value of `MISSING` among booleans.
pub const NO_BOOLEAN: u8 = 2;

pub fn is_text(kind: &DataType) -> bool {
    use DataType::*;
    matches!(kind, Utf8 | LargeUtf8 | Utf8View | Binary | LargeBinary | BinaryView)
}

pub fn is_utf8(kind: &DataType) -> bool {
    matches!(kind, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View)
}

/// The bytes of a value in Arrow, where a boolean counts as one.
pub fn width(kind: &DataType) -> Option<usize> {
    match kind {
        DataType::Boolean | DataType::Null => Some(1),
        DataType::FixedSizeBinary(size) => usize::try_from(*size).ok().filter(|&size| size > 0),
        other => other.primitive_width(),
    }
}

pub fn scale(kind: &DataType) -> Option<i32> {
    use DataType::*;
    let (Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) | Decimal256(_, scale)) = kind
    else {
        return None;
    };
    Some((*scale).into())
}

/// NumPy's letter and unit for a time, and the unit in words.
pub fn clock(kind: &DataType) -> Option<(char, &'static str, &'static str)> {
    let (letter, unit) = match kind {
        DataType::Date32 => return Some(('M', "D", "days")),
        DataType::Date64 => ('M', TimeUnit::Millisecond),
        DataType::Timestamp(unit, _) => ('M', *unit),
        DataType::Duration(unit) | DataType::Time32(unit) | DataType::Time64(unit) => ('m', *unit),
        _ => return None,
    };
    Some(match unit {
        TimeUnit::Second => (letter, "s", "seconds"),
        TimeUnit::Millisecond => (letter, "ms", "milliseconds"),
        TimeUnit::Microsecond => (letter, "us", "microseconds"),
        TimeUnit::Nanosecond => (letter, "ns", "nanoseconds"),
    })
}

pub fn opaque(size: usize, tag: &str) -> Datatype {
    Datatype { size, class: Class::Opaque { tag: tag.into() } }
}

fn nullable_boolean() -> Datatype {
    let mut datatype = boolean();
    if let Class::Enum { members, .. } = &mut datatype.class {
        members.push(EnumMember { name: b"MISSING".to_vec(), value: vec![NO_BOOLEAN] });
    }
    datatype
}

/// The stored type of values of one width, and what stands for a missing one. A `wide` type holds every value.
pub fn stored(kind: &DataType, wide: bool) -> Result<(Datatype, Option<Vec<u8>>)> {
    let refusal = || Error::wrong_type(format!("a table cannot hold the type {kind}"));
    let size = width(kind).ok_or_else(refusal)?;
    let signed =
        |size: usize, fill: i64| (integer(size as u8, true, NATIVE), fill.to_le_bytes()[..size].to_vec());
    let (datatype, fill) = match kind {
        DataType::Boolean if !wide => return Ok((boolean(), None)),
        DataType::Boolean | DataType::Null => (nullable_boolean(), vec![NO_BOOLEAN]),
        _ if kind.is_signed_integer() => signed(size, (i64::MIN >> (64 - 8 * size)) + 1),
        _ if kind.is_unsigned_integer() => (integer(size as u8, false, NATIVE), vec![u8::MAX; size]),
        _ if kind.is_floating() => {
            let nan = match size {
                2 => 0x7e00u16.to_le_bytes().to_vec(),
                4 => f32::NAN.to_le_bytes().to_vec(),
                _ => f64::NAN.to_le_bytes().to_vec(),
            };
            (ieee_float(size, NATIVE).ok_or_else(refusal)?, nan)
        }
        // NumPy's NaT.
        _ if clock(kind).is_some() => signed(8, i64::MIN),
        _ if scale(kind).is_some() && (size <= 8 || !wide) => signed(8, i64::MIN + 1),
        _ => (opaque(size, ""), vec![0x80; size]),
    };
    Ok((datatype, Some(fill)))
}

/// Whether a decimal or a boolean can need its wide type.
pub fn may_widen(kind: &DataType) -> bool {
    matches!(kind, DataType::Boolean | DataType::Decimal128(19.., _) | DataType::Decimal256(19.., _))
}

/// What a dataset holds that does not say so itself.
pub fn inferred(datatype: &Datatype) -> Result<DataType> {
    use DataType::*;
    let plain = [Int8, Int16, Int32, Int64, UInt8, UInt16, UInt32, UInt64, Float16, Float32, Float64];
    if let Some(kind) = plain.into_iter().find(|kind| stored(kind, true).is_ok_and(|it| it.0 == *datatype)) {
        return Ok(kind);
    }
    let is_truth = |member: &EnumMember| {
        matches!(
            (&member.name[..], &member.value[..]),
            (b"FALSE", [0]) | (b"TRUE", [1]) | (b"MISSING", [NO_BOOLEAN])
        )
    };
    match &datatype.class {
        Class::Enum { members, .. }
            if datatype.size == 1 && (is_boolean(datatype) || members.iter().all(is_truth)) =>
        {
            Ok(Boolean)
        }
        Class::Enum { base, .. } if base.size == datatype.size => inferred(base),
        Class::String { .. } | Class::Text { .. } => Ok(LargeUtf8),
        Class::Opaque { .. } => Ok(FixedSizeBinary(datatype.size.try_into().unwrap_or(0))),
        _ => Err(Error::unsupported(
            "a column table cannot be read with a column of this type; read its dataset",
        )),
    }
}

/// Signed integers in another width, if all fit.
pub fn resized(bytes: &[u8], from: usize, to: usize) -> Result<Option<Vec<u8>>> {
    #[inline(always)]
    fn run(bytes: &[u8], from: usize, out: &mut [u8], to: usize) -> bool {
        let (kept, mut fits) = (from.min(to), true);
        for (old, new) in bytes.chunks_exact(from).zip(out.chunks_exact_mut(to)) {
            let sign = (old[kept - 1].cast_signed() >> 7).cast_unsigned();
            new[..kept].copy_from_slice(&old[..kept]);
            new[kept..].fill(sign);
            fits &= old[kept..].iter().fold(0, |odd, byte| odd | (byte ^ sign)) == 0;
        }
        fits
    }
    if (from, to) == (8, 16) {
        // Every read of a decimal column comes here.
        let wide =
            bytes.as_chunks().0.iter().map(|&value| i128::from(i64::from_le_bytes(value)).to_le_bytes());
        return Ok(Some(hyperslab_memory::collect(wide)?.into_flattened()));
    }
    let mut out = hyperslab_memory::zeroed(bytes.len() / from * to)?;
    // Constant widths turn each copy into a move or two.
    macro_rules! by_widths {
        ($(($from:literal, $to:literal))*) => {
            match (from, to) {
                $(($from, $to) => run(bytes, $from, &mut out, $to),)*
                _ => run(bytes, from, &mut out, to),
            }
        };
    }
    let fits = by_widths!((1, 4)(2, 4)(4, 1)(4, 2)(4, 8)(8, 4)(16, 8));
    Ok(fits.then_some(out))
}
