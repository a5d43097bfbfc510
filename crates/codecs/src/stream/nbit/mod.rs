//! N-bit. A chunk is the significant bits of each number, highest first and with no gaps, in `bits / 8 + 1`
//! bytes.
//!
//! ```text
//! parameter 0   the number of parameters
//! parameter 1   nonzero if every bit is significant, so that chunks are stored as they are
//! parameter 2   elements in a chunk
//! the rest      the element's type: see `layout`
//! ```

mod layout;

use self::layout::{Field, Layout};
use hyperslab_memory as memory;

use super::bits::{BitReader, BitWriter};
use super::word::{self, with_word_size};
use super::{Filter, element_count};
use crate::{ChunkContext, Error, Result, buffer};

const NAME: &str = "n-bit";

pub(super) struct Nbit;

/// What the parameters say of a chunk.
struct Chunk {
    size: u64,
    element_size: usize,
    layout: Layout,
}

impl Chunk {
    /// `None` if chunks are stored as they are.
    fn parse(params: &[u32]) -> Result<Option<Self>> {
        match *params {
            [count, as_is, elements, ref description @ ..] if count as usize == params.len() => {
                if as_is != 0 {
                    return Ok(None);
                }
                let (element_size, layout) = Layout::parse(description)?;
                Ok(Some(Self { size: u64::from(elements) * element_size as u64, element_size, layout }))
            }
            _ => Err(Error::damaged(NAME, "the number of parameters is wrong")),
        }
    }

    /// Whether `data` has a bit set that packing would lose.
    fn has_stray_bits(&self, data: &[u8]) -> Result<bool> {
        // A few elements at a time make a loop long enough for vectors.
        let span = data.len().min(self.element_size * 256usize.div_ceil(self.element_size));
        let (ones, mut kept) = (memory::collect(std::iter::repeat_n(0xff, span))?, memory::zeroed(span)?);
        unpack(&self.layout, &mut BitReader::new(&ones), &mut kept);
        Ok(data
            .chunks(span.max(1))
            .any(|part| part.iter().zip(&kept).fold(0, |stray, (byte, kept)| stray | byte & !kept) != 0))
    }
}

impl Filter for Nbit {
    fn decode(&self, params: &[u32], stored: &[u8], out: &mut [u8]) -> Result<usize> {
        let Some(chunk) = Chunk::parse(params)? else { return buffer::copy(NAME, stored, out) };
        let out = buffer::claim(NAME, out, chunk.size)?;
        out.fill(0);
        let mut reader = BitReader::new(stored);
        unpack(&chunk.layout, &mut reader, out);
        if reader.overran() { Err(Error::cut_short(NAME)) } else { Ok(out.len()) }
    }

    fn encode(&self, params: &[u32], data: &[u8], out: &mut Vec<u8>) -> Result<bool> {
        let Some(chunk) = Chunk::parse(params)? else { return buffer::keep(data, out) };
        // An earlier filter may have changed the size, or moved values into what looks like padding.
        if chunk.size != data.len() as u64 || chunk.has_stray_bits(data)? {
            return Ok(false);
        }
        buffer::fill_always(NAME, out, data.len() + 1, |room| {
            let mut writer = BitWriter::new(room);
            pack(&chunk.layout, data, &mut writer);
            // libhdf5 counts the byte that the next bit would go to.
            writer.write(0, 1);
            writer.size()
        })
    }

    fn complete_params(&self, _: &[u32], context: &ChunkContext) -> Result<Vec<u32>> {
        let elements =
            element_count(context).ok_or_else(|| Error::refused(NAME, "a chunk has too many elements"))?;
        let Some(number) = context.number else { return Ok(vec![3, 1, elements]) };
        let description = layout::describe(context.element_size, number);
        Layout::parse(&description)
            .map_err(|_| Error::refused(NAME, "the number's size or precision is out of range"))?;
        let as_is = usize::from(number.precision) == 8 * context.element_size;
        Ok([&[3 + description.len() as u32, as_is.into(), elements], &description[..]].concat())
    }
}

/// Fills in a run of whole items, leaving the gaps in records as they are.
fn unpack(layout: &Layout, reader: &mut BitReader, items: &mut [u8]) {
    match layout {
        &Layout::Word(Field { size, big_endian, precision, offset }) => {
            // A copy stays in registers.
            let mut local = *reader;
            with_word_size!(size, N => for item in items.as_chunks_mut::<N>().0 {
                *item = word::store(local.read_wide(precision) << offset, big_endian);
            });
            *reader = local;
        }
        Layout::Record { size, members } => {
            for item in items.chunks_exact_mut(*size) {
                members.iter().for_each(|(place, member)| unpack(member, reader, &mut item[place.clone()]));
            }
        }
    }
}

fn pack(layout: &Layout, items: &[u8], writer: &mut BitWriter) {
    match layout {
        &Layout::Word(Field { size, big_endian, precision, offset }) => {
            let mask = word::low_bits(precision);
            with_word_size!(size, N => for item in items.as_chunks::<N>().0 {
                writer.write_wide(word::load(item, big_endian) >> offset & mask, precision);
            });
        }
        Layout::Record { size, members } => {
            for item in items.chunks_exact(*size) {
                members.iter().for_each(|(place, member)| pack(member, &item[place.clone()], writer));
            }
        }
    }
}
