//! Conditions: parsing, binding and running. An input is the text, then optionally the byte 255 and rows.
//!
//! Every way to run a condition must give the same rows, and so must what an index is told of it.
#![no_main]

use std::sync::LazyLock;

use hyperslab_codecs::block::shuffle;
use hyperslab_condition::{Condition, Kind, Logic, Matcher, Number, Overflow, Rows, Time, Value, Variables};
use hyperslab_convert::{boolean, ieee_float, integer};
use hyperslab_format::message::ByteOrder::{Big, Little};
use hyperslab_format::message::{Charset, Class, Datatype, Field, Padding};
use hyperslab_fuzz as _;

/// More than two vectors of every lane, and not a multiple of one.
const ROWS: usize = 70;

static ROW: LazyLock<Datatype> = LazyLock::new(|| {
    let float = |size, order| ieee_float(size, order).unwrap();
    let text = |size, padding| Datatype { size, class: Class::String { padding, charset: Charset::Ascii } };
    let opaque = |tag: &str| Datatype { size: 8, class: Class::Opaque { tag: tag.into() } };
    let array = Class::Array { base: Box::new(integer(2, true, Little)), shape: vec![2, 2] };
    let varying = Class::Text { padding: Padding::Terminated, charset: Charset::Utf8 };
    record([
        ("a", integer(1, true, Little)),
        ("b", boolean()),
        ("c", record([("r", float(4, Little)), ("i", float(4, Little))])),
        ("d", opaque("NUMPY:<m8[s]")),
        ("e", Datatype { size: 8, class: Class::Time(Little) }),
        ("f", float(4, Big)),
        ("g", integer(1, false, Little)),
        ("h", float(2, Little)),
        ("i", integer(4, true, Big)),
        ("j", integer(4, false, Little)),
        ("k", integer(2, false, Big)),
        ("l", integer(8, true, Little)),
        ("m", Datatype { size: 8, class: array }),
        ("n", record([("x y", integer(2, true, Little)), ("b", boolean())])),
        ("p", text(3, Padding::Spaces)),
        ("q", text(10, Padding::Nuls)),
        ("r", text(8, Padding::Terminated)),
        ("s", text(3, Padding::Nuls)),
        ("t", opaque("NUMPY:>M8[ms]")),
        ("u", integer(8, false, Little)),
        ("v", Datatype { size: 16, class: varying }),
        ("x", float(8, Little)),
        ("z", Datatype { size: 16, class: Class::Complex(Box::new(float(8, Little))) }),
    ])
});

static VARIABLES: LazyLock<Variables> = LazyLock::new(|| {
    let time = |nanoseconds, is_duration| Value::Time(Time { nanoseconds, is_duration, is_local: false });
    let values = [
        ("A", Value::Typed(Kind::Signed(1), Number::Int(-128))),
        ("D", time(Some(1_500_000_000), true)),
        ("F", Value::Typed(Kind::Float(4), Number::Float(0.5))),
        ("H", Value::Typed(Kind::Float(2), Number::Float(65504.0))),
        ("L", Value::List((0..40).map(|n| Value::Weak(Number::Int(n * n - 9))).collect())),
        ("M", Value::Weak(Number::Int(i128::MIN))),
        ("N", time(None, false)),
        ("T", time(Some(0), false)),
        ("U", Value::Typed(Kind::Unsigned(8), Number::Int(u64::MAX.into()))),
    ];
    values.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
});

/// Runs of the bytes that make extreme values.
static SOME_ROWS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let noise = |at: usize| {
        (at as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(32).wrapping_mul(0xd6e8_feb8_6659_fd93)
            >> 58
    };
    let byte = |at| match noise(at) {
        pick @ ..8 => [1, 2, b'a', b' ', 0x3f, 0x7f, 0x80, 0xf0][pick as usize],
        _ => [0, 0, 0xff][noise(at / 8 + 99_999) as usize % 3],
    };
    (0..ROWS * ROW.size).map(byte).collect()
});

fn record<const N: usize>(members: [(&str, Datatype); N]) -> Datatype {
    let mut size = 0;
    let fields = members.map(|(name, datatype)| {
        size += datatype.size;
        Field { name: name.into(), offset: size - datatype.size, datatype }
    });
    Datatype { size, class: Class::Compound(fields.into()) }
}

fn fetch_text(stored: &mut Vec<u8>) {
    stored.truncate(usize::from(stored[15]) % 5);
}

fn hits(mut matcher: Matcher<'_>, rows: &Rows<'_>) -> Result<Vec<u32>, Overflow> {
    let [first, second] = [(); 2].map(|()| {
        let mut hits = Vec::new();
        matcher.find(rows, &mut fetch_text, &mut hits).map(|()| hits)
    });
    assert_eq!(first, second, "the order of the terms matters");
    first
}

/// A bit for each row that passes, with `unknown` in place of what an index cannot know.
fn admitted(logic: &Logic, rows: &Rows<'_>, unknown: u128) -> u128 {
    let mask = |test: &mut dyn FnMut(usize) -> bool| (0..ROWS).map(|row| u128::from(test(row)) << row).sum();
    match logic {
        Logic::All(terms) => terms.iter().fold(!0, |all, term| all & admitted(term, rows, unknown)),
        Logic::Any(terms) => terms.iter().fold(0, |any, term| any | admitted(term, rows, unknown)),
        Logic::Numbers(column, set) => {
            let mut keys = Vec::new();
            column.keys(rows, &mut keys);
            mask(&mut |row| set.contains(&keys[row]))
        }
        Logic::Texts(column, set) => {
            let mut text = Vec::new();
            mask(&mut |row| {
                column.read(rows, row, &mut fetch_text, &mut text);
                set.contains(&text)
            })
        }
        Logic::Unknown => unknown,
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut parts = input.splitn(2, |&byte| byte == 255);
    let (Some(Ok(text)), given) = (parts.next().map(str::from_utf8), parts.next().unwrap_or(&[])) else {
        return;
    };
    let Ok(condition) = Condition::new(text, &ROW, &VARIABLES) else { return };
    Condition::names(text).unwrap();

    let bytes = &[given, &SOME_ROWS].concat()[..SOME_ROWS.len()];
    let mut planes = vec![0; bytes.len()];
    shuffle(ROW.size, bytes, &mut planes);
    let records = Rows::records(bytes, ROW.size);
    let found = hits(condition.matcher(), &records);
    assert_eq!(found, hits(condition.matcher().portable(), &Rows::planes(&planes, ROW.size)));

    let Ok(found) = found else { return };
    let found: u128 = found.iter().map(|row| 1 << row).sum();
    let [least, most] = [0, !0].map(|unknown| admitted(condition.logic(), &records, unknown) % (1 << ROWS));
    assert!(least & !found == 0 && found & !most == 0, "an index would give other rows");
    if let Ok(opposite) = Condition::new(&format!("not ({text})"), &ROW, &VARIABLES) {
        let others: u128 = hits(opposite.matcher(), &records).unwrap().iter().map(|row| 1 << row).sum();
        assert_eq!(found ^ others, (1 << ROWS) - 1, "a row matches both or neither");
    }
});
