//! The write-back cache: chunks that have changed and wait, decoded, for more changes or the commit.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use hyperslab_format::{Address, Dims};

use super::Snapshot;
use crate::runtime::{Lru, lock, settings};

/// What an entry costs besides its bytes.
const OVERHEAD: usize = 192;

/// A dataset's address and a position in its grid.
pub(crate) type ChunkKey = (Address, Dims);

#[derive(Clone)]
pub(crate) struct WaitingChunk {
    pub bytes: Arc<Vec<u8>>,
    /// How many elements are still expected. At zero the chunk has nothing to wait for.
    pub missing: usize,
}

#[derive(Default)]
struct State {
    chunks: Lru<ChunkKey, WaitingChunk>,
    complete: Vec<ChunkKey>,
    complete_bytes: usize,
}

#[derive(Default)]
pub(crate) struct WriteCache {
    state: Mutex<State>,
    /// The number of chunks, which lets readers skip the lock.
    len: AtomicUsize,
}

impl WriteCache {
    /// The most bytes that wait, unless one chunk alone is more.
    pub fn bound() -> usize {
        settings::cache_bytes()
    }

    fn with<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        let mut state = lock(&self.state);
        let result = work(&mut state);
        self.len.store(state.chunks.len(), Relaxed);
        result
    }

    pub fn is_empty(&self) -> bool {
        self.len.load(Relaxed) == 0
    }

    pub fn get(&self, key: &ChunkKey) -> Option<WaitingChunk> {
        if self.is_empty() { None } else { self.with(|state| state.chunks.peek(key).cloned()) }
    }

    pub fn remove(&self, key: &ChunkKey) -> Option<WaitingChunk> {
        if self.is_empty() { None } else { self.with(|state| state.chunks.remove(key)) }
    }

    pub fn insert(&self, key: ChunkKey, chunk: WaitingChunk) {
        let weight = chunk.bytes.len() + OVERHEAD;
        self.with(|state| {
            if chunk.missing == 0 {
                state.complete.push(key.clone());
                state.complete_bytes += weight;
            }
            state.chunks.insert(key, chunk, weight);
        });
    }

    pub fn keys(&self, wanted: impl Fn(Address) -> bool) -> Vec<ChunkKey> {
        self.with(|state| {
            state.chunks.iter().map(|(key, _)| key).filter(|key| wanted(key.0)).cloned().collect()
        })
    }

    /// The chunks to store now: the complete ones once they are work for all threads, and the oldest
    /// once the bound is passed.
    pub fn due(&self) -> Vec<ChunkKey> {
        if self.is_empty() {
            return Vec::new();
        }
        self.with(|state| {
            let (threads, mut due) = (settings::threads(), Vec::new());
            let mut excess = state.chunks.weight().saturating_sub(Self::bound());
            if excess > 0 || (state.complete.len() >= threads && state.complete_bytes >= threads << 20) {
                excess = excess.saturating_sub(std::mem::take(&mut state.complete_bytes));
                due = std::mem::take(&mut state.complete);
            }
            if excess > 0 {
                // Making room for more than one write lets the threads share the work.
                excess += Self::bound() / 8;
                for (key, chunk) in state.chunks.iter().take(state.chunks.len() - 1) {
                    // Otherwise another thread is storing it already.
                    due.extend((Arc::strong_count(&chunk.bytes) == 1).then(|| key.clone()));
                    excess = excess.saturating_sub(chunk.bytes.len() + OVERHEAD);
                    if excess == 0 {
                        break;
                    }
                }
            }
            due
        })
    }

    pub(super) fn discard(&self, dataset: Address) {
        if !self.is_empty() {
            self.with(|state| state.chunks.retain(|key| key.0 != dataset));
        }
    }

    pub fn clear(&self) {
        self.with(|state| *state = State::default());
    }
}

impl Snapshot {
    #[inline]
    pub(crate) fn waiting_chunk(&self, dataset: Address, position: &[u64]) -> Option<Arc<Vec<u8>>> {
        self.pending()?.write_cache.get(&(dataset, position.into())).map(|chunk| chunk.bytes)
    }

    pub(crate) fn waiting_positions(&self, dataset: Address) -> Vec<Dims> {
        let keys = self.pending().map(|pending| pending.write_cache.keys(|address| address == dataset));
        keys.into_iter().flatten().map(|(_, position)| position).collect()
    }
}
