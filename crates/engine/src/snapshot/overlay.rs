//! Copy on write: a dataset that shows the chunks of another, its base, wherever it has none of its own.
//!
//! An overlay is never stored. It must be deleted or made virtual before the next commit, and its base must keep
//! those chunks as they are until then.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use hyperslab_format::{Address, ChunkRecord, Dims};

use super::{Dataset, Snapshot};
use crate::Result;
use crate::runtime::lock;

/// For positions in an overlay's grid, the number of a chunk along its base's first axis.
pub type ChunkMap = BTreeMap<Dims, u64>;
type LoadMap = Box<dyn Fn(&Snapshot) -> Result<ChunkMap> + Send + Sync>;

pub(crate) struct Overlay {
    base: Address,
    load: LoadMap,
    /// `None` until a chunk is needed.
    map: Mutex<Option<ChunkMap>>,
}

#[derive(Default)]
pub(crate) struct Overlays {
    by_dataset: Mutex<HashMap<Address, Arc<Overlay>>>,
    /// Lets readers skip the lock.
    any: AtomicBool,
}

impl Overlays {
    pub fn change<T>(&self, change: impl FnOnce(&mut HashMap<Address, Arc<Overlay>>) -> T) {
        let mut overlays = lock(&self.by_dataset);
        change(&mut overlays);
        self.any.store(!overlays.is_empty(), Relaxed);
    }

    pub fn insert(&self, dataset: Address, base: Address, load: LoadMap) {
        self.change(|all| all.insert(dataset, Arc::new(Overlay { base, load, map: Mutex::new(None) })));
    }
}

impl Overlay {
    pub fn with_map<T>(&self, snapshot: &Snapshot, work: impl FnOnce(&mut ChunkMap) -> T) -> Result<T> {
        let mut map = lock(&self.map);
        let loaded = map.take().map_or_else(|| (self.load)(snapshot), Ok)?;
        Ok(work(map.insert(loaded)))
    }
}

impl Dataset {
    #[inline]
    pub(crate) fn overlay(&self, snapshot: &Snapshot) -> Option<Arc<Overlay>> {
        let overlays =
            snapshot.pending().map(|pending| &pending.overlays).filter(|all| all.any.load(Relaxed))?;
        lock(&overlays.by_dataset).get(&self.address).cloned()
    }

    /// An overlay's base and its chunks there, including those that a chunk of its own now hides.
    pub fn base_chunks(&self, snapshot: &Snapshot) -> Result<Option<(Address, ChunkMap)>> {
        let list = |overlay: Arc<Overlay>| overlay.with_map(snapshot, |map| (overlay.base, map.clone()));
        self.overlay(snapshot).map(list).transpose()
    }

    pub(super) fn locate_in_base(
        &self,
        snapshot: &Snapshot,
        position: &[u64],
    ) -> Result<Option<ChunkRecord>> {
        let Some(overlay) = self.overlay(snapshot) else { return Ok(None) };
        let Some(number) = overlay.with_map(snapshot, |map| map.get(position).copied())? else {
            return Ok(None);
        };
        let mut in_base = Dims::from_elem(0, position.len());
        in_base[0] = number;
        snapshot.object(overlay.base)?.plain_dataset(snapshot)?.locate(snapshot, &in_base)
    }
}
