//! The chunk cache: one for the process, bounded in bytes.
//!
//! Entries are found in shards, so threads that read different chunks take different locks. One [`Policy`] evicts
//! for all of them, so the bound is not divided and a chunk of any size fits. `read::admission` says what gets in.

mod eviction;

use std::hash::BuildHasher;
use std::sync::{Arc, Mutex, MutexGuard};

use eviction::{Evicted, Policy, clock};
use foldhash::HashMap;
use foldhash::fast::FixedState;
use hyperslab_codecs::block::BlockIndex;
use hyperslab_format::Address;
use hyperslab_memory as memory;
use once_cell::sync::OnceCell;

use crate::Result;
use crate::runtime::{Lru, PerProcess, lock, settings};

const SHARDS: usize = 32;
/// What an entry costs besides its bytes.
const OVERHEAD: usize = 256;
const RENTS_A_SHARD: usize = 256;
/// The policy has one lock, so it hears of an entry's reuse only once in this many ticks of its clock.
const TICKS_BETWEEN_REPORTS: u64 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub snapshot: u64,
    pub chunk: Address,
    pub part: Part,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Part {
    Whole,
    /// Where the blocks are.
    Index,
    /// A block, by the ID of the [`Blocks`] that found it, so that it goes out of use with them.
    Block(u64, usize),
    /// The box from the chunk's first element to the one at this offset.
    Corner(usize),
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

/// Fills all of a buffer, whose old contents mean nothing.
type Decode<'a> = &'a mut dyn FnMut(&mut [u8]) -> Result<()>;

struct Entry {
    /// Empty while a thread decodes it. The others wait here, and hold no lock.
    value: OnceCell<Value>,
    weight: usize,
    added_at: u64,
}

struct Slot {
    entry: Arc<Entry>,
    /// Where in the entry the last read began. One that begins no later is a reuse, and not part of a scan.
    last_offset: Option<usize>,
    next_report: u64,
}

#[derive(Default)]
struct Shard {
    slots: HashMap<Key, Slot>,
    rents: Lru<Key, usize>,
}

/// Keeps each shard's lock in a cache line of its own.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

/// No two of these locks are held at once. An entry joins its shard first and leaves it last, so none is uncounted.
#[derive(Default)]
struct Cache {
    shards: [Padded; SHARDS],
    policy: Mutex<Policy>,
}

static CACHE: PerProcess<Cache> = PerProcess::new();

#[inline]
fn shard(key: &Key) -> MutexGuard<'static, Shard> {
    let block = if let Part::Block(_, number) = key.part { number as u64 } else { 0 };
    let hash = FixedState::default().hash_one(key.chunk.0.wrapping_add(block));
    lock(&CACHE.get().shards[hash as usize % SHARDS].0)
}

fn policy() -> MutexGuard<'static, Policy> {
    lock(&CACHE.get().policy)
}

/// Whether an entry is there or on its way.
pub(crate) fn contains(key: &Key) -> bool {
    shard(key).slots.contains_key(key)
}

/// The entry for a read that begins at `offset` within it. This never waits for a decoder.
#[inline]
pub(crate) fn get(key: &Key, offset: usize) -> Option<Value> {
    let mut shard = shard(key);
    let slot = shard.slots.get_mut(key)?;
    let value = slot.entry.value.get()?.clone();
    if slot.last_offset.replace(offset).is_some_and(|last| offset <= last) && slot.next_report <= clock() {
        slot.next_report = clock() + TICKS_BETWEEN_REPORTS;
        drop(shard);
        // A look-up is how the policy hears of a use.
        policy().entries.get(key);
    }
    Some(value)
}

/// Like [`get`], after waiting for any thread that is decoding the entry.
pub(crate) fn get_or_wait(key: &Key, offset: usize) -> Option<Value> {
    let entry = shard(key).slots.get(key)?.entry.clone();
    let value = entry.value.get_or_try_init(|| Err(())).ok()?;
    get(key, offset).or_else(|| Some(value.clone()))
}

