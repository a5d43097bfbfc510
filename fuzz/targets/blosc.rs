//! Blosc's chunks, with BloscLZ, and the shuffle filter.
#![no_main]

mod filters;

use hyperslab_codecs::id;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    filters::run(&[id::BLOSC, id::SHUFFLE], input, |_, data, decoded| data == decoded);
});
