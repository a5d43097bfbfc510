//! LZ4's block format, tuned for bitshuffled blocks. Those end in thousands of zeros, or in repeats of one
//! short row, which liblz4 compares and copies eight bytes at a time.
//!
//! ```text
//! sequence  llllmmmm [more] l literals, distance (u16, little-endian) [more]: copy m + 4 bytes
//!   more    if l or m is 15: bytes to add to it, up to the first that is not 255
//! ```
//! The last sequence stops after its literals. It has at least 5, and no match starts in the last 12 bytes.

use super::{Writer, copy_literals, copy_match, find_matches, read_length};
use crate::block::source::bytes_at;

const LONG: usize = 15;
const SHORTEST_MATCH: usize = 4;
const LAST_LITERALS: usize = 5;

/// The decoded size, or `None` if the stream is damaged or does not fit. May scribble on the rest of `out`.
pub(in crate::block) fn decode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let (mut read, mut written) = (0, 0);
    loop {
        let token = usize::from(*input.get(read)?);
        read += 1;
        let (mut literals, mut len) = (token >> 4, (token & LONG) + SHORTEST_MATCH);
        if literals == LONG {
            literals = read_length(input, &mut read, literals)?;
        }
        copy_literals::<16>(input, read, out, written, literals)?;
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
pub(in crate::block) fn encode(input: &[u8], out: &mut [u8]) -> Option<usize> {
    let mut writer = Writer { out, len: 0 };
    // The finder starts no match in its last seven bytes, which keeps the other rule about the end.
    let covered = find_matches(
        &input[..input.len().saturating_sub(LAST_LITERALS)],
        |distance, len| len >= SHORTEST_MATCH && distance <= u16::MAX.into(),
        |literals, distance, len| {
            let len = len - SHORTEST_MATCH;
            put_literals(&mut writer, literals, len)?;
            writer.put(&(distance as u16).to_le_bytes())?;
            if len >= LONG { writer.put_length(len - LONG) } else { Some(()) }
        },
    )?;
    put_literals(&mut writer, &input[covered..], 0)?;
    Some(writer.len)
}

/// Starts a sequence.
#[inline(always)]
fn put_literals(writer: &mut Writer, literals: &[u8], match_len: usize) -> Option<()> {
    writer.put(&[(literals.len().min(LONG) << 4 | match_len.min(LONG)) as u8])?;
    if literals.len() >= LONG {
        writer.put_length(literals.len() - LONG)?;
    }
    writer.put(literals)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::block::codec::{Codec, Compressor};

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
            for (compressor, codec) in
                [(Compressor::SparseLz4, Codec::Lz4), (Compressor::Lz4 { acceleration: 1 }, Codec::SparseLz4)]
            {
                let (mut stream, mut out) = (vec![0; Compressor::bound(data.len())], vec![0xee; data.len()]);
                let size = compressor.encode(&data, &mut stream).unwrap();
                prop_assert!(codec.decode(&stream[..size], &mut out) && out == data);
            }
        }
    }
}
