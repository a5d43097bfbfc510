//! Blosc2's frames, chunks and b2nd arrays.
#![no_main]

mod filters;

use hyperslab_codecs::id;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    filters::run(&[id::BLOSC2], input, |_, data, decoded| data == decoded);
});
