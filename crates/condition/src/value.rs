//! What a variable can hold.

use std::collections::HashMap;

use crate::{Kind, Number};

const SECOND: i128 = 1_000_000_000;

pub type Variables = HashMap<String, Value>;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// A Python number, which takes the type of what it meets.
    Weak(Number),
    /// A boolean or a NumPy scalar.
    Typed(Kind, Number),
    Complex(f64, f64),
    /// Its digits, and how many of them are after the point.
    Decimal(i128, i32),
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
    /// Whether it is what the clocks show in a column's zone, and not UTC.
    pub is_local: bool,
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

    /// Reads `YYYY`, then optionally `-MM`, `-DD`, `Thh:mm`, `:ss`, `.fraction`, and `Z`, `UTC` or `+hh:mm`. Gives the
    /// start and the end of the stretch that its last digit stands for.
    pub(crate) fn parse(text: &[u8]) -> Option<[Self; 2]> {
        let text = std::str::from_utf8(text).ok()?;
        let zone = text.find(['T', ' ']).and_then(|at| Some(at + text[at..].find(['Z', 'U', '+', '-'])?));
        let (local, zone) = text.split_at(zone.unwrap_or(text.len()));
        let (start, length) = parse_local(local.trim_end())?;
        let start = start - i128::from(offset_minutes(zone)?) * 60 * SECOND;
        let time = |at| Self { nanoseconds: Some(at), is_duration: false, is_local: zone.is_empty() };
        Some([start, start + length].map(time))
    }

    pub(crate) fn is_month_or_year(text: &[u8]) -> bool {
        text.iter().filter(|&&byte| byte == b'-').count() <= 1
    }

    /// Reads numbers with units, such as `1h 30min`, or `hh:mm:ss`.
    pub(crate) fn parse_duration(text: &[u8]) -> Option<Self> {
        let text = std::str::from_utf8(text).ok()?.trim();
        let (sign, mut rest) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
        let mut total = 0i128;
        loop {
            let (number, after) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
            let (unit, after) =
                after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
            let part = if unit.is_empty() { parse_clock(number)?.0 } else { in_units(number.trim(), unit)? };
            (total, rest) = (total.checked_add(part)?, after.trim_start());
            if rest.is_empty() {
                return Some(Self { nanoseconds: Some(sign * total), is_duration: true, is_local: false });
            }
        }
    }
}

fn numbers(text: &str, separator: char) -> Option<Vec<i128>> {
    text.split(separator).map(|part| part.parse::<u16>().ok().map(i128::from)).collect()
}

/// In nanoseconds, as is the length of the stretch that its last digit stands for.
fn parse_local(text: &str) -> Option<(i128, i128)> {
    const DAY: i128 = 86_400 * SECOND;
    let (date, clock) = text.split_once(['T', ' ']).map_or((text, None), |(date, clock)| (date, Some(clock)));
    match numbers(date, '-')?[..] {
        [year @ 1000..=9999] if clock.is_none() => {
            Some((first_day(year, 1) * DAY, (first_day(year + 1, 1) - first_day(year, 1)) * DAY))
        }
        [year @ 1000..=9999, month @ 1..=12] if clock.is_none() => {
            Some((first_day(year, month) * DAY, (first_day(year, month + 1) - first_day(year, month)) * DAY))
        }
        [year, month @ 1..=12, day @ 1..=31] => {
            let (days, (clock, length)) =
                (first_day(year, month) + day - 1, clock.map_or(Some((0, DAY)), parse_clock)?);
            (days < first_day(year, month + 1)).then_some((days * DAY + clock, length))
        }
        _ => None,
    }
}

/// Like [`parse_local`], for a time of day.
fn parse_clock(text: &str) -> Option<(i128, i128)> {
    let (clock, fraction) = text.split_once('.').map_or((text, None), |(clock, rest)| (clock, Some(rest)));
    let (seconds, length) = match numbers(clock, ':')?[..] {
        [hour @ ..24, minute @ ..60] if fraction.is_none() => (hour * 3600 + minute * 60, 60 * SECOND),
        [hour @ ..24, minute @ ..60, second @ ..60] => (hour * 3600 + minute * 60 + second, SECOND),
        _ => return None,
    };
    let Some(fraction) = fraction else { return Some((seconds * SECOND, length)) };
    let scale = 10i128.pow(9u32.checked_sub(u32::try_from(fraction.len()).ok()?)?);
    Some((seconds * SECOND + i128::from(fraction.parse::<u32>().ok()?) * scale, scale))
}

/// The nanoseconds in a decimal number of units, if they are whole.
fn in_units(number: &str, unit: &str) -> Option<i128> {
    let unit = Time::unit_nanoseconds(match unit {
        "w" | "week" | "weeks" => b"W",
        "d" | "day" | "days" => b"D",
        "hour" | "hours" => b"h",
        "min" | "minute" | "minutes" => b"m",
        "sec" | "second" | "seconds" => b"s",
        "millisecond" | "milliseconds" => b"ms",
        "microsecond" | "microseconds" => b"us",
        "nanosecond" | "nanoseconds" => b"ns",
        other => other.as_bytes(),
    })?;
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits = i128::from([whole, fraction].concat().parse::<u64>().ok()?) * i128::from(unit);
    let scale = 10i128.checked_pow(fraction.len().try_into().ok()?)?;
    (digits % scale == 0).then_some(digits / scale)
}

/// How far a zone, written as nothing, `Z`, `UTC`, `+hh`, `+hhmm` or `+hh:mm`, is ahead of UTC.
fn offset_minutes(zone: &str) -> Option<i32> {
    let (sign, digits) = match zone.as_bytes() {
        [] | [b'Z'] | b"UTC" => return Some(0),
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
