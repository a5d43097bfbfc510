//! Sequences of integers in few bits, as groups of up to 256.
//!
//! ```text
//! byte    the shift; plus 64 if the group holds the differences between neighbours
//! number  the first integer, if it holds differences
//! number  the base: the least value
//! byte    the width: 0 to 64
//! bits    (value - base) >> shift for each value, lowest bit first, padded to a byte
//! ```

use hyperslab_engine::Result;

use super::bytes::{Cursor, malformed, put_number};

const GROUP: usize = 256;
const DIFFERENCES: u8 = 64;

struct Frame {
    base: u64,
    shift: u32,
    width: u32,
}

impl Frame {
    fn of(values: &[u64]) -> Self {
        let base = values.iter().copied().min().unwrap_or(0);
        let used = values.iter().fold(0, |used, value| used | (value - base));
        let shift = used.trailing_zeros() % 64;
        Self { base, shift, width: 64 - (used >> shift).leading_zeros() }
    }

    fn put(&self, values: &[u64], out: &mut Vec<u8>) {
        put_number(self.base, out);
        out.push(self.width as u8);
        let (mut bytes, mut at, mut held, mut count) = ([0; 8 * GROUP + 8], 0, 0u64, 0);
        for value in values {
            let value = (value - self.base) >> self.shift;
            held |= value << count;
            count += self.width;
            if count >= 64 {
                bytes[at..at + 8].copy_from_slice(&held.to_le_bytes());
                (at, count) = (at + 8, count - 64);
                held = value.unbounded_shr(self.width - count);
            }
        }
        bytes[at..at + 8].copy_from_slice(&held.to_le_bytes());
        out.extend_from_slice(&bytes[..at + count.div_ceil(8) as usize]);
    }
}

pub fn pack<T>(items: &[T], integer: impl Fn(&T) -> u64, out: &mut Vec<u8>) {
    let (mut values, mut steps) = ([0; GROUP], [0; GROUP]);
    for items in items.chunks(GROUP) {
        let (values, steps) = (&mut values[..items.len()], &mut steps[..items.len() - 1]);
        values.iter_mut().zip(items).for_each(|(value, item)| *value = integer(item));
        if values.is_sorted() {
            steps.iter_mut().zip(values.windows(2)).for_each(|(step, pair)| *step = pair[1] - pair[0]);
            let frame = Frame::of(steps);
            out.push(DIFFERENCES | frame.shift as u8);
            put_number(values[0], out);
            frame.put(steps, out);
        } else {
            let frame = Frame::of(values);
            out.push(frame.shift as u8);
            frame.put(values, out);
        }
    }
}

pub fn unpack(cursor: &mut Cursor<'_>, count: usize) -> Result<Vec<u64>> {
    let (mut all, mut bytes) = (vec![0; count], [0; 8 * GROUP + 16]);
    for group in all.chunks_mut(GROUP) {
        let head = cursor.byte()?;
        let (has_differences, shift) = (head & DIFFERENCES != 0, head % DIFFERENCES);
        if has_differences {
            group[0] = cursor.number()?;
        }
        let (base, width) = (cursor.number()?, usize::from(cursor.byte()?));
        if width > 64 {
            return Err(malformed());
        }
        let (mut last, values) = (group[0], &mut group[usize::from(has_differences)..]);
        let stored = cursor.take((values.len() * width).div_ceil(8))?;
        bytes[..stored.len()].copy_from_slice(stored);
        let mask = u64::MAX.unbounded_shr(64 - width as u32);
        for (at, value) in values.iter_mut().enumerate() {
            let window =
                bytes[at * width / 8..].first_chunk().map_or(0, |window| u128::from_le_bytes(*window));
            *value = base.wrapping_add(((window >> (at * width % 8)) as u64 & mask) << shift);
            if has_differences {
                last = last.wrapping_add(*value);
                *value = last;
            }
        }
    }
    Ok(all)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn round_trip(
            values in prop::collection::vec(any::<u64>(), 0..600),
            (right, left, sorted) in (0..=64u32, 0..64u32, any::<bool>()),
        ) {
            let mut values: Vec<u64> = values.iter().map(|value| value.unbounded_shr(right) << left).collect();
            if sorted {
                values.sort_unstable();
            }
            let mut bytes = Vec::new();
            pack(&values, |&value| value, &mut bytes);
            let mut cursor = Cursor(&bytes);
            prop_assert_eq!(unpack(&mut cursor, values.len()).ok(), Some(values));
            prop_assert!(cursor.0.is_empty());
        }

        #[test]
        fn any_bytes_give_an_error_or_the_count(bytes in prop::collection::vec(any::<u8>(), 0..300), count in 0..600usize) {
            prop_assert!(unpack(&mut Cursor(&bytes), count).map_or(true, |values| values.len() == count));
        }
    }
}
