//! Untouched memory that goes back to the system when an allocation fails, so that a second try succeeds.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr};

/// The reserve is spent a piece at a time, because the rest of the process can take whatever is freed.
const PIECE: Layout = Layout::new::<[u8; 5 << 20]>();
pub(crate) const PIECES: usize = 8;

static HELD: [AtomicPtr<u8>; PIECES] = [const { AtomicPtr::new(ptr::null_mut()) }; PIECES];
/// Set when a piece has been spent.
static IS_SHORT: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// Set during an allocation whose caller takes a failure.
    static MAY_FAIL: Cell<bool> = const { Cell::new(false) };
}

/// Sets the reserve aside. A program whose global allocator is [`Allocator`] calls it once.
pub fn keep_reserve() {
    refill();
}

/// Frees a piece of the reserve, if any is left. It is also for a library that has failed to allocate for itself.
pub fn spend_reserve() -> bool {
    let piece = HELD.iter().map(|held| held.swap(ptr::null_mut(), SeqCst)).find(|piece| !piece.is_null());
    piece.inspect(|_| IS_SHORT.store(true, SeqCst)).map(free).is_some()
}

/// How many pieces are missing, after a try to take them again.
#[inline]
pub(crate) fn missing() -> usize {
    if IS_SHORT.load(Relaxed) { refill() } else { 0 }
}

/// Runs an allocation that must leave the reserve whole.
pub(crate) fn without<R>(allocate: impl FnOnce() -> Option<R>) -> Option<R> {
    MAY_FAIL.set(true);
    let made = (missing() == 0).then(allocate).flatten();
    MAY_FAIL.set(false);
    made
}

#[cold]
fn refill() -> usize {
    IS_SHORT.store(false, SeqCst);
    let mut missing = 0;
    for held in HELD.iter().filter(|held| held.load(SeqCst).is_null()) {
        // SAFETY: the layout is not empty.
        match unsafe { System.alloc(PIECE) } {
            piece if piece.is_null() => missing += 1,
            piece => free(held.swap(piece, SeqCst)),
        }
    }
    IS_SHORT.fetch_or(missing > 0, SeqCst);
    missing
}

fn free(piece: *mut u8) {
    if !piece.is_null() {
        // SAFETY: it comes from `refill`, and the swap that gave it to the caller left nobody else a copy.
        unsafe { System.dealloc(piece, PIECE) }
    }
}

#[inline(always)]
fn insist(allocate: impl Fn() -> *mut u8) -> *mut u8 {
    loop {
        let made = allocate();
        if !made.is_null() || MAY_FAIL.get() || !spend_reserve() {
            return made;
        }
    }
}

/// The system's allocator, which spends the reserve before it gives up.
pub struct Allocator;

// SAFETY: each method passes its arguments on to `System`. A call that fails changes nothing, so it can be repeated.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        insist(|| unsafe { System.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        insist(|| unsafe { System.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, old: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        insist(|| unsafe { System.realloc(old, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, old: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(old, layout) }
    }
}
