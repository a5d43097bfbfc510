//! The node cache, and the slots through which nodes see changes to their objects.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use arc_swap::ArcSwapOption;
use foldhash::HashMap;
use hyperslab_format::{Address, ObjectHeader};

use super::Object;
use crate::runtime::{Guarded, Lru, host};
use crate::{NodeCache, Result, Snapshot};

/// The latest state of an object. In a writable file, all nodes on one object share one slot.
#[derive(Default)]
pub(crate) struct Slot {
    pub object: ArcSwapOption<Object>,
    /// Set when a rollback has undone the object's creation, or it has expired.
    pub undone: AtomicBool,
    pub frozen: AtomicBool,
}

#[derive(Default)]
struct State {
    recent: Lru<Address, Arc<Object>>,
    slots: HashMap<Address, Weak<Slot>>,
    /// How many slots were in use when the unused ones were last dropped.
    slots_kept: usize,
}

pub(crate) struct ObjectCache {
    state: Guarded<State>,
    limit: NodeCache,
    warned: AtomicBool,
}

impl ObjectCache {
    pub fn new(limit: NodeCache) -> Self {
        Self { state: Guarded::new(), limit, warned: AtomicBool::new(false) }
    }

    pub fn clear(&self) {
        self.state.lock().recent = Lru::default();
    }

    fn remember(&self, object: &Arc<Object>) -> usize {
        let mut state = self.state.lock();
        state.recent.insert(object.address(), object.clone(), 1);
        if let NodeCache::AtMost(slots) = self.limit {
            state.recent.trim(slots);
        }
        state.recent.len()
    }

    /// Makes a changed object the one that everybody sees.
    pub fn publish(&self, object: &Arc<Object>) {
        self.remember(object);
        if let Some(slot) = self.slot_in_use(object.address()) {
            slot.object.store(Some(object.clone()));
        }
    }

    /// Drops an object that is gone from the file. A node that still names it fails from now on.
    pub fn remove(&self, address: Address) {
        let mut state = self.state.lock();
        state.recent.remove(&address);
        if let Some(slot) = state.slots.remove(&address).and_then(|slot| slot.upgrade()) {
            slot.undone.store(true, Relaxed);
            slot.object.store(None);
        }
    }

    /// The object's slot, if a node has it.
    pub fn slot_in_use(&self, address: Address) -> Option<Arc<Slot>> {
        self.state.lock().slots.get(&address).and_then(Weak::upgrade)
    }
}

impl Snapshot {
    /// The object whose header is at `address`.
    pub fn object(&self, address: Address) -> Result<Arc<Object>> {
        if let Some(object) = self.objects.state.lock().recent.get(&address) {
            return Ok(object.clone());
        }
        let object = Object::new(self, ObjectHeader::read(self, address)?)?;
        self.disk.stats.nodes_loaded.add(1);
        let count = self.objects.remember(&object);
        if let NodeCache::WarnPast(limit) = self.objects.limit
            && count > limit
            && !self.objects.warned.swap(true, Relaxed)
        {
            let message =
                format!("more than {limit} nodes are loaded, and a negative node_cache_slots keeps them all");
            host::warn(&message, host::Warning::Performance)?;
        }
        Ok(object)
    }

    pub(crate) fn slot(&self, address: Address, object: Option<Arc<Object>>) -> Arc<Slot> {
        let new = || Arc::new(Slot { object: object.into(), ..Slot::default() });
        if !self.is_writable() {
            return new();
        }
        let mut state = self.objects.state.lock();
        if let Some(slot) = state.slots.get(&address).and_then(Weak::upgrade) {
            return slot;
        }
        if state.slots.len() > 2 * state.slots_kept + 64 {
            state.slots.retain(|_, slot| slot.strong_count() > 0);
            state.slots_kept = state.slots.len();
        }
        let slot = new();
        state.slots.insert(address, Arc::downgrade(&slot));
        slot
    }
}
