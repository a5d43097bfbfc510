//! Szip.
#![no_main]

mod filters;

use hyperslab_codecs::id;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    filters::run(&[id::SZIP], input, |_, data, decoded| data == decoded);
});
