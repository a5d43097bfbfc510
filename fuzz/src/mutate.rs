//! Mutating a file whose parts find each other by address, so that inserting a byte breaks all that follows.

use libfuzzer_sys::fuzzer_mutate;

/// Changes a field or two of `data[..size]` in place, or now and then anything. Returns the new size.
pub fn mutate_in_place(data: &mut [u8], size: usize, max_size: usize, seed: u32) -> usize {
    let mut state = u64::from(seed);
    let mut below = |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    if size < 64 || size > max_size || below(32) == 0 {
        return fuzzer_mutate(data, size, max_size);
    }
    // Long runs of zeros are unused room.
    let [at, from] = [(); 2].map(|()| {
        let mut places = (0..16).map(|_| below(size - 16));
        places.find(|&at| data[at..at + 8] != [0; 8]).unwrap_or(0)
    });
    let field = at..at + (1 << below(4));
    match below(16) {
        0 => data[size - 1] = below(256) as u8,
        1 | 2 => data[field].fill([0, 0xff][below(2)]),
        3 => {
            data[field.clone()].fill(0xff);
            data[field.end - 1] >>= below(8);
        }
        4 => data.copy_within(from..from + field.len(), at),
        5 | 6 => data[at] = below(34) as u8,
        7 | 8 => data[at] ^= 1 << below(8),
        _ => {
            let window = field.len() * 2;
            fuzzer_mutate(&mut data[at..at + window], window, window);
        }
    }
    size
}
