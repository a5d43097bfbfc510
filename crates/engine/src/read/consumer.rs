//! The far end of the read path.

use hyperslab_memory::Scratch;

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

/// What a decoder has to write.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    All,
    /// At least the selected elements.
    Selected,
    /// All elements, still shuffled.
    Planes,
}

/// Has `decode` give `consumer` its `runs` of a chunk or a block of `bytes`, with as little copying as it allows.
pub(super) fn deliver(
    consumer: &dyn Consumer,
    runs: &Runs,
    bytes: usize,
    element_size: usize,
    is_shuffled: bool,
    decode: &mut dyn FnMut(Form, &mut [u8]) -> Result<()>,
) -> Result<()> {
    if let Some(run) = runs.as_contiguous().filter(|run| run.count * element_size == bytes)
        && consumer.in_place(run, &mut |place| decode(Form::All, place))?
    {
        return Ok(());
    }
    let mut scratch = Scratch::new(bytes)?;
    if is_shuffled && consumer.wants_planes(runs) {
        decode(Form::Planes, &mut scratch)?;
        return consumer.take_planes(&scratch, runs);
    }
    decode(Form::Selected, &mut scratch)?;
    consumer.take(&scratch, runs)
}
