//! Bitshuffle, with our LZ4 coder and the vector transpositions.
#![no_main]

mod filters;

use hyperslab_codecs::id;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    filters::run(&[id::BITSHUFFLE], input, |_, data, decoded| data == decoded);
});
