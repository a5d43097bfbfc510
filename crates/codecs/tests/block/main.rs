//! Properties of the block filters: round trips, blocks that agree with the whole, and safety on bad input.

mod frames;

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use hyperslab_codecs::block::{self, BlockEncoder, BlockGrid, BlockIndex, ChunkBytes};
use hyperslab_codecs::{ChunkContext, Error, Result, id};
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

#[derive(Clone, Debug)]
struct Case {
    id: u16,
    options: Vec<u32>,
    shape: Vec<u64>,
    element_size: usize,
    texture: u8,
    seed: u64,
}

impl Case {
    fn params(&self) -> Result<Vec<u32>> {
        let context = ChunkContext {
            chunk_shape: &self.shape,
            element_size: self.element_size,
            base_size: self.element_size,
            number: None,
            fill_value: None,
        };
        block::complete_params(self.id, &self.options, &context)
    }

    fn data(&self) -> Vec<u8> {
        let mut state = self.seed;
        let byte = |at: usize| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            match self.texture {
                0 => (state >> 56) as u8,
                1 => self.seed as u8 & 1,
                2 if at.is_multiple_of(self.element_size) => (state >> 62) as u8,
                2 => 0,
                // Repeats at about the distance where BloscLZ changes to far matches.
                3 => ((at as u64 % (8189 + self.seed % 6)).pow(4) >> 19) as u8,
                _ => (at / 37) as u8,
            }
        };
        (0..self.shape.iter().product::<u64>() as usize * self.element_size).map(byte).collect()
    }
}

fn filters() -> impl Strategy<Value = (u16, Vec<u32>)> {
    prop_oneof![
        1 => Just((id::SHUFFLE, vec![])),
        3 => (select(&[0, 8, 264]), select(&[0, 2, 3]))
            .prop_map(|(block, codec)| (id::BITSHUFFLE, vec![block, codec, 1])),
        3 => (0..4u32, 0..3u32, 0..6u32)
            .prop_map(|(level, shuffle, codec)| (id::BLOSC, vec![0, 0, 0, 0, level, shuffle, codec])),
        6 => (select(&[0, 200, 5000]), 0..4u32, 0..5u32, select(&[0, 0, 1, 2, 4, 5]))
            .prop_map(|(block, level, shuffle, codec)| (id::BLOSC2, vec![0, block, 0, 0, level, shuffle, codec])),
    ]
}

fn cases(most_bytes: u64) -> impl Strategy<Value = Case> {
    let shapes = (select(&[1, 2, 3, 4, 8, 16, 24, 300]), 1..5usize).prop_flat_map(move |(size, rank)| {
        let longest = ((most_bytes / size) as f64).powf(1.0 / rank as f64) as u64;
        (Just(size as usize), prop::collection::vec(prop_oneof![1 => 1..4u64, 4 => 1..=longest], rank))
    });
    (filters(), shapes, 0..5u8, any::<u64>()).prop_map(
        |((id, options), (element_size, shape), texture, seed)| Case {
            id,
            options,
            shape,
            element_size,
            texture,
            seed,
        },
    )
}

fn encode(id: u16, params: &[u32], data: &[u8]) -> Result<Option<Vec<u8>>> {
    let mut stored = vec![0xee; 7];
    Ok(block::encode(id, params, data, &mut stored)?.then_some(stored))
}

fn decode(id: u16, params: &[u32], stored: &[u8], room: usize) -> Result<Vec<u8>> {
    let mut out = vec![0xee; room];
    let len = block::decode(id, params, stored, &mut out)?;
    out.truncate(len);
    Ok(out)
}

/// Places each block by the grid's documented meaning.
fn decode_by_blocks(id: u16, params: &[u32], stored: &[u8], len: usize) -> Result<Option<Vec<u8>>> {
    let Some(index) = BlockIndex::read(id, params, &stored, len)? else { return Ok(None) };
    let mut out = vec![0xee; len];
    for block in 0..index.count() {
        let mut bytes = vec![0xdd; index.decoded_len(block)];
        index.decode(block, &stored[index.stored_range(block)], &mut bytes)?;
        match index.grid() {
            BlockGrid::Linear { block_bytes } => {
                out[block * block_bytes..][..bytes.len()].copy_from_slice(&bytes)
            }
            BlockGrid::Tiled { shape, tile, element_size } => {
                for (element, bytes) in bytes.chunks(*element_size).enumerate() {
                    if let Some(at) = position(shape, tile, block as u64, element as u64) {
                        out[at * element_size..][..*element_size].copy_from_slice(bytes);
                    }
                }
            }
        }
    }
    Ok(Some(out))
}

