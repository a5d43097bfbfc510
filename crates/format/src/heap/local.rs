//! The local heap, which holds an old-style group's names (section III.D).
//!
//! ```text
//! "HEAP" version(1) reserved(3) data size, offset of the first free block, data address
//! ```

use crate::{Address, Bytes, Error, Result, Source};

const STRUCTURE: &str = "local heap";

#[derive(Clone, Debug)]
pub(crate) struct LocalHeap {
    data: Address,
    size: u64,
}

impl LocalHeap {
    pub fn read(source: &dyn Source, address: Address) -> Result<Self> {
        let widths = source.widths();
        let bytes = source.read(STRUCTURE, address, (8 + 2 * widths.length + widths.offset) as u64)?;
        let mut cursor = source.cursor(STRUCTURE, address, &bytes);
        cursor.signature(b"HEAP")?;
        cursor.version(0..=0)?;
        cursor.skip(3)?;
        let size = cursor.length()?;
        cursor.skip(widths.length)?;
        Ok(Self { data: cursor.address()?, size })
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
