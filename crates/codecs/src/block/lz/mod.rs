//! Byte-oriented LZ formats, and the match finding and copying that they share.

pub(super) mod blosclz;
pub(super) mod lz4;

use super::scratch::with_scratch;
use super::source::bytes_at;

/// Copies `len` literals. May scribble on the `WIDE` bytes from `at`: a copy of fixed size is much faster.
#[inline(always)]
fn copy_literals<const WIDE: usize>(
    input: &[u8],
    from: usize,
    out: &mut [u8],
    at: usize,
    len: usize,
) -> Option<()> {
    match (bytes_at::<WIDE>(input, from), out.get_mut(at..at + WIDE)) {
        (Some(literals), Some(room)) if len <= WIDE => room.copy_from_slice(&literals),
        _ => out.get_mut(at..)?.get_mut(..len)?.copy_from_slice(input.get(from..)?.get(..len)?),
    }
    Some(())
}

/// Copies `len` bytes to `at` from `distance` (not 0) before it. May scribble on the bytes after them.
#[inline(always)]
fn copy_match(out: &mut [u8], at: usize, distance: usize, len: usize) -> Option<()> {
    const WIDE: usize = 32;
    let from = at.checked_sub(distance)?;
    if len <= distance.min(WIDE) && at + WIDE <= out.len() {
        out.copy_within(from..from + WIDE, at);
    } else {
        extend_period(out.get_mut(from..at.checked_add(len)?)?, distance);
    }
    Some(())
}

/// Fills `bytes` by repeating its first `period` bytes.
pub(super) fn extend_period(bytes: &mut [u8], period: usize) {
    if period <= 16
        && let [first, rest @ ..] = &bytes[..period]
        && rest.iter().all(|byte| byte == first)
    {
        return bytes.fill(*first);
    }
    let mut filled = period;
    while filled < bytes.len() {
        let step = filled.min(bytes.len() - filled);
        bytes.copy_within(..step, filled);
        filled += step;
    }
}

/// Continues a length with bytes that add to it, up to the first that is not 255.
#[inline(always)]
fn read_length(input: &[u8], read: &mut usize, mut len: usize) -> Option<usize> {
    loop {
        let more = *input.get(*read)?;
        *read += 1;
        len = len.checked_add(more.into())?;
        if more != u8::MAX {
            return Some(len);
        }
    }
}

/// Greedily cuts `input` into literals and matches, calling `emit(literals, distance, len)` for each match.
/// `worthwhile(distance, len)` sees lengths up to 8. Returns how many bytes were covered.
#[inline(always)]
fn find_matches(
    input: &[u8],
    worthwhile: impl Fn(usize, usize) -> bool,
    mut emit: impl FnMut(&[u8], usize, usize) -> Option<()>,
) -> Option<usize> {
    let hash_bits = (input.len().max(64).ilog2() - 2).min(13);
    with_scratch(4 << hash_bits, |table| {
        table.fill(0);
        let last_seen = table.as_chunks_mut::<4>().0;
        let (mut covered, mut at, mut misses) = (0, 1, 0);
        while let Some(word) = bytes_at(input, at).map(u64::from_le_bytes) {
            let slot = ((word << 24).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - hash_bits)) as usize;
            let earlier = std::mem::replace(&mut last_seen[slot], (at as u32).to_ne_bytes());
            let earlier = u32::from_ne_bytes(earlier) as usize;
            let distance = at - earlier;
            let same = (word ^ u64::from_le_bytes(bytes_at(input, earlier)?)).trailing_zeros() as usize / 8;
            if !worthwhile(distance, same) {
                // Hurry through data that does not compress.
                misses += 1;
                at += 1 + misses / 16;
                continue;
            }
            let end = at + if same < 8 { same } else { common_prefix(&input[earlier..], &input[at..]) };
            while at > covered && at > distance && input[at - 1] == input[at - 1 - distance] {
                at -= 1;
            }
            emit(&input[covered..at], distance, end - at)?;
            (covered, at, misses) = (end, end, 0);
        }
        Some(covered)
    })
}

fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let wide = a.as_chunks::<32>().0.iter().zip(b.as_chunks::<32>().0);
    let mut len = 32 * wide.take_while(|(x, y)| x == y).count();
    while let (Some(x), Some(y)) = (bytes_at(a, len), bytes_at(b, len)) {
        let difference = u64::from_le_bytes(x) ^ u64::from_le_bytes(y);
        if difference != 0 {
            return len + difference.trailing_zeros() as usize / 8;
        }
        len += 8;
    }
    len + a[len..].iter().zip(&b[len..]).take_while(|(x, y)| x == y).count()
}

/// Fills a buffer. Each method gives `None` if there is no room.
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

    /// The counterpart of `read_length`.
    #[inline(always)]
    fn put_length(&mut self, more: usize) -> Option<()> {
        (0..more / 255).try_for_each(|_| self.put(&[u8::MAX]))?;
        self.put(&[(more % 255) as u8])
    }
}
