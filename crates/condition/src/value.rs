//! What a variable can hold.

use std::collections::HashMap;

use crate::{Kind, Number};

pub type Variables = HashMap<String, Value>;

#[derive(Clone, Debug)]
pub enum Value {
    /// A Python number, which takes the type of what it meets.
    Weak(Number),
    /// A boolean or a NumPy scalar.
    Typed(Kind, Number),
    Complex(f64, f64),
    Text(Vec<u8>),
    Time(Time),
    /// The right side of `in`.
    List(Vec<Value>),
}

/// A `datetime64` or a `timedelta64`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time {
    /// Since 1970, unless it is a duration. `None` is NaT.
    pub nanoseconds: Option<i128>,
    pub is_duration: bool,
}

impl Time {
    /// The length of one of NumPy's units, if that is a fixed number of nanoseconds.
    pub fn unit_nanoseconds(unit: &[u8]) -> Option<u64> {
        const SECOND: u64 = 1_000_000_000;
        Some(match unit {
            b"ns" => 1,
            b"us" => 1_000,
            b"ms" => 1_000_000,
            b"s" => SECOND,
            b"m" => 60 * SECOND,
            b"h" => 3_600 * SECOND,
            b"D" => 86_400 * SECOND,
            b"W" => 604_800 * SECOND,
            _ => return None,
        })
    }

    /// Reads `YYYY-MM-DD`, then optionally `Thh:mm`, `:ss`, `.fraction`, and `Z` or `+hh:mm`. Says too whether it
    /// has that zone.
    pub(crate) fn parse(text: &[u8]) -> Option<(Self, bool)> {
        let text = std::str::from_utf8(text).ok()?;
        let zone = text.find(['T', ' ']).and_then(|at| Some(at + text[at..].find(['Z', '+', '-'])?));
        let (local, zone) = text.split_at(zone.unwrap_or(text.len()));
        let nanoseconds = Self::parse_local(local)? - i128::from(offset_minutes(zone)?) * 60_000_000_000;
        Some((Self { nanoseconds: Some(nanoseconds), is_duration: false }, !zone.is_empty()))
    }

    fn parse_local(text: &str) -> Option<i128> {
        let (text, fraction) = text.split_once('.').unwrap_or((text, "0"));
        let (date, clock) = text.split_once(['T', ' ']).unwrap_or((text, "00:00"));
        let numbers = |text: &str, separator| -> Option<Vec<i128>> {
            text.split(separator).map(|part| part.parse::<u16>().ok().map(i128::from)).collect()
        };
        let [year, month @ 1..=12, day @ 1..=31] = numbers(date, '-')?[..] else { return None };
        let seconds = match numbers(clock, ':')?[..] {
            [hour @ ..24, minute @ ..60] if fraction == "0" => hour * 3600 + minute * 60,
            [hour @ ..24, minute @ ..60, second @ ..60] => hour * 3600 + minute * 60 + second,
            _ => return None,
        };
        let days = first_day(year, month) + day - 1;
        let scale = 10i128.pow(9u32.checked_sub(u32::try_from(fraction.len()).ok()?)?);
        let nanoseconds =
            (days * 86_400 + seconds) * 1_000_000_000 + i128::from(fraction.parse::<u32>().ok()?) * scale;
        (days < first_day(year, month + 1)).then_some(nanoseconds)
    }
}

/// How far a zone, written as nothing, `Z`, `+hh`, `+hhmm` or `+hh:mm`, is ahead of UTC.
fn offset_minutes(zone: &str) -> Option<i32> {
    let (sign, digits) = match zone.as_bytes() {
        [] | [b'Z'] => return Some(0),
        [sign @ (b'+' | b'-'), a, b] => (sign, [*a, *b, b'0', b'0']),
        [sign @ (b'+' | b'-'), a, b, c, d] | [sign @ (b'+' | b'-'), a, b, b':', c, d] => {
            (sign, [*a, *b, *c, *d])
        }
        _ => return None,
    };
    let number =
        digits.iter().try_fold(0, |sum, &digit| Some(sum * 10 + char::from(digit).to_digit(10)? as i32))?;
    let (hours @ ..24, minutes @ ..60) = (number / 100, number % 100) else { return None };
    Some((hours * 60 + minutes) * if *sign == b'-' { -1 } else { 1 })
}

/// Days from 1970 to the start of a month. Years start in March here, which puts the leap day last.
fn first_day(year: i128, month: i128) -> i128 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 - 719_468
}
