//! Tells whoever holds values read ahead that some file of this process may show others now.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

static COUNT: AtomicU64 = AtomicU64::new(0);

/// Call it once no new read can see the old state.
pub(crate) fn note() {
    COUNT.fetch_add(1, Release);
}

#[inline]
pub(crate) fn count() -> u64 {
    COUNT.load(Acquire)
}
