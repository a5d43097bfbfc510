//! Times and durations: those written as text, their zones, and their differences.

use super::{Binder, Bound, Real};
use crate::column::Clock;
use crate::graph::{Binary, Comparison, NodeId, Op, Text};
use crate::{Error, Intervals, Kind, NAN_KEY, Number, Result, Time};

const TICKS: Kind = Kind::Signed(8);
const SECOND: i128 = 1_000_000_000;

impl Bound {
    /// Whether it is a duration, if it is that or a time.
    pub(super) fn is_duration(&self) -> Option<bool> {
        match self {
            Self::Time(time) => Some(time.is_duration),
            Self::Times(_, clock) => Some(clock.is_duration),
            _ => None,
        }
    }
}

fn bad_text(is_duration: bool) -> Error {
    Error::mistyped(match is_duration {
        true => "a duration is written as 90s, 1h 30min or 01:30:00, in w, d, h, min, s, ms, us and ns",
        false => {
            "a time is written as 2024-01-31 or 2024-01-31T23:59:59.5, then Z or +01:00 if it has a zone"
        }
    })
}

fn too_long() -> Error {
    Error::mistyped("this time or duration is out of range")
}

impl Binder<'_> {
    /// A time without a zone is in that of the times that it meets.
    fn in_utc(&self, time: Time, other: &Bound) -> Result<Time> {
        let zone = if let Bound::Times(id, _) = other { self.zones.get(id) } else { None };
        let (Some(zone), Some(local), true) = (zone, time.nanoseconds, time.is_local) else {
            return Ok(time);
        };
        let unknown = || Error::mistyped(format!("these times are in {zone}, so this needs Z or an offset"));
        let seconds = local.div_euclid(SECOND).try_into().map_err(|_| too_long())?;
        let offset = self.meanings.utc_offset.ok_or_else(unknown)?(zone, seconds).map_err(Error::mistyped)?;
        Ok(Time { nanoseconds: Some(local - i128::from(offset) * SECOND), is_local: false, ..time })
    }

    /// Times without a zone would count as UTC, and a date would begin at another hour than in the zone.
    fn check_zones(&self, pair: [&Bound; 2]) -> Result<()> {
        let [Bound::Times(a, first), Bound::Times(b, second)] = pair else { return Ok(()) };
        match (self.zones.get(a), self.zones.get(b)) {
            _ if first.is_duration || second.is_duration => Ok(()),
            (Some(&zone), None) | (None, Some(&zone)) if zone != "UTC" => Err(Error::mistyped(format!(
                "one of these columns is in {zone}, and the other has no zone; store both with one"
            ))),
            _ => Ok(()),
        }
    }

    /// Whether `times` lie in the year, month, day, minute or second that `text` names.
    pub(super) fn during(&mut self, times: &Bound, text: &[u8]) -> Result<NodeId> {
        let [start, mut end] = Time::parse(text).ok_or_else(|| bad_text(false))?;
        let length = end.nanoseconds.zip(start.nanoseconds).map_or(0, |(end, start)| end - start);
        let start = self.in_utc(start, times)?;
        // The clocks may change as a minute ends, but not during one.
        if length <= 60 * SECOND {
            end = Time { nanoseconds: start.nanoseconds.map(|start| start + length), ..start };
        }
        let [start, end] = [start, end].map(Bound::Time);
        let tests =
            [self.compare(Comparison::AtLeast, times, &start)?, self.compare(Comparison::Less, times, &end)?];
        Ok(self.emit(Kind::Bool, Op::All, &tests))
    }

    /// `a` is a time or a duration. `None` if `b` cannot be compared with it.
    pub(super) fn compare_times(
        &mut self,
        comparison: Comparison,
        a: &Bound,
        b: &Bound,
    ) -> Result<Option<NodeId>> {
        let is_duration = a.is_duration() == Some(true);
        Ok(Some(match (a, b) {
            (Bound::Times(..), Bound::Times(..) | Bound::Text(Text::Constant(_)))
                if comparison == Comparison::Unequal =>
            {
                let equal = self.compare(Comparison::Equal, a, b)?;
                self.emit(Kind::Bool, Op::Not, &[equal])
            }
            (_, Bound::Text(Text::Constant(text))) if is_duration => {
                let duration = Time::parse_duration(text).ok_or_else(|| bad_text(true))?;
                self.compare(comparison, a, &Bound::Time(duration))?
            }
            (_, Bound::Text(Text::Constant(text)))
                if comparison == Comparison::Equal && Time::is_month_or_year(text) =>
            {
                self.during(a, text)?
            }
            (_, Bound::Text(Text::Constant(text))) => self.compare(
                comparison,
                a,
                &Bound::Time(Time::parse(text).ok_or_else(|| bad_text(false))?[0]),
            )?,
            _ if b.is_duration() != Some(is_duration) => return Ok(None),
            (Bound::Time(a), Bound::Time(b)) => {
                self.truth(comparison.holds(a.nanoseconds.zip(b.nanoseconds).map(|(a, b)| a.cmp(&b))))
            }
            (Bound::Times(id, clock), Bound::Time(time)) => {
                let set = super::compare::time_set(comparison, *clock, self.in_utc(*time, a)?);
                self.emit(Kind::Bool, Op::Within(set), &[*id])
            }
            (Bound::Time(_), _) => self.compare(comparison.mirrored(), b, a)?,
            _ => {
                let (_, ticks, mut tests) = self.in_common_ticks([a, b])?;
                tests.push(self.emit(Kind::Bool, Op::Compare(comparison), &ticks));
                self.emit(Kind::Bool, Op::All, &tests)
            }
        }))
    }

    /// At least one side is a time or a duration.
    pub(super) fn time_binary(&mut self, operator: Binary, a: &Bound, b: &Bound) -> Result<Bound> {
        let mut pair = [a.clone(), b.clone()];
        for (bound, other) in pair.iter_mut().zip([b, a]) {
            if let Bound::Text(Text::Constant(text)) = bound {
                let time = Time::parse(text).map(|[start, _]| start).or_else(|| Time::parse_duration(text));
                *bound = Bound::Time(time.ok_or_else(|| bad_text(true))?);
            }
            if let Bound::Time(time) = bound {
                *time = self.in_utc(*time, other)?;
            }
        }
        let is_duration = match (operator, pair[0].is_duration(), pair[1].is_duration()) {
            (Binary::Add | Binary::Subtract, Some(is_duration), Some(true)) => is_duration,
            (Binary::Add, Some(true), Some(false)) => false,
            (Binary::Subtract, Some(false), Some(false)) => true,
            _ => {
                return Err(Error::mistyped(
                    "times can be subtracted, and a duration such as '5min' can be added or subtracted",
                ));
            }
        };
        if let [Bound::Time(x), Bound::Time(y)] = pair {
            let sign = if operator == Binary::Add { 1 } else { -1 };
            let nanoseconds =
                x.nanoseconds.zip(y.nanoseconds).map(|(x, y)| x.saturating_add(y.saturating_mul(sign)));
            let is_local = !is_duration && (x.is_local || y.is_local);
            return Ok(Bound::Time(Time { nanoseconds, is_duration, is_local }));
        }
        let (tick_nanoseconds, ticks, tests) = self.in_common_ticks([&pair[0], &pair[1]])?;
        let result = self.emit(TICKS, Op::Checked(operator), &ticks);
        let loaded = self.with_integer(Op::Binary(Binary::Subtract), result, 1);
        let (are_times, nat) = (self.emit(Kind::Bool, Op::All, &tests), self.ticks(i64::MAX));
        // A sum is null if a side is. That must not turn into NaT, for which `!=` holds.
        let nat = self.null_with(nat, result);
        let id = self.emit(TICKS, Op::Choose, &[are_times, loaded, nat]);
        let zone =
            pair.iter().find_map(|it| if let Bound::Times(id, _) = it { self.zones.get(id) } else { None });
        if let (Some(&zone), false) = (zone, is_duration) {
            self.zones.insert(id, zone);
        }
        Ok(Bound::Times(id, Clock { tick_nanoseconds, is_duration }))
    }

    /// The longest tick that counts both, each in such ticks, and the tests that neither is NaT.
    fn in_common_ticks(&mut self, pair: [&Bound; 2]) -> Result<(u64, [NodeId; 2], Vec<NodeId>)> {
        self.check_zones(pair)?;
        let step = |bound: &Bound| match bound {
            Bound::Times(_, clock) => clock.tick_nanoseconds.into(),
            Bound::Time(time) => time.nanoseconds.unwrap_or(0).unsigned_abs(),
            _ => 0,
        };
        let (mut tick, mut rest) = (step(pair[0]), step(pair[1]));
        while rest != 0 {
            (tick, rest) = (rest, tick % rest);
        }
        let (tick, mut tests) = (tick as u64, Vec::new());
        let [a, b] = pair.map(|bound| match *bound {
            Bound::Times(id, clock) => {
                tests.push(self.emit(Kind::Bool, Op::Within(Intervals::between(0, Some(NAN_KEY))), &[id]));
                let ticks = self.with_integer(Op::Binary(Binary::Add), id, 1);
                Ok(match (clock.tick_nanoseconds / tick).cast_signed() {
                    1 => ticks,
                    factor => self.with_integer(Op::Checked(Binary::Multiply), ticks, factor),
                })
            }
            Bound::Time(Time { nanoseconds: Some(nanoseconds), .. }) => {
                Ok(self.ticks((nanoseconds / i128::from(tick)).try_into().map_err(|_| too_long())?))
            }
            _ => {
                tests.push(self.truth(false));
                Ok(self.ticks(0))
            }
        });
        Ok((tick, [a?, b?], tests))
    }

    fn ticks(&mut self, count: i64) -> NodeId {
        self.node(Real::Weak(Number::Int(count.into())), TICKS)
    }

    fn with_integer(&mut self, op: Op, id: NodeId, integer: i64) -> NodeId {
        let integer = self.ticks(integer);
        self.emit(TICKS, op, &[id, integer])
    }
}
