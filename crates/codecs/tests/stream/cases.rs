//! Filters set up for random datasets, with chunks of the kinds that take different paths through a codec.

use hyperslab_codecs::{ChunkContext, Number, NumberKind, id, stream};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

pub fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() }
}

/// A dataset of numbers that use every bit of their `size` bytes.
pub fn numbers(shape: &[u64], kind: NumberKind, size: usize, big_endian: bool) -> ChunkContext<'_> {
    let number = Some(Number { kind, big_endian, bit_offset: 0, precision: 8 * size as u16 });
    ChunkContext { chunk_shape: shape, element_size: size, base_size: size, number, fill_value: None }
}

/// The stored chunk, or `None` if it skips the filter.
pub fn encode(id: u16, params: &[u32], data: &[u8]) -> Option<Vec<u8>> {
    let mut stored = vec![0xaa; 50];
    stream::encode(id, params, data, &mut stored).unwrap().then_some(stored)
}

/// Decodes into a used buffer of `room` bytes.
pub fn decode(id: u16, params: &[u32], stored: &[u8], room: usize) -> hyperslab_codecs::Result<Vec<u8>> {
    let mut out = vec![0xaa; room];
    let size = stream::decode(id, params, stored, &mut out)?;
    Ok(out[..size].to_vec())
}

pub fn to_bytes(values: impl IntoIterator<Item = u64>, size: usize, big_endian: bool) -> Vec<u8> {
    let element = move |value: u64| {
        (0..size).map(move |byte| value.to_le_bytes()[if big_endian { size - 1 - byte } else { byte }])
    };
    values.into_iter().flat_map(element).collect()
}

pub fn noise(seed: u64, index: u64) -> u64 {
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    mix(mix(mix(index) ^ seed)).rotate_left(32)
}

/// Noise of some width around some level, at some share of the places, repeating with some period.
fn values() -> impl Strategy<Value = Vec<u64>> {
    let count = prop_oneof![32..100u64, 100..5000u64];
    let level = prop_oneof![Just(0), Just(u64::MAX), any::<u64>()];
    let width = prop_oneof![1..8u32, 1..=64u32];
    let (spacing, period) = (select(&[1, 3, 40, 3000]), select(&[1, 7, 300, u64::MAX, u64::MAX]));
    (count, any::<u64>(), level, width, spacing, period).prop_map(
        |(count, seed, level, width, spacing, period)| {
            let at = |index| noise(seed, index % period);
            (0..count)
                .map(at)
                .map(|bits| if bits % spacing == 0 { level ^ bits >> (64 - width) } else { level })
                .collect()
        },
    )
}

fn filters() -> impl Strategy<Value = (u16, Vec<u32>)> {
    prop_oneof![
        1 => (0..=9u32).prop_map(|level| (id::DEFLATE, vec![level])),
        1 => Just((id::FLETCHER32, vec![])),
        6 => (select(&[4, 32]), 1..=16u32).prop_map(|(coding, pairs)| (id::SZIP, vec![coding, 2 * pairs])),
        2 => Just((id::NBIT, vec![])),
        3 => select(&[0, 0, 3, 8]).prop_map(|bits| (id::SCALE_OFFSET, vec![2, bits])),
        2 => Just((id::LZO, vec![])),
        1 => Just((id::BZIP2, vec![1])),
        2 => Just((id::LZF, vec![])),
        1 => select(&[0, 1, 100]).prop_map(|block_size| (id::LZ4, vec![block_size])),
        1 => (-5..5i32).prop_map(|level| (id::ZSTD, vec![level.cast_unsigned()])),
    ]
}

#[derive(Clone, Debug)]
pub struct Case {
    pub id: u16,
    pub params: Vec<u32>,
    pub data: Vec<u8>,
}

/// A chunk of integers, which no filter may change.
pub fn lossless() -> impl Strategy<Value = Case> {
    let kind = select(&[NumberKind::Signed, NumberKind::Unsigned]);
    let unused_bits = (prop_oneof![Just(0), 0..64u16], prop_oneof![Just(0), 0..64u16]);
    (filters(), values(), kind, select(&[1usize, 2, 4, 8]), any::<bool>(), unused_bits, 1..200u64).prop_map(
        |((id, options), mut values, kind, size, big_endian, (above, below), row)| {
            let bit_offset = below % (8 * size as u16);
            let precision = 8 * size as u16 - bit_offset - above % (8 * size as u16 - bit_offset);
            let shape = [(values.len() as u64).div_ceil(row), row];
            values.resize((shape[0] * row) as usize, 0);
            let placed = values.iter().map(|value| (value & u64::MAX >> (64 - precision)) << bit_offset);
            let data = to_bytes(placed, size, big_endian);
            let context = ChunkContext {
                number: Some(Number { kind, big_endian, bit_offset, precision }),
                fill_value: Some(&data[..size]),
                ..numbers(&shape, kind, size, big_endian)
            };
            Case { id, params: stream::complete_params(id, &options, &context).unwrap(), data }
        },
    )
}

/// N-bit's parameters for 5 records of 24 bytes: a pair of 10-bit numbers, a gap, a string of 3 bytes, a
/// 12-bit number in 3 big-endian bytes, a gap, and three records of one 4-bit number.
pub fn nbit_records() -> Case {
    let members: [&[u32]; 4] = [
        &[0, 2, 4, 1, 2, 0, 10, 3],
        &[5, 4, 3],
        &[8, 1, 3, 1, 12, 6],
        &[18, 2, 6, 3, 2, 1, 1, 1, 1, 0, 4, 2],
    ];
    let mut params = [&[0, 0, 5, 3, 24, 4], &members.concat()[..]].concat();
    params[0] = params.len() as u32;
    let kept = [
        0xf8, 0x1f, 0xf8, 0x1f, 0, 255, 255, 255, 3, 255, 0xc0, 0, 0, 0, 0, 0, 0, 0, 0, 0x3c, 0, 0x3c, 0,
        0x3c,
    ];
    let data = (0..120).map(|index| noise(1, index) as u8 & kept[index as usize % 24]).collect();
    Case { id: id::NBIT, params, data }
}
