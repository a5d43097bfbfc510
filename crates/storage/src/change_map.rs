//! The change map: for each stretch of the file, a commit after which it has not been changed or freed. It lets a
//! reader of an earlier commit go on. It lies just before the commit record.
//!
//! ```text
//! 0    16n  stretches: the start, rising from 0, and the counter of a commit
//! 16n  32   a stamp with the magic `HSLABCM`: n, and XXH64 of the stretches, seeded with the record's counter
//! ```
//!
//! It stays small because neighbours are joined under the later of their counters. That can only make a reader
//! start again without need.

use std::io;
use std::ops::Range;

use twox_hash::XxHash64;

use crate::Storage;
use crate::backend::read_padded;
use crate::stamp::Stamp;

const STAMP: Stamp<2> = Stamp(*b"HSLABCM");
const STRETCH_SIZE: u64 = 16;
/// The stretches for earlier commits. The last commit gets two more for each of its changes.
const EARLIER_STRETCHES: usize = 48;
const MOST_STRETCHES: usize = 1024;
pub(crate) const MAX_MAP_SIZE: u64 = MOST_STRETCHES as u64 * STRETCH_SIZE + STAMP.size() as u64;

#[derive(Clone, Copy, Debug)]
struct Stretch {
    start: u64,
    counter: u64,
}

/// Never empty. The last stretch has no end.
#[derive(Clone, Debug)]
pub(crate) struct ChangeMap(Vec<Stretch>);

impl ChangeMap {
    /// Knows only that nothing has changed after commit `counter`.
    pub(crate) fn blank(counter: u64) -> Self {
        Self(vec![Stretch { start: 0, counter }])
    }

    pub(crate) fn size(&self) -> u64 {
        self.0.len() as u64 * STRETCH_SIZE + STAMP.size() as u64
    }

    pub(crate) fn encode(&self, counter: u64) -> Vec<u8> {
        let mut bytes = Vec::with_capacity(self.size() as usize);
        for stretch in &self.0 {
            bytes.extend_from_slice(
                [stretch.start.to_le_bytes(), stretch.counter.to_le_bytes()].as_flattened(),
            );
        }
        bytes.extend(STAMP.encode([self.0.len() as u64, XxHash64::oneshot(counter, &bytes)]));
        bytes
    }

    /// The map of commit `counter`, whose record is at `record_offset`, if it has one.
    pub(crate) fn read(storage: &dyn Storage, record_offset: u64, counter: u64) -> io::Result<Option<Self>> {
        let Some(stamp_offset) = record_offset.checked_sub(STAMP.size() as u64) else { return Ok(None) };
        let fields = STAMP.decode(&read_padded::<{ STAMP.size() }>(storage, stamp_offset)?);
        let most = (MOST_STRETCHES as u64).min(stamp_offset / STRETCH_SIZE);
        let Some([count, checksum]) = fields.filter(|[count, _]| (1..=most).contains(count)) else {
            return Ok(None);
        };
        let mut bytes = vec![0; (count * STRETCH_SIZE) as usize];
        storage.read_at(stamp_offset - count * STRETCH_SIZE, &mut bytes)?;
        let stretches: Vec<_> = (bytes.as_chunks::<8>().0.as_chunks::<2>().0.iter())
            .map(|&[start, counter]| Stretch {
                start: u64::from_le_bytes(start),
                counter: u64::from_le_bytes(counter),
            })
            .collect();
        let is_whole = (cfg!(fuzzing) || XxHash64::oneshot(counter, &bytes) == checksum)
            && stretches[0].start == 0
            && stretches.is_sorted_by(|a, b| a.start < b.start);
        Ok(is_whole.then_some(Self(stretches)))
    }

    /// Each stretch with its counter, cut off at `end`.
    pub(crate) fn stretches(&self, end: u64) -> impl Iterator<Item = (Range<u64>, u64)> {
        let ends = self.0.iter().skip(1).map(|next| next.start).chain([u64::MAX]);
        let all = self
            .0
            .iter()
            .zip(ends)
            .map(move |(stretch, stop)| (stretch.start..stop.min(end), stretch.counter));
        all.take_while(|(range, _)| !range.is_empty())
    }

    /// The map after commit `counter`, which changes `ranges` and everything from `tail` on.
    pub(crate) fn after(&self, counter: u64, mut ranges: Vec<Range<u64>>, tail: u64) -> Self {
        let most = (EARLIER_STRETCHES + 2 * ranges.len()).min(MOST_STRETCHES);
        ranges.push(tail..u64::MAX);
        ranges.sort_unstable_by_key(|range| range.start);
        let mut new = Self(Vec::with_capacity(self.0.len() + 2 * ranges.len()));
        let (mut done, mut old) = (0, 0);
        for range in ranges {
            while done < range.start {
                old += self.0[old + 1..].iter().take_while(|next| next.start <= done).count();
                new.push(Stretch { start: done, counter: self.0[old].counter });
                done = self.0.get(old + 1).map_or(range.start, |next| next.start.min(range.start));
            }
            if done < range.end {
                new.push(Stretch { start: done, counter });
                done = range.end;
            }
        }
        while new.0.len() > most {
            new = new.joined(new.0.len() - most, counter);
        }
        new
    }

    fn push(&mut self, stretch: Stretch) {
        if self.0.last().is_none_or(|last| last.counter != stretch.counter) {
            self.0.push(stretch);
        }
    }

    /// Joins up to `count` pairs of neighbours: those by which the fewest bytes come to look recently changed.
    fn joined(&self, count: usize, now: u64) -> Self {
        let recency = |stretch: &Stretch| (1.0 + now.saturating_sub(stretch.counter) as f64).sqrt().recip();
        let cost = |at: usize| {
            let (left, right) = (&self.0[at], &self.0[at + 1]);
            let older = if left.counter < right.counter { at } else { at + 1 };
            let length = self.0.get(older + 1).map_or(u64::MAX, |next| next.start - self.0[older].start);
            length as f64 * (recency(left) - recency(right)).abs()
        };
        let mut costs: Vec<_> = (0..self.0.len() - 1).map(|at| (cost(at), at)).collect();
        costs.select_nth_unstable_by(count - 1, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let mut joins_next = vec![false; self.0.len()];
        costs[..count].iter().for_each(|&(_, at)| joins_next[at] = true);

        let (mut new, mut at) = (Self(Vec::with_capacity(self.0.len())), 0);
        while let Some(&stretch) = self.0.get(at) {
            at += usize::from(joins_next[at]);
            new.push(Stretch { counter: stretch.counter.max(self.0[at].counter), ..stretch });
            at += 1;
        }
        new
    }
}
