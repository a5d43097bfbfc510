//! Where changed structures go.

use crate::{Address, Result, Source};

/// The metadata of a file that is open for writing. Reads see earlier writes at once, and one
/// thread edits at a time.
pub trait Sink: Source {
    /// Reserves `size` bytes, whose contents are arbitrary.
    fn allocate(&self, size: u64) -> Result<Address>;

    /// The largest size that takes no more of the file than `size` does.
    fn footprint(&self, size: u64) -> Result<u64> {
        Ok(size)
    }

    fn write(&self, address: Address, bytes: &[u8]) -> Result<()>;

    /// Like [`write`](Self::write), whose turn is the last, for a whole structure.
    fn write_in_turn(&self, address: Address, bytes: &[u8], _turn: Turn) -> Result<()> {
        self.write(address, bytes)
    }

    /// Whether libhdf5 may be reading the file, so that chunks need the indexes which it can follow.
    fn is_swmr(&self) -> bool;

    /// Gives back space that nothing points to any more.
    fn free(&self, address: Address, size: u64) -> Result<()>;
}

/// When a structure that readers may be using changes: after all that it leads to.
#[derive(Clone, Copy)]
pub enum Turn {
    Entries,
    Pointers,
    Objects,
}

/// Called with each stretch of the file that a structure occupies.
pub type VisitExtent<'a> = dyn FnMut(Address, u64) -> Result<()> + 'a;

pub(crate) fn collect_extents(
    walk: impl FnOnce(&mut VisitExtent) -> Result<()>,
) -> Result<Vec<(Address, u64)>> {
    let mut extents = Vec::new();
    walk(&mut |address, size| {
        extents.push((address, size));
        Ok(())
    })?;
    Ok(extents)
}

/// Frees what `walk` visits, once the walk has ended without an error.
pub(crate) fn free_all(sink: &dyn Sink, walk: impl FnOnce(&mut VisitExtent) -> Result<()>) -> Result<()> {
    collect_extents(walk)?.into_iter().try_for_each(|(address, size)| sink.free(address, size))
}
