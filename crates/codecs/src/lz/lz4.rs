//! LZ4's block format, tuned for bitshuffled blocks. Those end in thousands of zeros, or in repeats of one
//! short row, which liblz4 compares and copies eight bytes at a time.
//!
//! ```text
//! sequence  llllmmmm [more] l literals, distance (u16, little-endian) [more]: copy m + 4 bytes
//!   more    if l or m is 15: bytes to add to it, up to the first that is not 255
//! ```
//! The last sequence stops after its literals. It has at least 5, and no match starts in the last 12 bytes.

use super::length::{put_length, read_length};
use super::{Match, Search, Writer, copy_literals, copy_match};
use crate::buffer::bytes_at;

const LONG: usize = 15;
const SHORTEST_MATCH: usize = 4;
const LAST_LITERALS: usize = 5;
/// The rows of low bits are noise, and most of the time goes to getting past them.
const SEARCH: Search =
    Search { hashed: 5, shortest: SHORTEST_MATCH as u32, longest: usize::MAX, patience: 4 };

/// The decoded size, or `None` if the stream is damaged or does not fit. May scribble on the rest of `out`.
pub(crate) fn decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let (mut read, mut written) = (0, 0);
    loop {
        let token = usize::from(*input.get(read)?);
        read += 1;
        let (mut literals, mut len) = (token >> 4, (token & LONG) + SHORTEST_MATCH);
        if literals == LONG {
            literals = read_length(input, &mut read, literals)?;
        }
        copy_literals(input.get(read..)?, out.get_mut(written..)?, literals)?;
        read += literals;
        written += literals;

        let Some(distance) = bytes_at(input, read).map(u16::from_le_bytes).filter(|&distance| distance > 0)
        else {
            return (read == input.len()).then_some(written);
        };
        read += 2;
        if token & LONG == LONG {
            len = read_length(input, &mut read, len)?;
        }
        copy_match(out, written, distance.into(), len)?;
        written += len;
    }
}

/// The encoded size, or `None` if it does not fit.
pub(crate) fn encode(input: &[u8], out: &mut [u8], upcoming: &[u8]) -> Option<usize> {
    let mut writer = Writer { out, len: 0 };
    // The search starts no match in its last seven bytes, which keeps the other rule about the end.
    let covered = SEARCH.run(
        &input[..input.len().saturating_sub(LAST_LITERALS)],
        upcoming,
        |_, _| true,
        |Match { rest, literals, len, distance }| {
            let len = len - SHORTEST_MATCH;
            put_literals(&mut writer, rest, literals, len)?;
            writer.put((distance as u16).to_le_bytes())?;
            if len >= LONG { put_length(&mut writer, len - LONG) } else { Some(()) }
        },
    )?;
    put_literals(&mut writer, &input[covered..], input.len() - covered, 0)?;
    Some(writer.len)
}

/// Starts a sequence with the first `count` bytes of `data`.
#[inline(always)]
fn put_literals(writer: &mut Writer, data: &[u8], count: usize, match_len: usize) -> Option<()> {
    writer.put([(count.min(LONG) << 4 | match_len.min(LONG)) as u8])?;
    if count >= LONG {
        put_length(writer, count - LONG)?;
    }
    writer.put_literals(data, count)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{decode, encode};
    use crate::libraries::{lz4_decode, lz4_encode};

    fn repeats() -> impl Strategy<Value = Vec<u8>> {
        let times = prop_oneof![20 => 1..4usize, 10 => 1..300usize, 1 => 3000..9000usize];
        let piece = (prop::collection::vec(prop_oneof![0..2u8, any::<u8>()], 0..20), times);
        prop::collection::vec(piece.prop_map(|(bytes, times)| bytes.repeat(times)), 0..12)
            .prop_map(|p| p.concat())
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default()
        })]

        #[test]
        fn agrees_with_liblz4(data in repeats()) {
            let (mut stream, mut out) = (vec![0; 2 * data.len() + 16], vec![0xee; data.len()]);
            let size = encode(&data, &mut stream, Default::default()).unwrap();
            prop_assert!(lz4_decode(&stream[..size], &mut out) == Some(data.len()) && out == data);
            out.fill(0xee);
            let size = lz4_encode(&data, &mut stream, 1).unwrap();
            prop_assert!(decode(&stream[..size], &mut out) == Some(data.len()) && out == data);
        }
    }
}
