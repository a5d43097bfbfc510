//! Tells whoever holds values read ahead that some file of this process may show others now.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use hyperslab_format::Address;

static COUNT: AtomicU64 = AtomicU64::new(0);
/// Datasets that share one of these only have their values read again needlessly.
static WRITES: [AtomicU64; 1021] = [const { AtomicU64::new(0) }; 1021];

/// Call it once no new read can see the old state.
pub(crate) fn note() {
    COUNT.fetch_add(1, Release);
}

fn writes_to(snapshot: u64, dataset: Address) -> &'static AtomicU64 {
    &WRITES[(snapshot.wrapping_add(dataset.0) % WRITES.len() as u64) as usize]
}

/// Says, within a change, that it touches the elements or the shape of this dataset.
pub(crate) fn note_write(snapshot: u64, dataset: Address) {
    writes_to(snapshot, dataset).fetch_add(1, Release);
}

pub(crate) fn write_count(snapshot: u64, dataset: Address) -> u64 {
    writes_to(snapshot, dataset).load(Acquire)
}

#[inline]
pub(crate) fn count() -> u64 {
    COUNT.load(Acquire)
}
