//! The cap on single allocations. libFuzzer's own works only with a sanitizer.
//!
//! A larger request fails. Code that is ready for that gives an error; any other aborts, which is a finding.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const LARGEST: usize = 64 << 20;

struct Capped;

#[global_allocator]
static ALLOCATOR: Capped = Capped;

// SAFETY: each call goes unchanged to the system's allocator, or fails by returning null.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST { null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST { null_mut() } else { unsafe { System.alloc_zeroed(layout) } }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if size > LARGEST { null_mut() } else { unsafe { System.realloc(pointer, layout, size) } }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}
