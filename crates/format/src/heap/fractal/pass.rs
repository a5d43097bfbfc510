//! Reading many of a fractal heap's objects, each once.

use foldhash::HashMap;

use super::{FractalHeap, STRUCTURE, Stored};
use crate::source::WalkBudget;
use crate::{Address, Bytes, Error, Result, Source, limits};

/// Decodes each compressed block only once, and ends when the objects add up to more than there is.
pub(crate) struct HeapPass<'a> {
    pub source: &'a dyn Source,
    pub budget: WalkBudget,
    /// By address and decoded size.
    decoded: HashMap<(Address, u64), Bytes>,
}

impl<'a> HeapPass<'a> {
    pub fn new(source: &'a dyn Source) -> Self {
        Self { source, budget: WalkBudget::new(STRUCTURE, source), decoded: HashMap::default() }
    }

    /// The `size` bytes that `stored` decodes to, which have passed `check`.
    pub(super) fn unfilter(
        &mut self,
        heap: &FractalHeap,
        stored: Stored,
        size: u64,
        check: impl FnOnce(&[u8]) -> Result<()>,
    ) -> Result<Bytes> {
        if let Some(bytes) = self.decoded.get(&(stored.address, size)) {
            return Ok(bytes.clone());
        }
        if size > limits::HEAP_BLOCK_BYTES {
            return Err(Error::Unsupported(format!("a compressed heap block of {size} bytes")));
        }
        let encoded = self.source.read(STRUCTURE, stored.address, stored.size)?;
        let bytes = self.source.unfilter(&heap.filters, stored.mask, &encoded, size as usize)?;
        check(&bytes)?;
        self.budget.grant(size);
        self.decoded.insert((stored.address, size), bytes.clone());
        Ok(bytes)
    }
}
