//! Copying literals and matches. Where there is room they scribble on later bytes, because a copy of fixed
//! size needs no call.

const SHORT: usize = 32;

/// Copies the first `count` bytes.
#[inline(always)]
pub(crate) fn copy_literals(from: &[u8], to: &mut [u8], count: usize) -> Option<()> {
    match (from.first_chunk::<SHORT>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if count <= SHORT => *to = *from,
        _ => to.get_mut(..count)?.copy_from_slice(from.get(..count)?),
    }
    Some(())
}

/// Copies `len` bytes to `at` from `distance` (not 0) before it, as if byte by byte: a source that runs into
/// its own copy repeats.
#[inline(always)]
pub(crate) fn copy_match(out: &mut [u8], at: usize, distance: usize, len: usize) -> Option<()> {
    let from = at.checked_sub(distance)?;
    if len <= distance.min(SHORT) && at + SHORT <= out.len() {
        out.copy_within(from..from + SHORT, at);
    } else {
        extend_period(out.get_mut(from..at.checked_add(len)?)?, distance);
    }
    Some(())
}

/// Fills `bytes` by repeating its first `period` bytes.
pub(crate) fn extend_period(bytes: &mut [u8], period: usize) {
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
