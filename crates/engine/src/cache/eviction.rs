//! Which entries leave when the cache is full. quick_cache decides that, for all shards together.
//!
//! Half of the room is for hot entries: those that reads have gone back to, or needed again soon after their
//! eviction. A scan does neither, so it only turns the other half over.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use foldhash::fast::RandomState;
use quick_cache::{Lifecycle, OptionsBuilder, Weighter, unsync};

use super::{Entry, Key};

const HOT_SHARE: f64 = 0.5;
const REMEMBERED_EVICTIONS: usize = 4096;
/// How far the [`clock`] moves while entries as large as the bound are added.
const TICKS_A_TURNOVER: usize = 1024;
/// An entry stays at least this long, or a chunk that was read ahead could leave before its first use.
const SHORTEST_STAY: u64 = TICKS_A_TURNOVER as u64 / 4;

static CLOCK: AtomicU64 = AtomicU64::new(0);

/// Time, as the cache feels it: each new entry moves it on, by its size and at least one tick.
#[inline]
pub(super) fn clock() -> u64 {
    CLOCK.load(Relaxed)
}

pub(super) type Evicted = Vec<(Key, Arc<Entry>)>;

#[derive(Clone)]
pub(super) struct Rules;

impl Weighter<Key, Arc<Entry>> for Rules {
    fn weight(&self, _: &Key, entry: &Arc<Entry>) -> u64 {
        entry.weight as u64
    }
}

impl Lifecycle<Key, Arc<Entry>> for Rules {
    type RequestState = Evicted;

    fn is_pinned(&self, _: &Key, entry: &Arc<Entry>) -> bool {
        // A shard has one reference and the policy another. Any more are of threads that fill or await it.
        Arc::strong_count(entry) > 2 || clock() - entry.added_at < SHORTEST_STAY
    }

    fn on_evict(&self, evicted: &mut Evicted, key: Key, entry: Arc<Entry>) {
        evicted.push((key, entry));
    }
}

pub(super) struct Policy {
    pub entries: unsync::Cache<Key, Arc<Entry>, Rules, RandomState, Rules>,
}

impl Default for Policy {
    fn default() -> Self {
        let options = OptionsBuilder::new()
            .weight_capacity(crate::runtime::settings::cache_bytes() as u64)
            .hot_allocation(HOT_SHARE)
            .estimated_items_capacity(REMEMBERED_EVICTIONS)
            .ghost_allocation(1.0)
            .shards(1)
            .build()
            .unwrap_or_else(|_| unreachable!("both capacities are set"));
        Self { entries: unsync::Cache::with_options(options, Rules, RandomState::default(), Rules) }
    }
}

impl Policy {
    /// Adds an entry that the caller is using, even if it alone passes the bound, and returns those that make room.
    pub fn add(&mut self, key: Key, entry: &Arc<Entry>) -> Evicted {
        let tick = (self.entries.capacity() as usize / TICKS_A_TURNOVER).max(1);
        CLOCK.fetch_add(entry.weight.div_ceil(tick).min(TICKS_A_TURNOVER) as u64, Relaxed);
        let mut evicted = Evicted::new();
        self.entries.insert_with_lifecycle(key, entry.clone(), &mut evicted);
        evicted
    }
}
