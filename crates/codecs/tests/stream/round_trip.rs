//! What is encoded comes back.

use hyperslab_codecs::{ChunkContext, Error, NumberKind, id, stream};
use proptest::prelude::*;
use proptest::sample::select;

use crate::cases::{self, Case, decode, encode, noise, numbers, seeded, to_bytes};

/// Float chunks as `f64`, before and after scale-offset. `None` if the chunk skips the filter.
fn scale_floats(values: &[f64], single: bool, digits: i32, fill: f64) -> Option<Vec<(f64, f64)>> {
    let size = if single { 4 } else { 8 };
    let bits = |value: f64| if single { (value as f32).to_bits().into() } else { value.to_bits() };
    let read = |bytes: &[u8]| match bytes.try_into() {
        Ok(single) => f32::from_be_bytes(single).into(),
        Err(_) => f64::from_be_bytes(bytes.try_into().unwrap()),
    };
    let (shape, fill) = ([values.len() as u64], to_bytes([bits(fill)], size, true));
    let context = ChunkContext { fill_value: Some(&fill), ..numbers(&shape, NumberKind::Float, size, true) };
    let params = stream::complete_params(id::SCALE_OFFSET, &[0, digits.cast_unsigned()], &context).unwrap();
    let data = to_bytes(values.iter().copied().map(bits), size, true);
    let back =
        decode(id::SCALE_OFFSET, &params, &encode(id::SCALE_OFFSET, &params, &data)?, data.len()).unwrap();
    Some(data.chunks(size).map(read).zip(back.chunks(size).map(read)).collect())
}

fn floats() -> impl Strategy<Value = Vec<f64>> {
    let odd = select(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, f64::MAX, -3e38, 1e9, 0.0, 1e-40]);
    prop::collection::vec(prop_oneof![30 => -1000.0..1000.0, 1 => odd], 1..30)
}

proptest! {
    #![proptest_config(seeded(1500))]

    #[test]
    fn integers_come_back_exactly(Case { id, params, data } in cases::lossless(), spare in select(&[0, 1, 100])) {
        match encode(id, &params, &data) {
            Some(stored) => {
                prop_assert_eq!(&decode(id, &params, &stored, data.len() + spare).unwrap(), &data);
                let cramped = decode(id, &params, &stored, data.len() - 1);
                prop_assert!(matches!(cramped, Err(Error::Damaged { .. })), "{cramped:?}");
            }
            None => prop_assert!([id::SZIP, id::SCALE_OFFSET, id::LZO, id::LZF].contains(&id)),
        }
    }

    #[test]
    fn floats_keep_their_digits(
        values in floats(),
        single: bool,
        digits in prop_oneof![9 => -3..10, 1 => any::<i32>()],
        fill in select(&[0.0, -9999.0, f64::NAN, f64::INFINITY]),
    ) {
        let pairs = scale_floats(&values, single, digits, fill);
        let is_easy = !single && (0..4).contains(&digits) && values.iter().all(|value| value.abs() <= 1000.0);
        prop_assert!(pairs.is_some() || !is_easy, "the filter was skipped");
        for (before, after) in pairs.unwrap_or_default() {
            let kept = match before.is_finite() {
                true => (before - after).abs() <= 1.000_001 * 10f64.powf(-f64::from(digits)),
                false => before.to_bits() == after.to_bits(),
            };
            prop_assert!(kept, "{before} came back as {after}");
        }
    }
}

#[test]
fn scale_offset_packs_a_nan_only_as_the_fill_value() {
    for single in [true, false] {
        assert!(scale_floats(&[1.5, 3.25], single, 2, 0.0).is_some());
        assert!(scale_floats(&[1.5, f64::NAN, 3.25], single, 2, 0.0).is_none());
        let back = scale_floats(&[1.5, f64::NAN, 3.25], single, 2, f64::NAN).unwrap();
        assert!(back[0].1 == 1.5 && back[1].1.is_nan() && back[2].1 == 3.25);
    }
}

