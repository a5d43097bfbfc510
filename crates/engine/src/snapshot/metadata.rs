//! The metadata cache: pages of the file, parsed global heaps, and which checksums have passed.

use std::sync::Arc;

use foldhash::HashMap;
use hyperslab_format::{Address, Bytes, Collection};
use hyperslab_memory as memory;

use crate::Result;
use crate::runtime::{Guarded, Lru};

const PAGE: usize = 4096;
/// Larger structures are read past the cache, which they would only flush.
const LARGEST_PAGED: usize = 4 * PAGE;
/// What remembering one passed checksum is counted as, in bytes.
const VERIFIED_WEIGHT: usize = 256;

#[derive(Default)]
struct State {
    pages: Lru<u64, Arc<[u8]>>,
    collections: Lru<Address, Arc<Collection>>,
    verified: HashMap<Address, u64>,
}

pub(crate) struct MetadataCache {
    state: Guarded<State>,
    /// Pages and global heaps get half each.
    budget: usize,
}

/// Fills a buffer from an address. A page may reach past the end of the file.
pub(super) type Load<'a> = dyn Fn(Address, &mut [u8]) -> Result<()> + 'a;

impl MetadataCache {
    pub fn new(budget: usize) -> Self {
        Self { state: Guarded::new(), budget }
    }

    #[inline]
    fn page(&self, number: u64, load: &Load) -> Result<Arc<[u8]>> {
        if let Some(page) = self.state.lock().pages.get(&number) {
            return Ok(page.clone());
        }
        let mut page: Arc<[u8]> = Arc::new([0; PAGE]);
        load(Address(number * PAGE as u64), Arc::make_mut(&mut page))?;
        let mut state = self.state.lock();
        state.pages.insert(number, page.clone(), PAGE);
        state.pages.trim(self.budget / 2);
        Ok(page)
    }

    #[inline]
    pub fn read(&self, address: Address, size: usize, load: &Load) -> Result<Bytes> {
        let (first, start) = (address.0 / PAGE as u64, address.0 as usize % PAGE);
        if start + size <= PAGE {
            return Ok(Bytes::new(self.page(first, load)?, start..start + size));
        }
        if size > LARGEST_PAGED {
            return read_uncached(size, |bytes| load(address, bytes));
        }
        read_uncached(size, |bytes| {
            let (head, rest) = bytes.split_at_mut(PAGE - start);
            head.copy_from_slice(&self.page(first, load)?[start..]);
            for (number, part) in (first + 1..).zip(rest.chunks_mut(PAGE)) {
                part.copy_from_slice(&self.page(number, load)?[..part.len()]);
            }
            Ok(())
        })
    }

    /// The size with which the structure at `address` passed its check, if it has.
    pub fn verified_size(&self, address: Address) -> Option<u64> {
        self.state.lock().verified.get(&address).copied()
    }

    pub fn mark_verified(&self, address: Address, size: u64) {
        let mut state = self.state.lock();
        if state.verified.len() > self.budget / VERIFIED_WEIGHT {
            state.verified.clear();
        }
        state.verified.insert(address, size);
    }

    pub fn clear(&self) {
        *self.state.lock() = State::default();
    }

    /// Forgets what is known of the structure at `address`, which has changed or gone.
    pub fn forget(&self, address: Address) {
        let mut state = self.state.lock();
        state.verified.remove(&address);
        state.collections.remove(&address);
    }

    pub fn collection(
        &self,
        address: Address,
        read: impl FnOnce() -> Result<Collection>,
    ) -> Result<Arc<Collection>> {
        if let Some(collection) = self.state.lock().collections.get(&address) {
            return Ok(collection.clone());
        }
        let collection = Arc::new(read()?);
        let mut state = self.state.lock();
        state.collections.trim((self.budget / 2).saturating_sub(collection.memory_bytes()));
        state.collections.insert(address, collection.clone(), collection.memory_bytes());
        Ok(collection)
    }
}

/// `size` new bytes, filled by `fill`.
#[inline]
pub(super) fn read_uncached(size: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Bytes> {
    // Allocating an `Arc` cannot fail gently, so find out first whether there is room.
    memory::ensure(size)?;
    let mut bytes: Arc<[u8]> = std::iter::repeat_n(0, size).collect();
    fill(Arc::make_mut(&mut bytes))?;
    Ok(bytes.into())
}
