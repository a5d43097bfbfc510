//! Per-thread buffers, so that no block allocates.

use std::cell::RefCell;

use crate::Result;

pub(crate) const CACHE_LINE: usize = 64;
/// A larger buffer is freed after use, or one odd file would pin it on every thread.
const LARGEST_KEPT: usize = 16 << 20;

thread_local! {
    static SPARE: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Like [`with_small_scratch`], for a `len` that comes from data.
#[inline]
pub(crate) fn with_scratch<T>(len: usize, work: impl FnOnce(&mut [u8]) -> Result<T>) -> Result<T> {
    let mut buffer = spare();
    if buffer.len() < len + CACHE_LINE {
        buffer = hyperslab_memory::zeroed(len + CACHE_LINE)?;
    }
    lend(buffer, len, work)
}

/// Lends `len` cache-aligned bytes of arbitrary content. Calls may nest.
#[inline]
pub(crate) fn with_small_scratch<T>(len: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    let mut buffer = spare();
    if buffer.len() < len + CACHE_LINE {
        buffer = vec![0; len + CACHE_LINE];
    }
    lend(buffer, len, work)
}

#[inline]
fn spare() -> Vec<u8> {
    SPARE.try_with(|spare| spare.borrow_mut().pop()).ok().flatten().unwrap_or_default()
}

#[inline(always)]
fn lend<T>(mut buffer: Vec<u8>, len: usize, work: impl FnOnce(&mut [u8]) -> T) -> T {
    let start = buffer.as_ptr().addr().wrapping_neg() % CACHE_LINE;
    let result = work(&mut buffer[start..start + len]);
    if buffer.len() <= LARGEST_KEPT {
        // This fails only while the thread exits, and then the buffer is not wanted.
        let _ = SPARE.try_with(|spare| spare.borrow_mut().push(buffer));
    }
    result
}
