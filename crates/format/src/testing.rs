//! A file in memory that notices misuse of its space.

use std::cell::{Cell, RefCell};

use crate::message::Filter;
use crate::{Address, Bytes, Error, Result, Sink, Source, Superblock, VisitExtent, Widths};

/// What new and freed space holds.
const JUNK: u8 = 0xaa;
const FIRST_ADDRESS: usize = 256;

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    Allocated,
    Written,
}

/// A sink that never reuses space, and panics when space that is not allocated is written or freed.
pub(crate) struct MemorySink {
    pub superblock: Superblock,
    bytes: RefCell<Vec<u8>>,
    states: RefCell<Vec<State>>,
    /// The bytes read and written so far.
    pub traffic: Cell<u64>,
    pub is_swmr: bool,
}

impl MemorySink {
    pub fn new() -> Self {
        Self::with_widths(Widths::default())
    }

    pub fn with_widths(widths: Widths) -> Self {
        Self {
            superblock: Superblock { widths, ..Superblock::new() },
            bytes: vec![JUNK; FIRST_ADDRESS].into(),
            states: vec![State::Free; FIRST_ADDRESS].into(),
            traffic: Cell::new(0),
            is_swmr: false,
        }
    }

    /// The bytes that are allocated and not freed.
    pub fn used(&self) -> u64 {
        self.states.borrow().iter().filter(|state| **state != State::Free).count() as u64
    }

    /// Checks that `walk` visits every allocated byte once and no other, and that each was written.
    pub fn assert_covered_by(&self, walk: impl FnOnce(&mut VisitExtent) -> Result<()>) {
        let mut states = self.states.borrow().clone();
        walk(&mut |address, size| {
            let extent = &mut states[range(address, size)];
            assert!(!extent.contains(&State::Free), "{size} bytes at {address} are free or used twice");
            assert!(!extent.contains(&State::Allocated), "{size} bytes at {address} are not all written");
            extent.fill(State::Free);
            Ok(())
        })
        .unwrap();
        assert_eq!(states.iter().position(|state| *state != State::Free), None, "space has leaked");
    }

    fn mark(&self, address: Address, size: u64, state: State) {
        let extent = &mut self.states.borrow_mut()[range(address, size)];
        assert!(!extent.contains(&State::Free), "{size} bytes at {address} are not allocated");
        extent.fill(state);
    }
}

fn range(address: Address, size: u64) -> std::ops::Range<usize> {
    address.0 as usize..(address.0 + size) as usize
}

impl Source for MemorySink {
    fn superblock(&self) -> &Superblock {
        &self.superblock
    }

    fn end(&self) -> Address {
        Address(self.bytes.borrow().len() as u64)
    }

    fn fetch(&self, address: Address, size: usize) -> Result<Bytes> {
        self.traffic.set(self.traffic.get() + size as u64);
        Ok(self.bytes.borrow()[range(address, size as u64)].into())
    }

    fn check_once(&self, _: Address, _: u64, check: &dyn Fn() -> Result<()>) -> Result<()> {
        check()
    }

    fn unfilter(&self, _: &[Filter], _: u32, _: &[u8], _: usize) -> Result<Bytes> {
        Err(Error::Unsupported("a compressed heap".into()))
    }
}

impl Sink for MemorySink {
    fn allocate(&self, size: u64) -> Result<Address> {
        let address = self.end();
        let end = address.plus(size).0 as usize;
        self.bytes.borrow_mut().resize(end, JUNK);
        self.states.borrow_mut().resize(end, State::Allocated);
        Ok(address)
    }

    fn write(&self, address: Address, bytes: &[u8]) -> Result<()> {
        let size = bytes.len() as u64;
        self.traffic.set(self.traffic.get() + size);
        self.mark(address, size, State::Written);
        self.bytes.borrow_mut()[range(address, size)].copy_from_slice(bytes);
        Ok(())
    }

    fn is_swmr(&self) -> bool {
        self.is_swmr
    }

    fn free(&self, address: Address, size: u64) -> Result<()> {
        self.mark(address, size, State::Free);
        self.bytes.borrow_mut()[range(address, size)].fill(JUNK);
        Ok(())
    }
}

/// Repeatable random numbers, from a seed.
pub(crate) struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: u64) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % limit
    }
}

/// Stores one object in a collection of its own.
pub fn store_in_heap(sink: &dyn Sink, bytes: &[u8]) -> Result<crate::HeapId> {
    let mut writer = crate::GlobalHeapWriter::default();
    let id = writer.insert(sink, bytes)?;
    writer.flush(sink).map(|()| id)
}
