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

/// A number that no other call in this process has returned.
pub(crate) fn unique_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
