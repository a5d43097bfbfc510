//! The search for repeats, which takes the first match found at each place.

use hyperslab_memory::{CACHE_LINE, Scratch, prefetch};

use crate::buffer::bytes_at;

const HASH_BITS: u32 = 14;

/// How to search for one format.
pub(crate) struct Search {
    /// How many bytes pick the earlier place to compare with: at most 8.
    pub hashed: u32,
    pub shortest: u32,
    pub longest: usize,
    /// After this many misses in a row the steps grow by one, to hurry through data that does not compress.
    pub patience: usize,
}

/// A repeat, and the bytes between it and the one before.
pub(crate) struct Match<'a> {
    /// The data from the end of the last match on, of which the first `literals` bytes precede this one.
    pub rest: &'a [u8],
    pub literals: usize,
    pub len: usize,
    /// From 1 to 65535.
    pub distance: usize,
}

impl Search {
    /// Hands each match to `write`, and returns where the last one ends. Gives up when `write` does.
    /// `worthwhile(distance, len)` sees lengths up to 8. No match starts in the last seven bytes.
    /// `upcoming` is loaded into the cache meanwhile.
    #[inline(always)]
    pub fn run(
        &self,
        input: &[u8],
        mut upcoming: &[u8],
        worthwhile: impl Fn(usize, usize) -> bool,
        mut write: impl FnMut(Match) -> Option<()>,
    ) -> Option<usize> {
        let Some(last) = input.len().checked_sub(8) else { return Some(0) };
        let word_at = |at: usize| bytes_at(&input[at..at + 8], 0).map_or(0, u64::from_le_bytes);
        let first_bytes = |word: u64, count: u32| word << (64 - 8 * count);
        // A short input uses, and so has to clear, only the start of the table.
        let slots = 1 << (input.len().ilog2() - 2).min(HASH_BITS);
        let slot = |word| {
            (first_bytes(word, self.hashed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - HASH_BITS)) as usize
                & (slots - 1)
        };
        let table = &mut *Scratch::small(2 << HASH_BITS);
        // Sixteen bits of a position are enough within the window, and every candidate is compared anyway.
        let last_seen = table.as_chunks_mut().0.first_chunk_mut::<{ 1 << HASH_BITS }>()?;
        last_seen[..slots].fill([0; 2]);
        let (mut covered, mut at, mut misses) = (0, 1, 0);
        while at <= last {
            // A line at a time: many at once would stall the processor.
            if let Some(line) = upcoming.split_off(..CACHE_LINE) {
                prefetch(&line[0]);
            }
            let word = word_at(at);
            let seen = std::mem::replace(&mut last_seen[slot(word)], (at as u16).to_ne_bytes());
            let distance = usize::from((at as u16).wrapping_sub(u16::from_ne_bytes(seen)));
            let difference = word ^ word_at(at.checked_sub(distance)?);
            let mut len = difference.trailing_zeros() as usize / 8;
            if first_bytes(difference, self.shortest) != 0 || distance == 0 || !worthwhile(distance, len) {
                misses += 1;
                at += 1 + misses / self.patience;
                continue;
            }
            if len == 8 {
                let ahead = &input[at + 8..input.len().min(at.saturating_add(self.longest))];
                len += common_prefix(ahead, &input[at + 8 - distance..]);
            }
            while at > covered.max(distance)
                && len < self.longest
                && input[at - 1] == input[at - 1 - distance]
            {
                (at, len) = (at - 1, len + 1);
            }
            write(Match { rest: &input[covered..], literals: at - covered, len, distance })?;
            (covered, at, misses) = (at + len, at + len, 0);
            if at <= last {
                last_seen[slot(word_at(at - 1))] = ((at - 1) as u16).to_ne_bytes();
            }
        }
        Some(covered)
    }
}

#[inline(always)]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    /// Most matches end within this many bytes, and the others are often very long.
    const SHORT: usize = 32;
    const WIDE: usize = 64;
    let mut len = 0;
    while let (Some(x), Some(y)) = (bytes_at(a, len), bytes_at(b, len)) {
        let difference = u64::from_le_bytes(x) ^ u64::from_le_bytes(y);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
        if len == SHORT {
            let pairs = a[len..].as_chunks::<WIDE>().0.iter().zip(b[len..].as_chunks::<WIDE>().0);
            // Unlike `==` on arrays of this size, the fold is not a call.
            len += WIDE
                * pairs.take_while(|(x, y)| x.iter().zip(*y).fold(0, |any, (x, y)| any | x ^ y) == 0).count();
        }
    }
    len + a[len..].iter().zip(&b[len..]).take_while(|(x, y)| x == y).count()
}
