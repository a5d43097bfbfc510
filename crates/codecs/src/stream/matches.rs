//! The search for repeats that the LZF and LZO encoders share. It takes the first match found at each place.

const HASH_BITS: u32 = 14;

/// What a format can express.
pub(super) struct Limits {
    /// 3 or 4.
    pub min_length: usize,
    pub max_length: usize,
    /// Less than 65536.
    pub max_distance: usize,
}

/// A repeat, and the bytes between it and the one before.
pub(super) struct Match<'a> {
    /// The data from the end of the last match on, of which the first `literals` bytes precede this one.
    pub rest: &'a [u8],
    pub literals: usize,
    pub length: usize,
    pub distance: usize,
}

/// Hands each match to `write`, and returns the bytes after the last. Gives up when `write` does.
#[inline(always)]
pub(super) fn search(
    data: &[u8],
    limits: Limits,
    mut write: impl FnMut(Match) -> Option<()>,
) -> Option<&[u8]> {
    let Limits { min_length, max_length, max_distance } = limits;
    // Sixteen bits of a position are enough within the window, and every candidate is compared anyway.
    let mut last_seen = [0u16; 1 << HASH_BITS];
    let key = |at: usize| Some(u32::from_le_bytes(*data.get(at..)?.first_chunk()?) << (32 - 8 * min_length));
    let slot = |key: u32| (key.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize;
    let (mut at, mut unmatched) = (0, 0);
    while let Some(here) = key(at) {
        let seen = std::mem::replace(&mut last_seen[slot(here)], at as u16);
        let distance = usize::from((at as u16).wrapping_sub(seen));
        let found = (key(at - distance) == Some(here)) & (1..=max_distance).contains(&distance);
        if !found {
            // Hurry through data that shows no sign of repeating.
            at += 1 + ((at - unmatched) >> 7).min(15);
            continue;
        }
        let ahead = &data[at + min_length..data.len().min(at.saturating_add(max_length))];
        let length = min_length + common_prefix(ahead, &data[at - distance + min_length..]);
        write(Match { rest: &data[unmatched..], literals: at - unmatched, length, distance })?;
        at += length;
        unmatched = at;
        if let Some(last) = key(at - 1) {
            last_seen[slot(last)] = (at - 1) as u16;
        }
    }
    Some(&data[unmatched..])
}

#[inline(always)]
fn common_prefix(left: &[u8], right: &[u8]) -> usize {
    let mut length = 0;
    for (left, right) in left.as_chunks().0.iter().zip(right.as_chunks().0) {
        let difference = u64::from_le_bytes(*left) ^ u64::from_le_bytes(*right);
        if difference != 0 {
            return length + difference.trailing_zeros() as usize / 8;
        }
        length += 8;
    }
    length + left[length..].iter().zip(&right[length..]).take_while(|(left, right)| left == right).count()
}

/// Copies `count` bytes, and more where there is room: a copy of fixed size needs no call.
#[inline(always)]
pub(super) fn copy_literals(from: &[u8], to: &mut [u8], count: usize) -> Option<()> {
    const SHORT: usize = 32;
    match (from.first_chunk::<SHORT>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if count <= SHORT => *to = *from,
        _ => to.get_mut(..count)?.copy_from_slice(from.get(..count)?),
    }
    Some(())
}
