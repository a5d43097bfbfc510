//! Counters that forked children see rise.
#![allow(unsafe_code)]

use std::io;
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;

use rustix::mm::{self, MapFlags, ProtFlags};

pub(crate) struct ForkCounters(NonNull<[AtomicU64; 2]>);

const SIZE: usize = size_of::<[AtomicU64; 2]>();

// SAFETY: it owns a mapping that is only ever used as atomics.
unsafe impl Send for ForkCounters {}
// SAFETY: as above.
unsafe impl Sync for ForkCounters {}

impl ForkCounters {
    pub(crate) fn new() -> io::Result<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the system chooses the address, so no other mapping is touched.
        let page = unsafe { mm::mmap_anonymous(std::ptr::null_mut(), SIZE, access, MapFlags::SHARED) }?;
        NonNull::new(page.cast()).map(Self).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
    }
}

impl Deref for ForkCounters {
    type Target = [AtomicU64; 2];

    fn deref(&self) -> &Self::Target {
        // SAFETY: the page is aligned, starts as zeros, and is mapped until this is dropped.
        unsafe { self.0.as_ref() }
    }
}

impl Drop for ForkCounters {
    fn drop(&mut self) {
        // SAFETY: this is our own mapping, and no borrow of it is left.
        let _ = unsafe { mm::munmap(self.0.as_ptr().cast(), SIZE) };
    }
}
