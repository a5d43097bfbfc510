//! Scale-offset.
#![no_main]

mod filters;

use hyperslab_codecs::id;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    filters::run(&[id::SCALE_OFFSET], input, is_faithful);
});

/// Integers come back as they were, and floats within a unit of their last digit.
fn is_faithful(filter: &filters::Filter, data: &[u8], decoded: &[u8]) -> bool {
    let [0, digits, _, _, size, _, order, ..] = filter.params[..] else { return data == decoded };
    let value = |bytes: &[u8]| {
        let push = |word, &byte| word << 8 | u64::from(byte);
        let word = if order == 1 { bytes.iter().fold(0, push) } else { bytes.iter().rfold(0, push) };
        if size == 4 { f32::from_bits(word as u32).into() } else { f64::from_bits(word) }
    };
    // The filter works out this power in the element's own precision, which below 1e-38 has few digits.
    let step =
        10f64.powf(-f64::from(digits.cast_signed())) * 1.0001 + if size == 4 { 1.5e-45 } else { 5e-324 };
    let mut pairs = data.chunks(size as usize).zip(decoded.chunks(size as usize));
    data.len() == decoded.len() && pairs.all(|(a, b)| a == b || (value(a) - value(b)).abs() <= step)
}
