//! The far end of the read path.

use crate::{Error, Result, Run, Runs};

/// Takes a dataset's stored elements while they are in the processor's cache.
///
/// Each selected element arrives once, unless it is in a virtual dataset, where a later arrival
/// replaces an earlier one. Arrivals that happen at the same time never share a place.
pub trait Consumer: Sync {
    /// Takes the elements that `runs` picks out of `stored`.
    fn take(&self, stored: &[u8], runs: &Runs) -> Result<()>;

    /// Takes `value`, or zeros, for each place in `runs`.
    fn fill(&self, value: Option<&[u8]>, runs: &Runs) -> Result<()>;

    /// Has `produce` write stored elements straight to where they will stay. If there is no such
    /// place, it returns false and the elements come through [`take`](Self::take).
    fn in_place(&self, _run: Run, _produce: &mut dyn FnMut(&mut [u8]) -> Result<()>) -> Result<bool> {
        Ok(false)
    }

    /// Whether these elements may come through [`take_planes`](Self::take_planes), if they were shuffled.
    fn wants_planes(&self, _runs: &Runs) -> bool {
        false
    }

    /// Like [`take`](Self::take), from byte 0 of every stored element, then byte 1, and so on.
    fn take_planes(&self, _planes: &[u8], _runs: &Runs) -> Result<()> {
        Err(Error::invalid("this consumer takes no shuffled elements"))
    }
}

/// Copies `count` elements of `size` bytes. Each side is the bytes from its lowest element to the end
/// of its highest, with a step in elements; a negative step starts at the top.
#[inline]
pub(crate) fn copy_run(
    size: usize,
    count: usize,
    from: &[u8],
    from_step: isize,
    to: &mut [u8],
    to_step: isize,
) {
    #[inline(always)]
    fn copy(size: usize, count: usize, from: &[u8], from_step: isize, to: &mut [u8], to_step: isize) {
        let start = |bytes: usize, step: isize| if step < 0 { bytes - size } else { 0 };
        let (mut source, mut target) = (start(from.len(), from_step), start(to.len(), to_step));
        for _ in 0..count {
            to[target..target + size].copy_from_slice(&from[source..source + size]);
            source = source.wrapping_add_signed(from_step * size as isize);
            target = target.wrapping_add_signed(to_step * size as isize);
        }
    }
    if from_step == 1 && to_step == 1 && count > 1 {
        return to.copy_from_slice(from);
    }
    // A constant size turns each copy into one move.
    match size {
        1 => copy(1, count, from, from_step, to, to_step),
        2 => copy(2, count, from, from_step, to, to_step),
        4 => copy(4, count, from, from_step, to, to_step),
        8 => copy(8, count, from, from_step, to, to_step),
        16 => copy(16, count, from, from_step, to, to_step),
        _ => copy(size, count, from, from_step, to, to_step),
    }
}
