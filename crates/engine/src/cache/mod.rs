//! The chunk cache: one for the process, bounded in bytes.
//!
//! New entries are on probation. One is protected once a read goes back to a part of it, or it is
//! needed again soon after its eviction. A scan does neither, so it only turns the probation over.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};

use foldhash::HashMap;
use hyperslab_codecs::block::BlockIndex;
use hyperslab_format::Address;

use crate::Result;
use crate::runtime::{Lru, PerProcess, buffer, lock, settings};

/// What an entry costs besides its bytes.
const OVERHEAD: usize = 192;
const REMEMBERED_EVICTIONS: usize = 1024;
const REMEMBERED_RENTS: usize = 8192;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub snapshot: u64,
    pub chunk: Address,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Whole,
    /// A block, by the ID of the [`Blocks`] that found it, so that it goes out of use with them.
    Block(u64, usize),
    Index,
}

/// Where a chunk's blocks are.
pub(crate) struct Blocks {
    pub id: u64,
    pub index: BlockIndex,
}

#[derive(Clone)]
pub(crate) enum Value {
    Decoded(Arc<Vec<u8>>),
    Index(Arc<Blocks>),
}

struct Entry {
    value: Value,
    /// Where the last read of it began.
    last_offset: Option<usize>,
}

impl Entry {
    fn weight(&self) -> usize {
        OVERHEAD
            + match &self.value {
                Value::Decoded(bytes) => bytes.len(),
                Value::Index(blocks) => blocks.index.memory_bytes(),
            }
    }
}

#[derive(Default)]
struct State {
    probation: Lru<Key, Entry>,
    protected: Lru<Key, Entry>,
    evicted: Lru<Key, ()>,
    /// What the reads of chunks that are not cached have cost.
    rents: Lru<Key, usize>,
    /// With the room that each needs.
    decoding: HashMap<Key, usize>,
    waiting: usize,
}

#[derive(Default)]
struct Cache {
    state: Mutex<State>,
    decoded: Condvar,
}

static CACHE: PerProcess<Cache> = PerProcess::new();

fn state() -> MutexGuard<'static, State> {
    lock(&CACHE.get().state)
}

impl State {
    fn get(&mut self, key: &Key, offset: usize) -> Option<Value> {
        if let Some(entry) = self.protected.get(key) {
            return Some(entry.value.clone());
        }
        let entry = self.probation.get(key)?;
        let (value, weight) = (entry.value.clone(), entry.weight());
        if entry.last_offset.replace(offset).is_some_and(|last| offset <= last) {
            let entry = self.probation.remove(key)?;
            self.protected.insert(*key, entry, weight);
        }
        Some(value)
    }

    fn holds(&self, key: &Key) -> bool {
        self.probation.peek(key).or_else(|| self.protected.peek(key)).is_some()
    }

    /// Evicts until `room` more bytes fit, and returns the entries so that they are freed outside the lock.
    fn make_room(&mut self, room: usize) -> Vec<Entry> {
        let capacity = settings::cache_bytes();
        let mut evicted = Vec::new();
        while self.probation.weight() + self.protected.weight() + room > capacity {
            let scanning = self.probation.weight() + room > capacity / 4 || self.protected.len() == 0;
            if let Some((key, entry)) = scanning.then(|| self.probation.pop_oldest()).flatten() {
                self.evicted.insert(key, (), 1);
                evicted.push(entry);
            } else if let Some((_, entry)) = self.protected.pop_oldest() {
                evicted.push(entry);
            } else {
                break;
            }
        }
        self.evicted.trim(REMEMBERED_EVICTIONS.max(self.probation.len()));
        evicted
    }
}

/// The entry for a read that begins at `offset` within it.
#[inline]
pub(crate) fn get(key: &Key, offset: usize) -> Option<Value> {
    state().get(key, offset)
}

/// Whether an entry is there, or the reads that went without it have now cost the `price` of making it.
pub(crate) fn holds_or_earns(key: Key, cost: usize, price: usize) -> bool {
    let mut state = state();
    if state.holds(&key) {
        return true;
    }
    let rents = &mut state.rents;
    let paid = rents.remove(&key).unwrap_or(0) + cost;
    if paid < price {
        rents.insert(key, paid, 1);
        rents.trim(REMEMBERED_RENTS);
    }
    paid >= price
}

