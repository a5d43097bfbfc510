//! BloscLZ, a relative of FastLZ. A stream starts and ends with literals.
//!
//! ```text
//! literals  000nnnnn, then n + 1 bytes; the top three bits of a stream's first byte mean nothing
//! match     lllddddd [more] dddddddd [far]: copy l + 2 bytes from d + 1 bytes back
//!   more    if l is 7: bytes to add to it, up to the first that is not 255
//!   far     if d is 8191: a big-endian u16 to add to it
//! ```

use super::scratch::with_scratch;
use super::source::bytes_at;

const MOST_LITERALS: usize = 32;
const LONG: usize = 7;
const FAR: usize = 8191;
const FARTHEST: usize = FAR + u16::MAX as usize;

/// The decoded size, or `None` if the stream is damaged or does not fit. May scribble on the rest of `out`.
pub(super) fn decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut control = usize::from(input.first()? & 31);
    let (mut read, mut written) = (1, 0);
    loop {
        if control < MOST_LITERALS {
            let len = control + 1;
            // A copy of fixed size is much faster, and what follows overwrites its excess.
            match (bytes_at::<MOST_LITERALS>(input, read), out.get_mut(written..written + MOST_LITERALS)) {
                (Some(literals), Some(room)) => room.copy_from_slice(&literals),
                _ => out.get_mut(written..written + len)?.copy_from_slice(input.get(read..read + len)?),
            }
            read += len;
            written += len;
        } else {
            let mut next = || {
                read += 1;
                input.get(read - 1).copied().map(usize::from)
            };
            let mut len = (control >> 5) + 2;
            if control >> 5 == LONG {
                loop {
                    let more = next()?;
                    len = len.checked_add(more)?;
                    if more != 255 {
                        break;
                    }
                }
            }
            let mut distance = (control & 31) << 8 | next()?;
            if distance == FAR {
                distance += next()? << 8 | next()?;
            }
            copy_match(out, written, distance + 1, len)?;
            written += len;
        }
        let Some(&byte) = input.get(read) else { return Some(written) };
        control = usize::from(byte);
        read += 1;
    }
}

#[inline(always)]
fn copy_match(out: &mut [u8], at: usize, distance: usize, len: usize) -> Option<()> {
    const SHORT: usize = 16;
    let from = at.checked_sub(distance)?;
    let room = out.len() - at;
    if len <= SHORT && len <= distance && room >= SHORT {
        out.copy_within(from..from + SHORT, at);
    } else if len > room {
        return None;
    } else if distance == 1 {
        let byte = out[from];
        out[at..at + len].fill(byte);
    } else {
        // An overlapping match repeats its start, so each copy can be twice as long as the last.
        let mut done = 0;
        while done < len {
            let step = (distance + done).min(len - done);
            out.copy_within(from..from + step, at + done);
            done += step;
        }
    }
    Some(())
}

/// The encoded size, or `None` if it does not fit or `input` is too short to shrink.
pub(super) fn encode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    // Matches stop short of the end: the reference decoder drops one that ends the stream.
    let matchable = &input[..input.len().checked_sub(1).filter(|&len| len >= 16)?];
    let hash_bits = (input.len().ilog2() - 1).min(13);
    let mut writer = Writer { out, len: 0 };
    with_scratch(4 << hash_bits, |table| {
        table.fill(0);
        let last_seen = table.as_chunks_mut::<4>().0;
        let (mut pending, mut at, mut misses) = (0, 1, 0);
        while let Some(word) = bytes_at(matchable, at).map(u64::from_le_bytes) {
            let slot = ((word << 24).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - hash_bits)) as usize;
            let earlier = std::mem::replace(&mut last_seen[slot], (at as u32).to_ne_bytes());
            let earlier = u32::from_ne_bytes(earlier) as usize;
            let distance = at - earlier;
            let same_bits = (word ^ u64::from_le_bytes(bytes_at(matchable, earlier)?)).trailing_zeros();
            let worthwhile = if distance <= FAR { 5 } else { 8 };
            if same_bits < 8 * worthwhile || distance > FARTHEST {
                // Hurry through data that does not compress.
                misses += 1;
                at += 1 + misses / 32;
                continue;
            }
            let end = at + common_prefix(&matchable[earlier..], &matchable[at..]);
            while at > pending && at > distance && input[at - 1] == input[at - 1 - distance] {
                at -= 1;
            }
            writer.literals(&input[pending..at])?;
            writer.copy(distance, end - at)?;
            (pending, at, misses) = (end, end, 0);
        }
        writer.literals(&input[pending..])
    })?;
    Some(writer.len)
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let mut len = 0;
    for (x, y) in a.as_chunks::<8>().0.iter().zip(b.as_chunks::<8>().0) {
        let difference = u64::from_le_bytes(*x) ^ u64::from_le_bytes(*y);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + a[len..].iter().zip(&b[len..]).take_while(|(x, y)| x == y).count()
}

struct Writer<'a> {
    out: &'a mut [u8],
    len: usize,
}

impl Writer<'_> {
    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) -> Option<()> {
        self.out.get_mut(self.len..self.len + bytes.len())?.copy_from_slice(bytes);
        self.len += bytes.len();
        Some(())
    }

    fn literals(&mut self, bytes: &[u8]) -> Option<()> {
        let (full, rest) = bytes.as_chunks::<MOST_LITERALS>();
        for run in full {
            self.put(&[MOST_LITERALS as u8 - 1])?;
            self.put(run)?;
        }
        if !rest.is_empty() {
            self.put(&[rest.len() as u8 - 1])?;
            self.put(rest)?;
        }
        Some(())
    }

    fn copy(&mut self, distance: usize, len: usize) -> Option<()> {
        let (distance, len) = (distance - 1, len - 2);
        let near = distance.min(FAR);
        self.put(&[(len.min(LONG) << 5 | near >> 8) as u8])?;
        if let Some(more) = len.checked_sub(LONG) {
            (0..more / 255).try_for_each(|_| self.put(&[255]))?;
            self.put(&[(more % 255) as u8])?;
        }
        self.put(&[near as u8])?;
        if near == FAR {
            self.put(&((distance - FAR) as u16).to_be_bytes())?;
        }
        Some(())
    }
}
