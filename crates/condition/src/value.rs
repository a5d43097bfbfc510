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

    /// Reads `YYYY-MM-DD`, then optionally `Thh:mm`, `:ss` and `.fraction`.
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(text).ok()?;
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
        (days < first_day(year, month + 1))
            .then_some(Self { nanoseconds: Some(nanoseconds), is_duration: false })
    }
}

/// Days from 1970 to the start of a month. Years start in March here, which puts the leap day last.
fn first_day(year: i128, month: i128) -> i128 {
    let (year, month) = if month < 3 { (year - 1, month + 9) } else { (year, month - 3) };
    let leap_days = year.div_euclid(4) - year.div_euclid(100) + year.div_euclid(400);
    year * 365 + leap_days + (153 * month + 2) / 5 - 719_468
}
