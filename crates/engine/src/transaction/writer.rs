//! The part of a transaction that threads use at once: it finds space in the file and puts bytes there.

use std::sync::{Arc, Mutex};

use hyperslab_format::message::Filter;
use hyperslab_format::{self as format, Address, Bytes, Sink, Source, Superblock, Turn};
use hyperslab_storage::Contents;

use super::heap::Heap;
use crate::runtime::Counter;
use crate::snapshot::Pending;
use crate::{Error, Result, Snapshot};

pub(crate) struct Writer {
    /// Shows what has been written.
    pub snapshot: Arc<Snapshot>,
    pub(super) heap: Mutex<Heap>,
    /// How many changes there have been that a failure in the middle of an edit would leave half done.
    pub steps: Counter,
    /// The bytes reserved since the file was opened.
    pub(super) allocated: Counter,
}

impl Writer {
    pub(super) fn new(snapshot: Snapshot) -> Self {
        Self {
            snapshot: Arc::new(snapshot),
            heap: Mutex::default(),
            steps: Default::default(),
            allocated: Default::default(),
        }
    }

    #[inline]
    pub fn pending(&self) -> &Pending {
        self.snapshot.pending().unwrap_or_else(|| unreachable!("a writer is made with its pending changes"))
    }

    fn offset_of(&self, address: Address) -> u64 {
        address.plus(self.snapshot.base()).0
    }

    /// Reserves space for raw data or a structure.
    pub(super) fn reserve(&self, size: u64, contents: Contents) -> Result<Address> {
        let (base, widths) = (self.snapshot.base(), self.snapshot.widths());
        let address = Address(self.pending().transaction.allocate(size, contents)? - base);
        let (end, width) = (address.plus(size), widths.offset.min(widths.length));
        // The margin is for what a commit adds.
        if width < 8 && end.plus(base + 64).0 >> (8 * width) != 0 {
            self.release(address, size)?;
            let message = format!("its {width}-byte addresses are used up");
            return Err(Error::io(std::io::ErrorKind::FileTooLarge, message));
        }
        self.allocated.add(size as usize);
        self.snapshot.extend_to(end);
        Ok(address)
    }

    /// Runs `write` on `size` bytes of new space, which goes back if that fails.
    pub fn with_new_space(&self, size: u64, write: impl FnOnce(Address) -> Result<()>) -> Result<Address> {
        let address = self.reserve(size, Contents::Raw)?;
        write(address).map(|()| address).inspect_err(|_| drop(self.release(address, size)))
    }

    pub fn is_committed(&self, address: Address) -> bool {
        self.pending().transaction.is_committed(self.offset_of(address))
    }

    pub fn write_raw(&self, address: Address, bytes: &[u8]) -> Result<()> {
        Ok(self.pending().transaction.write_at(self.offset_of(address), bytes)?)
    }

    pub fn write_zeros(&self, address: Address, size: u64) -> Result<()> {
        Ok(self.pending().transaction.write_zeros(self.offset_of(address), size)?)
    }

    pub fn release(&self, address: Address, size: u64) -> Result<()> {
        if size > 0 {
            self.pending().transaction.free(self.offset_of(address), size)?;
        }
        Ok(())
    }
}

impl Source for Writer {
    fn superblock(&self) -> &Superblock {
        &self.snapshot.superblock
    }

    fn end(&self) -> Address {
        self.snapshot.end()
    }

    fn fetch(&self, address: Address, size: usize) -> format::Result<Bytes> {
        self.snapshot.fetch(address, size)
    }

    fn check_once(
        &self,
        at: Address,
        size: u64,
        check: &dyn Fn() -> format::Result<()>,
    ) -> format::Result<()> {
        self.snapshot.check_once(at, size, check)
    }

    fn unfilter(&self, filters: &[Filter], mask: u32, stored: &[u8], size: usize) -> format::Result<Bytes> {
        self.snapshot.unfilter(filters, mask, stored, size)
    }
}

impl Sink for Writer {
    fn allocate(&self, size: u64) -> format::Result<Address> {
        Ok(self.reserve(size, Contents::Metadata)?)
    }

    fn footprint(&self, size: u64) -> format::Result<u64> {
        Ok(self.pending().transaction.footprint(size).map_err(Error::from)?)
    }

    fn write(&self, address: Address, bytes: &[u8]) -> format::Result<()> {
        self.write_in_turn(address, bytes, Turn::Objects)
    }

    fn write_in_turn(&self, address: Address, bytes: &[u8], turn: Turn) -> format::Result<()> {
        self.steps.add(1);
        self.write_raw(address, bytes)?;
        let start = self.offset_of(address);
        let ordered = self.pending().transaction.set_turn(start..start + bytes.len() as u64, turn as u8);
        Ok(ordered.map_err(Error::from)?)
    }

    fn is_swmr(&self) -> bool {
        self.snapshot.is_swmr()
    }

    fn free(&self, address: Address, size: u64) -> format::Result<()> {
        self.steps.add(1);
        self.snapshot.metadata.forget(address);
        Ok(self.release(address, size)?)
    }
}
