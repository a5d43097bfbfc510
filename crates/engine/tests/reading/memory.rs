//! What stays allocated after reads.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use hyperslab_codecs::id;

use super::*;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;
static LIVE: AtomicUsize = AtomicUsize::new(0);
static TOTAL: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it only counts what the system's allocator does.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE.fetch_add(layout.size(), Relaxed);
        TOTAL.fetch_add(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, bytes: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(bytes, layout) }
    }
}

/// By how much `work` raises a count, on a thread that has no spares yet.
fn rise(count: &AtomicUsize, work: impl FnOnce() + Send) -> usize {
    let measure = || {
        let before = count.load(Relaxed);
        work();
        count.load(Relaxed).saturating_sub(before)
    };
    std::thread::scope(|scope| scope.spawn(measure).join().unwrap())
}

fn shuffled_rows(count: u64, bytes: usize) -> Sample {
    let width = bytes as u64 / 4;
    Sample::new([count, width], chunked([1, width], &[(id::SHUFFLE, &[]), (id::LZ4, &[])]))
}

#[test]
fn the_cache_keeps_to_its_bound() {
    let _turn = take_turn(1, 2 * MIB);
    let matrix = shuffled_rows(300, 32 << 10).open();
    let kept = rise(&LIVE, || (0..900).for_each(|turn| matrix.check_element(turn * 7 % 300, 0)));
    assert!((3 * MIB / 2..5 * MIB / 2).contains(&kept), "{kept}");
}

#[test]
fn a_thread_keeps_little_after_large_chunks() {
    for threads in [1, 2] {
        let _turn = take_turn(threads, 0);
        let kept = rise(&LIVE, || {
            for bytes in [5 * MIB, 20 * MIB] {
                shuffled_rows(3, bytes).open().check((0, 1, 3), (0, 1, 1));
            }
        });
        // Of the 16 MiB, 5 are for the contexts that C libraries allocate for themselves.
        assert!(kept < threads * 11 * MIB, "{kept}");
    }
}

#[test]
fn one_read_reuses_its_buffers_however_large() {
    let _turn = take_turn(1, 0);
    let matrix = shuffled_rows(6, 12 * MIB).open();
    let allocated = rise(&TOTAL, || matrix.check((0, 1, 6), (0, 1, 1)));
    assert_eq!(matrix.count("chunks_decoded"), 6);
    assert!(allocated < 5 * 12 * MIB, "{allocated}");
}
