//! Copying literals and matches. Where there is room they scribble on later bytes, because a copy of fixed
//! size needs no call.

/// Copies the first `count` bytes.
#[inline(always)]
pub(crate) fn copy_literals(from: &[u8], to: &mut [u8], count: usize) -> Option<()> {
    const SHORT: usize = 32;
    match (from.first_chunk::<SHORT>(), to.first_chunk_mut()) {
        (Some(from), Some(to)) if count <= SHORT => *to = *from,
        _ => to.get_mut(..count)?.copy_from_slice(from.get(..count)?),
    }
    Some(())
}

/// Copies `len` bytes to `at` from `distance` (not 0) before it, as if byte by byte: a source that runs into
/// its own copy repeats.
#[inline(always)]
pub(crate) fn copy_match(out: &mut [u8], mut at: usize, mut distance: usize, len: usize) -> Option<()> {
    const STEP: usize = 16;
    const MOST_IN_STEPS: usize = 4 * STEP;
    let (from, end) = (at.checked_sub(distance)?, at.checked_add(len)?);
    if len > MOST_IN_STEPS || end + STEP > out.len() {
        extend_period(out.get_mut(from..end)?, distance);
        return Some(());
    }
    if distance == 1 {
        let run = [out[from]; STEP];
        (at..end).step_by(STEP).for_each(|at| out[at..at + STEP].copy_from_slice(&run));
        return Some(());
    }
    // Each copy doubles the repeated part, until the rest can go in whole steps.
    while distance < STEP && at < end {
        out.copy_within(from..from + STEP, at);
        at += distance;
        distance *= 2;
    }
    while at < end {
        out.copy_within(at - distance..at - distance + STEP, at);
        at += STEP;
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
