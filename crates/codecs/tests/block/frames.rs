//! Frames from python-blosc2, with what our encoder never writes. `frames/write.py` makes them.

use hyperslab_codecs::{Error, Result, id};

use crate::{decode, decode_by_blocks};

struct Sample {
    name: &'static str,
    stored: Vec<u8>,
    expected: Vec<u8>,
    has_grid: bool,
}

fn samples() -> Result<Vec<Sample>> {
    let ramp = |count: u32| (0..count).flat_map(|at| (at / 5).to_le_bytes()).collect::<Vec<_>>();
    let samples = [
        ("bitshuffle", ramp(600), true),
        ("delta", ramp(600), false),
        ("bytedelta", ramp(600), true),
        ("dictionary", ramp(8192), true),
        ("aligned", ramp(600), true),
        ("ragged", ramp(600), false),
        ("nans", f32::NAN.to_le_bytes().repeat(600), true),
        ("sevens", 7u32.to_le_bytes().repeat(600), true),
        ("zeros", vec![0; 2400], true),
    ];
    let load = |(name, expected, has_grid)| {
        let stored =
            std::fs::read(format!("{}/tests/block/frames/{name}.b2frame", env!("CARGO_MANIFEST_DIR")))?;
        Ok(Sample { name, stored, expected, has_grid })
    };
    samples.into_iter().map(load).collect()
}

#[test]
fn decode_whole_and_by_block() -> Result<()> {
    for Sample { name, stored, expected, has_grid } in samples()? {
        assert!(decode(id::BLOSC2, &[], &stored, expected.len())? == expected, "{name}");
        let by_blocks = decode_by_blocks(id::BLOSC2, &[], &stored, expected.len())?;
        assert!(by_blocks == has_grid.then_some(expected), "{name}");
    }
    Ok(())
}

#[test]
fn any_changed_byte_gives_an_error_or_one_answer() -> Result<()> {
    for Sample { name, stored, expected, has_grid } in
        samples()?.iter().filter(|sample| sample.name != "dictionary")
    {
        let mut compared = 0;
        for (at, flip) in (0..stored.len()).flat_map(|at| [(at, 0x01), (at, 0x10), (at, 0xff)]) {
            let mut stored = stored.clone();
            stored[at] ^= flip;
            let whole = decode(id::BLOSC2, &[], &stored, expected.len());
            if let (Ok(whole), Ok(Some(blocks))) =
                (whole, decode_by_blocks(id::BLOSC2, &[], &stored, expected.len()))
            {
                assert!(whole == blocks, "{name} with byte {at} changed");
                compared += 1;
            }
        }
        assert!(compared > 0 || !has_grid, "{name} was always refused");
    }
    Ok(())
}

#[test]
fn an_array_of_another_shape_is_damage() -> Result<()> {
    let sample = samples()?.into_iter().find(|sample| sample.name == "aligned").unwrap();
    let as_shape =
        |rows, columns| decode(id::BLOSC2, &[1, 0, 4, 2400, 5, 1, 1, 2, rows, columns], &sample.stored, 2400);
    assert_eq!(as_shape(20, 30)?, sample.expected);
    assert!(matches!(as_shape(30, 20), Err(Error::Damaged { .. })));
    Ok(())
}

#[test]
fn long_elements_recorded_as_bytes_are_recovered() -> Result<()> {
    const ELEMENT_SIZE_AT: usize = 0x30;
    let (params, data) =
        ([1, 0, 300, 4500, 5, 1, 1, 2, 3, 5], (0..4500).map(|at| (at / 50) as u8).collect::<Vec<_>>());
    let mut stored = crate::encode(id::BLOSC2, &params, &data)?.unwrap();
    assert_eq!(stored[ELEMENT_SIZE_AT..][..4], 300u32.to_be_bytes());
    stored[ELEMENT_SIZE_AT..][..4].copy_from_slice(&1u32.to_be_bytes());
    assert_eq!(decode(id::BLOSC2, &params, &stored, data.len())?, data);
    Ok(())
}

#[test]
fn a_block_size_beyond_the_chunk_is_one_full_block() -> Result<()> {
    let (params, data) = ([1, 0, 4, 2400, 5, 1, 1], (0..2400).map(|at| (at / 50) as u8).collect::<Vec<_>>());
    let mut stored = crate::encode(id::BLOSC2, &params, &data)?.unwrap();
    let block_size = &mut stored[0x61 + 8..][..4];
    assert_eq!(block_size, 2400u32.to_le_bytes());
    block_size.copy_from_slice(&4096u32.to_le_bytes());
    assert_eq!(decode(id::BLOSC2, &params, &stored, data.len())?, data);
    Ok(())
}