/// Whether an entry is there, or was asked for in this way not long ago.
pub(crate) fn is_read_again(key: Key) -> bool {
    holds_or_earns(key, 1, 2)
}

/// Adds an entry. It is admitted even if it alone passes the bound, as it is the one in use.
pub(crate) fn insert(key: Key, value: Value, last_offset: Option<usize>) {
    let entry = Entry { value, last_offset };
    let weight = entry.weight();
    let mut state = state();
    if state.holds(&key) {
        return;
    }
    let evicted = state.make_room(weight);
    match state.evicted.remove(&key) {
        Some(()) => state.protected.insert(key, entry, weight),
        None => state.probation.insert(key, entry, weight),
    }
    drop(state);
    drop(evicted);
}

/// Marks a key as being decoded, until it is dropped.
struct Decoding(Key);

impl Drop for Decoding {
    fn drop(&mut self) {
        let mut state = state();
        state.decoding.remove(&self.0);
        if state.waiting > 0 {
            CACHE.get().decoded.notify_all();
        }
    }
}

/// Fills all of a buffer, whose old contents mean nothing.
type Decode<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<()>;

impl Decoding {
    fn run(self, offset: Option<usize>, size: usize, decode: Decode) -> Result<Arc<Vec<u8>>> {
        // Taking over an evicted buffer spares new pages, and keeps the allocator from hoarding freed ones.
        let mut state = state();
        let room = state.decoding.values().sum();
        let evicted = state.make_room(room);
        drop(state);
        let spare = evicted.into_iter().find_map(|entry| match entry.value {
            Value::Decoded(bytes) if bytes.len() == size => Arc::into_inner(bytes),
            _ => None,
        });
        let mut bytes = spare.map_or_else(|| buffer::zeroed(size), Ok)?;
        decode(&mut bytes)?;
        let bytes = Arc::new(bytes);
        insert(self.0, Value::Decoded(bytes.clone()), offset);
        Ok(bytes)
    }
}

/// The decoded bytes, after waiting for a thread that is decoding them; else the lock.
fn wait_for(key: &Key, offset: usize) -> std::result::Result<Arc<Vec<u8>>, MutexGuard<'static, State>> {
    let mut state = state();
    state.waiting += 1;
    let waited = CACHE.get().decoded.wait_while(state, |state| state.decoding.contains_key(key));
    let mut state = waited.unwrap_or_else(PoisonError::into_inner);
    state.waiting -= 1;
    match state.get(key, offset) {
        Some(Value::Decoded(bytes)) => Ok(bytes),
        _ => Err(state),
    }
}

/// The decoded bytes, if they are cached or another thread is about to cache them.
pub(crate) fn get_or_wait(key: &Key, offset: usize) -> Option<Arc<Vec<u8>>> {
    wait_for(key, offset).ok()
}

/// The decoded bytes. Of the threads that want them at once, one calls `decode`.
pub(crate) fn get_or_decode(key: Key, offset: usize, size: usize, decode: Decode) -> Result<Arc<Vec<u8>>> {
    wait_for(&key, offset).or_else(|mut state| {
        state.decoding.insert(key, size + OVERHEAD);
        drop(state);
        Decoding(key).run(Some(offset), size, decode)
    })
}

/// Caches bytes that nobody has asked for yet, unless they are there or on their way.
pub(crate) fn prefetch(key: Key, size: usize, decode: Decode) -> Result<()> {
    let mut state = state();
    if state.holds(&key) || state.decoding.contains_key(&key) {
        return Ok(());
    }
    state.decoding.insert(key, size + OVERHEAD);
    drop(state);
    Decoding(key).run(None, size, decode).map(drop)
}

/// Drops what was read from an address that another chunk is about to use.
pub(crate) fn forget_chunk(snapshot: u64, chunk: Address) {
    let mut state = state();
    for key in [Part::Whole, Part::Index].map(|part| Key { snapshot, chunk, part }) {
        state.probation.remove(&key);
        state.protected.remove(&key);
    }
}

/// Drops everything that was read through one snapshot.
pub(crate) fn forget_snapshot(snapshot: u64) {
    let mut state = state();
    state.probation.retain(|key| key.snapshot != snapshot);
    state.protected.retain(|key| key.snapshot != snapshot);
}

/// Changes the bound, and shrinks the cache to it.
pub fn set_capacity(bytes: usize) {
    settings::set_cache_bytes(bytes);
    let evicted = state().make_room(0);
    drop(evicted);
}
