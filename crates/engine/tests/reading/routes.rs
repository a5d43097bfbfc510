//! The fast routes against the plain one.

use hyperslab_codecs::id;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;

const SHAPE: [u64; 2] = [300, 400];
const GZIP: &[(u16, &[u32])] = &[(id::SHUFFLE, &[]), (id::DEFLATE, &[1])];

fn steps(extent: u64) -> impl Strategy<Value = Steps> {
    let some = (0..extent, prop::sample::select(vec![1, 1, 2, 37, -1, -5]), 1..=extent as usize);
    let inside = move |(first, step, most): Steps| {
        let room = if step > 0 { extent - 1 - first } else { first };
        (first, step, most.min(1 + (room / step.unsigned_abs()) as usize))
    };
    prop_oneof![1 => Just((0, 1, extent as usize)), 3 => some.prop_map(inside)]
}

/// Reads seeded series of boxes in both ways. Returns the totals of `counter`, fast and plain.
fn compare(layout: NewLayout, counter: &str) -> [u64; 2] {
    let _turn = take_turn(3, 64 * MIB);
    let (sample, totals) = (Sample::new(SHAPE, layout), Mutex::new([0; 2]));
    let config = ProptestConfig {
        cases: 25,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let series = prop::collection::vec((steps(SHAPE[0]), steps(SHAPE[1])), 1..5);
    let outcome = TestRunner::new(config).run(&series, |boxes| {
        for is_plain in [false, true] {
            settings::set_plain_reads(is_plain);
            let matrix = sample.open();
            boxes.iter().for_each(|&(rows, columns)| matrix.check(rows, columns));
            lock(&totals)[usize::from(is_plain)] += matrix.count(counter);
        }
        Ok(())
    });
    outcome.unwrap();
    totals.into_inner().unwrap()
}

#[test]
fn windows_of_a_contiguous_array() {
    let [fast, plain] = compare(NewLayout::Contiguous, "bytes_read");
    assert!(fast < plain, "{fast} {plain}");
}

#[test]
fn parts_of_unfiltered_chunks() {
    let [fast, plain] = compare(chunked([128, 150], &[]), "bytes_read");
    assert!(fast < plain, "{fast} {plain}");
}

#[test]
fn coalesced_chunks() {
    let [fast, plain] = compare(chunked([1, 8], &[]), "reads");
    assert!(2 * fast < plain, "{fast} {plain}");
}

#[test]
fn cached_chunks() {
    let [fast, plain] = compare(chunked([64, 150], GZIP), "cache_hits");
    assert!(fast > 0 && plain == 0, "{fast} {plain}");
}

#[test]
fn blocks_in_a_row() {
    let [fast, plain] = compare(chunked([128, 256], &[(id::BITSHUFFLE, &[0, 2])]), "blocks_decoded");
    assert!(fast > 0 && plain == 0, "{fast} {plain}");
}

#[test]
fn blocks_as_tiles() {
    let [fast, plain] =
        compare(chunked([256, 300], &[(id::BLOSC2, &[0, 0, 0, 0, 1, 1, 1])]), "blocks_decoded");
    assert!(fast > 0 && plain == 0, "{fast} {plain}");
}
