//! The chunk cache, by the chunks that have to be decoded.

use std::sync::Barrier;

use hyperslab_codecs::id;

use super::*;

/// Chunks of 64 KiB, each one row of `WIDTH`.
const WIDTH: u64 = 16 << 10;

fn sample(count: u64) -> Sample {
    Sample::new([count, WIDTH], chunked([1, WIDTH], &[(id::LZ4, &[])]))
}

#[test]
fn threads_that_want_one_chunk_decode_it_once() {
    let _turn = take_turn(1, 64 * MIB);
    let (matrix, start) = (sample(40).open(), Barrier::new(6));
    std::thread::scope(|scope| {
        for column in 0..6 {
            let (matrix, start) = (&matrix, &start);
            scope.spawn(move || {
                for row in 0..40 {
                    start.wait();
                    matrix.check_element(row, column);
                }
            });
        }
    });
    assert_eq!(matrix.count("chunks_decoded"), 40);
}

#[test]
fn the_chunk_in_use_stays_though_it_passes_the_bound() {
    let _turn = take_turn(1, 0);
    let matrix = sample(2).open();
    [0, 0, 0, 1, 1, 1, 0].into_iter().for_each(|row| matrix.check_element(row, 5));
    assert_eq!(matrix.count("chunks_decoded"), 3);
}

#[test]
fn all_of_the_bound_is_for_any_chunks() {
    let _turn = take_turn(1, MIB);
    let matrix = sample(15).open();
    (0..5).for_each(|column| matrix.check((0, 1, 15), (column, 1, 1)));
    assert_eq!(matrix.count("chunks_decoded"), 15);
}

#[test]
fn a_scan_leaves_what_is_read_repeatedly() {
    let _turn = take_turn(1, MIB);
    let matrix = sample(200).open();
    let scan = |rows: std::ops::Range<u64>| {
        rows.for_each(|row| (0..4).for_each(|column| matrix.check_element(row, column)));
    };
    // The cache is full before the favourite comes.
    scan(1..50);
    [9, 3, 7, 2].into_iter().for_each(|column| matrix.check_element(0, column));
    scan(50..200);
    matrix.check_element(0, 0);
    assert_eq!(matrix.count("chunks_decoded"), 200);
}

#[test]
fn new_chunks_find_room_after_a_cycle_that_was_too_large() {
    let _turn = take_turn(1, MIB);
    let matrix = sample(120).open();
    (0..100).for_each(|turn| matrix.check_element(turn % 30, 0));
    let before = matrix.count("chunks_decoded");
    for first in (30..120).step_by(3) {
        (0..4).for_each(|column| matrix.check((first, 1, 3), (column, 1, 1)));
    }
    assert_eq!(matrix.count("chunks_decoded") - before, 90);
}
