//! What the whole process shares: threads, settings and the embedding program's hooks.

pub(crate) mod caller;
pub(crate) mod changes;
pub mod host;
mod lru;
pub(crate) mod passes;
mod per_process;
pub mod pool;
pub mod settings;

use std::sync::atomic::{AtomicU64, Ordering};

pub use lru::Lru;
pub use per_process::{Guarded, PerProcess, lock};

/// A count that only rises. It orders nothing else between threads.
#[derive(Debug, Default)]
pub(crate) struct Counter(AtomicU64);

impl Counter {
    #[inline]
    pub fn add(&self, count: usize) {
        self.0.fetch_add(count as u64, Ordering::Relaxed);
    }

    #[inline]
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}

/// A number that no other call in this process has returned.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