/// The entry for `key`, and if it is new, those that have left to make room for its `size` bytes.
fn reserve(key: Key, size: usize) -> (Arc<Entry>, Evicted) {
    let mut own = shard(&key);
    if let Some(slot) = own.slots.get(&key) {
        return (slot.entry.clone(), Evicted::new());
    }
    let entry = Arc::new(Entry { value: OnceCell::new(), weight: size + OVERHEAD, added_at: clock() });
    own.slots.insert(key, Slot { entry: entry.clone(), last_offset: None, next_report: 0 });
    drop(own);
    let evicted = policy().add(key, &entry);
    for (key, gone) in &evicted {
        let mut shard = shard(key);
        if shard.slots.get(key).is_some_and(|slot| Arc::ptr_eq(&slot.entry, gone)) {
            shard.slots.remove(key);
        }
    }
    (entry, evicted)
}

/// Adds an entry, unless it is there.
pub(crate) fn insert(key: Key, value: Value) {
    let size = match &value {
        Value::Decoded(bytes) => bytes.len(),
        Value::Index(blocks) => blocks.index.memory_bytes(),
    };
    reserve(key, size).0.value.get_or_init(|| value);
}

/// Makes sure that `size` decoded bytes are cached. Of the threads that want them at once, one calls `decode`.
pub(crate) fn load(key: Key, size: usize, decode: Decode) -> Result<Arc<Vec<u8>>> {
    let (entry, evicted) = reserve(key, size);
    // Taking over an evicted buffer spares new pages, and keeps the allocator from hoarding freed ones.
    let spare = evicted.into_iter().find_map(|(_, entry)| match Arc::into_inner(entry)?.value.take()? {
        Value::Decoded(bytes) if bytes.len() == size => Arc::into_inner(bytes),
        _ => None,
    });
    let fill = || {
        let mut bytes = spare.map_or_else(|| memory::zeroed(size), Ok)?;
        decode(&mut bytes).map(|()| Value::Decoded(Arc::new(bytes)))
    };
    entry.value.get_or_try_init(fill).inspect_err(|_| remove(&key))?.clone().decoded(size)
}

/// Like [`load`], for a read that begins at `offset`.
pub(crate) fn get_or_decode(key: Key, offset: usize, size: usize, decode: Decode) -> Result<Arc<Vec<u8>>> {
    get(&key, offset).map_or_else(
        || load(key, size, decode).inspect(|_| drop(get(&key, offset))),
        |value| value.decoded(size),
    )
}

impl Value {
    /// The bytes of a chunk or a block, which must be `size`.
    #[inline]
    pub fn decoded(self, size: usize) -> Result<Arc<Vec<u8>>> {
        match self {
            Self::Decoded(bytes) if bytes.len() == size => Ok(bytes),
            _ => Err(crate::Error::damaged("two datasets claim the same chunk")),
        }
    }
}

/// Adds to what reads have paid for want of an entry. If that reaches `price`, it starts again and returns true.
pub(crate) fn pay_rent(key: Key, rent: usize, price: usize) -> bool {
    let rents = &mut shard(&key).rents;
    let Some(paid) = rents.get(&key) else {
        rents.insert(key, rent, 1);
        rents.trim(RENTS_A_SHARD);
        return false;
    };
    *paid += rent;
    *paid >= price && rents.remove(&key).is_some()
}

fn remove(key: &Key) {
    policy().entries.remove(key);
    let slot = shard(key).slots.remove(key);
    drop(slot);
}

/// Drops what was read from an address that another chunk is about to use.
pub(crate) fn forget_chunk(snapshot: u64, chunk: Address) {
    let keys = [Part::Whole, Part::Index].map(|part| Key { snapshot, chunk, part });
    keys.iter().filter(|key| contains(key)).for_each(remove);
}

/// Drops everything that was read through one snapshot.
pub(crate) fn forget_snapshot(snapshot: u64) {
    policy().entries.retain(|key, _| key.snapshot != snapshot);
    for shard in &CACHE.get().shards {
        lock(&shard.0).slots.retain(|key, _| key.snapshot != snapshot);
    }
}

/// Changes the bound. The cache then starts empty.
pub fn set_capacity(bytes: usize) {
    if bytes != settings::cache_bytes() {
        settings::set_cache_bytes(bytes);
        *policy() = Policy::default();
        CACHE.get().shards.iter().for_each(|shard| *lock(&shard.0) = Shard::default());
    }
}
