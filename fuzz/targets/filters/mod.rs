//! What the targets for filters share. An input is:
//!
//! ```text
//! u8   which of the target's filters
//! u8   bits 0-1: decode, or one of three ways to make data and encode it; bit 7: the parameters are a user's
//!      options, for the datatype in bits 2-6
//! u24  the size of a chunk, little-endian, cut to 17 bits
//! u8   the number of parameters, then each as a little-endian u32
//! ...  the stored chunk, or the material for one to encode
//! ```

mod blocks;

use hyperslab_codecs::{ChunkContext, Number, NumberKind, complete_params, decode, encode, id};
use hyperslab_fuzz as _;

/// Long enough for the farthest match of every format.
const SIZES: usize = 1 << 17;

/// Whether decoding gave back what was encoded with these parameters.
pub type Faithful = fn(&Filter, &[u8], &[u8]) -> bool;

pub struct Filter {
    pub id: u16,
    pub params: Vec<u32>,
}

pub fn run(ids: &[u16], input: &[u8], faithful: Faithful) -> Option<()> {
    let (&[which, task, a, b, c, count], mut rest) = input.split_first_chunk()?;
    let size = u32::from_le_bytes([a, b, c, 0]) as usize % SIZES;
    let params = rest.split_off(..4 * usize::from(count))?.as_chunks().0;
    let params = params.iter().copied().map(u32::from_le_bytes).collect();
    let mut filter = Filter { id: ids[usize::from(which) % ids.len()], params };
    let data = match task % 4 {
        0 => return filter.decode(rest, size).map(drop),
        1 => rest.to_vec(),
        2 => rest.iter().copied().cycle().take(size).collect(),
        _ => [rest, &vec![0; size], rest].concat(),
    };
    if task >= 128 {
        filter.params = filter.complete(task >> 2, &data)?;
    }
    if let Some(stored) = filter.encode(&data) {
        let decoded = filter.decode(&stored, data.len()).expect("an encoded chunk does not decode");
        assert!(faithful(&filter, &data, &decoded), "the round trip changed the data");
    }
    Some(())
}

impl Filter {
    /// Takes the parameters as a user's options, for a dataset whose type is picked by five bits.
    fn complete(&self, datatype: u8, data: &[u8]) -> Option<Vec<u32>> {
        let (size, big_endian) = (1 << (datatype & 3), datatype & 4 != 0);
        let kind =
            [NumberKind::Signed, NumberKind::Unsigned, NumberKind::Float].get(usize::from(datatype >> 3 & 3));
        let count = (data.len() / size) as u64;
        let rows = (1..8).rfind(|&rows| count.is_multiple_of(rows))?;
        let context = ChunkContext {
            chunk_shape: &[rows, count / rows],
            element_size: size,
            base_size: size,
            number: kind.map(|&kind| Number { kind, big_endian, bit_offset: 0, precision: 8 * size as u16 }),
            fill_value: Some(data.get(..size)?),
        };
        complete_params(self.id, &self.params, &context).ok()
    }

    fn encode(&self, data: &[u8]) -> Option<Vec<u8>> {
        // High levels of zstd would take most of the time, and reach no other code of ours.
        if let (id::BITSHUFFLE, [_, _, _, _, 3, 4..0x8000_0000, ..])
        | (id::BLOSC | id::BLOSC2, [_, _, _, _, 3..=9, _, 5, ..]) = (self.id, &self.params[..])
        {
            return None;
        }
        let mut stored = vec![0xaa; 9];
        let stored = encode(self.id, &self.params, data, &mut stored).ok()?.then_some(stored);
        blocks::check_encoding(self, data, stored.as_deref());
        stored
    }

    /// Decodes twice: what the buffer held before must not show in the result.
    fn decode(&self, stored: &[u8], room: usize) -> Option<Vec<u8>> {
        let [first, second] = [0, 0xff].map(|old| {
            let mut out = vec![old; room];
            let size = decode(self.id, &self.params, stored, &mut out).ok()?;
            assert!(size <= room);
            out.truncate(size);
            Some(out)
        });
        assert!(first == second, "old bytes of the buffer show");
        blocks::check_decoding(self, stored, first.as_ref().map_or(room, Vec::len), first.as_deref());
        first
    }
}
