//! LZF, LZO, the LZ4 filter's framing, and Fletcher32.
#![no_main]

mod filters;

use hyperslab_codecs::id;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    filters::run(&[id::LZF, id::LZO, id::LZ4, id::FLETCHER32], input, |_, data, decoded| data == decoded);
});
