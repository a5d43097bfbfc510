use hyperslab_convert::{Error, boolean, ieee_float, integer, x87_float};
use hyperslab_format::message::ByteOrder::{self, Big, Little, Vax};
use hyperslab_format::message::{Class, Datatype, EnumMember, Integer};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{check, convert, seeded};

fn float(size: usize) -> Datatype {
    ieee_float(size, Little).unwrap()
}

pub fn machine_type() -> impl Strategy<Value = Datatype> {
    (0..11_u8, prop_oneof![Just(Little), Just(Big)]).prop_map(|(kind, order)| match kind {
        0..8 => integer(1 << (kind / 2), kind % 2 == 0, order),
        _ => ieee_float(2 << (kind - 8), order).unwrap(),
    })
}

/// The same number with a spare byte, which keeps it off the machine loops.
fn padded(datatype: &Datatype) -> Datatype {
    Datatype { size: datatype.size + 1, ..datatype.clone() }
}

/// Bytes that often make zeros, limits, infinities and ties.
pub fn edgy_bytes(count: usize) -> impl Strategy<Value = Vec<u8>> {
    vec(
        prop_oneof![3 => Just(0), 2 => Just(0xff), 1 => Just(0x7f), 1 => Just(0x80), 1 => 0x40..0x48_u8, 2 => any::<u8>()],
        count,
    )
}

fn as_text(datatype: &Datatype, bytes: &[u8]) -> String {
    match datatype.class {
        Class::Float(_) => {
            let doubles = convert(datatype, &float(8), bytes);
            format!("{:?}", doubles.as_chunks().0.iter().map(|x| f64::from_le_bytes(*x)).collect::<Vec<_>>())
        }
        _ => format!("{bytes:?}"),
    }
}

fn packed_integer() -> impl Strategy<Value = (usize, Integer)> {
    (1..=100_u16, 0..20_u16, any::<bool>(), prop_oneof![Just(Little), Just(Big)]).prop_map(
        |(precision, offset, signed, order)| {
            (usize::from(precision + offset).div_ceil(8), Integer { order, signed, offset, precision })
        },
    )
}