fn position(shape: &[u64], tile: &[u64], mut block: u64, mut element: u64) -> Option<usize> {
    let (mut at, mut stride) = (0, 1);
    for (&extent, &side) in shape.iter().zip(tile).rev() {
        let coordinate = block % extent.div_ceil(side) * side + element % side;
        at += stride * (coordinate < extent).then_some(coordinate)?;
        (block, element, stride) = (block / extent.div_ceil(side), element / side, stride * extent);
    }
    Some(at as usize)
}

fn config(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn chunks_round_trip_whole_and_by_block(case in cases(400_000), checksum_len in select(&[0, 0, 0, 4])) {
        let (params, mut data) = (case.params()?, case.data());
        data.resize(data.len() + checksum_len, 0x5a);
        let Some(stored) = encode(case.id, &params, &data)? else {
            prop_assert!(case.id == id::BLOSC || (case.id == id::BITSHUFFLE && checksum_len > 0));
            return Ok(());
        };
        prop_assert!(decode(case.id, &params, &stored, data.len() + 9)? == data);
        let short = decode(case.id, &params, &stored, data.len() - 1);
        prop_assert!(matches!(short, Err(Error::Damaged { .. })), "a short buffer was accepted");
        if case.id != id::SHUFFLE {
            prop_assert!(BlockIndex::read(case.id, &params, &&stored[..], data.len() + 1).is_err());
            prop_assert!(decode_by_blocks(case.id, &params, &stored, data.len())? == Some(data));
        }
    }

    #[test]
    fn parts_of_a_block_are_those_of_the_whole(case in cases(200_000), which: Index, ends: [(Index, Index); 3]) {
        let (params, data) = (case.params()?, case.data());
        let Some(stored) = encode(case.id, &params, &data)? else { return Ok(()) };
        let Some(index) = BlockIndex::read(case.id, &params, &&stored[..], data.len())? else { return Ok(()) };
        let block = which.index(index.count());
        let (stored, len) = (&stored[index.stored_range(block)], index.decoded_len(block));
        let parts = ends.map(|(start, size)| start.index(len)..len.min(start.index(len) + 1 + size.index(len) / 9));
        let (mut whole, mut partly) = (vec![0; len], vec![0xee; len]);
        // First, or the whole would still be in the scratch memory.
        index.decode_parts(block, stored, &parts, &mut partly)?;
        index.decode(block, stored, &mut whole)?;
        prop_assert!(parts.into_iter().all(|part| partly[part.clone()] == whole[part]));
    }

    #[test]
    fn runs_join_into_the_same_chunk(case in cases(300_000), cut: Index) {
        let (params, data) = (case.params()?, case.data());
        let Some(encoder) = BlockEncoder::new(case.id, &params, data.len())? else {
            prop_assert_eq!(case.id, id::SHUFFLE);
            return Ok(());
        };
        let (count, cut) = (encoder.count(), cut.index(encoder.count() + 1));
        let pieces = encoder.finish(vec![encoder.encode(&data, cut..count)?, encoder.encode(&data, 0..cut)?])?;
        prop_assert!(pieces.map(|pieces| pieces.concat()) == encode(case.id, &params, &data)?);
        prop_assert_eq!(encoder.finish(vec![encoder.encode(&data, 0..cut)?]).is_ok(), cut == count);
    }
}

