//! One state of a file, with everything cached from it.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use hyperslab_format::message::Filter;
use hyperslab_format::{
    self as format, Address, Bytes, Collection, Source, Superblock, Widths, read_cache_image,
};
use hyperslab_memory as memory;

use super::disk::cut_short;
use super::metadata::{MetadataCache, read_uncached};
use super::object_cache::ObjectCache;
use super::{Backing, Disk, Opened, Options, Pending, Pipeline};
use crate::Result;
use crate::cache;
use crate::runtime::{Counter, unique_id};

/// A reader's snapshot never changes, and a live reader moves on to a new one. A writer's follows its edits.
pub struct Snapshot {
    /// Tells what was read through this snapshot from everything else in the process.
    id: AtomicU64,
    pub(crate) disk: Disk,
    pub(crate) superblock: Superblock,
    end: AtomicU64,
    /// The structures that the file keeps in a cache image, sorted by address.
    image: Vec<(Address, Bytes)>,
    pub(crate) metadata: MetadataCache,
    pub(crate) objects: ObjectCache,
    pub(super) sealed: AtomicBool,
    pub(crate) opened: Option<Opened>,
    has_cached_chunks: AtomicBool,
    /// For a walk that may give up: the bytes of metadata that it has fetched, and the most that it may.
    pub(crate) ration: Option<(Counter, u64)>,
    /// Of a remote file whose metadata is best fetched by the page.
    page_size: Option<u64>,
}

impl Snapshot {
    pub(crate) fn new(disk: Disk, superblock: Superblock, end: Address, options: &Options) -> Self {
        Self {
            id: AtomicU64::new(unique_id()),
            disk,
            superblock,
            end: AtomicU64::new(end.0),
            image: Vec::new(),
            metadata: MetadataCache::new(options.metadata_cache_bytes),
            objects: ObjectCache::new(options.node_cache),
            sealed: AtomicBool::new(false),
            opened: None,
            has_cached_chunks: AtomicBool::new(false),
            ration: None,
            page_size: None,
        }
    }

    /// Takes in what the superblock's extension says about reading.
    pub(crate) fn with_extension(mut self) -> Result<Self> {
        self.image = read_cache_image(&self)?;
        if self.disk.is_remote() {
            self.page_size = format::page_size(&self)?;
        }
        if !self.image.is_empty() {
            self.metadata.clear();
        }
        Ok(self)
    }

    #[inline]
    pub(crate) fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    /// Differs whenever what the snapshot shows may, except within one edit.
    pub fn generation(&self) -> (u64, u64) {
        (self.id(), self.pending().map_or(0, |pending| pending.edits.get()))
    }

    pub fn source(&self) -> &dyn Source {
        self
    }

    pub fn widths(&self) -> Widths {
        self.superblock.widths
    }

    /// The size of the user block: the offset in the file of address zero.
    pub fn base(&self) -> u64 {
        self.disk.base
    }

    /// Whether this process has the file open for writing.
    #[inline]
    pub(crate) fn is_writable(&self) -> bool {
        self.pending().is_some()
    }

    #[inline]
    pub(crate) fn pending(&self) -> Option<&Pending> {
        match &self.disk.backing {
            Backing::Changing(pending) => Some(pending),
            _ => None,
        }
    }

    /// Reads raw data, which is never cached here.
    pub fn read_exact(&self, address: Address, buffer: &mut [u8]) -> Result<()> {
        self.disk.read_large(address, buffer)
    }

    pub(crate) fn own_collection(&self, address: Address) -> Result<Arc<Collection>> {
        self.metadata.collection(address, || Ok(Collection::read(self, address)?))
    }

    /// The chunk cache's name for a part of the chunk at `chunk`.
    #[inline]
    pub(crate) fn cache_key(&self, chunk: Address, part: cache::Part) -> cache::Key {
        if !self.has_cached_chunks.load(Relaxed) {
            self.has_cached_chunks.store(true, Relaxed);
        }
        cache::Key { snapshot: self.id(), chunk, part }
    }

    pub(crate) fn extend_to(&self, end: Address) {
        self.end.fetch_max(end.0, Relaxed);
    }

    pub(crate) fn is_over_ration(&self) -> bool {
        self.ration.as_ref().is_some_and(|(spent, most)| spent.get() > *most)
    }

    pub(crate) fn forget_chunk(&self, address: Address) {
        if self.has_cached_chunks.load(Relaxed) {
            cache::forget_chunk(self.id(), address);
        }
    }

    /// Forgets all that was read, after a rollback.
    pub(crate) fn forget_everything(&self) {
        self.forget_chunks();
        self.id.store(unique_id(), Relaxed);
        self.metadata.clear();
        self.objects.clear();
    }

    fn forget_chunks(&self) {
        if self.has_cached_chunks.swap(false, Relaxed) {
            cache::forget_snapshot(self.id());
        }
    }

    fn load(&self, address: Address, buffer: &mut [u8]) -> Result<()> {
        self.page_size.map_or(Ok(()), |size| self.disk.prefetch_page(address, size))?;
        let count = self.disk.read_some(address, buffer)?;
        let (reached, end) = (address.plus(count as u64), address.plus(buffer.len() as u64));
        if reached < end.min(self.end()) {
            return Err(cut_short(reached));
        }
        let first = self.image.partition_point(|(home, bytes)| home.plus(bytes.len() as u64) <= address);
        for (home, bytes) in self.image[first..].iter().take_while(|(home, _)| *home < end) {
            let from = bytes.get(address.0.saturating_sub(home.0) as usize..).unwrap_or_default();
            let to = &mut buffer[home.0.saturating_sub(address.0) as usize..];
            let shared = from.len().min(to.len());
            to[..shared].copy_from_slice(&from[..shared]);
        }
        Ok(())
    }
}

impl Source for Snapshot {
    fn superblock(&self) -> &Superblock {
        &self.superblock
    }

    fn end(&self) -> Address {
        Address(self.end.load(Relaxed))
    }

    fn fetch(&self, address: Address, size: usize) -> format::Result<Bytes> {
        self.ration.iter().for_each(|(spent, _)| spent.add(size + 32));
        if self.is_over_ration() {
            return Err(std::io::Error::other("the walk is over its ration").into());
        }
        Ok(match self.pending() {
            // The transaction keeps its own pages.
            Some(_) => read_uncached(size, |bytes| self.disk.read_exact(address, bytes))?,
            None => match self.metadata.read(address, size, &|address, bytes| self.load(address, bytes)) {
                // It may be only a neighbour in the same page that has changed.
                Err(error) if error.is_change() => read_uncached(size, |bytes| self.load(address, bytes))
                    .inspect_err(|error| self.disk.note_failure(error))?,
                result => result?,
            },
        })
    }

    fn check_once(
        &self,
        address: Address,
        size: u64,
        check: &dyn Fn() -> format::Result<()>,
    ) -> format::Result<()> {
        // Under a writer a structure changes its size only by our own hand, and needs no second check.
        if !self.metadata.verified_size(address).is_some_and(|passed| passed == size || self.is_writable()) {
            check()?;
            self.metadata.mark_verified(address, size);
        }
        Ok(())
    }

    fn unfilter(&self, filters: &[Filter], mask: u32, stored: &[u8], size: usize) -> format::Result<Bytes> {
        let mut bytes = memory::zeroed(size)?;
        Pipeline { filters, dataset: None }.decode(mask, stored, &mut bytes)?;
        Ok(bytes.into())
    }
}

impl Drop for Snapshot {
    fn drop(&mut self) {
        self.forget_chunks();
    }
}