fn in_order(value: i128, size: usize, order: ByteOrder) -> Vec<u8> {
    if order == Big {
        value.to_be_bytes()[16 - size..].to_vec()
    } else {
        value.to_le_bytes()[..size].to_vec()
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn machine_loops_agree_with_exact_arithmetic(
        from in machine_type(), to in prop_oneof![11 => machine_type(), 1 => Just(boolean())], bytes in edgy_bytes(8 * 70),
    ) {
        let exact = convert(&from, &padded(&from), &bytes);
        prop_assert_eq!(as_text(&to, &convert(&from, &to, &bytes)), as_text(&to, &convert(&padded(&from), &to, &exact)));
        for (fast, slow) in bytes.chunks(from.size).zip(exact.chunks(from.size + 1)) {
            prop_assert_eq!(check(&from, &to, fast), check(&padded(&from), &to, slow));
        }
    }

    #[test]
    fn packed_integers_saturate((old_size, old) in packed_integer(), (new_size, new) in packed_integer(), bits: i128) {
        let range = |int: Integer| match int.signed {
            true => (-1 << (int.precision - 1), (1 << (int.precision - 1)) - 1),
            false => (0, (1_i128 << int.precision) - 1),
        };
        let top = bits << (128 - old.offset - old.precision);
        let value = if old.signed { top >> (128 - old.precision) } else { (top as u128 >> (128 - old.precision)) as i128 };
        let clipped = value.clamp(range(new).0, range(new).1);
        let from = Datatype { size: old_size, class: Class::Integer(old) };
        let to = Datatype { size: new_size, class: Class::Integer(new) };
        let source = in_order(bits, old_size, old.order);
        let expected = in_order((clipped & ((1 << new.precision) - 1)) << new.offset, new_size, new.order);
        prop_assume!(Integer { order: new.order, ..old } != new);
        prop_assert_eq!(convert(&from, &to, &source), expected);
        prop_assert_eq!(check(&from, &to, &source).is_ok(), clipped == value);
    }

    #[test]
    fn wide_floats_hold_doubles_and_round_once(bytes in edgy_bytes(8), whole: i64) {
        let x = f64::from_le_bytes(bytes[..].try_into().unwrap());
        for wide in [x87_float(16, Little), x87_float(12, Big), float(16)] {
            let stored = convert(&float(8), &wide, &bytes);
            prop_assert_eq!(as_text(&wide, &stored), format!("{:?}", [x]));
            prop_assert_eq!(as_text(&float(4), &convert(&wide, &float(4), &stored)), format!("{:?}", [f64::from(x as f32)]));
            let stored = convert(&integer(8, true, Little), &wide, &whole.to_le_bytes());
            prop_assert_eq!(convert(&wide, &integer(8, true, Little), &stored), whole.to_le_bytes());
            prop_assert_eq!(convert(&wide, &float(4), &stored), (whole as f32).to_le_bytes());
        }
    }
}

#[test]
fn floats_have_their_documented_bits() {
    let x = (-1.5_f64).to_le_bytes();
    assert_eq!(convert(&float(8), &float(2), &x), 0xbe00_u16.to_le_bytes());
    assert_eq!(convert(&float(8), &x87_float(16, Little), &x), (0xbfffc_u128 << 60).to_le_bytes());
    assert_eq!(convert(&float(8), &float(16), &x), (0xbfff8_u128 << 108).to_le_bytes());
    let mut vax = ieee_float(4, Vax).unwrap();
    if let Class::Float(layout) = &mut vax.class {
        layout.bias = 129;
    }
    assert_eq!(convert(&float(8), &vax, &x), [0xc0, 0xc0, 0, 0]);
    assert_eq!(convert(&vax, &float(8), &[0xc0, 0xc0, 0, 0]), x);
}

#[test]
fn refusals_name_the_value() {
    let (byte, long) = (integer(1, true, Little), integer(8, true, Little));
    let error = check(&long, &byte, &(-300_i64).to_le_bytes()).unwrap_err();
    assert!(
        matches!(error, Error::Overflow(_)) && error.to_string().contains("-300 is out of range for int8")
    );
    let error = check(&float(8), &long, &f64::NAN.to_le_bytes()).unwrap_err();
    assert!(matches!(error, Error::Lossy(_)) && error.to_string().contains("NaN"));
    assert!(check(&float(8), &float(4), &1e300_f64.to_le_bytes()).unwrap_err().to_string().contains("1e300"));
    assert_eq!(check(&float(8), &float(4), &f64::INFINITY.to_le_bytes()), Ok(()));
    assert_eq!(check(&float(8), &byte, &(-128.9_f64).to_le_bytes()), Ok(()));
}

#[test]
fn times_are_seconds_above_microseconds() {
    let time = Datatype { size: 8, class: Class::Time(Little) };
    for (seconds, stored) in [(3.25_f64, 3 << 32 | 250_000), (-3.25, -3_i64 << 32 | (-250_000 & 0xffff_ffff))]
    {
        assert_eq!(convert(&float(8), &time, &seconds.to_le_bytes()), stored.to_le_bytes());
        assert_eq!(convert(&time, &float(8), &stored.to_le_bytes()), seconds.to_le_bytes());
    }
    assert!(check(&float(8), &time, &3e9_f64.to_le_bytes()).is_err());
    let time = Datatype { size: 4, class: Class::Time(Big) };
    assert_eq!(convert(&time, &integer(4, true, Little), &[0xff, 0, 0, 1]), [1, 0, 0, 0xff]);
}

#[test]
fn enums_match_by_name() {
    let enumeration = |size: u8, members: &[(&str, i128)]| {
        let member = |&(name, value): &(&str, _)| EnumMember {
            name: name.into(),
            value: in_order(value, size.into(), Big),
        };
        let class = Class::Enum {
            base: Box::new(integer(size, true, Big)),
            members: members.iter().map(member).collect(),
        };
        Datatype { size: size.into(), class }
    };
    let from = enumeration(1, &[("a", 1), ("b", 2)]);
    assert_eq!(convert(&from, &enumeration(2, &[("b", 2), ("a", 1)]), &[2, 9]), [0, 2, 0, 9]);
    let renumbered = enumeration(1, &[("a", 2), ("b", 1), ("c", 0)]);
    assert_eq!(convert(&from, &renumbered, &[1, 2, 9]), [2, 1, 0xff]);
    assert!(matches!(check(&from, &renumbered, &[9]), Err(Error::Lossy(_))));
    assert!(matches!(check(&renumbered, &from, &[]), Err(Error::Impossible(_))));
    assert_eq!(convert(&from, &float(4), &[2]), 2_f32.to_le_bytes());
    assert_eq!(convert(&integer(2, true, Big), &boolean(), &[1, 0, 0, 0]), [1, 0]);
}