proptest! {
    #![proptest_config(config(4000))]

    #[test]
    fn changed_bytes_never_panic(
        case in cases(3000),
        changes in prop::collection::vec((any::<Index>(), prop_oneof![any::<u8>(), select(&[0, 1, 255])]), 1..4),
    ) {
        let (params, data) = (case.params()?, case.data());
        let Some(mut stored) = encode(case.id, &params, &data)? else { return Ok(()) };
        for (number, (at, byte)) in changes.into_iter().enumerate() {
            // Aim first at the headers.
            let at = at.index(if number == 0 { stored.len().min(260) } else { stored.len() });
            stored[at] = byte;
        }
        let whole = decode(case.id, &params, &stored, data.len());
        if let (Ok(whole), Ok(Some(blocks))) = (whole, decode_by_blocks(case.id, &params, &stored, data.len())) {
            prop_assert!(whole == blocks);
        }
    }

    #[test]
    fn cut_chunks_are_never_taken_for_whole(case in cases(3000), cut: Index) {
        let (params, data) = (case.params()?, case.data());
        let Some(stored) = encode(case.id, &params, &data)? else { return Ok(()) };
        let stored = &stored[..cut.index(stored.len())];
        prop_assert!(!decode(case.id, &params, stored, data.len()).is_ok_and(|out| out.len() == data.len()));
        prop_assert!(!matches!(decode_by_blocks(case.id, &params, stored, data.len()), Ok(Some(_))));
    }

    #[test]
    fn any_parameters_round_trip_or_are_refused(
        id in select(&[id::SHUFFLE, id::BITSHUFFLE, id::BLOSC, id::BLOSC2]),
        params in prop::collection::vec(prop_oneof![6 => 0..4u32, 2 => 0..20u32, 1 => Just(u32::MAX)], 0..12),
        data in prop::collection::vec(0..2u8, 0..300),
    ) {
        if let Ok(Some(stored)) = encode(id, &params, &data) {
            prop_assert_eq!(decode(id, &params, &stored, data.len())?, data);
        }
    }
}

fn counts(id: u16, options: &[u32], shape: &[u64]) -> Case {
    Case { id, options: options.to_vec(), shape: shape.to_vec(), element_size: 4, texture: 2, seed: 1 }
}

#[test]
fn parameters_are_those_of_the_standard_plugins() -> Result<()> {
    let options = [0, 0, 0, 0, 5, 1, 1];
    assert_eq!(counts(id::SHUFFLE, &[], &[6, 10]).params()?, [4]);
    assert_eq!(counts(id::BITSHUFFLE, &[0, 2], &[6, 10]).params()?, [0, 4, 4, 0, 2]);
    assert_eq!(counts(id::BLOSC, &options, &[6, 10]).params()?, [2, 2, 4, 240, 5, 1, 1]);
    assert_eq!(counts(id::BLOSC2, &options, &[60]).params()?, [1, 0, 4, 240, 5, 1, 1]);
    assert_eq!(counts(id::BLOSC2, &options, &[6, 10]).params()?, [1, 0, 4, 240, 5, 1, 1, 2, 6, 10]);
    assert!(matches!(counts(id::BITSHUFFLE, &[12, 2], &[60]).params(), Err(Error::Refused { .. })));
    assert!(matches!(counts(id::BLOSC2, &options, &[1 << 29]).params(), Err(Error::Refused { .. })));
    Ok(())
}

#[test]
fn every_codec_shrinks_small_counts() -> Result<()> {
    let blosc = (0..6).map(|codec| counts(id::BLOSC, &[0, 0, 0, 0, 5, 1, codec], &[50_000]));
    for case in blosc.chain([2, 3].map(|codec| counts(id::BITSHUFFLE, &[0, codec], &[50_000]))) {
        let stored = encode(case.id, &case.params()?, &case.data())?.unwrap();
        assert!(stored.len() < 60_000, "{case:?} gave {} bytes", stored.len());
    }
    Ok(())
}

struct Metered<'a> {
    stored: &'a [u8],
    calls_and_bytes: Cell<(usize, usize)>,
}

impl ChunkBytes for Metered<'_> {
    fn size(&self) -> usize {
        self.stored.len()
    }

    fn fetch(&self, range: Range<usize>) -> Result<Cow<'_, [u8]>> {
        self.calls_and_bytes.update(|(calls, bytes)| (calls + 1, bytes + range.len()));
        self.stored.fetch(range)
    }
}

#[test]
fn a_cube_is_tiled_on_every_axis_and_indexed_from_its_ends() -> Result<()> {
    let case = counts(id::BLOSC2, &[0, 0, 0, 0, 5, 1, 1], &[100, 100, 100]);
    let (params, data) = (case.params()?, case.data());
    let stored = encode(case.id, &params, &data)?.unwrap();
    let source = Metered { stored: &stored, calls_and_bytes: Cell::default() };
    let index = BlockIndex::read(case.id, &params, &source, data.len())?.unwrap();
    assert_eq!(
        *index.grid(),
        BlockGrid::Tiled { shape: case.shape, tile: vec![25, 25, 50], element_size: 4 }
    );
    let (calls, bytes) = source.calls_and_bytes.get();
    assert!(calls <= 2 && bytes < 5000, "{calls} calls for {bytes} bytes");
    Ok(())
}
