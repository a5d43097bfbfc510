//! The local heap, which holds an old-style group's names (section III.D).
//!
//! ```text
//! "HEAP" version(1) reserved(3) data size, offset of the first free block, data address
//! ```

use crate::encoder::{Encoder, check_c_string};
use crate::{Address, Bytes, Error, Result, Sink, Source, UNLIMITED, VisitExtent, Widths};

pub(super) const STRUCTURE: &str = "local heap";
/// The offset that ends the list of free blocks.
pub(super) const NO_BLOCK: u64 = 1;

fn prefix_size(widths: Widths) -> usize {
    (8 + 2 * widths.length + widths.offset).next_multiple_of(8)
}

#[derive(Clone, Debug)]
pub(crate) struct LocalHeap {
    pub address: Address,
    pub(super) data: Address,
    pub(super) size: u64,
    pub(super) first_free: u64,
}

impl LocalHeap {
    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let widths = source.widths();
        let bytes = source.read(STRUCTURE, address, (8 + 2 * widths.length + widths.offset) as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"HEAP")?;
        cursor.version(0..=0)?;
        cursor.skip(3)?;
        let (size, first_free) = (cursor.length()?, cursor.extent(widths.length)?);
        // The specification ends the list with the undefined address, and libhdf5 with an odd offset.
        let first_free = if first_free == UNLIMITED { NO_BLOCK } else { first_free };
        Ok(Self { address, data: cursor.address()?, size, first_free })
    }

    pub(super) fn encode_prefix(&self, widths: Widths) -> Vec<u8> {
        let mut encoder = Encoder::new(widths);
        encoder.bytes(b"HEAP").zeros(4).length(self.size).length(self.first_free).address(self.data).finish()
    }

    pub fn for_each_extent(&self, source: &dyn Source, visit: &mut VisitExtent) -> Result<()> {
        visit(self.address, prefix_size(source.widths()) as u64)?;
        visit(self.data, self.size)
    }

    /// Writes a heap that holds just `names`. Returns its address and their offsets.
    pub fn create<'a>(sink: &dyn Sink, names: impl Iterator<Item = &'a [u8]>) -> Result<(Address, Vec<u64>)> {
        let widths = sink.superblock().widths;
        let (mut data, mut offsets) = (Encoder::new(widths), Vec::new());
        // libhdf5 expects the empty string first.
        data.zeros(8);
        for name in names {
            check_c_string(name)?;
            offsets.push(data.position() as u64);
            data.bytes(name).u8(0).align(8);
        }
        let (prefix, size) = (prefix_size(widths) as u64, data.position() as u64);
        let address = sink.allocate(prefix + size)?;
        let heap = Self { address, data: address.plus(prefix), size, first_free: NO_BLOCK };
        let mut encoder = Encoder::new(widths);
        sink.write(
            address,
            &encoder.bytes(&heap.encode_prefix(widths)).align(8).bytes(&data.finish()).finish(),
        )?;
        Ok((address, offsets))
    }

    /// The string at `offset`. Only its own bytes are read, as the heap of a big group is megabytes long.
    pub fn string(&self, source: &dyn Source, offset: u64) -> Result<Bytes> {
        let available = self.size.saturating_sub(offset);
        let mut guess = 32;
        loop {
            let bytes = source.read(STRUCTURE, self.data.plus(offset), available.min(guess))?;
            if let Some(length) = bytes.iter().position(|&byte| byte == 0) {
                return Ok(bytes.slice(0..length));
            }
            if guess >= available {
                return Err(Error::damaged(
                    STRUCTURE,
                    self.data,
                    format!("the name at offset {offset} has no end"),
                ));
            }
            guess = guess.saturating_mul(8);
        }
    }
}
