//! Chunks and parameters that libhdf5 2.0 and its plugins wrote.

use hyperslab_codecs::{NumberKind, id, stream};

use crate::cases::{decode, encode, numbers, to_bytes};

fn hex(text: &str) -> Vec<u8> {
    (0..text.len()).step_by(2).map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap()).collect()
}

/// Sixty numbers that rise ever faster and then stay level.
fn slope(size: usize, big_endian: bool) -> Vec<u8> {
    to_bytes((0..60).map(|i: u64| 1000 + (i * i / 40).min(14)), size, big_endian)
}

#[test]
fn each_filter_reads_its_chunk_and_has_its_parameters() {
    let cases: [(u16, &[u32], &[u32], &str); 7] = [
        (
            id::DEFLATE,
            &[4],
            &[4],
            "785eadc2b91100200c04b160fbefd37ce627e6420a6024c31e41a224c952702a8dce60b2d89c4f2e8a313972",
        ),
        (
            id::BZIP2,
            &[9],
            &[9],
            "425a6839314159265359af1c444800001e40018800007fff002000212500069ea14c00134734a854b17319d6f9d8\
             f424036092f8bb9229c2848578e22240",
        ),
        (
            id::LZF,
            &[],
            &[4, 261, 120],
            "02e803e8e0020100e9200100ea200100eb200100ec200112ed03ee03ef03f003f103f203f303f403f503f6e03c01\
             01f603",
        ),
        (
            id::LZ4,
            &[64],
            &[64],
            "0000000000000078000000400000003228e8030200f614e903e903ea03ea03eb03eb03ec03ec03ed03ee03ef03f0\
             03f103f203f303f403f503f602005003f603f6030000000c2ff60302001e5003f603f603",
        ),
        (
            id::ZSTD,
            &[3],
            &[3],
            "28b52ffd20787d01005402e803e903e903ea03ea03eb03eb03ec03ec03ed03ee03ef03f003f103f203f303f403f5\
             03f602002380be388705",
        ),
        (id::SZIP, &[32, 8], &[169, 8, 16, 60], "78000000103e8fc8cccc89249248478040"),
        (
            id::SCALE_OFFSET,
            &[2, 0],
            &[2, 0, 60, 0, 2, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0],
            "0400000008e803000000000000000000000000000000000001122334456789abcdeeeeeeeeeeeeeeeeeeeeeeeeee\
             eeeeeeeeee00",
        ),
    ];
    let (context, data) = (numbers(&[60], NumberKind::Unsigned, 2, false), slope(2, false));
    for (id, options, params, stored) in cases {
        assert_eq!(stream::complete_params(id, options, &context).unwrap(), params);
        assert_eq!(decode(id, params, &hex(stored), 120).unwrap(), data);
        assert!(encode(id, params, &data).unwrap().len() <= hex(stored).len() + 4, "filter {id}");
    }
}

#[test]
fn szip_reads_big_endian_words_without_prediction() {
    let stored =
        hex("f0000000008052aaaffa5555ff4aaabfe95557fd2aaaffa5555ff4aaabfe957fc3f474747474747474fe9eaeaebe\
             bececedfdddfe1e3e5e7e9ebfdbdbdbdbdbdbdbdbfb7b7b7b7b7b7b7b7f6f6f6f6f6f6f6f6fededededededededf\
             dbdbdbd800000000");
    assert_eq!(decode(id::SZIP, &[149, 8, 32, 60], &stored, 240).unwrap(), slope(4, true));
}

#[test]
fn nbit_agrees_both_ways() {
    let params = [8, 0, 60, 1, 2, 0, 10, 0];
    let stored =
        hex("fa3e8fa3e8fa3e8fa3e9fa7eafabebfafecfb3edfbbeffc3f1fcbf3fd3f5fdbf6fdbf6fdbf6fdbf6fdbf6fdbf6fd\
             bf6fdbf6fdbf6fdbf6fdbf6fdbf6fdbf6fdbf6fdbf6fdbf6fdbf6fdbf600");
    assert_eq!(decode(id::NBIT, &params, &stored, 120).unwrap(), slope(2, false));
    assert_eq!(encode(id::NBIT, &params, &slope(2, false)).unwrap(), stored);
}

#[test]
fn scale_offset_rounds_floats_to_the_same_bits() {
    let context = numbers(&[4], NumberKind::Float, 4, true);
    let params = stream::complete_params(id::SCALE_OFFSET, &[0, 2], &context).unwrap();
    let stored = hex("0e000000080000f0c00000000000000000000000000da4000fffe9fe00");
    let data = [1.234, -7.5, 0.0, 99.999].map(f32::to_be_bytes).concat();
    assert_eq!(encode(id::SCALE_OFFSET, &params, &data).unwrap(), stored);
    assert_eq!(
        decode(id::SCALE_OFFSET, &params, &stored, 16).unwrap(),
        hex("3f9d70a0c0f000000000000042c80000")
    );
}

#[test]
fn scale_offset_reads_full_precision_as_little_endian() {
    let params =
        stream::complete_params(id::SCALE_OFFSET, &[2, 0], &numbers(&[2], NumberKind::Signed, 2, true));
    let stored = hex("1000000008000000000000000000000000000000000080ff7f");
    assert_eq!(decode(id::SCALE_OFFSET, &params.unwrap(), &stored, 4).unwrap(), hex("80007fff"));
}

#[test]
fn fletcher32_accepts_the_sum_of_old_releases_too() {
    let data = slope(2, false);
    for sum in ["ecbd217f", "bdec7f21"] {
        assert_eq!(stream::strip_fletcher32(&[data.clone(), hex(sum)].concat()).unwrap(), data);
    }
}

#[test]
fn lzo_checks_the_trailer_of_early_pytables() {
    // "abc" as plain bytes and the end mark. Its Adler-32 is 0x024d0127.
    let with_trailer =
        |trailer: &str| decode(id::LZO, &[], &hex(&format!("14616263110000{trailer}")), 8).ok();
    for trailer in ["", "27014d0203000000", "024d012700000003"] {
        assert_eq!(with_trailer(trailer).unwrap(), b"abc");
    }
    for trailer in ["28014d0203000000", "27014d0204000000", "00"] {
        assert_eq!(with_trailer(trailer), None);
    }
}
