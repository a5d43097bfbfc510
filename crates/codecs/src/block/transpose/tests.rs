//! Every instruction set against the definitions.

use super::Width;

const SCALAR: Width = Width(1);
const GUARD: usize = 40;

type Transform = fn(Width, usize, &[u8], &mut [u8]);

fn shuffled(size: usize, data: &[u8]) -> Vec<u8> {
    let (count, mut out) = (data.len() / size, data.to_vec());
    for at in 0..count * size {
        out[at % size * count + at / size] = data[at];
    }
    out
}

fn bitshuffled(size: usize, data: &[u8]) -> Vec<u8> {
    let (count, mut out) = (data.len() / size / 8 * 8, data.to_vec());
    out[..count * size].fill(0);
    for bit in 0..count * size * 8 {
        let to = bit % (size * 8) * count + bit / (size * 8);
        out[to / 8] |= (data[bit / 8] >> (bit % 8) & 1) << (to % 8);
    }
    out
}

fn check(define: fn(usize, &[u8]) -> Vec<u8>, forward: Transform, backward: Transform, counts: &[usize]) {
    let mut state = 1u64;
    let mut random = || {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 48) as u16
    };
    for size in (1..=18).chain([24, 31, 32, 33, 100]) {
        for (&count, one_in) in counts.iter().flat_map(|count| [(count, 1), (count, 400)]) {
            let data: Vec<u8> = (0..count * size + count % size)
                .map(|_| if random() % one_in == 0 { random() as u8 } else { 0 })
                .collect();
            let expected = define(size, &data);
            for width in [SCALAR, Width(16), Width::WIDEST] {
                for (transform, from, to) in [(forward, &data, &expected), (backward, &expected, &data)] {
                    let mut out = vec![0xa5; data.len() + GUARD];
                    transform(width, size, from, &mut out[..data.len()]);
                    assert!(out[..data.len()] == to[..], "{width:?}, {count} elements of {size} bytes");
                    assert_eq!(out[data.len()..], [0xa5; GUARD]);
                }
            }
        }
    }
}

#[test]
fn shuffles_match_the_definition() {
    let counts: Vec<usize> = (0..72).chain([255, 256, 1001]).collect();
    check(shuffled, Width::shuffle, Width::unshuffle, &counts);
}

#[test]
fn bitshuffles_match_the_definition() {
    let counts = [0, 1, 7, 8, 9, 120, 128, 136, 255, 256, 264, 336, 512, 1031, 2048, 8200, 8500];
    check(bitshuffled, Width::bitshuffle, Width::bitunshuffle, &counts);
}