#[test]
fn scale_offset_widens_codes_rather_than_clip() {
    let params =
        stream::complete_params(id::SCALE_OFFSET, &[2, 3], &numbers(&[3], NumberKind::Signed, 4, false));
    let (params, data) = (params.unwrap(), [-300, 0, 300].map(i32::to_le_bytes).concat());
    let stored = encode(id::SCALE_OFFSET, &params, &data).unwrap();
    assert_eq!(stored[0], 10);
    assert_eq!(decode(id::SCALE_OFFSET, &params, &stored, 12).unwrap(), data);
}

#[test]
fn nbit_packs_nested_types() {
    let Case { id, params, data } = cases::nbit_records();
    let stored = encode(id, &params, &data).unwrap();
    assert_eq!(stored.len(), 5 * (20 + 24 + 12 + 12) / 8 + 1);
    assert_eq!(decode(id, &params, &stored, 120).unwrap(), data);
}

#[test]
fn bits_beyond_the_precision_skip_the_filter() {
    for (id, params) in [(id::NBIT, &[8, 0, 64, 1, 2, 0, 10, 0][..]), (id::SZIP, &[169, 8, 10, 64])] {
        let mut data = vec![0; 128];
        assert!(encode(id, params, &data).is_some());
        data[127] = 4;
        assert!(encode(id, params, &data).is_none());
    }
}

#[test]
fn part_of_a_pixel_skips_szip() {
    for bits in [16, 32, 64] {
        assert!(encode(id::SZIP, &[169, 8, bits, 64], &[0; 800]).is_some());
        assert!(encode(id::SZIP, &[169, 8, bits, 64], &[0; 801]).is_none());
    }
}

#[test]
fn repeats_at_each_limit_of_distance_come_back() {
    for period in [2048, 8192, 16384, 32768, 49151, 65536].into_iter().flat_map(|limit| limit - 1..=limit + 1)
    {
        // The zeros between two copies of a passage leave it in the encoder's table.
        let byte = |index: u64| if index % period < 300 { noise(2, index % period) as u8 } else { 0 };
        let data: Vec<u8> = (0..2 * period).map(byte).collect();
        for id in [id::LZF, id::LZO] {
            assert_eq!(decode(id, &[], &encode(id, &[], &data).unwrap(), data.len()).unwrap(), data);
        }
    }
}

#[test]
fn noise_of_any_length_fits_the_filters_that_are_never_skipped() {
    for length in [0, 1, 2, 3, 70, 5001, 300_000] {
        let data: Vec<u8> = (0..length).map(|index| noise(3, index) as u8).collect();
        for id in [id::DEFLATE, id::FLETCHER32, id::BZIP2, id::LZ4, id::ZSTD] {
            let params: &[u32] = if id == id::LZ4 { &[] } else { &[1] };
            assert_eq!(decode(id, params, &encode(id, params, &data).unwrap(), data.len()).unwrap(), data);
        }
    }
}

#[test]
fn fletcher32_matches_its_definition() {
    let fold = |sum: u32| (sum & 0xffff) + (sum >> 16);
    let patterns: [fn(u64) -> u8; 3] = [|_| 0, |_| 0xff, |index| noise(4, index) as u8];
    for (pattern, length) in
        patterns.iter().flat_map(|p| [1, 31, 32, 33, 11_520, 50_001].map(|length| (p, length)))
    {
        let data: Vec<u8> = (0..length).map(pattern).collect();
        let (sum, running) = data.chunks(2).fold((0, 0), |(sum, running), word| {
            let sum = fold(sum + u32::from(u16::from_be_bytes([word[0], *word.get(1).unwrap_or(&0)])));
            (sum, fold(running + sum))
        });
        assert_eq!(
            encode(id::FLETCHER32, &[], &data).unwrap()[data.len()..],
            (running << 16 | sum).to_le_bytes()
        );
    }
}
