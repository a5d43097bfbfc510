//! Per-thread buffers, so that no block allocates.

use std::cell::RefCell;

pub(crate) const CACHE_LINE: usize = 64;
/// A larger buffer is freed after use, or one odd file would pin it on every thread.
const LARGEST_KEPT: usize = 16 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Lends `len` cache-aligned bytes of arbitrary content. Calls may nest.
#[inline]
pub(crate) fn with_scratch<T>(len: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    let mut buffer = SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default();
    if buffer.len() < len + CACHE_LINE {
        buffer = vec![0; len + CACHE_LINE];
    }
    let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let result = work(&mut buffer[start..start + len]);
    if buffer.len() <= LARGEST_KEPT {
        // This fails only while the thread exits, and then the buffer is not wanted.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
    }
    result
}
