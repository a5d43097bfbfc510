//! Bad bytes and bad parameters give an error or some bytes, with no panic and little memory.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use hyperslab_codecs::{Error, id, stream};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::cases::{self, Case, decode, encode, seeded};

/// Above the tables of bzip2, which are the largest.
const ALLOCATION_LIMIT: usize = 4 << 20;

thread_local! {
    static LARGEST_ALLOCATION: Cell<usize> = const { Cell::new(0) };
}

struct Watcher;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Watcher {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LARGEST_ALLOCATION.set(LARGEST_ALLOCATION.get().max(layout.size()));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: `alloc` got the pointer from the same allocator.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Watcher = Watcher;

fn within_memory<T>(work: impl FnOnce() -> T) -> T {
    LARGEST_ALLOCATION.set(0);
    let result = work();
    assert!(LARGEST_ALLOCATION.get() <= ALLOCATION_LIMIT);
    result
}

/// A case with its stored chunk.
fn encoded() -> impl Strategy<Value = (Case, Vec<u8>)> {
    prop_oneof![9 => cases::lossless(), 1 => Just(cases::nbit_records())]
        .prop_filter_map("the filter is skipped", |case| {
            encode(case.id, &case.params, &case.data).map(|stored| (case, stored))
        })
}

fn parameter() -> impl Strategy<Value = u32> {
    prop_oneof![0..5u32, 0..70u32, select(&[4096, 1 << 29, 1 << 31, u32::MAX]), any::<u32>()]
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn changed_bytes_are_survived((case, mut stored) in encoded(), changes in vec(any::<(Index, u8, bool)>(), 1..4)) {
        let intact = stored.clone();
        for (place, byte, in_header) in changes {
            let reach = if in_header { stored.len().min(24) } else { stored.len() };
            stored[place.index(reach)] = byte;
        }
        let result = within_memory(|| decode(case.id, &case.params, &stored, case.data.len() + 64));
        if stored != intact && [id::DEFLATE, id::BZIP2].contains(&case.id) {
            prop_assert!(result.ok().is_none_or(|data| data == case.data));
        }
    }

    #[test]
    fn a_cut_chunk_never_gives_other_values((case, stored) in encoded(), cut: Index) {
        if let Ok(data) = decode(case.id, &case.params, &stored[..cut.index(stored.len())], case.data.len()) {
            prop_assert!(case.data.starts_with(&data));
        }
    }

    #[test]
    fn changed_parameters_are_survived(
        (Case { id, mut params, data }, stored) in encoded(),
        changes in vec((any::<Index>(), parameter()), 1..4),
        length in prop_oneof![4 => Just(None), 1 => (0..24usize).prop_map(Some)],
    ) {
        params.resize(length.unwrap_or(params.len()), 1);
        // Scale-offset uses only its first ten.
        let reach = if id == id::SCALE_OFFSET { params.len().min(10) } else { params.len() };
        for (place, value) in changes.into_iter().filter(|_| reach > 0) {
            params[place.index(reach)] = value;
        }
        let _ = within_memory(|| decode(id, &params, &stored, data.len()));
        let mut again = Vec::new();
        let scales_floats = id == id::SCALE_OFFSET && params.first() == Some(&0);
        if let Ok(true) = within_memory(|| stream::encode(id, &params, &data, &mut again)) {
            let back = decode(id, &params, &again, data.len()).unwrap();
            prop_assert!(scales_floats || back == data);
        }
    }
}

#[test]
fn fletcher32_notices_every_flipped_bit() {
    let stored = encode(id::FLETCHER32, &[], b"forty-one bytes that are worth protecting").unwrap();
    for bit in 0..8 * stored.len() {
        let mut flipped = stored.clone();
        flipped[bit / 8] ^= 1 << (bit % 8);
        assert!(matches!(stream::strip_fletcher32(&flipped), Err(Error::Damaged { .. })));
    }
}

#[test]
fn nbit_refuses_endless_nesting() {
    let mut params = [&[0, 0, 1], &[2, 1].repeat(30_000)[..], &[4, 1]].concat();
    params[0] = params.len() as u32;
    assert!(decode(id::NBIT, &params, &[0], 1).unwrap_err().to_string().contains("nested too deeply"));
}

#[test]
fn nbit_refuses_the_types_that_libhdf5_garbles() {
    let params = [18, 0, 1, 3, 3, 2, 0, 2, 2, 3, 1, 1, 0, 4, 1, 2, 4, 1];
    assert!(matches!(decode(id::NBIT, &params, &[0; 4], 3), Err(Error::Unsupported { .. })));
}
