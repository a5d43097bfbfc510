//! Options become the parameters that libhdf5 stores, or are refused.

use hyperslab_codecs::NumberKind::{Float, Signed, Unsigned};
use hyperslab_codecs::{ChunkContext, Error, id, stream};

use crate::cases::numbers;

#[test]
fn szip_scanlines_follow_the_chunk() {
    let cases: [(&[u64], u32); 4] =
        [(&[7, 50], 50), (&[100, 3], 300), (&[5000], 1024), (&[1 << 40, 2], 1024)];
    for (shape, line) in cases {
        let params = stream::complete_params(id::SZIP, &[32, 8], &numbers(shape, Signed, 2, false));
        assert_eq!(params.unwrap(), [169, 8, 16, line]);
    }
}

#[test]
fn scale_offset_stores_the_fill_value_low_word_first() {
    let context =
        ChunkContext { fill_value: Some(&[0, 0, 0, 1, 0, 0, 0, 2]), ..numbers(&[6], Signed, 8, true) };
    let params = stream::complete_params(id::SCALE_OFFSET, &[2, 0], &context).unwrap();
    assert_eq!(params[..10], [2, 0, 6, 0, 8, 1, 1, 1, 2, 1]);
}

#[test]
fn invalid_options_and_types_are_refused() {
    let integers = || numbers(&[100], Unsigned, 2, false);
    let text = || ChunkContext { number: None, ..numbers(&[100], Unsigned, 5, false) };
    let huge = || numbers(&[1 << 20, 1 << 20], Unsigned, 2, false);
    let cases: [(u16, &[u32], ChunkContext); 17] = [
        (id::DEFLATE, &[10], integers()),
        (id::DEFLATE, &[], integers()),
        (id::FLETCHER32, &[1], integers()),
        (id::SZIP, &[32, 7], integers()),
        (id::SZIP, &[32, 34], integers()),
        (id::SZIP, &[32, 8], numbers(&[7], Unsigned, 2, false)),
        (id::SZIP, &[32, 8], text()),
        (id::NBIT, &[], huge()),
        (id::SCALE_OFFSET, &[2, 17], integers()),
        (id::SCALE_OFFSET, &[0, 2], integers()),
        (id::SCALE_OFFSET, &[1, 2], numbers(&[100], Float, 4, false)),
        (id::SCALE_OFFSET, &[0, 2], numbers(&[100], Float, 2, false)),
        (id::SCALE_OFFSET, &[2, 0], text()),
        (id::BZIP2, &[0], integers()),
        (id::LZF, &[], huge()),
        (id::LZ4, &[u32::MAX], integers()),
        (id::ZSTD, &[23], integers()),
    ];
    for (id, options, context) in cases {
        assert!(stream::handles(id));
        let result = stream::complete_params(id, options, &context);
        assert!(matches!(result, Err(Error::Refused { .. })), "{id} {options:?}: {result:?}");
    }
}

#[test]
fn other_filters_are_left_to_others() {
    assert!(!stream::handles(id::BLOSC));
    assert!(matches!(stream::decode(id::BLOSC, &[], &[], &mut []), Err(Error::Unsupported { .. })));
}
