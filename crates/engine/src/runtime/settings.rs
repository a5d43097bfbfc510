//! The process-wide settings.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

const UNSET: usize = usize::MAX;
const DEFAULT_CACHE_BYTES: usize = 256 << 20;

/// More threads than this are a mistake on any machine.
pub const MAX_THREADS: usize = 1024;

static THREADS: AtomicUsize = AtomicUsize::new(UNSET);
static CACHE_BYTES: AtomicUsize = AtomicUsize::new(UNSET);
static PLAIN_READS: AtomicBool = AtomicBool::new(false);

#[inline]
fn setting(cell: &AtomicUsize, variable: &str, default: fn() -> usize) -> usize {
    if cell.load(Relaxed) == UNSET {
        let chosen = std::env::var(variable).ok().and_then(|text| text.trim().parse().ok());
        cell.store(chosen.unwrap_or_else(default).min(UNSET - 1), Relaxed);
    }
    cell.load(Relaxed)
}

/// How many threads share one operation: the CPUs that this process may use, unless set.
pub fn threads() -> usize {
    let available = || std::thread::available_parallelism().map_or(1, usize::from);
    setting(&THREADS, "HYPERSLAB_THREADS", available).clamp(1, MAX_THREADS)
}

pub fn set_threads(count: usize) {
    THREADS.store(count.min(MAX_THREADS), Relaxed);
}

/// The bound of the chunk cache.
pub fn cache_bytes() -> usize {
    setting(&CACHE_BYTES, "HYPERSLAB_CACHE_BYTES", || DEFAULT_CACHE_BYTES)
}

pub(crate) fn set_cache_bytes(bytes: usize) {
    CACHE_BYTES.store(bytes.min(UNSET - 1), Relaxed);
}

#[inline]
pub(crate) fn plain_reads() -> bool {
    PLAIN_READS.load(Relaxed)
}

/// For tests: makes every read fetch whole chunks, decode them and copy, without the cache or any other short cut.
#[doc(hidden)]
pub fn set_plain_reads(is_plain: bool) {
    PLAIN_READS.store(is_plain, Relaxed);
}
