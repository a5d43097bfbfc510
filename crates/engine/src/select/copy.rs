//! Copying one run of elements.

/// Copies `count` elements of `size` bytes. Each side is the bytes from its lowest element to the end
/// of its highest, with a step in elements; a negative step starts at the top.
#[inline]
pub(crate) fn copy_run(
    size: usize,
    count: usize,
    from: &[u8],
    from_step: isize,
    to: &mut [u8],
    to_step: isize,
) {
    #[inline(always)]
    fn copy(size: usize, count: usize, from: &[u8], from_step: isize, to: &mut [u8], to_step: isize) {
        let start = |bytes: usize, step: isize| if step < 0 { bytes - size } else { 0 };
        let (mut source, mut target) = (start(from.len(), from_step), start(to.len(), to_step));
        for _ in 0..count {
            to[target..target + size].copy_from_slice(&from[source..source + size]);
            source = source.wrapping_add_signed(from_step * size as isize);
            target = target.wrapping_add_signed(to_step * size as isize);
        }
    }
    if from_step == 1 && to_step == 1 && count > 1 {
        return to.copy_from_slice(from);
    }
    if from_step == 0 && to_step == 1 && count > 16 {
        to[..size].copy_from_slice(&from[..size]);
        return repeat_first(size, &mut to[..count * size]);
    }
    // A constant size turns each copy into one move.
    match size {
        1 => copy(1, count, from, from_step, to, to_step),
        2 => copy(2, count, from, from_step, to, to_step),
        4 => copy(4, count, from, from_step, to, to_step),
        8 => copy(8, count, from, from_step, to, to_step),
        16 => copy(16, count, from, from_step, to, to_step),
        _ => copy(size, count, from, from_step, to, to_step),
    }
}

/// Fills `elements` with copies of the first, of `size` bytes.
pub(crate) fn repeat_first(size: usize, elements: &mut [u8]) {
    // The pattern stops doubling while it is in the processor's nearest cache.
    const LONGEST_PATTERN: usize = 8 << 10;
    let (mut pattern, mut done) = (size, size);
    while done < elements.len() {
        let count = pattern.min(elements.len() - done);
        elements.copy_within(..count, done);
        done += count;
        pattern = if pattern < LONGEST_PATTERN { done } else { pattern };
    }
}
